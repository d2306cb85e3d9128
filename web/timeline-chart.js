// A chart of live bytes over time, on which the pointer and the keyboard choose a window.

import {
  element,
  fill,
  hideTooltip,
  nameElement,
  onWidthChange,
  shape,
  showTooltip,
} from "./dom.js";
import { formatBytes, formatTime } from "./format.js";
import { endOf, momentAt } from "./history.js";
import {
  drawAxes,
  drawBands,
  drawPeak,
  drawPeakColumn,
  drawResident,
  drawSelection,
  drawSpikes,
  shownPart,
} from "./timeline-paint.js";
import { allowsWindows, chosenSpan, spanBetween, spanWords, stateOfSpan } from "./window.js";

/** @import { HeapHistory } from "./data.js" */
/** @import { Store } from "./state.js" */
/** @import { Timeline } from "./timeline-model.js" */
/** @import { Band, Scale } from "./timeline-paint.js" */
/** @import { Span } from "./window.js" */
/**
 * What all charts of a page share. A site's chart is made anew with each window, so the place of
 * the keyboard's cursor is kept here.
 * @typedef {object} ChartContext
 * @property {HeapHistory} history
 * @property {Timeline} timeline
 * @property {Store} store
 * @property {string} heapMark "~" if the heap's size is an estimate.
 * @property {string} siteMark The same for the sites.
 * @property {number} cursorNs
 * @property {number | null} anchorNs Where a selection with Shift began.
 */

const CHART_MARGIN = { left: 62, right: 14, top: 22, bottom: 22 };
const LEAST_DRAG_PIXELS = 4;
const PEAK_REACH_PIXELS = 4;
const ARROW_STEP_COUNT = 50;
const CHART_KEYS =
  "Left and right arrows move the cursor, and P to the peak. With Shift, they select a window. " +
  "Enter selects the moment, Z zooms, and Escape clears.";

/** @param {Band} band */
export function bandLabel({ name, place, className }) {
  const swatch = element("i", { class: `swatch ${className}` });
  return element(
    "span",
    { class: "key", title: `${name} ${place}` },
    swatch,
    nameElement("span", name),
  );
}

/**
 * The part of the run that the charts show.
 * @param {ChartContext} context
 * @returns {Span}
 */
function shownSpan({ history, store }) {
  const [from, to = ""] = store.state.span.split("..");
  return spanBetween(history, from, to) ?? [0, Math.max(1000, endOf(history))];
}

/**
 * What the zoom button does now: it zooms to a window that it does not show yet, or else out.
 * @param {ChartContext} context
 * @returns {string} The next value of State.span.
 */
export function nextZoom({ history, store }) {
  const { from, to } = stateOfSpan(history, chosenSpan(history, store.state));
  return from && store.state.span !== `${from}..${to}` ? `${from}..${to}` : "";
}

export class TimelineChart {
  #root;
  #context;
  #bands;
  #isHeap;
  #height;
  #selection = shape("g", { class: "selection" });
  #cursor;
  /** @type {Scale | null} */
  #scale = null;
  /** @type {{clientX: number, timeNs: number} | null} */
  #dragStart = null;

  /**
   * @param {HTMLElement} root
   * @param {ChartContext} context
   * @param {Band[]} bands From the bottom up.
   * @param {{isHeap: boolean, height: number}} options The alternative to the heap is one site.
   */
  constructor(root, context, bands, { isHeap, height }) {
    this.#root = root;
    this.#context = context;
    this.#bands = bands;
    this.#isHeap = isHeap;
    this.#height = height;
    const ends = { y1: CHART_MARGIN.top, y2: height - CHART_MARGIN.bottom };
    this.#cursor = shape("line", { class: "cursor", ...ends });
    root.style.height = `${height}px`;
    root.tabIndex = 0;
    root.setAttribute("role", "application");
    root.setAttribute("aria-label", `Timeline. ${CHART_KEYS}`);
    root.classList.add("timeline");
    root.classList.toggle("selectable", allowsWindows(context.history));
    root.addEventListener("pointerdown", (event) => this.#startDrag(event));
    root.addEventListener("pointermove", (event) => this.#onPointer(event));
    root.addEventListener("pointerup", (event) => this.#endDrag(event));
    root.addEventListener("pointercancel", () => this.#cancelDrag());
    root.addEventListener("pointerleave", () => this.#hideReading());
    root.addEventListener("blur", () => this.#hideReading());
    root.addEventListener("keydown", (event) => this.#onKey(event));
    onWidthChange(root, () => this.draw());
  }

  draw() {
    const { timeline, history, store, heapMark } = this.#context;
    const shown = shownSpan(this.#context);
    /** @param {{timeNs: number}} mark */
    const isShown = ({ timeNs }) => timeNs >= shown[0] && timeNs <= shown[1];
    const whole = this.#isHeap ? timeline.liveBytes : this.#bands[0].bytes;
    const peaks = [this.#peak].filter((peak) => timeline.bytesAtPeak && isShown(peak));
    const spikes = this.#isHeap ? timeline.spikes.filter(isShown) : [];
    const hasResident = this.#isHeap && store.state.rss === "shown";
    const resident = history.points.filter((point) => point.residentBytes && isShown(point));
    const outline = shownPart(timeline, whole, shown);
    const scale = this.#scaleFor(shown, [
      ...outline.map(([, bytes]) => bytes),
      ...[...peaks, ...spikes].map(({ bytes }) => bytes),
      ...(hasResident ? resident.map(({ residentBytes }) => residentBytes) : []),
    ]);
    this.#scale = scale;
    const chart = shape(
      "svg",
      { width: "100%", height: this.#height, "aria-hidden": "true" },
      ...drawAxes(scale),
      drawSpikes(spikes, outline, scale),
      ...peaks.flatMap((peak) => drawPeakColumn(this.#bands, peak, scale)),
      ...drawBands(timeline, this.#bands, whole, scale),
      hasResident && drawResident(resident, scale),
      this.#selection,
      this.#cursor,
      ...(this.#isHeap ? peaks.map((peak) => drawPeak(peak, heapMark, scale)) : []),
    );
    fill(this.#root, chart);
    this.showSelection();
  }

  /** @param {Span | null} span */
  showSelection(span = this.#chosen ?? this.#context.history.fixedWindow ?? null) {
    fill(this.#selection, ...(span && this.#scale ? drawSelection(span, this.#scale) : []));
  }

  get #chosen() {
    return chosenSpan(this.#context.history, this.#context.store.state);
  }

  /** The process's peak, with what this chart held then. */
  get #peak() {
    const { history, timeline } = this.#context;
    const bytes = this.#isHeap ? timeline.peakBytes : this.#bands[0].bytesAtPeak;
    return { timeNs: Math.min(history.peakNs, endOf(history)), bytes };
  }

  /**
   * @param {Span} shown
   * @param {number[]} heights
   * @returns {Scale}
   */
  #scaleFor(shown, heights) {
    const { left, right, top, bottom } = CHART_MARGIN;
    const maxBytes = Math.max(1, ...heights);
    const width = Math.max(1, this.#root.clientWidth - left - right);
    return {
      x: (timeNs) => left + (width * (timeNs - shown[0])) / (shown[1] - shown[0]),
      y: (bytes) => top + (this.#height - top - bottom) * (1 - bytes / maxBytes),
      shown,
      maxBytes,
    };
  }

  /**
   * The time under the pointer, rounded to the digits that a pixel can tell.
   * @param {number} clientX
   */
  #timeAt(clientX) {
    const { x, shown } = this.#scale ?? this.#scaleFor(shownSpan(this.#context), []);
    const pixelNs = (shown[1] - shown[0]) / (x(shown[1]) - x(shown[0]));
    const offset = clientX - this.#root.getBoundingClientRect().left - x(shown[0]);
    const unitNs = Math.max(1, 10 ** Math.floor(Math.log10(2 * pixelNs)));
    const timeNs = unitNs * Math.round((shown[0] + offset * pixelNs) / unitNs);
    return Math.max(shown[0], Math.min(shown[1], timeNs));
  }

  /**
   * The window that a drag has covered so far, or null if the pointer has hardly moved.
   * @param {number} clientX
   * @returns {Span | null}
   */
  #draggedTo(clientX) {
    const start = this.#dragStart;
    if (!start || Math.abs(clientX - start.clientX) < LEAST_DRAG_PIXELS) return null;
    const timeNs = this.#timeAt(clientX);
    return [Math.min(start.timeNs, timeNs), Math.max(start.timeNs, timeNs)];
  }

  /** @param {PointerEvent} event */
  #startDrag({ button, clientX, pointerId }) {
    if (button !== 0 || !allowsWindows(this.#context.history)) return;
    this.#dragStart = { clientX, timeNs: this.#timeAt(clientX) };
    this.#root.setPointerCapture(pointerId);
  }

  #cancelDrag() {
    this.#dragStart = null;
    this.showSelection();
  }

  /** @param {PointerEvent} event */
  #endDrag({ clientX }) {
    if (!this.#dragStart) return;
    const { store, history } = this.#context;
    const { timeNs } = this.#dragStart;
    // A click clears the window, and without one it chooses the moment.
    const span = this.#draggedTo(clientX) ?? (this.#chosen ? null : [timeNs, timeNs]);
    this.#context.anchorNs = null;
    this.#cancelDrag();
    this.#hideReading();
    store.go(stateOfSpan(history, span));
  }

  /** @param {PointerEvent} event */
  #onPointer({ clientX }) {
    const dragged = this.#draggedTo(clientX);
    if (dragged) this.showSelection(dragged);
    const peakLeft =
      this.#root.getBoundingClientRect().left + (this.#scale?.x(this.#peak.timeNs) ?? 0);
    const isAtPeak = !dragged && Math.abs(clientX - peakLeft) <= PEAK_REACH_PIXELS;
    this.#showReading(isAtPeak ? this.#peak.timeNs : this.#timeAt(clientX), dragged);
  }

  /**
   * Where a key moves the cursor, if it does.
   * @param {string} key
   */
  #targetOf(key) {
    const [fromNs, toNs] = shownSpan(this.#context);
    const least = (toNs - fromNs) / ARROW_STEP_COUNT / 2;
    const power = 10 ** Math.floor(Math.log10(least));
    const stepNs = Math.max(1, power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10));
    const steps = Math.max(fromNs, Math.min(toNs, this.#context.cursorNs)) / stepNs;
    const target = new Map([
      ["arrowleft", (Math.ceil(steps) - 1) * stepNs],
      ["arrowright", (Math.floor(steps) + 1) * stepNs],
      ["home", fromNs],
      ["end", toNs],
      ["p", this.#peak.timeNs],
    ]).get(key);
    return target === undefined ? null : Math.max(fromNs, Math.min(toNs, target));
  }

  /**
   * @param {number} timeNs
   * @param {boolean} isSelecting
   */
  #moveCursor(timeNs, isSelecting) {
    const context = this.#context;
    const anchorNs = isSelecting ? (context.anchorNs ?? context.cursorNs) : null;
    context.anchorNs = anchorNs;
    if (anchorNs === null) {
      context.store.endTyping();
      return this.#showReading(timeNs, null);
    }
    /** @type {Span} */
    const span = [Math.min(anchorNs, timeNs), Math.max(anchorNs, timeNs)];
    this.#showReading(timeNs, span);
    context.store.adjust("from", stateOfSpan(context.history, anchorNs === timeNs ? null : span));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { store, history, cursorNs } = this.#context;
    const key = event.key.toLowerCase();
    const target = this.#targetOf(key);
    if (target !== null) this.#moveCursor(target, event.shiftKey && allowsWindows(history));
    else if (!allowsWindows(history)) return;
    else if (key === "enter") store.go(stateOfSpan(history, [cursorNs, cursorNs]));
    else if (key === "z") store.go({ span: nextZoom(this.#context) });
    else if (key === "escape" && this.#dragStart) this.#cancelDrag();
    else if (key === "escape") store.go({ ...stateOfSpan(history, null), span: "" });
    else return;
    if (target === null) this.#context.anchorNs = null;
    event.preventDefault();
  }

  /**
   * The lines of the tooltip that tell of the whole process.
   * @param {number} timeNs
   * @param {boolean} isPeak
   * @returns {[label: string, bytes: number, mark: string][]}
   */
  #heapReadings(timeNs, isPeak) {
    const { history, timeline, heapMark } = this.#context;
    if (isPeak) return [["Heap", timeline.peakBytes, heapMark]];
    const { before, after } = momentAt(history, timeNs);
    const spike = timeline.spikes.find((each) => each.timeNs === after.highestNs);
    const resident = history.points.find((point) => point.timeNs >= timeNs && point.residentBytes);
    const isSteady = before === after || after.lowestBytes === after.highestBytes;
    return [
      ["Resident (RSS)", resident?.residentBytes ?? 0, ""],
      ["Briefly up to", spike?.bytes ?? 0, heapMark],
      ["Heap", timeline.valueAt(timeline.liveBytes, timeNs), isSteady ? heapMark : "~"],
    ];
  }

  /**
   * @param {number} timeNs
   * @param {Span | null} span The window that is being chosen.
   */
  #showReading(timeNs, span) {
    const { timeline, siteMark } = this.#context;
    this.#context.cursorNs = timeNs;
    if (!this.#scale) return;
    const { x, shown } = this.#scale;
    this.#cursor.setAttribute("transform", `translate(${x(timeNs)})`);
    this.#cursor.classList.add("shown");

    /** @type {(label: Node | string, bytes: number, mark: string) => Node | false} */
    const row = (label, bytes, mark) =>
      (bytes >= 0.5 || label === "Heap" || !this.#isHeap) &&
      element("div", { class: "reading" }, label, " ", element("b", {}, mark + formatBytes(bytes)));
    const isPeak = timeNs === this.#peak.timeNs && Boolean(timeline.bytesAtPeak);
    const time = `At ${formatTime(timeNs, (shown[1] - shown[0]) / 10)}${isPeak ? ", the peak" : ""}`;
    const box = this.#root.getBoundingClientRect();
    showTooltip(
      { clientX: box.left + x(timeNs), clientY: box.top },
      element("small", {}, span ? `Window ${spanWords(span)}` : time),
      ...(this.#isHeap ? this.#heapReadings(timeNs, isPeak).map((line) => row(...line)) : []),
      ...[...this.#bands]
        .reverse()
        .map((band) =>
          isPeak
            ? row(bandLabel(band), band.bytesAtPeak, siteMark)
            : row(bandLabel(band), timeline.valueAt(band.bytes, timeNs), "~"),
        ),
    );
  }

  #hideReading() {
    this.#cursor.classList.remove("shown");
    hideTooltip();
  }
}
