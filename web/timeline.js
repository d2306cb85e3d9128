// The heap over time, stacked by leading site, and the same for one site.

import { locationAt, sum } from "./data.js";
import { byId, element, fill } from "./dom.js";
import { formatBytes } from "./format.js";
import { bandLabel, nextZoom, TimelineChart } from "./timeline-chart.js";
import { seriesClass, Timeline } from "./timeline-model.js";
import { allowsWindows, chosenSpan, stateOfSpan, WINDOW_KEYS } from "./window.js";

/** @import { Report } from "./data.js" */
/** @import { Store } from "./state.js" */
/** @import { ChartContext } from "./timeline-chart.js" */
/** @import { Band } from "./timeline-paint.js" */

/** heaptally's own memory is mentioned if it exceeds this share of the resident set. */
const NOTABLE_OWN_SHARE = 0.1;
const MOST_RESIDENT_PER_HEAP = 4;
const HEAP_CHART = { isHeap: true, height: 228 };
const SITE_CHART = { isHeap: false, height: 132 };
const OLD_HISTORY =
  "An earlier version or a scope made this profile, so it has no windows, and a band holds only " +
  "its site's largest stacks.";

/**
 * Whether the resident set is so large that the heap would be a flat line below it.
 * @param {Report} report
 */
export function dwarfsHeap({ history, totals }) {
  const limit = MOST_RESIDENT_PER_HEAP * totals.columns.peak.values[0];
  return history?.points.some(({ residentBytes }) => residentBytes > limit) ?? false;
}

/**
 * Call this while the report has the figures of the whole run.
 * @param {Report} report
 * @param {Store} store
 * @returns {ChartContext | null}
 */
export function chartContextOf(report, store) {
  const { history } = report;
  if (!history) return null;
  return {
    history,
    store,
    timeline: new Timeline(report, history),
    heapMark: report.totals.columns.peak.isEstimate ? "~" : "",
    siteMark: report.sites.columns.live.isEstimate ? "~" : "",
    cursorNs: 0,
    anchorNs: null,
  };
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 * @param {{site: number, bytes: number[]}} series
 * @returns {Band}
 */
function bandOf(report, timeline, { site, bytes }) {
  const { short, line, place } = locationAt(report, report.sites.rows[site].location);
  return {
    name: line ? `${short}:${line}` : short,
    place,
    className: seriesClass(timeline, site),
    bytes,
    bytesAtPeak: timeline.bytesAtPeak?.[site] ?? 0,
  };
}

/**
 * @param {Report} report
 * @param {Timeline} timeline
 * @returns {Band[]} From the bottom up. The last one makes up the total.
 */
function bandsOf(report, timeline) {
  const bands = timeline.series.map((series) => bandOf(report, timeline, series));
  const rest = {
    name: bands.length ? "other sites" : "heap",
    place: "",
    className: "series-rest",
    bytes: timeline.liveBytes.map((live, i) =>
      Math.max(0, live - sum(bands.map(({ bytes }) => bytes[i]))),
    ),
    bytesAtPeak: Math.max(0, timeline.peakBytes - sum(bands.map((band) => band.bytesAtPeak))),
  };
  return [...bands, rest];
}

/**
 * @param {Report} report
 * @param {ChartContext} context
 * @param {number} site
 */
export function siteTimeline(report, context, site) {
  const { timeline } = context;
  const band = bandOf(report, timeline, { site, bytes: timeline.curveOf(site) });
  const title = element("figcaption", {}, element("b", {}, "Live over time"));
  if (!band.bytesAtPeak && !band.bytes.some(Boolean)) {
    return element(
      "figure",
      {},
      title,
      element("small", {}, "Too little, or too briefly, to draw."),
    );
  }
  const root = element("div", { id: "site-timeline" });
  new TimelineChart(root, context, [band], SITE_CHART);
  return element("figure", { class: "wide" }, title, root);
}

/**
 * @param {Report} report
 * @param {ChartContext} context
 */
function mountResidentToggle({ ownBytes }, { history, store }) {
  const toggle = /** @type {HTMLInputElement} */ (byId("rss"));
  const mostBytes = Math.max(...history.points.map(({ residentBytes }) => residentBytes));
  toggle.disabled = mostBytes === 0;
  if (!toggle.disabled && ownBytes > NOTABLE_OWN_SHARE * mostBytes) {
    fill(byId("own-bytes"), `, with up to ${formatBytes(ownBytes)} of heaptally's own`);
  }
  toggle.addEventListener("change", () => store.go({ rss: toggle.checked ? "shown" : "hidden" }));
  store.watch(["rss"], (state) => (toggle.checked = state.rss === "shown"));
}

/** @param {ChartContext} context */
function mountWindowControls(context) {
  const { store, history } = context;
  const zoom = byId("zoom-time");
  byId("window").hidden = !allowsWindows(history);
  zoom.addEventListener("click", () => store.go({ span: nextZoom(context) }));
  store.watch([...WINDOW_KEYS, "span"], (state) => {
    zoom.hidden = !state.span && !nextZoom(context);
    fill(zoom, nextZoom(context) ? "Zoom to window" : "Zoom out");
    const flags = Object.entries(stateOfSpan(history, chosenSpan(history, state)))
      .flatMap(([name, time]) => (time ? `--${name} ${time}` : []))
      .join(" ");
    fill(
      byId("window-flags"),
      flags
        ? "Estimated from the history, as with "
        : "Drag to select a window, or click for a moment.",
      flags && element("code", {}, flags),
    );
  });
}

/**
 * @param {Report} report
 * @param {ChartContext | null} context
 */
export function mountTimeline(report, context) {
  if (!context) return byId("timeline-card").remove();
  const { timeline, history, store } = context;
  const bands = bandsOf(report, timeline);
  const chart = new TimelineChart(byId("timeline"), context, bands, HEAP_CHART);
  fill(
    byId("timeline-legend"),
    ...bands.filter((band) => band.bytesAtPeak || band.bytes.some(Boolean)).map(bandLabel),
    timeline.spikes.length > 0 &&
      element("span", { class: "key" }, element("i", { class: "swatch spike" }), "brief highs"),
    !history.hasLives && element("small", {}, OLD_HISTORY),
  );
  mountResidentToggle(report, context);
  mountWindowControls(context);
  store.watch(["rss", "span"], () => chart.draw());
  store.watch(WINDOW_KEYS, () => chart.showSelection());
}
