// The top of the page: what ran, what to beware of, the totals and the leading sites.

import { figureAt, locationAt, rankOf, siteKey, siteMark, viewNamed, wholeOf } from "./data.js";
import { bar, button, byId, element, figureElement, fill, markElement, trendOf } from "./dom.js";
import { formatChange, formatDuration, formatFigure, formatPlural, formatShare } from "./format.js";
import { shapeLine } from "./site-shape.js";
import { revealOpenSite } from "./tables.js";
import { seriesClass } from "./timeline-model.js";
import { WINDOW_KEYS } from "./window.js";

/** @import { Process, Report, Unit, View } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Store } from "./state.js" */
/** @import { Timeline } from "./timeline-model.js" */

const TOP_SITE_COUNT = 6;
const LISTED_PROCESS_COUNT = 4;
const FILTER_NOTE =
  "Only stacks that match --focus and --thread are shown. Totals are those of the whole process.";
const LIVE_TITLES = {
  running: "Live at the snapshot",
  exited: "Live at exit",
  replaced: "Live at exec",
  killed: "Live when killed",
  detached: "Live at detach",
};

/** @param {Process} process */
function endingOf({ state, exitCode, signal }) {
  if (state === "killed") return signal ? `Killed by ${signal}` : "Killed";
  if (state === "exited") return exitCode === undefined ? "Exited" : `Exit status ${exitCode}`;
  return { running: "Snapshot", replaced: "Replaced by exec", detached: "Detached" }[state];
}

/** @param {Process} process */
function processLine(process) {
  const start = new Date(process.startUnixNs / 1e6).toISOString().replace("T", " ");
  const { command, pid, mode, ending } = process;
  return element(
    "p",
    { class: "process" },
    process.role && element("b", { class: "chip" }, process.role),
    element("code", { title: command }, command),
    element("span", {}, `PID ${pid} · ${mode} mode · ${start.slice(0, 16)} UTC · ${ending}`),
  );
}

/** @param {Report} report */
function showHeader({ processes, isDiff, version }) {
  const programs = [...new Set(processes.map((process) => process.program))];
  const name = programs.length > 2 ? formatPlural(programs.length, "program") : programs.join(", ");
  const kind = isDiff ? "heap diff" : "heap profile";
  document.title = `${name} · ${kind}`;
  fill(byId("title"), name, " ", element("span", {}, kind));
  fill(byId("version"), `Made by heaptally ${version}`);

  const lines = processes.map(processLine);
  const rest = lines.splice(LISTED_PROCESS_COUNT);
  const more = element("details", {}, element("summary", {}, `and ${rest.length} more`), ...rest);
  fill(byId("processes"), ...lines, rest.length > 0 && more);
}

/** @param {Report} report */
function showWarnings({ warnings }) {
  fill(
    byId("warnings"),
    ...warnings.map((text) => element("li", {}, element("b", {}, "Warning: "), text)),
  );
}

/**
 * @param {Report} report
 * @param {View} view
 * @param {number | undefined} firstSite
 */
function showRemarks({ isFiltered, sites, stacks }, view, firstSite) {
  const site = firstSite === undefined ? null : sites.rows[firstSite];
  const contributing =
    site?.stacks.filter((stack) => stacks.columns[view.name].values[stack]) ?? [];
  const remarks = [
    isFiltered && FILTER_NOTE,
    ...view.remarks,
    contributing.length > 1 && site?.advice,
  ];
  fill(byId("notes"), ...remarks.map((text) => (text ? element("li", {}, text) : null)));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child} value
 * @param {string} detail
 */
function tile(id, title, value, detail) {
  return element(
    "div",
    { id: `total-${id}`, class: "tile" },
    element("dt", {}, title),
    element("dd", { class: "value" }, value),
    element("dd", { class: "detail" }, detail),
  );
}

/** @param {Report} report */
function endingTile({ processes, isDiff }) {
  const current = processes.filter((process) => process.role !== "old");
  const killed = current.filter((process) => process.state === "killed").length;
  const duration = formatDuration(Math.max(...current.map((process) => process.durationNs / 1e9)));
  const isTimeKnown = current[0].state !== "killed" || current[0].signal;
  const node =
    current.length === 1
      ? tile(
          "ending",
          isDiff ? "New process" : "Process",
          endingOf(current[0]),
          isTimeKnown ? `after ${duration}` : "at an unknown time",
        )
      : tile(
          "ending",
          "Processes",
          String(current.length),
          `${killed} killed, longest ${duration}`,
        );
  node.classList.toggle("alarming", killed > 0);
  return node;
}

/** @param {Report} report */
function showTotals(report) {
  const { history, processes, views } = report;
  const totals = report.totals.columns;
  /** @type {(name: string, title: string, unit: Unit, detail: string) => Child} */
  const total = (name, title, unit, detail) => {
    if (!views.some((view) => view.name === name)) return null;
    const figure = figureAt(totals[name], 0);
    return tile(name, title, figureElement(figure, unit), formatChange(figure, unit) || detail);
  };
  /** @type {(name: string, unit: Unit) => string} */
  const amount = (name, unit) => formatFigure(figureAt(totals[name], 0), unit);

  const peakSeconds = history && history.peakNs / 1e9;
  const peakBlocks = report.sites.rows.some((site) => site.blocksAtPeak)
    ? `, in ${amount("peakBlocks", "blocks")} block${totals.peakBlocks.values[0] === 1 ? "" : "s"}`
    : "";
  const isAtEnd = processes.length === 1 && !history?.fixedWindow;
  const liveTitle = isAtEnd ? LIVE_TITLES[processes[0].state] : "Live";
  const liveBlocks = `${amount("liveBlocks", "blocks")} block${totals.liveBlocks.values[0] === 1 ? "" : "s"}`;
  fill(
    byId("totals"),
    total(
      "peak",
      "Peak",
      "bytes",
      peakSeconds ? `at ${formatDuration(peakSeconds)}${report.isFiltered ? "" : peakBlocks}` : "",
    ),
    total("live", liveTitle, "bytes", `in ${liveBlocks}`),
    total("lost", "Lost", "bytes", "no longer reachable"),
    total("allocations", "Allocations", "blocks", `${amount("allocated", "bytes")} in all`),
    endingTile(report),
  );
}

/**
 * @param {Report} report
 * @param {Store} store
 * @param {number} site
 * @param {number} whole
 * @param {string} colour A class.
 */
function topSite(report, store, site, whole, colour) {
  const view = viewNamed(report, store.state.view);
  const figure = figureAt(report.sites.columns[view.name], site);
  const { name, short, place, fullPlace } = locationAt(report, report.sites.rows[site].location);
  const hasStacks = report.sites.rows[site].stackCount > 0;
  const open = () => {
    store.go({ table: "sites", filter: "", site: siteKey(report, site) });
    revealOpenSite()?.focus({ preventScroll: true });
  };
  return button(
    { title: `${name}\n${fullPlace}` },
    open,
    element(
      "span",
      { class: "where" },
      element("code", {}, short),
      " ",
      element("small", {}, hasStacks ? place : view.withoutStack),
      markElement(siteMark(report, site, view.name)),
    ),
    element("small", {}, formatChange(figure, view.unit) || formatShare(figure.value, whole)),
    figureElement(figure, view.unit),
    bar(figure.value / whole, trendOf(figure) || colour),
    shapeLine(report, site, view.name),
  );
}

/**
 * @param {Report} report
 * @param {Store} store
 * @param {Timeline | null} timeline
 */
function showTopSites(report, store, timeline) {
  const view = viewNamed(report, store.state.view);
  const column = report.sites.columns[view.name];
  const { values } = column;
  const whole = wholeOf(column);
  const leading = [...values.keys()]
    .filter(
      (site) =>
        values[site] && locationAt(report, report.sites.rows[site].location).kind !== "other",
    )
    .sort((a, b) => rankOf(column, b) - rankOf(column, a))
    .slice(0, TOP_SITE_COUNT);
  const items = leading.map((site) =>
    element("li", {}, topSite(report, store, site, whole, seriesClass(timeline, site))),
  );
  fill(byId("meaning"), view.meaning);
  // The remarks that the text report has below its table stand above it here.
  fill(
    byId("top-sites"),
    ...items,
    !items.length && element("li", { class: "empty" }, view.whyEmpty.replace(" below", " above")),
  );
  showRemarks(report, view, leading[0]);
}

/** @param {Report} report */
export function showOverview(report) {
  showHeader(report);
  showWarnings(report);
  showTotals(report);
}

/**
 * @param {Report} report
 * @param {Store} store
 * @param {Timeline | null} timeline
 */
export function mountTopSites(report, store, timeline) {
  if (report.isDiff) fill(byId("top-title"), "Largest changes");
  store.watch(["view", ...WINDOW_KEYS], () => showTopSites(report, store, timeline));
}
