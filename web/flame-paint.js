// Paints the flame graph's boxes. The colours are the style sheet's, so they follow the theme.

import { figureAt, isWithinError } from "./data.js";
import { element, nameElement } from "./dom.js";
import { THIN_NODES } from "./flame-model.js";
import { formatFigure } from "./format.js";
import { flameColoursOf } from "./origins.js";

/** @import { Report, Unit } from "./data.js" */
/** @import { Box, FlameModel } from "./flame-model.js" */
/**
 * @typedef {object} Scene
 * @property {FlameModel} model
 * @property {Unit} unit
 * @property {Box[][]} rows
 * @property {number} zoomedRow
 * @property {boolean[] | null} matches By node, while there is a search.
 * @property {number} outlined A node, or -1.
 */

export const ROW_PIXELS = 21;
const LABEL_PADDING_PIXELS = 5;
/** A box that only passes calls on is this much paler than one that allocates all it holds. */
const CALLER_PALENESS = 0.4;

/**
 * Cuts a name to a number of characters. A scoped name keeps its end, which identifies it best.
 * @param {string} name
 * @param {number} room
 */
function fitName(name, room) {
  if (name.length <= room) return name;
  const last = name.slice(name.lastIndexOf("::") + 1);
  const text = last === name ? name : `…${name.slice(-Math.max(last.length - 1, room - 1))}`;
  return text.length <= room ? text : `${text.slice(0, room - 1)}…`;
}

export class FlamePainter {
  #canvas;
  #context;
  #origins;
  #report;
  /** @type {Map<string, string>} */
  #colours = new Map();
  #characterPixels = 1;

  /**
   * @param {Report} report
   * @param {HTMLCanvasElement} canvas
   */
  constructor(report, canvas) {
    this.#report = report;
    this.#canvas = canvas;
    this.#context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.#origins = flameColoursOf(report);
  }

  /**
   * @param {boolean} showsPlumbing
   * @param {boolean} hasShrunk The view has negative figures.
   */
  legend(showsPlumbing, hasShrunk) {
    const { isDiff } = this.#report;
    const keys = isDiff
      ? [
          ["grew", "grew"],
          ["same", "unchanged"],
          ["shrank", "shrank"],
        ]
      : [...this.#origins.keys];
    if (!isDiff && showsPlumbing) keys.push(["plumbing", "plumbing"]);
    if (!isDiff && hasShrunk) keys.push(["same", "shrank"]);
    return keys.map(([colour, label]) => {
      const swatch = element("i", { class: "swatch" });
      swatch.style.background = `var(--flame-${colour})`;
      return element("span", { class: "key" }, swatch, nameElement("span", label));
    });
  }

  /**
   * Only the rows in sight are painted: a canvas as tall as a deep stack would be refused.
   * @param {Scene} scene
   * @param {{clientWidth: number, clientHeight: number, scrollTop: number}} viewport
   */
  paint(scene, { clientWidth, clientHeight, scrollTop }) {
    const context = this.#context;
    this.#canvas.width = Math.round(clientWidth * devicePixelRatio);
    this.#canvas.height = Math.round(clientHeight * devicePixelRatio);
    this.#canvas.style.height = `${clientHeight}px`;
    this.#colours.clear();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${getComputedStyle(this.#canvas).fontFamily}`;
    context.textBaseline = "middle";
    this.#characterPixels = context.measureText("m").width;

    const end = Math.min(scene.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_PIXELS));
    for (let row = Math.max(0, Math.floor(scrollTop / ROW_PIXELS)); row < end; row++) {
      const top = Math.round(row * ROW_PIXELS - scrollTop);
      for (const box of scene.rows[row]) this.#paintBox(scene, box, top, row < scene.zoomedRow);
    }
  }

  /** @param {string} name */
  #colour(name) {
    const colour =
      this.#colours.get(name) ?? getComputedStyle(this.#canvas).getPropertyValue(`--flame-${name}`);
    this.#colours.set(name, colour);
    return colour;
  }

  /**
   * A colour, and how strongly it covers the neutral one.
   * @param {FlameModel} model
   * @param {number} node
   * @returns {[string, number]}
   */
  #tint(model, node) {
    if (this.#report.isDiff) {
      if (isWithinError(figureAt(model.totals, node))) return ["same", 1];
      const change = model.totals.values[node] / model.sizes[node];
      const strength = change && 0.15 + 0.85 * Math.sqrt(Math.abs(change));
      return [change > 0 ? "grew" : "shrank", strength];
    }
    if (model.totals.values[node] < 0) return ["same", 1];
    const colour = this.#origins.colours[model.tree.functions[node]];
    return [colour, 1 - CALLER_PALENESS * (1 - model.allocatingShareOf(node))];
  }

  /**
   * @param {Scene} scene
   * @param {Box} box
   * @param {number} top
   * @param {boolean} isAboveZoom
   */
  #paintBox(scene, box, top, isAboveZoom) {
    const context = this.#context;
    const { node } = box;
    const left = Math.round(box.left);
    const width = Math.max(1, Math.round(box.left + box.width) - left - 1);
    const isMatch = scene.matches?.[node];
    const isFaded = !isMatch && (isAboveZoom || scene.matches !== null);

    context.beginPath();
    context.roundRect(left, top, width, ROW_PIXELS - 1, width > 6 ? 3 : 0);
    context.fillStyle = this.#colour("same");
    context.fill();
    if (node === THIN_NODES) return;
    const [tint, strength] = isMatch ? ["match", 1] : this.#tint(scene.model, node);
    context.globalAlpha = strength * (isFaded ? 0.3 : 1);
    context.fillStyle = this.#colour(tint);
    context.fill();
    context.globalAlpha = 1;
    if (node === scene.outlined) {
      context.lineWidth = 2;
      context.strokeStyle = this.#colour("text");
      context.strokeRect(left + 1, top + 1, Math.max(1, width - 2), ROW_PIXELS - 3);
    }
    context.fillStyle = this.#colour(isMatch ? "match-text" : "text");
    this.#paintLabel(scene, { node, left, width }, top + ROW_PIXELS / 2);
  }

  /**
   * @param {Scene} scene
   * @param {Box} box
   * @param {number} middle
   */
  #paintLabel({ model, unit }, { node, left, width }, middle) {
    const context = this.#context;
    const room = Math.floor((width - 2 * LABEL_PADDING_PIXELS) / this.#characterPixels);
    if (room < 4) return;
    const name = fitName(model.shortNameOf(node), room);
    context.textAlign = "left";
    context.fillText(name, left + LABEL_PADDING_PIXELS, middle, width - LABEL_PADDING_PIXELS);
    const figure = formatFigure(figureAt(model.totals, node), unit);
    if (name.length + figure.length + 2 > room) return;
    context.textAlign = "right";
    context.fillText(figure, left + width - LABEL_PADDING_PIXELS, middle);
  }
}
