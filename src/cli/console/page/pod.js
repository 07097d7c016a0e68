// One pod, and the end of its log.

import { h } from "./dom.js";
import { STATES } from "./map.js";
import { cell, facts, openDialog } from "./parts.js";
import { ask, describe } from "./server.js";

const REFRESH_MILLISECONDS = 2000;

/** @type {(pod: Pod) => Shape} */
function details({ health, standing, image, machine, restarts, disk, shards }) {
  /** @type {[string, Child][]} */
  const held = STATES.map((it) => [`Shards ${it}`, Boolean(shards?.[it].ids.length) && shards?.[it].text]);
  return facts([
    ["Health", cell(health)],
    ["Spec", standing && cell(standing)],
    ["Image", image],
    ["Machine", machine],
    ["Restarts", restarts],
    ["Disk", disk && cell(disk.use)],
    ...held,
  ]);
}

/**
 * Returns a way to keep it current.
 * @type {(path: string, name: string, cluster: Cluster) => (cluster: Cluster) => void}
 */
export function openPod(path, name, cluster) {
  const fill = openDialog(name);
  let [log, failure, previous] = ["", "", false];

  const read = async () => {
    const asked = previous;
    try {
      /** @type {string} */
      const text = await ask(`${path}/log?${new URLSearchParams({ pod: name, previous: String(previous) })}`);
      if (asked === previous) [log, failure] = [text || "It has printed nothing.", ""];
    } catch (error) {
      if (asked === previous) failure = describe(error);
    }
    return render();
  };

  const onchange = () => {
    [previous, log, failure] = [!previous, "", ""];
    render();
    read();
  };

  const render = () => {
    const pod = cluster.map.branches.flatMap((it) => it.pods).find((it) => it.name === name);
    const box = h(
      "label",
      {},
      h("input", { id: "previous", type: "checkbox", onchange }),
      "The run before the last restart",
    );
    return fill(
      pod ? details(pod) : h("p", {}, "This pod has gone."),
      h("div.line", {}, h("h3", {}, "Log"), cluster.rights.readLogs && box),
      !cluster.rights.readLogs && h("p.dim", {}, "You may not read logs here."),
      failure && h("p", {}, cell(["bad", failure])),
      log && h("div.log", { key: "log", tabindex: 0, role: "region", "aria-label": "Log" }, h("pre", {}, log)),
    );
  };

  const poll = async () => {
    if (render() && (await read())) setTimeout(poll, REFRESH_MILLISECONDS);
  };
  if (cluster.rights.readLogs) poll();
  else render();
  return (now) => {
    cluster = now;
    render();
  };
}
