// A rollout's steps, and a plot for each of its analyses.

import { h } from "./dom.js";
import { cell, progress, section, sign } from "./parts.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [440, 130, 50, 14, 12, 36];

/** @type {Record<Verdict, {tone: Tone, sign: string}>} */
const RESULTS = {
  Passed: { tone: "good", sign: "●" },
  Failed: { tone: "bad", sign: "✘" },
  Inconclusive: { tone: "busy", sign: "?" },
  Error: { tone: "busy", sign: "!" },
};
const STEPS = { "✔": "done", "✘": "failed", "▶": "current", "·": "later" };

/** @type {(values: number[], from: number, to: number) => (value: number) => number} */
function scale(values, from, to) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  // In halves, since the span of two finite numbers need not be finite.
  return (value) => from + (to - from) * (most > least ? (value / 2 - least / 2) / (most / 2 - least / 2) : 0.5);
}

/** @type {(seconds: number) => string} */
function clock(seconds) {
  return new Date(seconds * 1000).toLocaleTimeString();
}

const figures = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {(plot: Plot) => Shape} */
function plot({ title, query, min, max, points }) {
  const numbers = points.flatMap((it) => it.numbers);
  const values = [...numbers, min, max].filter((it) => it !== null);
  const times = points.map((it) => it.time);
  const [x, y] = [scale(times, LEFT + 8, WIDTH - RIGHT), scale(values, HEIGHT - BOTTOM, TOP)];
  const bounds = Object.entries({ min, max }).map(([name, value]) => {
    if (value === null) return null;
    const label = h("text.label", { x: LEFT + 2, y: y(value) - 3 }, `${name} ${value}`);
    return [h("path.bound", { d: `M${LEFT} ${y(value)}H${WIDTH - RIGHT}` }), label];
  });
  const ticks = [...new Set(values.length > 0 ? [Math.min(...values), Math.max(...values)] : [])];
  const single = points.filter((it) => it.numbers.length === 1).map((it) => `${x(it.time)} ${y(it.numbers[0] ?? 0)}`);
  const dots = points.map(({ time, result, numbers, text }) => {
    // One with no number goes below the others.
    const heights = numbers.length > 0 ? numbers.map(y) : [HEIGHT - BOTTOM + 13];
    const tip = h("title", {}, `${clock(time)} ${result}: ${text}`);
    return heights.map((y) => h(`text.dot.${RESULTS[result].tone}`, { x: x(time), y }, RESULTS[result].sign, tip));
  });
  const tally = Object.entries(RESULTS).map(([result, { tone, sign: mark }]) => {
    const count = points.filter((it) => it.result === result).length;
    return count > 0 && h(`span.${tone}`, {}, sign(mark), `${count} ${result.toLowerCase()} `);
  });
  const last = points.at(-1);
  return h(
    "figure",
    { key: title },
    h("figcaption", {}, h("strong", {}, `${title}: `), tally, h("span", {}, `Latest: ${last?.text}`)),
    h(
      "svg.plot",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": points.map((it) => it.text).join("; ") },
      h("path.axis", { d: `M${LEFT} ${TOP}V${HEIGHT - BOTTOM + 20}H${WIDTH - RIGHT}` }),
      ticks.map((it) => h("text.label.end", { x: LEFT - 5, y: y(it) + 3 }, figures.format(it))),
      h("text.label", { x: LEFT, y: HEIGHT - 3 }, clock(Math.min(...times))),
      h("text.label.end", { x: WIDTH - RIGHT, y: HEIGHT - 3 }, clock(Math.max(...times))),
      bounds,
      single.length > 1 && h("path.trend", { d: `M${single.join("L")}` }),
      dots,
    ),
    query && h("code.dim", {}, query),
  );
}

/** @type {(rollout: Rollout) => Child} */
export function rollout({ underWay, plots, arePlotsEarlier }) {
  if (!underWay) return null;
  const steps = underWay.steps.map(([mark, what]) => {
    const state = h("span.unseen", {}, `${STEPS[mark]}: `);
    return h(`li.${STEPS[mark]}`, { "aria-current": mark === "▶" && "step" }, sign(mark), state, what);
  });
  const phase = h("p", {}, h("strong", {}, cell(underWay.phase)), " ", progress(underWay), " ", underWay.failure);
  const course = h(
    "div.course",
    {},
    h("div", {}, phase, h("ol.steps", {}, steps)),
    !arePlotsEarlier && plots.map(plot),
  );
  return section("rollout", underWay.isRestart ? "Restart" : "Rollout", course);
}

/** @type {(rollout: Rollout) => Child} */
export function earlierMeasurements({ plots, arePlotsEarlier }) {
  const title = "Measurements of an earlier rollout";
  return arePlotsEarlier && plots.length > 0 && section("measurements", title, h("div.course", {}, plots.map(plot)));
}
