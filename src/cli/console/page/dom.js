// Describing elements, and making the page match. Text only ever becomes a text node, so it stays text. Elements that
// are still wanted are kept, or each frame would take away the focus, the selection and what is being typed.

const DRAWN = new Set(["svg", "path", "text", "title"]);

/** @type {WeakMap<Node, Shape>} */
const shapes = new WeakMap();

/** @type {(child: Child) => (Shape | string)[]} */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === false || child === null || child === undefined || child === "") return [];
  return [typeof child === "number" ? String(child) : child];
}

/**
 * `name` is a tag with its classes, as in `p.dim`. The attribute `key` tells siblings apart, and `on…` are handlers.
 * @type {(name: string, attributes?: Attributes, ...children: Child[]) => Shape}
 */
export function h(name, attributes = {}, ...children) {
  const [tag = "div", ...classes] = name.split(".");
  return { tag, attributes: { class: classes.join(" ") || null, ...attributes }, children: flatten(children) };
}

/** @type {(element: Element, shape: Shape) => void} */
function update(element, shape) {
  if (shapes.get(element) === shape) return;
  const earlier = shapes.get(element)?.attributes ?? {};
  for (const name of new Set([...Object.keys(earlier), ...Object.keys(shape.attributes)])) {
    const value = shape.attributes[name];
    if (name === "key" || value === earlier[name]) continue;
    if (name.startsWith("on")) Object.assign(element, { [name]: value ?? null });
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  shapes.set(element, shape);
  draw(element, shape.children);
}

/** @type {(shape: Shape | undefined) => string} */
function identity(shape) {
  return shape ? `${shape.tag} ${shape.attributes.key ?? ""}` : "";
}

/** @type {(shape: Shape | string) => ChildNode} */
function create(shape) {
  if (typeof shape === "string") return document.createTextNode(shape);
  return document.createElementNS(`http://www.w3.org/${DRAWN.has(shape.tag) ? "2000/svg" : "1999/xhtml"}`, shape.tag);
}

/** @type {(parent: Element, ...children: Child[]) => void} */
export function draw(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const name = node instanceof Text ? "text" : identity(shapes.get(node));
    spare.set(name, [...(spare.get(name) ?? []), node]);
  }
  const nodes = flatten(children).map((shape) => {
    const node = spare.get(typeof shape === "string" ? "text" : identity(shape))?.shift() ?? create(shape);
    if (typeof shape !== "string" && node instanceof Element) update(node, shape);
    else if (typeof shape === "string" && node.nodeValue !== shape) node.nodeValue = shape;
    return node;
  });
  const focused = document.activeElement;
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  // An element that has moved has lost the focus, and one that has gone would leave the keyboard nowhere.
  const heir = focused?.isConnected ? focused : parent.closest("main, dialog");
  if (focused !== document.activeElement && heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/** @type {(id: string) => HTMLElement} */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @type {(event: Event) => string} */
export function entered({ target }) {
  return target instanceof HTMLInputElement || target instanceof HTMLSelectElement ? target.value : "";
}
