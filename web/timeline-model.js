// What the timelines draw. A curve is exact at the points of the history. In between, the sampled
// blocks come and go when they really did, and only the rest goes in a straight line.

import { locationAt, sum } from "./data.js";
import { endOf, visitLevels } from "./history.js";

/** @import { HeapHistory, Life, Report } from "./data.js" */
/**
 * The allocation (1) or the free (-1) of a sampled block.
 * @typedef {{timeNs: number, life: Life, sign: number}} Edge
 *
 * The curves have a value at each corner. At a step, two corners have the same time.
 * @typedef {object} Corner
 * @property {number} timeNs
 * @property {number} point The last point before it, or the one that it is.
 * @property {number} edgeCount How many edges have passed.
 * @property {boolean} [isFiller] It only divides the time between two points.
 *
 * A height that the heap reached between two points, well above the curve.
 * @typedef {{timeNs: number, bytes: number}} Spike
 */

const SERIES_COLOUR_COUNT = 6;
/** A site gets no band if it stays below this share of the tallest one. */
const LEAST_SERIES_SHARE = 0.01;
const FILLER_COUNT = 500;
const MOST_RECTANGLES = 2000;
/** The next three are shares of the heap's greatest size. A smaller block gets no upright sides. */
const LEAST_RECTANGLE_SHARE = 0.002;
/** A block that was kept by chance is left out if it stands for more, because it is mostly noise. */
const MOST_CHANCE_SHARE = 0.04;
const LEAST_SPIKE_SHARE = 0.03;
const SITE_FIELD = 2;

/** @param {Life} life */
function weightedBytes({ bytes, sampleWeight, keepWeight }) {
  return bytes * sampleWeight * keepWeight;
}

/**
 * @param {Life[]} lives
 * @param {number} endNs
 * @returns {Edge[]} In the order of time.
 */
function edgesOf(lives, endNs) {
  return lives
    .flatMap((life) => [
      { timeNs: life.birthNs, life, sign: 1 },
      { timeNs: life.deathNs, life, sign: -1 },
    ])
    .filter(({ timeNs }) => timeNs < Infinity)
    .sort((a, b) => a.timeNs - b.timeNs)
    .map((edge) => (edge.timeNs > endNs ? { ...edge, timeNs: endNs } : edge));
}

/**
 * How many edges are not after a time.
 * @param {Edge[]} edges
 * @param {number} timeNs
 */
function edgesUntil(edges, timeNs) {
  let [low, high] = [0, edges.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (edges[middle].timeNs <= timeNs) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @param {HeapHistory} history
 * @param {Edge[]} edges
 * @param {Set<Life>} rectangles
 * @returns {Corner[]}
 */
function cornersOf({ points }, edges, rectangles) {
  const fillerNs = points[points.length - 1].timeNs / FILLER_COUNT;
  return points.flatMap(({ timeNs }, point) => {
    const firstEdge = edgesUntil(edges, timeNs);
    const nextNs = points[point + 1]?.timeNs ?? timeNs;
    /** @type {Corner[]} */
    const between = [];
    for (let i = firstEdge; edges[i]?.timeNs <= nextNs; i++) {
      if (!rectangles.has(edges[i].life)) continue;
      const corner = { timeNs: edges[i].timeNs, point, edgeCount: i };
      between.push(corner, { ...corner, edgeCount: i + 1 });
    }
    for (let time = timeNs + fillerNs; time < nextNs; time += fillerNs) {
      between.push({ timeNs: time, point, edgeCount: edgesUntil(edges, time), isFiller: true });
    }
    between.sort((a, b) => a.timeNs - b.timeNs || a.edgeCount - b.edgeCount);
    return [{ timeNs, point, edgeCount: firstEdge }, ...between];
  });
}

export class Timeline {
  #history;
  #edges;
  #rectangles;
  #corners;

  /**
   * @param {Report} report With the figures of the whole run.
   * @param {HeapHistory} history
   */
  constructor(report, history) {
    const { points, lives } = history;
    const greatest = Math.max(
      1,
      ...points.flatMap((point) => [point.liveBytes, point.highestBytes]),
    );
    const endNs = endOf(history);
    /** @param {Life} life */
    const isLight = (life) => weightedBytes(life) <= MOST_CHANCE_SHARE * greatest;
    /** @param {Life} life */
    const area = (life) =>
      life.bytes * (Math.min(endNs, life.deathNs) - life.birthNs + endNs / 1000);
    this.#history = history;
    this.#edges = edgesOf(
      lives.filter((life) => life.keepWeight === 1 || isLight(life)),
      endNs,
    );
    this.#rectangles = lives
      .filter((life) => life.keepWeight === 1 && life.bytes >= LEAST_RECTANGLE_SHARE * greatest)
      .sort((a, b) => area(b) - area(a))
      .slice(0, MOST_RECTANGLES);
    this.#corners = cornersOf(history, this.#edges, new Set(this.#rectangles));
    this.timesNs = this.#corners.map(({ timeNs }) => timeNs);
    this.liveBytes = this.#heapCurve((life) =>
      history.isSampled || isLight(life) ? weightedBytes(life) : life.bytes,
    );
    this.peakBytes = report.totals.columns.peak.values[0];
    /** By site. A report of one moment has none. */
    this.bytesAtPeak = report.sites.columns.peak?.values;
    this.spikes = this.#findSpikes(LEAST_SPIKE_SHARE * greatest);
    /** The sites that get a colour, from the bottom of the stack. */
    this.series = this.#leadingSeries(report);
  }

  /**
   * One site's live bytes at each corner.
   * @param {number} site
   */
  curveOf(site) {
    const { points, accounts } = this.#history;
    const read = points.map((point) => {
      let total = 0;
      visitLevels(point, (account, [bytes]) => {
        if (accounts[account][SITE_FIELD] === site) total += bytes;
      });
      return total;
    });
    return this.#curve(read, (life) =>
      accounts[life.account][SITE_FIELD] === site ? weightedBytes(life) : 0,
    );
  }

  /**
   * A curve's value at any time. At a step, it is the later one.
   * @param {number[]} curve
   * @param {number} timeNs
   */
  valueAt(curve, timeNs) {
    const { timesNs } = this;
    const later = timesNs.findIndex((time) => time > timeNs);
    if (later <= 0) return curve[later < 0 ? curve.length - 1 : 0];
    const share = (timeNs - timesNs[later - 1]) / (timesNs[later] - timesNs[later - 1]);
    return curve[later - 1] + share * (curve[later] - curve[later - 1]);
  }

  /**
   * @param {number[]} read The bytes at each point.
   * @param {(life: Life) => number} bytesOf What a sampled block adds to this curve.
   */
  #curve(read, bytesOf) {
    const { points } = this.#history;
    const edges = this.#edges;
    const sampled = new Float64Array(edges.length + 1);
    edges.forEach(({ life, sign }, i) => (sampled[i + 1] = sampled[i] + sign * bytesOf(life)));
    const rest = points.map(
      ({ isPresent, readingNs }, i) =>
        read[i] - sampled[isPresent ? edges.length : edgesUntil(edges, readingNs)],
    );
    return this.#corners.map(({ timeNs, point, edgeCount }) => {
      const after = Math.min(point + 1, points.length - 1);
      const gapNs = points[after].timeNs - points[point].timeNs;
      const share = gapNs > 0 ? (timeNs - points[point].timeNs) / gapNs : 0;
      const line = rest[point] * (1 - share) + rest[after] * share;
      return Math.max(0, Math.round(line + sampled[edgeCount]));
    });
  }

  /**
   * The heap's range between two points is known, so no estimate may leave it.
   * @param {(life: Life) => number} bytesOf
   */
  #heapCurve(bytesOf) {
    const { points, hasLives } = this.#history;
    const curve = this.#curve(
      points.map(({ liveBytes }) => liveBytes),
      bytesOf,
    );
    return this.#corners.map(({ point, isFiller }, i) => {
      if (!hasLives || !isFiller) return curve[i];
      const [{ liveBytes }, { lowestBytes, highestBytes }] = points.slice(point, point + 2);
      const [lowest, highest] = [
        Math.min(liveBytes, lowestBytes),
        Math.max(liveBytes, highestBytes),
      ];
      return Math.max(lowest, Math.min(highest, curve[i]));
    });
  }

  /**
   * @param {number} leastBytes
   * @returns {Spike[]}
   */
  #findSpikes(leastBytes) {
    const { points, peakNs, hasLives } = this.#history;
    // By point, the most that the curve reaches since the point before.
    const drawn = points.map(() => 0);
    this.#corners.forEach(({ timeNs, point }, i) => {
      if (timeNs === points[point].timeNs) drawn[point] = Math.max(drawn[point], this.liveBytes[i]);
      if (point + 1 < points.length)
        drawn[point + 1] = Math.max(drawn[point + 1], this.liveBytes[i]);
    });
    if (!hasLives) {
      const isDrawn = this.valueAt(this.liveBytes, peakNs) + leastBytes >= this.peakBytes;
      return isDrawn ? [] : [{ timeNs: peakNs, bytes: this.peakBytes }];
    }
    return points
      .filter(({ highestBytes }, i) => highestBytes > drawn[i] + leastBytes)
      .map(({ highestNs, highestBytes }) => ({ timeNs: highestNs, bytes: highestBytes }));
  }

  /**
   * Keeps the sites that reach highest, with the steadiest first.
   * @param {Report} report
   */
  #leadingSeries(report) {
    const { sites } = report;
    const { points, accounts } = this.#history;
    const heights = sites.rows.map((_, site) => this.bytesAtPeak?.[site] ?? 0);
    for (const point of points) {
      /** @type {Map<number, number>} */
      const held = new Map();
      visitLevels(point, (account, [bytes]) => {
        const site = accounts[account][SITE_FIELD];
        if (site >= 0) held.set(site, (held.get(site) ?? 0) + bytes);
      });
      for (const [site, bytes] of held) heights[site] = Math.max(heights[site], bytes);
    }
    for (const life of this.#rectangles) {
      const site = accounts[life.account][SITE_FIELD];
      if (site >= 0) heights[site] = Math.max(heights[site], weightedBytes(life));
    }
    /** @param {number} site */
    const isOther = (site) => locationAt(report, sites.rows[site].location).kind === "other";
    const least = LEAST_SERIES_SHARE * heights.reduce((a, b) => Math.max(a, b), 0);
    return [...heights.keys()]
      .filter((site) => heights[site] > least && !isOther(site))
      .sort((a, b) => heights[b] - heights[a])
      .slice(0, SERIES_COLOUR_COUNT)
      .map((site, colour) => ({ site, colour, bytes: this.curveOf(site) }))
      .map((series) => ({ ...series, steadiness: this.#steadiness(series.bytes) }))
      .sort((a, b) => b.steadiness - a.steadiness);
  }

  /**
   * A curve's mean as a share of its height.
   * @param {number[]} curve
   */
  #steadiness(curve) {
    const { timesNs } = this;
    const areas = curve.map((bytes, i) => (i ? bytes * (timesNs[i] - timesNs[i - 1]) : 0));
    return sum(areas) / Math.max(1, ...curve);
  }
}

/**
 * The class that gives a site the colour of its band.
 * @param {Timeline | null} timeline
 * @param {number} site
 */
export function seriesClass(timeline, site) {
  if (!timeline?.series.length) return "series-0";
  return `series-${timeline.series.find((one) => one.site === site)?.colour ?? "rest"}`;
}
