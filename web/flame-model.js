// One tree in one view: inclusive figures, the order of children, and layout.

import { hashText } from "./data.js";

/** @import { Column, Report, Tree } from "./data.js" */
/** @typedef {{node: number, left: number, width: number}} Box In pixels. */

/** The node of a box that stands for several siblings, each too thin to see. */
export const THIN_NODES = -1;

const THINNEST_BOX_PIXELS = 1.5;

/**
 * Adds to each node's number those of all nodes below it.
 * @param {number[]} parents
 * @param {number[]} own
 */
function inclusive(parents, own) {
  const totals = own.slice();
  for (let node = parents.length - 1; node > 0; node--) totals[parents[node]] += totals[node];
  return totals;
}

/**
 * How much room each node needs for itself.
 * @param {Column} column
 * @param {string} width See FlameModel.
 */
export function ownSizes({ values, before }, width) {
  return values.map((value, node) => {
    const old = width === "size" ? (before?.[node] ?? 0) : 0;
    return Math.max(Math.abs(old), Math.abs(old + value));
  });
}

export class FlameModel {
  /**
   * @param {Report} report
   * @param {Tree} tree
   * @param {string} view
   * @param {string} width In a diff, "size" makes room for the larger of old and new, so that
   *   what has gone is still drawn; "change" draws only the differences.
   */
  constructor(report, tree, view, width) {
    const { parents } = tree;
    const own = tree.columns[view];
    this.report = report;
    this.tree = tree;
    this.own = own;
    /** @type {Column} */
    this.totals = {
      ...own,
      values: inclusive(parents, own.values),
      before: own.before && inclusive(parents, own.before),
      maxima: own.maxima && inclusive(parents, own.maxima),
      errors:
        own.errors &&
        inclusive(
          parents,
          own.errors.map((error) => error ** 2),
        ).map(Math.sqrt),
    };
    this.sizes = inclusive(parents, ownSizes(own, width));
    this.children = this.#sortedChildren();
    this.hashes = this.#pathHashes();
  }

  /** The largest first, and "other" last. */
  #sortedChildren() {
    /** @type {number[][]} */
    const children = this.tree.parents.map(() => []);
    this.tree.parents.forEach((parent, node) => {
      if (node > 0 && this.sizes[node] > 0) children[parent].push(node);
    });
    /** @param {number} node */
    const rank = (node) => (this.functionOf(node).kind === "other" ? 0 : this.sizes[node]);
    for (const nodes of children) nodes.sort((a, b) => rank(b) - rank(a));
    return children;
  }

  #pathHashes() {
    const names = this.report.functions.map(({ name, kind, place = "" }) =>
      hashText(kind + name + place).toString(36),
    );
    const { parents, functions } = this.tree;
    const hashes = new Uint32Array(parents.length);
    for (let node = 1; node < parents.length; node++) {
      hashes[node] = hashText(names[functions[node]], hashes[parents[node]]);
    }
    return hashes;
  }

  /** @param {number} node */
  functionOf(node) {
    return this.report.functions[this.tree.functions[node]];
  }

  /** @param {number} node */
  shortNameOf(node) {
    const { name, short = name, place } = this.functionOf(node);
    return place ? `${short} ${place}` : short;
  }

  /**
   * The part of a box that its function allocates itself, rather than through what it calls.
   * @param {number} node
   */
  allocatingShareOf(node) {
    if (Object.values(this.report.trees).some(({ callees }) => callees === this.tree)) {
      return this.tree.parents[node] === 0 ? 1 : 0;
    }
    return Math.min(1, Math.abs(this.own.values[node]) / this.sizes[node]);
  }

  /**
   * What stands for a node in the URL.
   * @param {number} node
   */
  keyOf(node) {
    return node === 0 ? "" : this.hashes[node].toString(36);
  }

  /**
   * The node with this key, or its nearest ancestor that has anything in this view.
   * @param {string} key
   */
  nodeWithKey(key) {
    let node = Math.max(0, this.hashes.indexOf(parseInt(key, 36)));
    while (node > 0 && this.sizes[node] === 0) node = this.tree.parents[node];
    return node;
  }

  /**
   * From the root down to the node.
   * @param {number} node
   */
  pathTo(node) {
    const path = [node];
    while (node > 0) path.push((node = this.tree.parents[node]));
    return path.reverse();
  }

  /**
   * The boxes that are wide enough to see, row by row and from left to right.
   * @param {number} zoomed The node that takes the whole width.
   * @param {number} pixels
   * @returns {Box[][]}
   */
  layOut(zoomed, pixels) {
    const rows = this.pathTo(zoomed).map((node) => [{ node, left: 0, width: pixels }]);
    const scale = pixels / this.sizes[zoomed];
    for (;;) {
      const row = rows[rows.length - 1].flatMap((parent) => this.#boxesBelow(parent, scale));
      if (row.length === 0) return rows;
      rows.push(row);
    }
  }

  /**
   * @param {Box} parent
   * @param {number} scale Pixels for each unit of size.
   * @returns {Box[]}
   */
  #boxesBelow({ node: parent, left }, scale) {
    const boxes = [];
    let thinWidth = 0;
    for (const node of this.children[parent] ?? []) {
      const width = this.sizes[node] * scale;
      if (width < THINNEST_BOX_PIXELS) {
        thinWidth += width;
      } else {
        boxes.push({ node, left, width });
        left += width;
      }
    }
    if (thinWidth >= THINNEST_BOX_PIXELS) boxes.push({ node: THIN_NODES, left, width: thinWidth });
    return boxes;
  }
}
