// What each account did in a window. See history.js.

import { sum } from "./data.js";
import {
  addAmount,
  amountOfLife,
  lifeCovers,
  momentAt,
  noAmount,
  PROCESS,
  stepAt,
  tidied,
  visitLevels,
} from "./history.js";
import { liveAt } from "./moment.js";

/** @import { HeapHistory } from "./data.js" */
/** @import { Amount, Moment } from "./history.js" */

const LEAST_SHARE_TO_SCALE = 0.005;
const LEAST_LIVES_TO_SCALE = 16;

/**
 * Replaces the estimate for a part by its share of the lives, times the known whole.
 * @param {Amount} part
 * @param {Amount} rest What the lives outside the window add up to.
 * @param {number[]} whole Bytes and blocks, like the next.
 * @param {number[]} ofProcess
 */
function scaleToSums(part, rest, whole, ofProcess) {
  for (const i of [0, 1]) {
    const total = part[i] + rest[i];
    const isFirm = total > 0 && total ** 2 >= LEAST_LIVES_TO_SCALE * (part[i + 2] + rest[i + 2]);
    if (!isFirm || whole[i] < LEAST_SHARE_TO_SCALE * ofProcess[i]) continue;
    const share = part[i] / total;
    part[i] = share * whole[i];
    part[i + 2] =
      ((1 - share) ** 2 * part[i + 2] + share ** 2 * rest[i + 2]) * (whole[i] / total) ** 2;
  }
}

export class WindowEstimates {
  #history;
  #from;
  #to;
  /** These three are by account: what was live at each end, and at the end of the profile. */
  #first;
  #last;
  #held;

  /**
   * @param {HeapHistory} history
   * @param {number} fromNs
   * @param {number} toNs
   */
  constructor(history, fromNs, toNs) {
    this.#history = history;
    this.#from = momentAt(history, fromNs);
    this.#to = momentAt(history, toNs);
    this.#first = liveAt(history, this.#from);
    this.#last = liveAt(history, this.#to);
    this.#held = history.accounts.map(noAmount);
    visitLevels(history.points[history.points.length - 1], (account, amount) => {
      addAmount(this.#held[account], amount);
      addAmount(this.#held[PROCESS], amount);
    });
  }

  /** What was live at the highest moment, and the heap's size then. */
  highest() {
    const history = this.#history;
    const amounts = this.#last[PROCESS][0] > this.#first[PROCESS][0] ? this.#last : this.#first;
    const point = history.points
      .filter(({ highestNs }) => highestNs >= this.#from.timeNs && highestNs <= this.#to.timeNs)
      .sort((a, b) => b.highestBytes - a.highestBytes)
      .at(0);
    const [bytes] = amounts[PROCESS];
    if (!point || bytes > point.highestBytes) return { amounts, bytes };
    const moment = momentAt(history, point.highestNs);
    const level = Math.max(moment.before.liveBytes, point.liveBytes);
    moment.isHighest = point.highestBytes - level > level / 8;
    return { amounts: liveAt(history, moment), bytes: point.highestBytes };
  }

  /**
   * What was allocated in the window.
   * @param {boolean} onlySurvivors Leaves out the blocks that were ever freed.
   */
  born(onlySurvivors) {
    const { accounts, lives, sums, hasExactSums } = this.#history;
    const [amounts, rests] = [accounts.map(noAmount), accounts.map(noAmount)];
    for (const life of lives) {
      if (onlySurvivors && life.deathNs < Infinity) continue;
      const isInside = life.birthNs > this.#from.timeNs && life.birthNs <= this.#to.timeNs;
      addAmount((isInside ? amounts : rests)[life.account], amountOfLife(life));
    }
    const wholes = onlySurvivors ? this.#held : sums.map((numbers) => numbers.slice(2));
    return amounts.map((amount, account) => {
      if (hasExactSums) scaleToSums(amount, rests[account], wholes[account], wholes[PROCESS]);
      return this.#bornByReadings(account, onlySurvivors) ?? amount;
    });
  }

  /**
   * The readings tell more than the lives of an account that was empty at first, or never frees.
   * @param {number} account
   * @param {boolean} onlySurvivors
   */
  #bornByReadings(account, onlySurvivors) {
    const { sums, hasExactSums } = this.#history;
    const [held, first, last] = [this.#held[account], this.#first[account], this.#last[account]];
    /** @param {Moment} moment */
    const isFollowed = (moment) => stepAt(moment) <= held[0] / 64;
    if (!isFollowed(this.#from)) return null;
    if (onlySurvivors && this.#to.before.isPresent && !first[0]) return held;
    if (!hasExactSums || sums[account][2] !== held[0] || !isFollowed(this.#to)) return null;
    return tidied(last.map((number, i) => number + (i < 2 ? -1 : 1) * first[i]));
  }

  /** The change of the live bytes, in bytes a second. */
  rates() {
    const { accounts, lives, sums } = this.#history;
    const [fromNs, toNs] = [this.#from.timeNs, this.#to.timeNs];
    // A sample that is live at both ends adds nothing to the variance of the change.
    const shared = accounts.map(() => 0);
    const byLives = accounts.map(() => [0, 0]);
    for (const life of lives) {
      const [wasLive, isLive] = [lifeCovers(life, fromNs), lifeCovers(life, toNs)];
      const [bytes, , variance] = amountOfLife(life);
      if (wasLive !== isLive)
        addAmount(byLives[life.account], [(isLive - wasLive) * bytes, variance]);
      else if (isLive)
        shared[life.account] += 2 * amountOfLife(life, life.sampleWeight)[2] * life.keepWeight;
    }
    const changes = this.#last.map(([bytes, , variance], account) => {
      const [firstBytes, , firstVariance] = this.#first[account];
      const least = Math.abs(variance - firstVariance);
      return [bytes - firstBytes, Math.max(firstVariance + variance - shared[account], least)];
    });
    // The readings have another sample of the small accounts at each end, but the lives do not.
    const step = Math.max(stepAt(this.#from), stepAt(this.#to));
    const small = [...sums.keys()].filter(
      (account) => account !== PROCESS && sums[account][1] < step,
    );
    if (sum(small.map((account) => changes[account][1] - byLives[account][1])) > 0) {
      for (const account of small) changes[account] = byLives[account];
    }
    const seconds = (toNs - fromNs) / 1e9;
    return changes.map(([bytes, variance]) => [bytes / seconds, 0, variance / seconds ** 2, 0]);
  }
}
