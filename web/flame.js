// The flame graph's controls, and its handling of the pointer and the keyboard.

import { figureAt, viewNamed } from "./data.js";
import {
  button,
  byId,
  element,
  figureElement,
  fill,
  hideTooltip,
  mountChoice,
  mountField,
  nameElement,
  onWidthChange,
  showTooltip,
} from "./dom.js";
import { FlameModel, THIN_NODES } from "./flame-model.js";
import { FlamePainter, ROW_PIXELS } from "./flame-paint.js";
import { formatAmount, formatChange, formatExactly, formatFigure, formatShare } from "./format.js";
import { functionsNamed, searchStacks, sizeInFoldedPlumbing } from "./search.js";
import { WINDOW_KEYS } from "./window.js";

/** @import { Report } from "./data.js" */
/** @import { Scene } from "./flame-paint.js" */
/** @import { State, Store } from "./state.js" */

/** How many callers stay in sight above a box that was zoomed to. */
const CONTEXT_ROWS = 3;

/**
 * @param {Report} report
 * @param {State} state
 */
function modelFor(report, { order, plumbing, view, width }) {
  return new FlameModel(report, report.trees[plumbing][order], view, width);
}

class FlameGraph {
  #viewport = byId("flame");
  #canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));
  #report;
  #store;
  /** @type {Scene} */
  #scene;
  #zoomed = 0;
  #selected = 0;

  /**
   * @param {Report} report
   * @param {Store} store
   */
  constructor(report, store) {
    this.#report = report;
    this.#store = store;
    this.painter = new FlamePainter(report, this.#canvas);
    const model = modelFor(report, store.state);
    this.#scene = { model, unit: "bytes", rows: [], zoomedRow: 0, matches: null, outlined: -1 };

    this.#canvas.addEventListener("pointermove", (event) => this.#onPointer(event));
    this.#canvas.addEventListener("pointerleave", () => this.#leave());
    this.#canvas.addEventListener("click", (event) => this.#zoomTo(this.#nodeAt(event)));
    this.#viewport.addEventListener("keydown", (event) => this.#onKey(event));
    this.#viewport.addEventListener("blur", () => this.#leave());
    this.#viewport.addEventListener("scroll", () => this.paint());
  }

  changeModel() {
    this.#scene.model = modelFor(this.#report, this.#store.state);
  }

  /** Brings the picture in line with the state. */
  update() {
    const { view, zoom } = this.#store.state;
    const scene = this.#scene;
    scene.unit = viewNamed(this.#report, view).unit;
    scene.outlined = -1;
    this.#zoomed = this.#selected = scene.model.nodeWithKey(zoom);
    scene.zoomedRow = scene.model.pathTo(this.#zoomed).length - 1;
    byId("reset-zoom").toggleAttribute("disabled", this.#zoomed === 0);
    byId("flame-empty").hidden = scene.model.sizes[0] > 0;
    this.#search();
    this.layOut();
    this.#viewport.scrollTop = (scene.zoomedRow - CONTEXT_ROWS) * ROW_PIXELS;
    this.#showStatus();
  }

  layOut() {
    const scene = this.#scene;
    scene.rows = scene.model.layOut(this.#zoomed, this.#viewport.clientWidth);
    byId("flame-rows").style.height = `${scene.rows.length * ROW_PIXELS}px`;
    this.paint();
  }

  paint() {
    this.painter.paint(this.#scene, this.#viewport);
  }

  #search() {
    const { state } = this.#store;
    const { model, unit } = this.#scene;
    const text = state.search.trim();
    this.#scene.matches = null;
    if (!text) return fill(byId("matched"));
    const isWanted = functionsNamed(this.#report, text);
    this.#scene.matches = model.tree.functions.map((index, node) => node > 0 && isWanted[index]);
    const found = searchStacks(this.#report, isWanted, state);
    const foldedSize = sizeInFoldedPlumbing(this.#report, isWanted, state, found);
    const more = found.size > 0 ? " more" : "";
    const unfold = () => this.#store.go({ plumbing: "shown", zoom: "" });
    fill(
      byId("matched"),
      ...(found.size > 0 ? ["Matched ", figureElement(found.figure, unit)] : ["No match"]),
      found.size > 0 && !this.#report.isDiff && ` (${formatShare(found.size, model.sizes[0])})`,
      found.unsearchedSize >= 0.5 &&
        `; ${formatAmount(found.unsearchedSize, unit)} in “other” not searched`,
      foldedSize >= 0.5 && `; ${formatAmount(foldedSize, unit)}${more} in folded plumbing `,
      foldedSize >= 0.5 && button({ class: "plain" }, unfold, "Show"),
    );
  }

  /**
   * The node's share of the whole or, in a diff, its old and new figures.
   * @param {number} node
   */
  #proportion(node) {
    const { model, unit } = this.#scene;
    const share = `${formatShare(model.sizes[node], model.sizes[0])} of all`;
    return (
      formatChange(figureAt(model.totals, node), unit) || (node ? share : "click a box to zoom in")
    );
  }

  #showStatus() {
    const { model, unit } = this.#scene;
    const node = this.#selected;
    fill(
      byId("flame-status"),
      nameElement("code", model.shortNameOf(node)),
      " ",
      figureElement(figureAt(model.totals, node), unit),
      " ",
      element("small", {}, this.#proportion(node)),
    );
  }

  /** @param {number} node */
  #describe(node) {
    const { model, unit } = this.#scene;
    const { name, place, module, kind } = model.functionOf(node);
    const figure = figureAt(model.totals, node);
    const own = figureAt(model.own, node);
    const hasOwn =
      this.#store.state.order === "callers" && own.value !== 0 && own.value !== figure.value;
    const origin =
      kind === "other" ? "Calls that are each too small to draw" : this.#report.paths[module];
    return [
      element("code", {}, name),
      element("small", {}, place ? `${place} in ${origin}` : origin),
      element(
        "div",
        {},
        element("b", {}, formatFigure(figure, unit)),
        ` · ${this.#proportion(node)}`,
      ),
      element("small", {}, formatExactly(figure, unit)),
      hasOwn && element("small", {}, `${formatFigure(own, unit)} in this function itself`),
    ];
  }

  /**
   * @param {MouseEvent} event
   * @returns {number} Negative where there is no box, or none that is one node.
   */
  #nodeAt({ offsetX, offsetY }) {
    const row = this.#scene.rows[Math.floor((offsetY + this.#viewport.scrollTop) / ROW_PIXELS)];
    return row?.find(({ left, width }) => offsetX >= left && offsetX < left + width)?.node ?? -1;
  }

  /** @param {number} node */
  #outline(node) {
    if (node === this.#scene.outlined) return;
    this.#scene.outlined = node;
    this.paint();
  }

  #leave() {
    this.#outline(-1);
    hideTooltip();
  }

  /** @param {PointerEvent} event */
  #onPointer(event) {
    const node = this.#nodeAt(event);
    this.#canvas.style.cursor = node < 0 ? "" : "pointer";
    if (node < 0) return this.#leave();
    this.#outline(node);
    showTooltip(event, ...this.#describe(node));
  }

  /** @param {number} node */
  #zoomTo(node) {
    if (node < 0) return;
    hideTooltip();
    this.#store.go({ zoom: this.#scene.model.keyOf(node) });
  }

  /**
   * The box that an arrow key leads to, if there is one.
   * @param {string} key
   */
  #neighbour(key) {
    const { model, rows } = this.#scene;
    const { parents } = model.tree;
    const node = this.#selected;
    const depth = model.pathTo(node).length - 1;
    if (key === "ArrowUp") return parents[node];
    if (key === "ArrowDown")
      return rows[depth + 1]?.find((box) => parents[box.node] === node)?.node;
    const row = rows[depth]?.filter((box) => box.node !== THIN_NODES) ?? [];
    return row[row.findIndex((box) => box.node === node) + (key === "ArrowLeft" ? -1 : 1)]?.node;
  }

  /** @param {number} node */
  #select(node) {
    const viewport = this.#viewport;
    const top = (this.#scene.model.pathTo(node).length - 1) * ROW_PIXELS;
    viewport.scrollTop = Math.min(
      top,
      Math.max(viewport.scrollTop, top + ROW_PIXELS - viewport.clientHeight),
    );
    this.#selected = node;
    this.#outline(node);
    this.#showStatus();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { key } = event;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (key === "Enter" || key === " ") this.#zoomTo(this.#selected);
    else if (key === "Escape") this.#zoomTo(0);
    else if (key.startsWith("Arrow")) this.#selected = this.#neighbour(key) ?? this.#selected;
    else return;
    event.preventDefault();
    this.#select(this.#selected);
  }
}

/**
 * @param {Report} report
 * @param {Store} store
 */
export function mountFlameGraph(report, store) {
  mountChoice(store, "order", { callers: "Callers first", callees: "Callees first" }, { zoom: "" });
  mountChoice(store, "plumbing", { folded: "Fold plumbing", shown: "Show" }, { zoom: "" });
  if (report.isDiff) mountChoice(store, "width", { size: "Width by size", change: "By change" });
  mountField(store, "search");
  byId("reset-zoom").addEventListener("click", () => store.go({ zoom: "" }));

  const graph = new FlameGraph(report, store);
  /** @type {(keyof State)[]} */
  const modelKeys = ["view", "order", "plumbing", "width", ...WINDOW_KEYS];
  store.watch(modelKeys, () => graph.changeModel());
  store.watch([...modelKeys, "zoom", "search"], () => graph.update());
  store.watch(modelKeys, ({ plumbing, view }) => {
    const hasShrunk = report.sites.columns[view].values.some((value) => value < 0);
    fill(byId("flame-legend"), ...graph.painter.legend(plumbing === "shown", hasShrunk));
  });
  new MutationObserver(() => graph.paint()).observe(document.documentElement, {
    attributeFilter: ["data-theme"],
  });
  onWidthChange(byId("flame"), () => graph.layOut());
}
