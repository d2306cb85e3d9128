// A site's shape in words: what it called, its blocks and sizes, and what to try.

import { locationAt } from "./data.js";
import { element } from "./dom.js";
import { formatAmount, formatPlural } from "./format.js";
import { histogramSummary } from "./histogram.js";

/** @import { Report } from "./data.js" */

/** The views about how often a site allocates, in which the advice helps. */
const VIEWS_WITH_ADVICE = [
  "allocated",
  "allocations",
  "temporary",
  "sizes",
  "lifetimes",
  "reallocs",
];

/**
 * By view, what a site's figure leaves out. All of it is about the whole run.
 * @param {Report} report
 * @param {number} site
 * @returns {Record<string, string>}
 */
function companionsOf(report, site) {
  const { blocksAtPeak, movedBytes } = report.sites.rows[site];
  if (report.isInWindow || report.isDiff) return {};
  const mark = report.sites.columns.live.isEstimate ? "~" : "";
  return {
    peak: blocksAtPeak ? `${mark}${formatPlural(blocksAtPeak, "block")}` : "",
    reallocs: movedBytes ? `${mark}${formatAmount(movedBytes, "bytes")} moved` : "",
    sizes: histogramSummary(report, site, "sizes"),
    lifetimes: histogramSummary(report, site, "lifetimes"),
  };
}

/**
 * The lines under a site in a list.
 * @param {Report} report
 * @param {number} site
 * @param {string} view
 */
export function shapeLine(report, site, view) {
  const { toTry } = report.sites.rows[site];
  const companion = view === "peak" ? "" : companionsOf(report, site)[view];
  const advice = VIEWS_WITH_ADVICE.includes(view) && toTry;
  if (!companion && !advice) return null;
  return element(
    "small",
    { class: "shape" },
    companion ? element("span", {}, companion) : null,
    advice ? element("span", { class: "to-try" }, advice) : null,
  );
}

/**
 * The lines at the top of an open site.
 * @param {Report} report
 * @param {number} site
 */
export function shapeFacts(report, site) {
  const { calls, toTry } = report.sites.rows[site];
  const { peak, reallocs } = companionsOf(report, site);
  const callee = calls === undefined ? null : locationAt(report, calls);
  const facts = [
    callee &&
      element(
        "span",
        {},
        "calls ",
        element("code", { title: callee.name }, callee.short),
        " ",
        element("small", {}, callee.place),
      ),
    peak && `${peak} at the peak`,
    reallocs && `${reallocs} by realloc`,
  ].filter(Boolean);
  return [
    facts.length > 0 &&
      element("p", { class: "facts" }, ...facts.flatMap((fact, i) => (i ? [" · ", fact] : [fact]))),
    toTry ? element("p", { class: "to-try" }, toTry) : null,
  ];
}
