// One cluster.

import { button } from "./acting.js";
import { draw, h } from "./dom.js";
import { shardMap } from "./map.js";
import { badge, cell, facts, section } from "./parts.js";
import { openPod } from "./pod.js";
import { historyOf, records } from "./records.js";
import { earlierMeasurements, rollout } from "./rollout.js";
import { ask, describe } from "./server.js";

/** @type {(row: Row, blocker: Blocker) => Shape} */
function blocker(row, { reason, message, advice, button: verb, isForTerminal }) {
  const terminal = isForTerminal && h("p.dim", {}, "This can cost data, so it stays in the terminal.");
  const text = h(
    "div",
    {},
    h("p", {}, h("strong", {}, cell(reason)), " ", message),
    advice && h("p.advice", {}, advice),
    terminal,
  );
  return h("li", { key: reason[1] }, text, verb && button(row, { verb }, true));
}

/** @type {(cluster: Cluster) => Child} */
function obstacles({ summary, blockers, losses, notices }) {
  const lost = losses.map((it) => h("li", {}, cell(["bad", `Accepting the loss would give up ${it}`])));
  const notes = notices.map((it) => h("li", {}, h("p", {}, h("strong", {}, "Note: "), it)));
  // One approval covers every group, which a button for each would belie.
  const isFirst = (/** @type {Blocker} */ it) => blockers.find((other) => other.button === it.button) === it;
  const lines = blockers.map((it) => blocker(summary, isFirst(it) ? it : { ...it, button: null }));
  const items = [...lines, ...lost, ...notes];
  return items.length > 0 && section("blockers", blockers.length > 0 ? "In the way" : "Notes", h("ul", {}, items));
}

/** @type {(cluster: Cluster) => Shape} */
function head({ summary, buttons, blockers }) {
  const { name, namespace, attention } = summary;
  const offers = buttons.map(({ verb, isCalledFor }) => button(summary, { verb }, isCalledFor));
  const isSaidBelow = blockers.some((it) => it.message === attention.why);
  return h(
    "header.head",
    {},
    h("h1", {}, name, h("span.dim", {}, ` in ${namespace}`), badge(attention.level)),
    h("div.buttons", { id: "buttons", role: "group", "aria-label": "Actions" }, offers),
    !isSaidBelow && h("p", {}, attention.why, " ", blockers.length === 0 && attention.advice),
  );
}

/** @type {(page: HTMLElement, namespace: string, name: string) => View} */
export function clusterView(page, namespace, name) {
  const path = `clusters/${namespace}/${name}`;
  /** @type {Cluster | undefined} */
  let cluster;
  /** @type {Revision[] | string} */
  let history = [];
  let historyMark = "";
  /** @type {((cluster: Cluster) => void) | undefined} */
  let refreshPod;

  /** @type {Cards} */
  const cards = new Map();
  /** @type {(pod: string) => void} */
  const onPod = (pod) => {
    refreshPod = cluster && openPod(path, pod, cluster);
  };

  const render = () => {
    if (!cluster) return;
    refreshPod?.(cluster);
    draw(
      page,
      head(cluster),
      obstacles(cluster),
      rollout(cluster.rollout),
      shardMap(cluster.map, name, onPod, cards),
      earlierMeasurements(cluster.rollout),
      h(
        "div.pair",
        {},
        section("facts", "Facts", facts(cluster.facts.map((it) => [it.label, cell(it.value)]))),
        historyOf(cluster, history),
      ),
      records("backups", "Backups", ["Name", "Began", "State", "Size", "Verification"], cluster.backups),
      records("events", "Events", ["When", "Object", "Reason", "Message"], cluster.events),
    );
  };

  /** @type {(mark: string) => Promise<void>} */
  const readHistory = async (mark) => {
    historyMark = mark;
    /** @type {Revision[] | string} */
    const found = await ask(`${path}/history`).catch(describe);
    if (historyMark !== mark) return;
    history = found;
    // Then the next frame asks again.
    if (typeof found === "string") historyMark = "";
    render();
  };

  return {
    path: () => path,
    show(frame) {
      cluster = /** @type {Cluster | undefined} */ (frame);
      if (!cluster) return draw(page);
      document.title = `${name} · M3DB`;
      if (cluster.historyMark !== historyMark) readHistory(cluster.historyMark);
      render();
    },
    close() {
      cluster = undefined;
    },
  };
}
