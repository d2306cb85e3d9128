// What the timeline draws: the recorded history, with the peak as a point of its own.

import { locationAt, sum } from "./data.js";

/** @import { Report } from "./data.js" */
/** @typedef {{site: number, bytes: number[]}} Series */
/**
 * @typedef {object} Timeline
 * @property {number[]} seconds
 * @property {number[]} liveBytes
 * @property {number[]} residentBytes 0 where it is unknown.
 * @property {number} peakPoint An index into the arrays above.
 * @property {Series[]} series Lower bounds: the history follows only the largest stacks.
 */

const SERIES_COLOUR_COUNT = 6;
/** A site gets a band in a spike only if it adds at least this share of the peak. */
const LEAST_SPIKE_SHARE = 0.02;
const NOTABLE_MISSING_SHARE = 0.1;

/**
 * The history is read at intervals, so a short spike can fall between two points. The sites' figures at the peak show which sites caused it.
 * @param {Report} report
 * @param {Timeline} timeline
 */
function attributeSpike(report, { liveBytes, peakPoint, series }) {
  const atPeak = report.sites.columns.peak.values;
  /** @param {number[]} bytes */
  const nearPeak = (bytes) => Math.max(bytes[peakPoint - 1], bytes[peakPoint + 1]);
  for (const { site, bytes } of series) bytes[peakPoint] = Math.min(atPeak[site], nearPeak(bytes));

  /** @param {number} site */
  const seriesOf = (site) => series.find((candidate) => candidate.site === site);
  /** @param {number} site */
  const unseen = (site) => atPeak[site] - (seriesOf(site)?.bytes[peakPoint] ?? 0);
  const least = LEAST_SPIKE_SHARE * liveBytes[peakPoint];
  const sites = [...atPeak.keys()]
    .filter(
      (site) =>
        unseen(site) > least &&
        locationAt(report, report.sites.rows[site].location).kind !== "other",
    )
    .sort((a, b) => unseen(b) - unseen(a));
  let spike = liveBytes[peakPoint] - nearPeak(liveBytes);
  for (const site of sites) {
    if (spike <= least) break;
    const part = Math.min(spike, unseen(site));
    const band = seriesOf(site) ?? { site, bytes: liveBytes.map(() => 0) };
    if (!series.includes(band)) series.push(band);
    band.bytes[peakPoint] += part;
    spike -= part;
  }
}

/**
 * Keeps the series that reach highest, with the steadiest at the bottom of the stack.
 * @param {Series[]} series
 */
function leadingSeries(series) {
  /** @param {Series} one */
  const height = (one) => Math.max(1, ...one.bytes);
  return series
    .sort((a, b) => height(b) - height(a))
    .slice(0, SERIES_COLOUR_COUNT)
    .sort((a, b) => sum(b.bytes) - sum(a.bytes));
}

/**
 * @param {Report} report
 * @returns {Timeline | null}
 */
export function timelineOf(report) {
  const { points, peakNs, series } = report.history;
  if (points.length === 0) return null;
  const later = points.findIndex(([timeNs]) => timeNs > peakNs);
  const afterPeak = later < 0 ? points.length - 1 : later;
  /**
   * Adds the start, when nothing was allocated, and the peak.
   * @type {(values: number[], atPeak: number) => number[]}
   */
  const complete = (values, atPeak) => [
    0,
    ...values.slice(0, afterPeak),
    atPeak,
    ...values.slice(afterPeak),
  ];
  const [times, live, resident] = [0, 1, 2].map((field) => points.map((point) => point[field]));
  const timeline = {
    seconds: complete(times, Math.min(peakNs, times[afterPeak])).map((timeNs) => timeNs / 1e9),
    liveBytes: complete(live, report.totals.columns.peak.values[0]),
    residentBytes: complete(resident, 0),
    peakPoint: afterPeak + 1,
    series: series.map(({ site, bytes }) => ({ site, bytes: complete(bytes, 0) })),
  };
  attributeSpike(report, timeline);
  return { ...timeline, series: leadingSeries(timeline.series) };
}

/**
 * Whether the bands miss so much of their sites that a reader could be misled.
 * @param {Report} report
 * @param {Timeline} timeline
 */
export function bandsArePartial(report, { series, liveBytes, peakPoint }) {
  const atPeak = report.sites.columns.peak.values;
  const missing = sum(series.map(({ site, bytes }) => atPeak[site] - bytes[peakPoint]));
  return missing > NOTABLE_MISSING_SHARE * liveBytes[peakPoint];
}

/**
 * The class that gives a site the colour of its band.
 * @param {Timeline | null} timeline
 * @param {number} site
 */
export function seriesClass(timeline, site) {
  const index = timeline?.series.length ? timeline.series.findIndex((one) => one.site === site) : 0;
  return index < 0 ? "series-rest" : `series-${index}`;
}
