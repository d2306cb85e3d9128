// The heap over time, stacked by leading site, with the resident set and the peak.

import { locationAt, sum } from "./data.js";
import {
  byId,
  element,
  fill,
  hideTooltip,
  nameElement,
  onWidthChange,
  shape,
  showTooltip,
} from "./dom.js";
import { formatBytes, formatDuration } from "./format.js";
import { bandsArePartial, seriesClass } from "./timeline-model.js";

/** @import { Report } from "./data.js" */
/** @import { Store } from "./state.js" */
/** @import { Timeline } from "./timeline-model.js" */
/** @typedef {{name: string, place: string, className: string, bytes: number[]}} Band */
/**
 * @typedef {object} Scale
 * @property {(seconds: number) => number} x
 * @property {(bytes: number) => number} y
 * @property {number} maxSeconds
 * @property {number} maxBytes
 */

/** heaptally's own memory is mentioned if it exceeds this share of the resident set. */
const NOTABLE_OWN_SHARE = 0.1;
const CHART_HEIGHT = 228;
const CHART_MARGIN = { left: 62, right: 14, top: 22, bottom: 22 };
const LONG_TIME_STEPS = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

/**
 * @param {Report} report
 * @param {Timeline} timeline
 * @returns {Band[]} From the bottom up. The last one makes up the total.
 */
function bandsOf(report, timeline) {
  const { series, liveBytes } = timeline;
  const bands = series.map(({ site, bytes }) => {
    const { short, line, place } = locationAt(report, report.sites.rows[site].location);
    return {
      name: line ? `${short}:${line}` : short,
      place,
      className: seriesClass(timeline, site),
      bytes,
    };
  });
  const rest = liveBytes.map((live, i) =>
    Math.max(0, live - sum(bands.map(({ bytes }) => bytes[i]))),
  );
  const name = bands.length ? "other stacks" : "heap";
  return [...bands, { name, place: "", className: "series-rest", bytes: rest }];
}

/** @param {number} least */
function roundTimeStep(least) {
  const step = least > 10 && LONG_TIME_STEPS.find((seconds) => seconds >= least);
  if (step) return step;
  const unit = least > 10 ? 86400 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * @param {number} step
 * @param {number} max
 */
function ticksUpTo(step, max) {
  return Array.from({ length: Math.floor(max / step) + 1 }, (_, i) => i * step);
}

/** @param {Scale} scale */
function drawAxes({ x, y, maxSeconds, maxBytes }) {
  const byteStep = 2 ** Math.max(0, Math.ceil(Math.log2(maxBytes / 5)));
  const timeStep = roundTimeStep((maxSeconds * 80) / Math.max(80, x(maxSeconds) - x(0)));
  const levels = ticksUpTo(byteStep, maxBytes).flatMap((bytes) => [
    shape("line", { class: "grid", x1: x(0), x2: x(maxSeconds), y1: y(bytes), y2: y(bytes) }),
    shape(
      "text",
      { x: x(0) - 8, y: y(bytes) + 4, "text-anchor": "end" },
      formatBytes(bytes).replace(/\.0+ /, " "),
    ),
  ]);
  const times = ticksUpTo(timeStep, maxSeconds * 0.98).map((seconds) =>
    shape(
      "text",
      { x: x(seconds), y: y(0) + 16, "text-anchor": "middle" },
      formatDuration(seconds),
    ),
  );
  return [...levels, ...times];
}

/**
 * Estimated bands can add up to more than the heap, so they are cut off at its size.
 * @param {Timeline} timeline
 * @param {Band[]} bands
 * @param {Scale} scale
 */
function drawBands({ seconds, liveBytes }, bands, { x, y }) {
  /** @param {number[]} levels */
  const edge = (levels) => levels.map((bytes, i) => `${x(seconds[i])},${y(bytes)}`);
  let floor = seconds.map(() => 0);
  return bands.map(({ className, bytes }) => {
    const ceiling = floor.map((level, i) => Math.min(liveBytes[i], level + bytes[i]));
    const points = [...edge(ceiling), ...edge(floor).reverse()].join(" ");
    floor = ceiling;
    return shape("polygon", { class: `band ${className}`, points });
  });
}

/**
 * @param {Timeline} timeline
 * @param {Scale} scale
 */
function drawResident({ seconds, residentBytes }, { x, y }) {
  const points = residentBytes.flatMap((bytes, i) => (bytes ? `${x(seconds[i])},${y(bytes)}` : []));
  return shape("polyline", { class: "resident", points: points.join(" ") });
}

/**
 * @param {Timeline} timeline
 * @param {Scale} scale
 * @param {string} mark
 */
function drawPeak({ seconds, liveBytes, peakPoint }, { x, y, maxSeconds }, mark) {
  const [left, top] = [x(seconds[peakPoint]), y(liveBytes[peakPoint])];
  const isLate = left > (x(0) + x(maxSeconds)) * 0.6;
  return shape(
    "g",
    { class: "peak" },
    shape("circle", { cx: left, cy: top, r: 4 }),
    shape(
      "text",
      { x: left + (isLate ? -10 : 14), y: top - 5, "text-anchor": isLate ? "end" : "start" },
      `peak ${mark}${formatBytes(liveBytes[peakPoint])}`,
    ),
  );
}

/** @param {Band} band */
function bandLabel({ name, place, className }) {
  const swatch = element("i", { class: `swatch ${className}` });
  return element(
    "span",
    { class: "key", title: `${name} ${place}` },
    swatch,
    nameElement("span", name),
  );
}

class TimelineChart {
  #root = byId("timeline");
  #cursor = shape("line", {
    class: "cursor",
    y1: CHART_MARGIN.top,
    y2: CHART_HEIGHT - CHART_MARGIN.bottom,
  });
  #point = 0;

  /**
   * @param {Report} report
   * @param {Timeline} timeline
   * @param {Store} store
   */
  constructor(report, timeline, store) {
    this.timeline = timeline;
    this.store = store;
    this.bands = bandsOf(report, timeline);
    this.heapMark = report.totals.columns.peak.isEstimate ? "~" : "";
    this.siteMark = report.sites.columns.live.isEstimate ? "~" : "";
    this.#root.addEventListener("pointermove", (event) => this.#pointAt(event.clientX));
    this.#root.addEventListener("pointerleave", () => this.#hideReading());
    this.#root.addEventListener("blur", () => this.#hideReading());
    this.#root.addEventListener("keydown", (event) => this.#onKey(event));
  }

  draw() {
    const { timeline } = this;
    const scale = this.#scale();
    const chart = shape(
      "svg",
      { width: "100%", height: CHART_HEIGHT, "aria-hidden": "true" },
      ...drawAxes(scale),
      ...drawBands(timeline, this.bands, scale),
      this.store.state.rss === "shown" && drawResident(timeline, scale),
      this.#cursor,
      drawPeak(timeline, scale, this.heapMark),
    );
    fill(this.#root, chart);
  }

  /** @returns {Scale} */
  #scale() {
    const { seconds, liveBytes, residentBytes } = this.timeline;
    const { left, right, top, bottom } = CHART_MARGIN;
    const maxSeconds = Math.max(1e-6, ...seconds);
    const maxBytes = Math.max(
      1,
      ...liveBytes,
      ...(this.store.state.rss === "shown" ? residentBytes : []),
    );
    const width = this.#root.clientWidth - left - right;
    return {
      x: (time) => left + (width * time) / maxSeconds,
      y: (bytes) => top + (CHART_HEIGHT - top - bottom) * (1 - bytes / maxBytes),
      maxSeconds,
      maxBytes,
    };
  }

  /** @param {number} clientX */
  #pointAt(clientX) {
    const { x } = this.#scale();
    const offset = clientX - this.#root.getBoundingClientRect().left;
    const distances = this.timeline.seconds.map((time) => Math.abs(x(time) - offset));
    this.#showReading(distances.indexOf(Math.min(...distances)));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const last = this.timeline.seconds.length - 1;
    const targets = {
      ArrowLeft: this.#point - 1,
      ArrowRight: this.#point + 1,
      Home: 0,
      End: last,
      p: this.timeline.peakPoint,
    };
    const target = new Map(Object.entries(targets)).get(event.key);
    if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.#showReading(Math.max(0, Math.min(last, target)));
  }

  /** @param {number} point */
  #showReading(point) {
    const { seconds, liveBytes, residentBytes, peakPoint } = this.timeline;
    this.#point = point;
    const left = this.#scale().x(seconds[point]);
    this.#cursor.setAttribute("transform", `translate(${left})`);
    this.#cursor.classList.add("shown");

    /** @type {(label: Node | string, bytes: number, mark: string) => Node | false} */
    const row = (label, bytes, mark) =>
      bytes > 0 &&
      element("div", { class: "reading" }, label, " ", element("b", {}, mark + formatBytes(bytes)));
    const box = this.#root.getBoundingClientRect();
    showTooltip(
      { clientX: box.left + left, clientY: box.top },
      element(
        "small",
        {},
        `At ${formatDuration(seconds[point])}${point === peakPoint ? ", the peak" : ""}`,
      ),
      row("Resident (RSS)", residentBytes[point], ""),
      row("Heap", liveBytes[point], this.heapMark),
      ...this.bands.map((band) => row(bandLabel(band), band.bytes[point], this.siteMark)).reverse(),
    );
  }

  #hideReading() {
    this.#cursor.classList.remove("shown");
    hideTooltip();
  }
}

/**
 * @param {Report} report
 * @param {Store} store
 * @param {Timeline | null} timeline
 */
export function mountTimeline(report, store, timeline) {
  if (!timeline) return byId("timeline-card").remove();
  const chart = new TimelineChart(report, timeline, store);
  fill(
    byId("timeline-legend"),
    ...chart.bands.map(bandLabel),
    bandsArePartial(report, timeline) &&
      element("small", {}, "(a band holds only its site's largest stacks)"),
  );

  const toggle = /** @type {HTMLInputElement} */ (byId("rss"));
  toggle.disabled = !timeline.residentBytes.some(Boolean);
  if (
    !toggle.disabled &&
    report.ownBytes > NOTABLE_OWN_SHARE * Math.max(...timeline.residentBytes)
  ) {
    fill(byId("own-bytes"), `, with up to ${formatBytes(report.ownBytes)} of heaptally's own`);
  }
  toggle.addEventListener("change", () => store.go({ rss: toggle.checked ? "shown" : "hidden" }));
  store.watch(["rss"], (state) => {
    toggle.checked = state.rss === "shown";
    chart.draw();
  });
  onWidthChange(byId("timeline"), () => chart.draw());
}
