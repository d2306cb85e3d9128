// Reads the history's points, levels and lives. A page cannot ask the analyzer, so the estimates
// that moment.js and span.js make from them follow the files of the same names in
// src/analyzer/profile/time, where the reasons are given. tests/web/window.js compares the two.

/** @import { HeapHistory, Life, Point } from "./data.js" */
/**
 * @typedef {object} Moment
 * @property {number} timeNs
 * @property {Point} before
 * @property {Point} after
 * @property {number} share How far it lies from the first point to the second.
 * @property {boolean} [isHighest] The heap then reached after.highestBytes.
 *
 * @typedef {number[]} Amount Bytes, blocks, and the variance of each.
 */

/** The account that stands for the whole process. Only its bytes are estimated. */
export const PROCESS = 0;
const LEVEL_FIELD_COUNT = 5;

/** @returns {Amount} */
export function noAmount() {
  return [0, 0, 0, 0];
}

/**
 * The factor multiplies the variances too, and not its square.
 * @param {Amount} total
 * @param {Amount} part
 */
export function addAmount(total, part, factor = 1) {
  for (let i = 0; i < total.length; i++) total[i] += factor * part[i];
}

/**
 * Takes away what is negative, and the crumbs of rounding.
 * @param {Amount} amount
 */
export function tidied(amount) {
  const isCrumb = amount[0] < 1 && amount[1] < 0.5;
  return amount.map((number, i) => (isCrumb && i !== 2 ? 0 : Math.max(0, number)));
}

/**
 * Calls back with each account that a reading has.
 * @param {Point} point
 * @param {(account: number, amount: Amount) => void} visit
 */
export function visitLevels({ levels }, visit) {
  for (let i = 0; i < levels.length; i += LEVEL_FIELD_COUNT) {
    visit(levels[i], [levels[i + 1], levels[i + 2], levels[i + 3] ** 2, levels[i + 4] ** 2]);
  }
}

/**
 * @param {Life} life
 * @param {number} timeNs
 * @returns {number} 1 or 0.
 */
export function lifeCovers({ birthNs, deathNs }, timeNs) {
  return Number(birthNs <= timeNs && timeNs < deathNs);
}

/**
 * @param {Life} life
 * @returns {Amount}
 */
export function amountOfLife(life, blocks = life.sampleWeight * life.keepWeight) {
  const variance = blocks * (blocks - 1);
  return [blocks * life.bytes, blocks, variance * life.bytes ** 2, variance];
}

/**
 * @param {HeapHistory} history
 * @param {number} timeNs
 * @returns {Moment}
 */
export function momentAt({ points }, timeNs) {
  const later = points.findIndex((point) => point.timeNs > timeNs);
  const before = points[later < 0 ? points.length - 1 : Math.max(0, later - 1)];
  if (later <= 0 || timeNs === before.timeNs) return { timeNs, before, after: before, share: 0 };
  const after = points[later];
  return {
    timeNs,
    before,
    after,
    share: (timeNs - before.timeNs) / (after.timeNs - before.timeNs),
  };
}

/**
 * An account that held less than this may be missing from the readings around the moment.
 * @param {Moment} moment
 */
export function stepAt({ before, after }) {
  return Math.max(before.stepBytes, after.stepBytes);
}

/** @param {HeapHistory} history */
export function endOf({ points }) {
  return points[points.length - 1].timeNs;
}
