// All clusters, worst first.

import { draw, entered, h } from "./dom.js";
import { badge, counted, LEVELS, progress, table } from "./parts.js";

// The worst come first, so the rest can wait until somebody asks.
const PAGE = 100;
/** @type {Level[]} */
const NEEDY = ["down", "stalled", "atRisk", "waiting"];

/** @type {(row: Row) => number} */
function rank(row) {
  return LEVELS.findIndex((it) => it.level === row.attention.level);
}

const names = new Intl.Collator("en", { numeric: true });

/** @type {(a: Row, b: Row) => number} */
function worstFirst(a, b) {
  return rank(a) - rank(b) || names.compare(a.namespace, b.namespace) || names.compare(a.name, b.name);
}

/** @type {(row: Row) => Shape} */
function line({ namespace, name, attention, nodes, image, rollout }) {
  const { level, reason, why, advice } = attention;
  const isQuiet = level === "ready" || level === "hibernating";
  return h(
    "tr",
    { key: `${namespace}/${name}` },
    h("td", {}, badge(level)),
    h("th", { scope: "row" }, h("a", { href: `#/${namespace}/${name}` }, name), h("div.dim", {}, namespace)),
    h("td", {}, isQuiet ? h("span.dim", {}, why) : [h("strong", {}, `${reason}: `), why]),
    h("td", {}, advice),
    h("td", {}, nodes),
    h("td", {}, image.split("/").pop(), rollout && h("div", {}, progress(rollout))),
  );
}

/** @type {(rows: Row[]) => string} */
function headline(rows) {
  const needy = rows.filter((row) => NEEDY.includes(row.attention.level)).length;
  if (rows.length === 0) return "No clusters";
  if (needy > 0) return `${needy} of ${counted(rows.length, "cluster")} ${needy === 1 ? "needs" : "need"} you`;
  return `${counted(rows.length, "cluster")}, and nothing needs you`;
}

/**
 * `reconnect` is called when `path` has changed.
 * @type {(page: HTMLElement, reconnect: () => void) => View}
 */
export function listView(page, reconnect) {
  const filters = new URLSearchParams(location.hash.split("?").slice(1).join("?"));
  /** @type {Row[]} */
  let all = [];
  let [most, isKnown] = [PAGE, false];

  /** @type {(name: string, value: string) => void} */
  const filter = (name, value) => {
    if (value) filters.set(name, value);
    else filters.delete(name);
    history.replaceState(null, "", `#/?${filters}`);
    most = PAGE;
    if (name === "labels") reconnect();
    render();
  };

  /** @type {(rows: Row[]) => Child} */
  const levels = (rows) =>
    LEVELS.map(({ level }) => {
      const count = rows.filter((row) => row.attention.level === level).length;
      const isChosen = filters.get("state") === level;
      const onclick = () => filter("state", isChosen ? "" : level);
      const attributes = { key: level, type: "button", "aria-pressed": String(isChosen), onclick };
      return (count > 0 || isChosen) && h("button.level", attributes, badge(level), count);
    });

  const fields = () => {
    const chosen = filters.get("namespace") ?? "";
    const namespaces = [...new Set(["", chosen, ...all.map((row) => row.namespace)])].sort(names.compare);
    const options = namespaces.map((it) => h("option", { key: it, value: it, selected: it === chosen }, it || "All"));
    /** @type {(name: string) => (event: Event) => void} */
    const set = (name) => (event) => filter(name, entered(event));
    const text = { type: "search", spellcheck: "false" };
    const labels = { ...text, id: "labels", value: filters.get("labels"), placeholder: "env=prod,team!=web" };
    return [
      h("label", {}, "Name", h("input", { ...text, id: "name", value: filters.get("name"), oninput: set("name") })),
      h("label", {}, "Namespace", h("select", { id: "namespace", onchange: set("namespace") }, options)),
      h("label", {}, "Labels", h("input", { ...labels, onchange: set("labels") })),
    ];
  };

  const showMore = () => {
    most += PAGE;
    render();
  };

  const render = () => {
    const [namespace, name, state] = ["namespace", "name", "state"].map((it) => filters.get(it));
    const sought = all.filter((row) => (!namespace || row.namespace === namespace) && row.name.includes(name ?? ""));
    const rows = sought.filter((row) => !state || row.attention.level === state);
    const headings = ["State", "Cluster", "Why", "What to do", "Nodes", "Image"];
    const rest = `Show more: ${rows.length - most} are left`;
    const title = isKnown ? headline(sought) : "The clusters cannot be shown";
    document.title = `${title} · M3DB`;
    draw(
      page,
      h("h1", {}, title),
      h("search", {}, h("div.levels", { role: "group", "aria-label": "State" }, levels(sought)), fields()),
      h("div.card", { id: "clusters" }, rows.length > 0 && table(headings, rows.slice(0, most).map(line))),
      isKnown && rows.length === 0 && filters.size > 0 && h("p.dim", {}, "No cluster passes these filters."),
      rows.length > most && h("button.more", { type: "button", onclick: showMore }, rest),
    );
  };

  return {
    path: () => `clusters?${new URLSearchParams({ labels: filters.get("labels") ?? "" })}`,
    show(frame) {
      isKnown = Boolean(frame);
      all = /** @type {Row[]} */ (Object.values(frame ?? {})).sort(worstFirst);
      render();
    },
    close() {},
  };
}
