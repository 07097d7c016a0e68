// The buttons. Each shows its preview first, and acts only from there.

import { byId, draw, entered, h } from "./dom.js";
import { cell, dialog, diff, openDialog } from "./parts.js";
import { ask, describe } from "./server.js";

const TOAST_MILLISECONDS = 6000;

/** @type {Record<Verb, string>} */
const LABELS = {
  update: "Approve",
  promote: "Promote",
  "promote-all": "Promote fully",
  retry: "Retry",
  pause: "Pause",
  abort: "Abort",
  undo: "Undo",
  restart: "Restart",
  "back-up": "Back up",
};

let toasting = 0;

/** @type {(...content: Child[]) => void} */
function toast(...content) {
  draw(byId("toast"), h("p", {}, content));
  clearTimeout(toasting);
  toasting = setTimeout(() => draw(byId("toast")), TOAST_MILLISECONDS);
}

/** @type {(preview: Preview) => Child} */
function forecast({ command, effect, changes, steps, isCutShort, totals, ends, notices }) {
  const more = isCutShort && h("li", {}, "… and more: the look-ahead ends here");
  const list = h(
    "ol.forecast",
    { tabindex: 0 },
    steps.map((it) => h("li", {}, cell(it))),
    more,
  );
  return [
    effect && h("p", {}, h("strong", {}, "The result: "), `${effect}.`),
    changes.length > 0 && [h("h3", {}, "Changes"), diff(changes)],
    steps.length > 0 && [h("h3", {}, "What the operator would do"), list, h("p", {}, totals)],
    ends.length > 0 && h("h3", {}, "Where it would stop"),
    ends.map((it) => h("p", {}, cell(it.message), it.advice && h("span.dim", {}, ` → ${it.advice}`))),
    steps.length + ends.length + notices.length === 0 && h("p", {}, "The operator would take no step."),
    notices.map((it) => h("p", {}, h("strong", {}, "Note: "), it)),
    h("h3", {}, "The same in a terminal"),
    h("pre.command", {}, command),
  ];
}

/** @type {(cluster: Row, button: Button, label: string) => Promise<void>} */
async function propose({ namespace, name }, button, label) {
  const [path, fill] = [`clusters/${namespace}/${name}`, openDialog(`${label}: ${name} in ${namespace}`)];
  fill(h("p.dim", {}, "Asking the planner…"));
  /** @type {Preview | string} */
  const preview = await ask(`${path}/preview`, button).catch(describe);
  if (typeof preview === "string") {
    fill(h("p", { role: "alert" }, cell(["bad", preview])));
    return;
  }
  let [typed, failure, isBusy] = ["", "", false];

  const confirm = async () => {
    if (isBusy) return;
    [isBusy, failure] = [true, ""];
    render();
    try {
      /** @type {string} */
      const effect = await ask(`${path}/act`, { button, basis: preview.basis, typed });
      toast(cell(["good", `${name}: ${effect}`]));
      if (render()) dialog.close();
    } catch (error) {
      [isBusy, failure] = [false, describe(error)];
      if (!render()) toast(cell(["bad", `${name}: ${failure}`]));
    }
  };

  /** @type {(event: Event) => void} */
  const oninput = (event) => {
    typed = entered(event);
    render();
  };

  const render = () => {
    const disabled = Boolean(preview.warning) && typed.trim() !== name;
    return fill(
      forecast(preview),
      preview.warning && [
        h("p", {}, cell(["bad", preview.warning])),
        h("label", {}, "Type the cluster's name to go on", h("input", { id: "typed", autocomplete: "off", oninput })),
      ],
      h("p", { key: "failure", role: "alert" }, failure && cell(["bad", failure])),
      h("button.primary", { id: "confirm", type: "button", disabled, onclick: confirm }, isBusy ? "Working…" : label),
    );
  };
  render();
}

/** @type {(cluster: Row, button: Button, isCalledFor: boolean) => Shape} */
export function button(cluster, button, isCalledFor) {
  const label = button.to ? `Go back to number ${button.to[1]}` : LABELS[button.verb];
  const attributes = { key: button.verb, type: "button", "data-verb": button.verb, "aria-haspopup": "dialog" };
  const onclick = () => propose(cluster, button, label);
  return h(isCalledFor ? "button.primary" : "button", { ...attributes, onclick }, label);
}
