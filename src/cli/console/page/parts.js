// Small things that several views show. Whatever has a colour has a sign or a word too.

import { byId, draw, h } from "./dom.js";

/** @type {Partial<Record<Tone, string>>} */
const SIGNS = { good: "✔", busy: "◌", bad: "✘" };

/**
 * Worst first.
 * @type {{level: Level, sign: string, label: string}[]}
 */
export const LEVELS = [
  { level: "down", sign: "✘", label: "Down" },
  { level: "stalled", sign: "■", label: "Stalled" },
  { level: "atRisk", sign: "▲", label: "At risk" },
  { level: "waiting", sign: "◆", label: "Waits for you" },
  { level: "working", sign: "◌", label: "Working" },
  { level: "ready", sign: "✔", label: "Ready" },
  { level: "hibernating", sign: "☾", label: "Hibernating" },
];

/** @type {(text: string | undefined) => Child} */
export function sign(text) {
  return text && h("span.sign", { "aria-hidden": "true" }, text);
}

/** @type {(cell: Cell) => Shape} */
export function cell([tone, text]) {
  return h(`span.${tone}`, {}, sign(SIGNS[tone]), text);
}

/** @type {(level: Level) => Shape} */
export function badge(level) {
  const known = LEVELS.find((it) => it.level === level);
  return h(`span.badge.${level}`, {}, sign(known?.sign), known?.label);
}

/** @type {(lines: Cell[]) => Shape} */
export function diff(lines) {
  return h(
    "pre.diff",
    {},
    lines.map(([tone, text]) => h(`span.${tone}`, {}, `${text}\n`)),
  );
}

/** @type {(count: number, noun: string) => string} */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {(of: {done: number, total: number}) => Shape} */
export function progress({ done, total }) {
  const bar = h("progress", { value: done, max: Math.max(total, 1), "aria-hidden": "true" });
  return h("span.progress", {}, bar, `${done}/${total} pods`);
}

/** @type {(id: string, title: Child, ...content: Child[]) => Shape} */
export function section(id, title, ...content) {
  const heading = h("h2", { id: `${id}-title` }, title);
  return h("section", { id, key: id, "aria-labelledby": `${id}-title` }, heading, content);
}

/** @type {(headings: string[], rows: Child) => Shape} */
export function table(headings, rows) {
  const head = h(
    "tr",
    {},
    headings.map((it) => h("th", { scope: "col" }, it)),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows));
}

/** @type {(facts: [string, Child][]) => Shape} */
export function facts(facts) {
  const known = facts.filter(([, value]) => value);
  return h(
    "dl",
    {},
    known.map(([label, value]) => h("div", { key: label }, h("dt", {}, label), h("dd", {}, value))),
  );
}

export const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
let openings = 0;

/**
 * Returns a way to fill it, which gives false once this opening is over. A reply can come after that.
 * @type {(title: string) => (...content: Child[]) => boolean}
 */
export function openDialog(title) {
  const opening = ++openings;
  const close = h("button.close", { type: "button", onclick: () => dialog.close() }, "Close");
  const head = h("header", {}, h("h2", { id: "dialog-title" }, title), close);
  draw(dialog, head);
  dialog.showModal();
  return (...content) => {
    const isCurrent = opening === openings && dialog.open;
    if (isCurrent) draw(dialog, head, content);
    return isCurrent;
  };
}
