// DOM helpers. Strings always become text nodes, so a prompt is never parsed as markup.

/**
 * @typedef {Node | string | false | null | undefined} Child False, null and undefined are omitted.
 * @typedef {Child | Child[]} Children
 */

const DEBOUNCE_MS = 200;
const SCROLL_END_TOLERANCE_PX = 40;

let fieldCount = 0;

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [elementClass]
 */
export function getElement(id, elementClass) {
  const node = document.getElementById(id);
  const expectedClass = elementClass ?? HTMLElement;
  if (!(node instanceof expectedClass)) throw new TypeError(`no ${expectedClass.name} has the id ${id}`);
  return /** @type {T} */ (node);
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
export function queryElement(parent, selector) {
  const node = parent.querySelector(selector);
  if (!(node instanceof HTMLElement)) throw new TypeError(`no element matches ${selector}`);
  return node;
}

/** @param {HTMLElement} parent */
export function getChildren(parent) {
  return /** @type {HTMLElement[]} */ ([...parent.children]);
}

/**
 * @param {string} selector A tag name and its classes, such as "span.badge.success".
 * @param {Children[]} children
 */
export function createElement(selector, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const node = document.createElement(tagName);
  node.classList.add(...classNames);
  setChildren(node, ...children);
  return node;
}

/**
 * @param {HTMLElement} node
 * @param {Children[]} children
 */
export function setChildren(node, ...children) {
  node.replaceChildren(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number | boolean>} attributes
 */
export function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/**
 * @param {string} selector
 * @param {string} label
 * @param {() => void} onclick
 * @returns {HTMLElement}
 */
export function createButton(selector, label, onclick) {
  return Object.assign(createElement(selector, label), { type: "button", onclick });
}

/** @param {Record<string, string | number | boolean>} attributes */
export function createInput(attributes) {
  return setAttributes(document.createElement("input"), { autocomplete: "off", ...attributes });
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {HTMLElement} [description]
 */
export function createField(label, control, description) {
  control.id = `field-${++fieldCount}`;
  if (description) {
    description.id = `${control.id}-description`;
    control.setAttribute("aria-describedby", description.id);
  }
  const labelNode = setAttributes(createElement("label", label), { for: control.id });
  return createElement("div.field", labelNode, control, description);
}

/**
 * @param {string} href
 * @param {Children[]} children
 */
export function createLink(href, ...children) {
  return setAttributes(createElement("a", ...children), { href });
}

/**
 * @param {string} selector
 * @param {[string, Children][]} entries Entries with a null or undefined value are omitted.
 */
export function createDescriptionList(selector, entries) {
  const rows = entries
    .filter(([, value]) => value !== null && value !== undefined)
    .map(([name, value]) => createElement("div", createElement("dt", name), createElement("dd", value)));
  return createElement(selector, rows);
}

/**
 * Skips an identical `text`, which would clear the selection and make a screen reader repeat it.
 * @param {HTMLElement} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Skips an identical `value`, which would move the caret.
 * @param {HTMLInputElement} input
 * @param {string} value
 */
export function setInputValue(input, value) {
  if (input.value !== value) input.value = value;
}

/** @param {HTMLElement} scroller */
export function isScrolledToEnd(scroller) {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < SCROLL_END_TOLERANCE_PX;
}

/** @type {WeakMap<HTMLElement, string>} */
const renderedJsonByNode = new WeakMap();

/**
 * Replace the children of `node` with `render(data)`, unless `data` is unchanged since the last call.
 * @template T
 * @param {HTMLElement} node
 * @param {T} data
 * @param {(data: T) => Children} render
 */
export function renderIfChanged(node, data, render) {
  const json = JSON.stringify(data);
  if (renderedJsonByNode.get(node) === json) return;
  renderedJsonByNode.set(node, json);
  setChildren(node, render(data));
}

/**
 * Give `parent` one child for each item. A retained child is not moved, so it keeps its focus.
 * @template T
 * @param {HTMLElement} parent
 * @param {T[]} items
 * @param {object} callbacks
 * @param {(item: T) => string} callbacks.getKey
 * @param {(item: T) => HTMLElement} callbacks.create
 * @param {(child: HTMLElement, item: T) => void} [callbacks.update]
 */
export function syncChildren(parent, items, { getKey, create, update }) {
  const keys = new Set(items.map(getKey));
  /** @type {Map<string, HTMLElement>} */
  const childByKey = new Map();
  for (const child of getChildren(parent)) {
    const { key } = child.dataset;
    if (key !== undefined && keys.has(key)) childByKey.set(key, child);
    else child.remove();
  }
  let nextChild = parent.firstElementChild;
  for (const item of items) {
    const key = getKey(item);
    const child = childByKey.get(key) ?? setAttributes(create(item), { "data-key": key });
    update?.(child, item);
    if (child === nextChild) nextChild = child.nextElementSibling;
    else parent.insertBefore(child, nextChild);
  }
}

/**
 * Set the options of `select` to `names` and `selected`, after an empty option if there is a `placeholder`.
 * @param {HTMLSelectElement} select
 * @param {Iterable<string>} names
 * @param {{placeholder?: string, selected?: string, getLabel?: (name: string) => string}} options
 */
export function setOptions(select, names, { placeholder, selected = select.value, getLabel = String } = {}) {
  const values = [...new Set([...names, selected])].filter(Boolean).sort();
  syncChildren(select, placeholder ? ["", ...values] : values, {
    getKey: (value) => value,
    create: (value) => new Option("", value),
    update: (option, value) => setText(option, value ? getLabel(value) : (placeholder ?? "")),
  });
  if (select.value !== selected) select.value = selected;
}

/**
 * @param {HTMLInputElement} input
 * @param {() => void} listener
 */
export function addDebouncedInputListener(input, listener) {
  let timerId = 0;
  input.addEventListener("input", () => {
    clearTimeout(timerId);
    timerId = setTimeout(listener, DEBOUNCE_MS);
  });
}
