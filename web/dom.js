// Building blocks of the page. Strings only ever become text nodes, never markup.

import { isWithinError } from "./data.js";
import { formatChange, formatError, formatExactly, formatFigure } from "./format.js";

/** @import { Figure, Unit } from "./data.js" */
/** @import { State, Store } from "./state.js" */
/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {Node | string | false | null} Child Those that are false or null are left out. */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function populate(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function element(tag, attributes = {}, ...children) {
  return populate(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...Child} children
 */
export function shape(tag, attributes = {}, ...children) {
  return populate(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );
}

/**
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  populate(parent, {}, children);
}

/** @param {string} id Of an element of index.html. */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Attributes} attributes
 * @param {() => void} onClick
 * @param {...Child} children
 */
export function button(attributes, onClick, ...children) {
  const node = element("button", { type: "button", ...attributes }, ...children);
  node.addEventListener("click", onClick);
  return node;
}

/**
 * Fills the element whose ID is `key` with radio buttons that show and set that part of the state.
 * @param {Store} store
 * @param {keyof State} key
 * @param {Record<string, string>} labels By value.
 * @param {Partial<State>} resets What else changes with each choice.
 */
export function mountChoice(store, key, labels, resets = {}) {
  for (const [value, label] of Object.entries(labels)) {
    const input = element("input", { type: "radio", name: key, value });
    input.addEventListener("change", () => store.go({ [key]: value, ...resets }));
    store.watch([key], (state) => (input.checked = state[key] === value));
    byId(key).append(element("label", {}, input, element("span", {}, label)));
  }
}

/**
 * Ties the text field whose ID is `key` to that part of the state.
 * @param {Store} store
 * @param {keyof State} key
 */
export function mountField(store, key) {
  const input = /** @type {HTMLInputElement} */ (byId(key));
  input.addEventListener("input", () => store.adjust(key, { [key]: input.value }));
  input.addEventListener("change", () => store.endTyping());
  store.watch([key], (state) => (input.value = state[key]));
}

/**
 * The class that colours a change.
 * @param {Figure} figure
 */
export function trendOf(figure) {
  if (figure.before === null || figure.value === 0) return "";
  return isWithinError(figure) ? "uncertain" : figure.value > 0 ? "grew" : "shrank";
}

/**
 * A figure with its marks and error. The tooltip has every digit.
 * @param {Figure} figure
 * @param {Unit} unit
 */
export function figureElement(figure, unit) {
  const classes = ["figure", trendOf(figure), figure.value === 0 ? "zero" : ""];
  const title = [formatExactly(figure, unit), formatChange(figure, unit)]
    .filter(Boolean)
    .join("\n");
  const error = formatError(figure, unit);
  return element(
    "span",
    { class: classes.join(" "), title },
    formatFigure(figure, unit),
    error && element("small", {}, ` ${error}`),
  );
}

/**
 * A name that loses its start if it does not fit, because the end holds the method and the line.
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {string} name
 */
export function nameElement(tag, name) {
  return element(tag, { class: "keeps-end" }, element("bdi", { dir: "ltr" }, name));
}

/** @param {string} mark See siteMark(). */
export function markElement(mark) {
  return mark && element("small", { class: "mark" }, ` (${mark})`);
}

/**
 * @param {number} fraction
 * @param {string} classes
 */
export function bar(fraction, classes) {
  const filled = element("span", { class: classes });
  filled.style.width = fraction ? `max(2px, ${100 * Math.min(1, Math.abs(fraction))}%)` : "0";
  return element("span", { class: "bar" }, filled);
}

/**
 * Shows the tooltip beside a point of the viewport.
 * @param {{clientX: number, clientY: number}} point
 * @param {...Child} children
 */
export function showTooltip({ clientX, clientY }, ...children) {
  const gap = 14;
  const tooltip = byId("tooltip");
  fill(tooltip, ...children);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const { clientWidth, clientHeight } = document.documentElement;
  const left = clientX + gap + width < clientWidth ? clientX + gap : clientX - gap - width;
  const top = clientY + gap + height < clientHeight ? clientY + gap : clientY - gap - height;
  tooltip.style.translate = `${Math.max(4, left)}px ${Math.max(4, top)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}

/**
 * Calls back, in the next frame, once the page is laid out and each time the element's width has
 * changed. In Firefox, a scroll bar may come and go while the page is built.
 * @param {Element} node
 * @param {() => void} callback
 */
export function onWidthChange(node, callback) {
  let width = 0;
  new ResizeObserver(() => {
    if (node.clientWidth !== width) requestAnimationFrame(callback);
    width = node.clientWidth;
  }).observe(node);
}
