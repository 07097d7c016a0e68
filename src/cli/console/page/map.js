// The map: a column for each group and tier, a card for each pod, and a mark for each shard.

import { h } from "./dom.js";
import { cell, counted, section } from "./parts.js";

// Up to this many, each shard has the same place on every card, so that it is seen to cross from one to another.
const MOST_IN_PLACE = 64;
const MOST_LARGE_CARDS = 12;
const MOST_MOVES = 12;

/**
 * Each fills a square of ten, and differs from the others in its form.
 * @type {Record<ShardState | "elsewhere", string>}
 */
const MARKS = {
  available: "m1 1h8v8h-8z",
  arriving: "m.5 1h9l-4.5 8z",
  leaving: "m1.6 1.6h6.8v6.8h-6.8zl6.8 6.8",
  elsewhere: "m4.4 4.4h1.2v1.2h-1.2z",
};
/** @type {ShardState[]} */
export const STATES = ["available", "arriving", "leaving"];

/** @type {(state: keyof MARKS, places: number[], columns: number) => Child} */
function marks(state, places, columns) {
  const path = places.map((place) => `M${(place % columns) * 10} ${Math.floor(place / columns) * 10}${MARKS[state]}`);
  return places.length > 0 && h(`path.${state}`, { key: state, d: path.join("") });
}

/**
 * One path for each state, since an element for each of 12,000 shards would be slow.
 * @type {(shards: NonNullable<Pod["shards"]>, all: number, columns: number) => Shape}
 */
function grid(shards, all, columns) {
  const held = [...new Set(STATES.flatMap((state) => shards[state].ids))].sort((a, b) => a - b);
  const shown = all <= MOST_IN_PLACE ? Array.from({ length: all }, (_, id) => id) : held;
  const places = new Map(shown.map((id, place) => [id, place]));
  /** @type {(ids: number[]) => number[]} */
  const placed = (ids) => ids.map((id) => places.get(id) ?? 0);
  const viewBox = `0 0 ${columns * 10} ${Math.max(1, Math.ceil(shown.length / columns)) * 10}`;
  const elsewhere = shown === held ? [] : shown.filter((id) => !held.includes(id));
  const paths = STATES.map((state) => marks(state, placed(shards[state].ids), columns));
  return h("svg.shards", { viewBox, "aria-hidden": "true" }, marks("elsewhere", elsewhere, columns), paths);
}

/** @type {(shards: NonNullable<Pod["shards"]>) => string} */
function tally(shards) {
  const moving = STATES.slice(1).filter((state) => shards[state].ids.length > 0);
  return [counted(shards.available.ids.length, "shard"), ...moving.map((it) => `${shards[it].ids.length} ${it}`)].join(
    ", ",
  );
}

/** @type {(pod: Pod, name: string, shards: Child, onclick: () => void) => Shape} */
function card(pod, name, shards, onclick) {
  const { health, standing, disk, restarts } = pod;
  const meter = disk && h("meter", { value: disk.percent, max: 100, "aria-hidden": "true" });
  return h(
    `button.pod.is-${health[0]}`,
    { key: pod.name, type: "button", "data-pod": pod.name, onclick },
    h("span.line", {}, h("strong", {}, name, pod.isLeader && " (leader)"), cell(health)),
    shards,
    h("span.line.more-detail", {}, h("span", {}, pod.shards && tally(pod.shards)), h("span.dim", {}, pod.image)),
    h(
      "span.line",
      {},
      standing && standing[0] !== "plain" && cell(standing),
      restarts > 0 && h("span", {}, counted(restarts, "restart")),
      disk && h(disk.use[0] === "bad" ? "span.disk" : "span.disk.more-detail", {}, meter, cell(disk.use)),
    ),
  );
}

/** @type {(map: ShardMap) => Child} */
function moves({ moves }) {
  const lines = moves.slice(0, MOST_MOVES).map(({ from, to, count, shards }) => {
    return h("li", { key: `${from} ${to}`, title: shards }, `${counted(count, "shard")}: ${from || "peers"} → ${to}`);
  });
  const rest = moves.length > MOST_MOVES && h("li", {}, `and ${moves.length - MOST_MOVES} more`);
  return moves.length > 0 && h("ul.moves", { "aria-label": "Moves" }, lines, rest);
}

/**
 * `drawn` keeps the cards, since of hundreds only a few change from one frame to the next.
 * @type {(map: ShardMap, cluster: string, onPod: (name: string) => void, drawn: Cards) => Shape}
 */
export function shardMap(map, cluster, onPod, drawn) {
  const pods = map.branches.flatMap((branch) => branch.pods);
  const counts = pods.map(({ shards }) => STATES.reduce((sum, it) => sum + (shards?.[it].ids.length ?? 0), 0));
  const isDense = map.branches.some((branch) => branch.pods.length > MOST_LARGE_CARDS);
  const most = map.shards <= MOST_IN_PLACE ? map.shards : Math.max(0, ...counts);
  const columns = Math.max(isDense ? 16 : 24, Math.ceil(Math.sqrt(most * 6)));

  /** @type {(branch: Branch) => Shape} */
  const column = ({ name, isGroup, zones, health, hasTurn, pods }) => {
    const cards = pods.map((pod) => {
      const short = isDense ? pod.name.replace(`${cluster}-`, "") : pod.name;
      const look = JSON.stringify([pod, short, columns]);
      const known = drawn.get(pod.name);
      if (known?.look === look) return known.shape;
      const shape = card(pod, short, pod.shards && grid(pod.shards, map.shards, columns), () => onPod(pod.name));
      drawn.set(pod.name, { look, shape });
      return shape;
    });
    const title = h("h3", {}, isGroup ? `Group ${name}` : name, h("span.dim", {}, ` ${zones.join(", ")}`));
    const turn = hasTurn && h("span.badge.working", {}, "Its turn");
    const kind = isGroup && isDense ? "div.branch.dense" : "div.branch";
    return h(kind, { key: name }, h("div.line", {}, title, turn, cell(health)), h("div.pods", {}, cards));
  };
  const legend = STATES.map((it) =>
    h("span", {}, h("svg.shards", { viewBox: "0 0 10 10", "aria-hidden": "true" }, marks(it, [0], 1)), it),
  );
  const [groups, tiers] = [true, false].map((isGroup) => map.branches.filter((it) => it.isGroup === isGroup));
  return section(
    "map",
    ["Pods and shards", h("span.legend", {}, legend)],
    map.problem && h("p", {}, cell(["busy", `The shards cannot be shown: ${map.problem}`])),
    moves(map),
    h("div.branches", {}, groups?.map(column)),
    h("div.branches", {}, tiers?.map(column)),
  );
}
