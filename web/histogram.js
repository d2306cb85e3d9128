// The sizes and the lifetimes of a site's blocks.

import { element } from "./dom.js";
import { capitalize, formatBytes, formatLifetime, formatPlural } from "./format.js";

/** @import { Histogram, Report } from "./data.js" */
/** @typedef {"sizes" | "lifetimes"} HistogramName */

/** A narrow histogram gets empty classes on both sides, so that its bars keep a modest width. */
const LEAST_CLASS_COUNT = 9;

/** @param {HistogramName} name */
function formatterOf(name) {
  return name === "sizes" ? formatBytes : formatLifetime;
}

/**
 * @param {Report} report
 * @param {HistogramName} name
 */
function estimateMark(report, name) {
  // A window leaves this column alone, like the histograms.
  return name === "lifetimes" || report.sites.columns.temporary?.isEstimate ? "~" : "";
}

/**
 * The usual value and the range, in the words of the text report. Empty in a diff.
 * @param {Report} report
 * @param {number} site
 * @param {HistogramName} name
 */
export function histogramSummary(report, site, name) {
  const histogram = report.sites.rows[site][name];
  if (!histogram || report.isDiff) return "";
  const [usual, lowest, highest] = [histogram.usual, histogram.lowest, histogram.highest].map(
    formatterOf(name),
  );
  const mark = estimateMark(report, name);
  const from = `${histogram.isLowestLoose ? "≥" : ""}${lowest}`;
  const to = `${histogram.isHighestLoose ? "≤" : ""}${highest}`;
  if (lowest !== highest) return `usually ${mark}${usual}, from ${from} to ${to}`;
  return `${mark ? "usually" : "always"} ${mark}${usual}`;
}

/**
 * @param {number} fraction Of the full height.
 * @param {string} classes
 */
function uprightBar(fraction, classes) {
  const filled = element("span", { class: classes });
  filled.style.height = fraction ? `max(2px, ${100 * Math.abs(fraction)}%)` : "0";
  return filled;
}

/**
 * The classes to draw, with the empty ones in between.
 * @param {Histogram} histogram
 */
function drawnClasses({ classes }) {
  const [first, last] = [classes[0][0], classes[classes.length - 1][0]];
  const count = Math.max(LEAST_CLASS_COUNT, last - first + 1);
  const start = Math.max(0, Math.ceil((first + last + 1 - count) / 2));
  return Array.from({ length: count }, (_, i) => {
    const [power, blocks, bytes] = classes.find(([each]) => each === start + i) ?? [
      start + i,
      0,
      0,
    ];
    return { power, blocks, bytes };
  });
}

/**
 * Each class has a bar for its share of the blocks and one for its share of the bytes, because a
 * few large blocks may be all that matters.
 * @param {Report} report
 * @param {number} site
 * @param {HistogramName} name
 */
export function histogramChart(report, site, name) {
  const histogram = report.sites.rows[site][name];
  if (!histogram?.classes.length) return null;
  const format = formatterOf(name);
  const mark = estimateMark(report, name);
  const classes = drawnClasses(histogram);
  const mostBlocks = Math.max(1, ...classes.map(({ blocks }) => Math.abs(blocks)));
  const mostBytes = Math.max(1, ...classes.map(({ bytes }) => Math.abs(bytes)));
  /** @param {number} power */
  const bound = (power) => format(2 ** power).replace(/\.0+ /, " ");
  const labelStep = Math.ceil(classes.length / 5);
  const columns = classes.map(({ power, blocks, bytes }, i) => {
    const change = !report.isDiff ? "" : blocks < 0 ? "shrank" : "grew";
    const amounts = `${mark}${formatPlural(blocks, "block")}, ${mark}${formatBytes(Math.abs(bytes))}`;
    return element(
      "li",
      { title: `Up to ${bound(power)}: ${amounts}` },
      uprightBar(blocks / mostBlocks, change || "series-0"),
      uprightBar(bytes / mostBytes, `bytes ${change || "series-1"}`),
      i % labelStep === 0 && element("small", {}, `≤${bound(power)}`),
    );
  });
  /** @type {(colour: string, label: string) => Node} */
  const key = (colour, label) =>
    element("span", { class: "key" }, element("i", { class: `swatch ${colour}` }), label);
  return element(
    "figure",
    { class: `histogram ${name}` },
    element(
      "figcaption",
      {},
      element("b", {}, capitalize(name), report.isInWindow ? " in the whole run" : ""),
      element(
        "small",
        {},
        report.isDiff
          ? "blocks on the left of each pair, bytes on the right"
          : histogramSummary(report, site, name),
      ),
      ...(report.isDiff
        ? [key("grew", "grew"), key("shrank", "shrank")]
        : [key("series-0", "blocks"), key("series-1", "bytes")]),
    ),
    element("ol", {}, ...columns),
  );
}
