// Draws a timeline's axes, bands and marks as SVG.

import { shape } from "./dom.js";
import { formatBytes, formatTime } from "./format.js";

/** @import { Point } from "./data.js" */
/** @import { Spike, Timeline } from "./timeline-model.js" */
/** @import { Span } from "./window.js" */
/**
 * @typedef {object} Band
 * @property {string} name
 * @property {string} place
 * @property {string} className
 * @property {number[]} bytes At each corner of the timeline.
 * @property {number} bytesAtPeak
 *
 * @typedef {object} Scale
 * @property {(timeNs: number) => number} x
 * @property {(bytes: number) => number} y
 * @property {Span} shown
 * @property {number} maxBytes
 */

const LONG_TIME_STEPS = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

/** @param {number} least In seconds, like the result. */
function roundTimeStep(least) {
  const step = least > 10 && LONG_TIME_STEPS.find((seconds) => seconds >= least);
  if (step) return step;
  const unit = least > 10 ? 86400 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * The multiples of a step between two numbers.
 * @param {number} step
 * @param {number} first
 * @param {number} last
 */
function ticksBetween(step, first, last) {
  const start = Math.ceil(first / step);
  return Array.from({ length: Math.floor(last / step) - start + 1 }, (_, i) => (start + i) * step);
}

/** @param {Scale} scale */
export function drawAxes({ x, y, shown: [fromNs, toNs], maxBytes }) {
  const [left, right] = [x(fromNs), x(toNs)];
  const levelCount = (y(0) - y(maxBytes)) / 36;
  const byteStep = 2 ** Math.max(0, Math.ceil(Math.log2(maxBytes / levelCount)));
  const levels = ticksBetween(byteStep, 0, maxBytes).flatMap((bytes) => [
    shape("line", { class: "grid", x1: left, x2: right, y1: y(bytes), y2: y(bytes) }),
    shape(
      "text",
      { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" },
      formatBytes(bytes).replace(/\.0+ /, " "),
    ),
  ]);
  const spanNs = toNs - fromNs;
  const labelPixels = Math.max(80, 7 * formatTime(toNs, spanNs).length);
  const stepNs = 1e9 * roundTimeStep(((spanNs / 1e9) * labelPixels) / Math.max(80, right - left));
  const times = ticksBetween(stepNs, fromNs, toNs - spanNs / 50).map((timeNs) =>
    shape(
      "text",
      { x: x(timeNs), y: y(0) + 16, "text-anchor": "middle" },
      formatTime(timeNs, spanNs),
    ),
  );
  return [...levels, ...times];
}

/**
 * The part of a curve that is shown, as pairs of a time and a value.
 * @param {Timeline} timeline
 * @param {number[]} curve
 * @param {Span} shown
 */
export function shownPart(timeline, curve, [fromNs, toNs]) {
  const inside = timeline.timesNs
    .map((timeNs, i) => [timeNs, curve[i]])
    .filter(([timeNs]) => timeNs > fromNs && timeNs <= toNs);
  const [first, last] = [fromNs, toNs].map((timeNs) => [timeNs, timeline.valueAt(curve, timeNs)]);
  return [first, ...inside, last];
}

/**
 * @param {number[][]} pairs
 * @param {Scale} scale
 */
function coordinatesOf(pairs, { x, y }) {
  return pairs.map(([timeNs, bytes]) => `${x(timeNs).toFixed(2)},${y(bytes).toFixed(2)}`).join(" ");
}

/**
 * Estimated bands can add up to more than the whole, so they are cut off at its size.
 * @param {Timeline} timeline
 * @param {Band[]} bands
 * @param {number[]} whole
 * @param {Scale} scale
 */
export function drawBands(timeline, bands, whole, scale) {
  let floor = whole.map(() => 0);
  return bands.map(({ className, bytes }) => {
    const ceiling = floor.map((level, i) => Math.min(whole[i], level + bytes[i]));
    const [top, bottom] = [ceiling, floor].map((curve) => shownPart(timeline, curve, scale.shown));
    floor = ceiling;
    const points = coordinatesOf([...top, ...bottom.reverse()], scale);
    return shape("polygon", { class: `band ${className}`, points });
  });
}

/**
 * Lines for what is too brief to fill a pixel: the spikes, and the edge of the whole curve.
 * @param {Spike[]} spikes
 * @param {number[][]} outline
 * @param {Scale} scale
 */
export function drawSpikes(spikes, outline, scale) {
  const { x, y } = scale;
  const lines = spikes.map(({ timeNs, bytes }) => `M${x(timeNs)} ${y(0)}V${y(bytes)}`);
  return shape("path", {
    class: "spikes",
    d: `${lines.join("")}M${coordinatesOf(outline, scale)}`,
  });
}

/**
 * A thin column with the sites' recorded shares, since the peak may be too brief for the bands.
 * @param {Band[]} bands
 * @param {Spike} peak
 * @param {Scale} scale
 */
export function drawPeakColumn(bands, peak, { x, y }) {
  let floor = 0;
  return bands.map(({ className, bytesAtPeak }) => {
    const [bottom, top] = [floor, Math.min(peak.bytes, floor + bytesAtPeak)].map(y);
    floor = Math.min(peak.bytes, floor + bytesAtPeak);
    const box = { x: x(peak.timeNs) - 1, width: 2, y: top, height: bottom - top };
    return shape("rect", { class: `band ${className}`, ...box });
  });
}

/**
 * @param {Point[]} points Those that are shown, and have a resident size.
 * @param {Scale} scale
 */
export function drawResident(points, scale) {
  const pairs = points.map(({ timeNs, residentBytes }) => [timeNs, residentBytes]);
  return shape("polyline", { class: "resident", points: coordinatesOf(pairs, scale) });
}

/**
 * @param {Spike} peak
 * @param {string} mark
 * @param {Scale} scale
 */
export function drawPeak({ timeNs, bytes }, mark, { x, y, shown }) {
  const [left, top] = [x(timeNs), y(bytes)];
  const isLate = left > (x(shown[0]) + x(shown[1])) * 0.6;
  return shape(
    "g",
    { class: "peak" },
    shape("circle", { cx: left, cy: top, r: 4 }),
    shape(
      "text",
      { x: left + (isLate ? -10 : 14), y: top - 5, "text-anchor": isLate ? "end" : "start" },
      `peak ${mark}${formatBytes(bytes)}`,
    ),
  );
}

/**
 * Veils what lies outside a window, and marks its ends.
 * @param {Span} span
 * @param {Scale} scale
 */
export function drawSelection(span, { x, y, shown, maxBytes }) {
  const [left, right] = shown.map(x);
  const [from, to] = span.map((timeNs) => Math.max(left, Math.min(right, x(timeNs))));
  const rows = { y: y(maxBytes), height: y(0) - y(maxBytes) };
  const isWindow = span[0] < span[1];
  return [
    isWindow && shape("rect", { class: "veil", x: left, width: from - left, ...rows }),
    isWindow && shape("rect", { class: "veil", x: to, width: right - to, ...rows }),
    ...span.map(
      (timeNs) =>
        timeNs >= shown[0] &&
        timeNs <= shown[1] &&
        shape("rect", { class: "edge", x: x(timeNs) - 1, width: 2, ...rows }),
    ),
  ];
}
