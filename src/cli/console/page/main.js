// Which view is shown, and whether what it shows is current.

import { clusterView } from "./cluster.js";
import { byId, draw, h } from "./dom.js";
import { listView } from "./list.js";
import { dialog, sign } from "./parts.js";
import { ask, follow } from "./server.js";

const page = byId("page");
/** @type {View | undefined} */
let view;
let stopFollowing = () => {};
/** @type {Date | undefined} */
let lostAt;

/** @type {(trouble?: Trouble) => void} */
function showTrouble(trouble) {
  lostAt = trouble?.isOutage ? (lostAt ?? new Date()) : undefined;
  document.body.classList.toggle("stale", Boolean(lostAt));
  const since = lostAt && h("strong", {}, `No connection since ${lostAt.toLocaleTimeString()}. `);
  const sequel = lostAt && " What you see may be out of date. The console keeps trying.";
  const sentence = trouble?.message.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".");
  draw(byId("trouble"), trouble && h("p", {}, sign("✘"), since, sentence, sequel));
  if (trouble) document.title = "Unknown · M3DB";
  if (trouble && !trouble.isOutage) view?.show(undefined);
}

// A browser opens only six connections to one server, so a tab that is hidden gives its own back.
function connect() {
  stopFollowing();
  if (document.hidden) {
    document.title = "M3DB";
    document.body.classList.add("stale");
  }
  if (!view || document.hidden) return;
  /** @type {(frame: Record<string, unknown>) => void} */
  const show = (frame) => {
    showTrouble();
    view?.show(frame);
  };
  stopFollowing = follow(view.path(), show, showTrouble);
}

function route() {
  const [, namespace, name] = /^#\/([\w.-]+)\/([\w.-]+)$/.exec(location.hash) ?? [];
  view?.close();
  dialog.close();
  if (!lostAt) showTrouble();
  draw(page, h("p.dim", {}, "Loading…"));
  view = namespace && name ? clusterView(page, namespace, name) : listView(page, connect);
  connect();
}

/** @type {(about: About) => void} */
function showTop({ context, namespace, isReadOnly }) {
  const place = [context, namespace ? `namespace ${namespace}` : "every namespace"].filter(Boolean).join(", ");
  const home = h("a.home", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "All clusters");
  draw(byId("top"), home, h("span.dim", {}, place), isReadOnly && h("span.badge", {}, "Read-only"));
}

addEventListener("hashchange", () => {
  route();
  page.focus();
});
// The button that opened it may have gone with the act.
dialog.addEventListener("close", () => document.activeElement === document.body && page.focus({ preventScroll: true }));
document.addEventListener("visibilitychange", connect);
route();
showTop(await ask("about"));
