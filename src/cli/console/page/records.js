// History, backups and events.

import { button } from "./acting.js";
import { h } from "./dom.js";
import { cell, diff, section, table } from "./parts.js";

/** @type {(cluster: Cluster, history: Revision[] | string) => Shape} */
export function historyOf({ summary, buttons }, history) {
  const canUndo = buttons.some((it) => it.verb === "undo");
  if (typeof history === "string") return section("history", "History", h("p", {}, cell(["bad", history])));
  const entries = history.map(({ tier, number, revision, image, time, outcome, isOfSpec, canReturn, changes }) => {
    const title = h("strong", {}, tier === "nodes" ? `Number ${number}` : `Number ${number} of the ${tier}`);
    const when = h("span.dim.when", {}, `${revision}, ${new Date(time).toLocaleString()}`);
    const back = canReturn && canUndo && button(summary, { verb: "undo", to: [tier, number] }, false);
    return h(
      "li",
      { key: `${tier} ${number}` },
      h("div.line", {}, title, cell(outcome), isOfSpec && h("span.badge", {}, "The spec"), when, back),
      changes?.length ? diff(changes) : h("div.dim", {}, image),
    );
  });
  const content = entries.length > 0 ? h("ul", {}, entries) : h("p.dim", {}, "It begins once the cluster is up.");
  return section("history", "History", content);
}

/** @type {(id: string, title: string, headings: string[], table: Table) => Shape} */
export function records(id, title, headings, { rows, total, problem }) {
  const lines = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((it) => h("td", {}, cell(it))),
    ),
  );
  return section(
    id,
    total > rows.length ? `${title}: the latest ${rows.length} of ${total}` : title,
    rows.length > 0 ? table(headings, lines) : h("p.dim", {}, problem ?? "None."),
  );
}
