// What each account held at a moment. See history.js.

import { sum } from "./data.js";
import {
  addAmount,
  amountOfLife,
  endOf,
  lifeCovers,
  noAmount,
  PROCESS,
  stepAt,
  tidied,
  visitLevels,
} from "./history.js";

/** @import { HeapHistory, Life, Point } from "./data.js" */
/** @import { Amount, Moment } from "./history.js" */

const NEARBY_GAPS = 4;
const GAPS_PER_RUN = 256;
const OVERRULING_ERRORS = 4;
const LEAST_LIVES = 16;

/**
 * @param {Life} life
 * @param {Point} point
 */
function isInReading(life, point) {
  return point.isPresent ? Number(life.deathNs === Infinity) : lifeCovers(life, point.readingNs);
}

/** The parts of the estimate for one account. */
class Estimate {
  before = noAmount();
  after = noAmount();
  certain = noAmount();
  correction = noAmount();
  changeByLives = 0;
  byLives = noAmount();
  lifeCount = 0;
  isLarge = false;
  /** Of the unknown blocks that came or went near the moment. */
  nearby = { blocks: 0, squares: 0, bytesUnrest: 0, blocksUnrest: 0 };

  /** @param {Moment} moment */
  constructor(moment) {
    this.moment = moment;
  }

  /**
   * Takes a life that is certain out of the readings, and counts it where it really was.
   * @param {Life} life
   * @param {number} blocks
   */
  moveCertain(life, blocks) {
    const { timeNs, before, after } = this.moment;
    const isLive = lifeCovers(life, timeNs);
    const [isBefore, isAfter] = [isInReading(life, before), isInReading(life, after)];
    if (isLive === isBefore && isLive === isAfter) return;
    const amount = amountOfLife(life, blocks);
    addAmount(this.before, amount, -isBefore);
    addAmount(this.after, amount, -isAfter);
    addAmount(this.certain, amount, isLive);
  }

  /**
   * Any other life gives an unbiased correction to the straight line, but a noisy one.
   * @param {Life} life
   */
  correct(life) {
    const { timeNs, before, after, share } = this.moment;
    const [bytes, blocks, bytesVariance, blocksVariance] = amountOfLife(life);
    if (bytes > after.highestBytes) return;
    const [isBefore, isAfter] = [isInReading(life, before), isInReading(life, after)];
    const factor = lifeCovers(life, timeNs) - (1 - share) * isBefore - share * isAfter;
    this.changeByLives += bytes * (isAfter - isBefore);
    addAmount(
      this.correction,
      [bytes, blocks, factor * bytesVariance, factor * blocksVariance],
      factor,
    );
  }

  /**
   * Blocks that come and go near the moment take the account off the straight line.
   * @param {Life} life
   * @param {number} endNs
   */
  addUnrest({ birthNs, deathNs, bytes, sampleWeight, keepWeight }, endNs) {
    const { timeNs, before, after, share } = this.moment;
    const gapNs = before.readingNs === after.readingNs ? 0 : after.timeNs - before.timeNs;
    const reachNs = NEARBY_GAPS * Math.max(gapNs, endNs / GAPS_PER_RUN) + 1;
    const events =
      Number(Math.abs(birthNs - timeNs) <= reachNs) + Number(Math.abs(deathNs - timeNs) <= reachNs);
    const blocks = events * sampleWeight * keepWeight;
    const variance =
      (blocks * Math.min((deathNs - birthNs) / 2, gapNs * share * (1 - share))) /
      (Math.min(reachNs, timeNs) + Math.min(reachNs, Math.abs(endNs - timeNs)) + 1);
    this.nearby.blocks += blocks;
    this.nearby.squares += blocks * bytes ** 2;
    this.nearby.blocksUnrest += variance;
    this.nearby.bytesUnrest += variance * bytes ** 2;
  }

  /** @returns {Amount} */
  sum() {
    const { before, after, correction, nearby, changeByLives } = this;
    const { share, isHighest } = this.moment;
    const change = after[0] - before[0];
    const spread = share * (1 - share);
    const isTimedByLives =
      Math.abs(change - changeByLives) < Math.abs(change) / 4 &&
      correction[2] < (change ** 2 * spread) / 4;
    const isMissedByReadings =
      isHighest ||
      (before[0] < 1 && after[0] < 1) ||
      correction[0] ** 2 > OVERRULING_ERRORS ** 2 * correction[2];
    const untimed = spread * (isTimedByLives ? (1 - changeByLives / change) ** 2 : 1);
    const amount = [0, 0, change ** 2 * untimed, (after[1] - before[1]) ** 2 * untimed];
    addAmount(amount, before, 1 - share);
    addAmount(amount, after, share);
    addAmount(amount, this.certain);
    if (isTimedByLives || isMissedByReadings) addAmount(amount, correction);
    if (nearby.blocks >= 0.5) {
      amount[2] += nearby.bytesUnrest + nearby.squares / nearby.blocks;
      amount[3] += nearby.blocksUnrest + 1;
    }
    return amount;
  }
}

/**
 * @param {HeapHistory} history
 * @param {Estimate[]} estimates
 * @param {Moment} moment
 */
function applyLives(history, estimates, moment) {
  for (const life of history.lives) {
    const own = estimates[life.account];
    if (lifeCovers(life, moment.timeNs)) {
      addAmount(own.byLives, amountOfLife(life));
      own.lifeCount++;
    }
    if (life.keepWeight === 1) {
      own.moveCertain(life, life.sampleWeight);
      estimates[PROCESS].moveCertain(life, history.isSampled ? life.sampleWeight : 1);
    } else {
      own.correct(life);
      own.addUnrest(life, endOf(history));
      estimates[PROCESS].correct(life);
    }
  }
}

/**
 * Whether the lives are clearly the finer sample of some small accounts, and agree with the readings.
 * @param {Estimate[]} estimates
 * @param {Amount[]} amounts
 * @param {number[]} family
 * @param {number} step
 */
function hasFinerLives(estimates, amounts, family, step) {
  const [readings, lives] = [noAmount(), noAmount()];
  for (const account of family) {
    addAmount(readings, amounts[account]);
    addAmount(lives, estimates[account].byLives);
  }
  const expectedVariance = Math.max(readings[2], lives[0] * step);
  return (
    4 * lives[2] < expectedVariance &&
    (lives[0] - readings[0]) ** 2 <= OVERRULING_ERRORS ** 2 * (lives[2] + expectedVariance)
  );
}

/**
 * Small accounts of one innermost frame go the same way. Families with few lives are judged together.
 * @param {HeapHistory} history
 * @param {Estimate[]} estimates
 * @param {Amount[]} amounts
 * @param {number} step
 */
function takeFinerSample({ sums }, estimates, amounts, step) {
  /** @type {Map<number, number[]>} */
  const byFrame = new Map();
  sums.forEach(([frame], account) => {
    if (account === PROCESS || estimates[account].isLarge) return;
    if (!byFrame.has(frame)) byFrame.set(frame, []);
    byFrame.get(frame)?.push(account);
  });
  /** @param {number[]} family */
  const hasEnough = (family) =>
    sum(family.map((account) => estimates[account].lifeCount)) >= LEAST_LIVES;
  const families = [...byFrame.values()];
  for (const family of [...families, families.filter((each) => !hasEnough(each)).flat()]) {
    if (!hasEnough(family) || !hasFinerLives(estimates, amounts, family, step)) continue;
    for (const account of family) amounts[account] = estimates[account].byLives;
  }
}

/**
 * @param {HeapHistory} history
 * @param {Moment} moment
 * @returns {Amount[]} By account.
 */
export function liveAt(history, moment) {
  const estimates = history.accounts.map(() => new Estimate(moment));
  const step = stepAt(moment);
  for (const side of /** @type {const} */ (["before", "after"])) {
    estimates[PROCESS][side][0] = moment[side].liveBytes;
    visitLevels(moment[side], (account, amount) => {
      addAmount(estimates[account][side], amount);
      estimates[account].isLarge ||= amount[0] > step + 1;
    });
  }
  if (!moment.before.isPresent) applyLives(history, estimates, moment);
  const amounts = estimates.map((estimate) => estimate.sum());
  if (step) takeFinerSample(history, estimates, amounts, step);
  return amounts.map(tidied);
}
