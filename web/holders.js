// The tree of a scan: what retains the blocks, and what is lost.

import { byId, element, fill } from "./dom.js";
import { formatBytes, formatPlural } from "./format.js";

/** @import { HolderRow, Report } from "./data.js" */

/** A row starts open if it has at least this share of its tree. */
const OPEN_SHARE = 0.25;

/**
 * @param {number} bytes
 * @param {boolean} isChange
 */
function holderSize(bytes, isChange) {
  const sign = bytes < 0 ? "−" : isChange && bytes > 0 ? "+" : "";
  return sign + formatBytes(Math.abs(bytes));
}

/**
 * @param {HolderRow} row
 * @param {number} whole
 * @param {boolean} isDiff
 * @returns {HTMLElement}
 */
function holderItem(row, whole, isDiff) {
  const share = whole ? Math.abs(row.retained_bytes) / whole : 0;
  const bar = element("i", { class: "holder-bar" });
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  const parts = [
    element("span", { class: "holder-size" }, holderSize(row.retained_bytes, isDiff), bar),
    element("span", { class: "holder-name" }, row.text),
    element("span", { class: "where" }, row.place),
  ];
  const title = row.path ? `Shortest path: ${row.path}` : row.kind;
  if (!row.held.length) return element("li", { class: "holder-leaf", title }, ...parts);

  // Children are made when their row is first opened, since a tree may have very many.
  const details = element("details", {}, element("summary", { title }, ...parts));
  const addChildren = () => {
    if (details.open && details.childElementCount === 1)
      details.append(holderList(row.held, row.omitted_held, whole, isDiff));
  };
  details.open = share >= OPEN_SHARE;
  addChildren();
  details.addEventListener("toggle", addChildren);
  return element("li", {}, details);
}

/**
 * @param {HolderRow[]} rows
 * @param {number | undefined} omittedCount
 * @param {number} whole
 * @param {boolean} isDiff
 */
function holderList(rows, omittedCount, whole, isDiff) {
  const items = rows.map((row) => holderItem(row, whole, isDiff));
  if (omittedCount)
    items.push(
      element("li", { class: "holder-leaf where" }, formatPlural(omittedCount, "more row")),
    );
  return element("ul", { class: "holder-tree" }, ...items);
}

/** @param {Report} report */
export function mountHolders({ scan, isDiff }) {
  /** @type {[id: string, rows: HolderRow[] | null | undefined, omittedCount?: number][]} */
  const trees = [
    ["holders", scan?.holders, scan?.omitted_holders],
    ["lost", scan?.lost, scan?.omitted_lost],
  ];
  for (const [id, rows, omittedCount] of trees) {
    if (!rows?.length) continue;
    const whole = rows.reduce((sum, row) => sum + Math.abs(row.retained_bytes), 0);
    byId(`${id}-card`).hidden = false;
    fill(byId(id), holderList(rows, omittedCount, whole, isDiff));
  }
}
