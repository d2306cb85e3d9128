// The details under an open row of the table of sites: its shape, its timeline, its source,
// its callers and its stacks.

import { figureAt, figureOfRows, locationAt, rankOf, sum, viewNamed } from "./data.js";
import { bar, element, figureElement, nameElement } from "./dom.js";
import { formatAmount, formatChange, formatPlural, formatShare } from "./format.js";
import { histogramChart } from "./histogram.js";
import { shapeFacts } from "./site-shape.js";
import { siteTimeline } from "./timeline.js";

/** @import { Report, Site } from "./data.js" */
/** @import { State } from "./state.js" */
/** @import { ChartContext } from "./timeline-chart.js" */

/** The data has this many of a site's stacks for each view. Further stacks belong to other views. */
const LISTED_STACK_COUNT = 10;
const CALLERS_IN_SUMMARY = 4;
const LEAST_FOLDED_FRAMES = 3;
const OUTDATED_SOURCE = "Only the old build has this site, so its source is not quoted.";
const NEWER_SOURCE = "This file is newer than the profile, so its lines may have moved.";

/**
 * @param {NonNullable<Site["source"]>} source
 * @param {number} siteLine
 */
function sourceListing({ firstLine, lines }, siteLine) {
  const rows = lines.map((text, i) => {
    const line = firstLine + i;
    return element(line === siteLine ? "mark" : "span", { "data-line": line }, `${text}\n`);
  });
  return element("pre", { class: "source" }, ...rows);
}

/**
 * @param {Report} report
 * @param {number} location
 * @param {boolean} isSite
 */
function frameItem(report, location, isSite) {
  const { name, short, kind, inlined, guessed, place, fullPlace } = locationAt(report, location);
  const remarks = [place, inlined && "inlined", guessed && "guessed"];
  return element(
    "li",
    { class: isSite ? "site" : kind, title: `${name}\n${fullPlace}` },
    nameElement("code", short),
    " ",
    element("small", {}, remarks.filter(Boolean).join(", ")),
  );
}

/**
 * As in the text report, a run of frames whose lines are all shown above it becomes one line.
 * @param {Report} report
 * @param {number[]} frames
 * @param {number} siteFrame
 */
function frameItems(report, frames, siteFrame) {
  const items = [];
  for (let i = 0; i < frames.length;) {
    let end = i;
    while (end < frames.length && frames.indexOf(frames[end]) < i) end++;
    if (end - i >= LEAST_FOLDED_FRAMES) {
      items.push(element("li", {}, element("small", {}, `${end - i} more frames of recursion`)));
      i = end;
    } else {
      items.push(frameItem(report, frames[i], i === siteFrame));
      i++;
    }
  }
  return items;
}

/**
 * @param {Report} report
 * @param {State} state
 * @param {number} site
 * @param {number[]} stacks They look alike.
 */
function stackDetails(report, state, site, stacks) {
  const { name: view, unit } = viewNamed(report, state.view);
  const figure = figureOfRows(report.stacks.columns[view], stacks);
  const all = report.stacks.rows[stacks[0]];
  const own = all.filter((location) => locationAt(report, location).kind !== "plumbing");
  const frames = state.plumbing === "shown" || own.length === 0 ? all : own;
  const callers = own.slice(1, 1 + CALLERS_IN_SUMMARY).map((location) => {
    const { short, line } = locationAt(report, location);
    return `← ${short}${line ? `:${line}` : ""}`;
  });
  const share = formatShare(figure.value, Math.abs(report.sites.columns[view].values[site]));
  const foldedCount = all.length - frames.length;
  const folded =
    stacks.length > 1
      ? `${stacks.length} of the largest stacks, which differ only in folded plumbing`
      : `${formatPlural(foldedCount, "frame")} of plumbing folded`;
  const siteFrame = Math.max(0, frames.indexOf(own[0]));
  return element(
    "details",
    { class: "stack" },
    element(
      "summary",
      {},
      figureElement(figure, unit),
      " ",
      element("small", {}, formatChange(figure, unit) || share),
      " ",
      element("code", {}, callers.join(" ")),
    ),
    element(
      "ol",
      {},
      ...frameItems(report, frames, siteFrame),
      (foldedCount > 0 || stacks.length > 1) && element("li", {}, element("small", {}, folded)),
    ),
  );
}

/**
 * Stacks that differ only in folded plumbing share a panel.
 * @param {Report} report
 * @param {State} state
 * @param {number[]} stacks
 */
function groupAlike(report, state, stacks) {
  /** @type {Map<string, number[]>} */
  const groups = new Map();
  for (const stack of stacks) {
    const own = report.stacks.rows[stack].filter(
      (row) => locationAt(report, row).kind !== "plumbing",
    );
    const key = state.plumbing === "folded" && own.length ? own.join() : `stack ${stack}`;
    groups.set(key, [...(groups.get(key) ?? []), stack]);
  }
  /** @param {number[]} rows */
  const size = (rows) => Math.abs(figureOfRows(report.stacks.columns[state.view], rows).value);
  return [...groups.values()].sort((a, b) => size(b) - size(a));
}

/**
 * Says what the listed stacks leave out of the site's figure.
 * @param {Report} report
 * @param {State} state
 * @param {number} site
 * @param {number[]} stacks The listed ones.
 */
function unlistedStacks(report, state, site, stacks) {
  const { name: view, unit } = viewNamed(report, state.view);
  const { stackCount } = report.sites.rows[site];
  const listed = sum(stacks.map((stack) => report.stacks.columns[view].values[stack]));
  const rest = report.sites.columns[view].values[site] - listed;
  if (stackCount === stacks.length || Math.abs(rest) < 0.5) return null;
  const others = formatPlural(stackCount - stacks.length, "other stack");
  return element("p", { class: "unlisted" }, `${formatAmount(rest, unit)} in ${others}`);
}

/**
 * @param {Report} report
 * @param {State} state
 * @param {number} site The row of the blocks that have no stack.
 */
function stacklessDetails(report, state, site) {
  const { name, unit, withoutStack } = viewNamed(report, state.view);
  const figure = figureElement(figureAt(report.sites.columns[name], site), unit);
  return element("div", { class: "site-details" }, element("div", {}, figure, ` ${withoutStack}.`));
}

/**
 * The lines that call the site's function, each with the sum of all stacks that pass through it.
 * @param {Report} report
 * @param {State} state
 * @param {number} site
 */
function callerList(report, state, site) {
  const { name: view, unit } = viewNamed(report, state.view);
  const { rows, columns } = report.callers;
  const column = columns[view];
  const callers = [...rows.keys()]
    .filter((row) => rows[row][0] === site && column.values[row] !== 0)
    .sort((a, b) => rankOf(column, b) - rankOf(column, a));
  if (callers.length === 0) return null;
  const values = callers.map((row) => column.values[row]);
  const rest = report.sites.columns[view].values[site] - sum(values);
  const whole = sum([...values, rest].map(Math.abs));
  const items = callers.map((row) => {
    const { name, short, place, fullPlace } = locationAt(report, rows[row][1]);
    const where = [nameElement("code", short), " ", element("small", {}, place)];
    return element(
      "li",
      {},
      element("span", { class: "where", title: `${name}\n${fullPlace}` }, ...where),
      figureElement(figureAt(column, row), unit),
      bar(column.values[row] / whole, "series-0"),
    );
  });
  return element(
    "figure",
    { class: "callers" },
    element("figcaption", {}, element("b", {}, "Callers")),
    element("ol", {}, ...items),
    Math.abs(rest) >= 1 && element("small", {}, `${formatAmount(rest, unit)} from elsewhere`),
  );
}

/**
 * @param {Report} report
 * @param {State} state
 * @param {number} site
 * @param {ChartContext | null} charts
 */
export function siteDetails(report, state, site, charts) {
  const { location, stacks, source, isOutdated } = report.sites.rows[site];
  if (report.sites.rows[site].stackCount === 0) return stacklessDetails(report, state, site);
  const { name, line, fullPlace } = locationAt(report, location);
  const { values } = report.stacks.columns[state.view];
  const listed = [...stacks]
    .sort((a, b) => Math.abs(values[b]) - Math.abs(values[a]))
    .filter((stack, rank) => rank === 0 || (rank < LISTED_STACK_COUNT && values[stack] !== 0));
  const panels = groupAlike(report, state, listed).map((alike) =>
    stackDetails(report, state, site, alike),
  );
  if (panels.length > 0) panels[0].open = true;
  return element(
    "div",
    { class: "site-details" },
    element(
      "div",
      {},
      element("p", {}, element("code", {}, name), element("small", {}, fullPlace)),
      ...shapeFacts(report, site),
    ),
    element(
      "div",
      { class: "charts" },
      charts && siteTimeline(report, charts, site),
      histogramChart(report, site, "sizes"),
      histogramChart(report, site, "lifetimes"),
    ),
    element(
      "div",
      {},
      source ? sourceListing(source, line) : null,
      source?.isNewer ? element("small", {}, NEWER_SOURCE) : null,
      isOutdated ? element("small", {}, OUTDATED_SOURCE) : null,
      callerList(report, state, site),
    ),
    element("div", {}, ...panels, unlistedStacks(report, state, site, listed)),
  );
}
