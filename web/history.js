// Estimates by account for a moment or a window. A page cannot ask the analyzer, so these follow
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
 * @typedef {[bytes: number, blocks: number, bytesVariance: number, blocksVariance: number]} Amount
 */

/** The account that stands for the whole process. Only its bytes are estimated. */
const PROCESS = 0;
const LEVEL_FIELD_COUNT = 4;

/** An amount for each account. */
export class Amounts {
  /** @param {HeapHistory} history */
  constructor({ accounts }) {
    this.numbers = new Float64Array(4 * accounts.length);
  }

  /** @param {number} account */
  at(account) {
    const { numbers } = this;
    const i = 4 * account;
    return /** @type {Amount} */ ([numbers[i], numbers[i + 1], numbers[i + 2], numbers[i + 3]]);
  }

  /**
   * @param {number} account
   * @param {number[]} amount
   */
  set(account, amount) {
    this.numbers.set(amount, 4 * account);
  }

  /**
   * The factor multiplies the variances too, and not its square.
   * @param {number} account
   * @param {Amount} amount
   */
  add(account, amount, factor = 1) {
    for (let i = 0; i < 4; i++) this.numbers[4 * account + i] += factor * amount[i];
  }
}

/**
 * Calls back with each account that a reading has.
 * @param {Point} point
 * @param {(account: number, bytes: number, blocks: number, error: number) => void} visit
 */
export function visitLevels({ levels }, visit) {
  for (let i = 0; i < levels.length; i += LEVEL_FIELD_COUNT) {
    visit(levels[i], levels[i + 1], levels[i + 2], levels[i + 3]);
  }
}

/**
 * @param {Life} life
 * @param {number} timeNs
 */
function lifeCovers({ birthNs, deathNs }, timeNs) {
  return birthNs <= timeNs && timeNs < deathNs;
}

/**
 * @param {Life} life
 * @param {Point} point
 */
function isInReading(life, point) {
  return point.isPresent ? life.deathNs === Infinity : lifeCovers(life, point.readingNs);
}

/**
 * @param {Life} life
 * @returns {Amount}
 */
function amountOfLife(life, blocks = life.sampleWeight * life.keepWeight) {
  const variance = blocks * (blocks - 1);
  return [blocks * life.bytes, blocks, variance * life.bytes ** 2, variance];
}

/** @param {number[]} amount */
function tidied(amount) {
  const isCrumb = amount[0] < 1 && amount[1] < 0.5;
  return amount.map((number, i) => (isCrumb && i !== 2 ? 0 : Math.max(0, number)));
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
 * @param {HeapHistory} history
 * @param {Point} point
 */
function readingAt(history, point) {
  const amounts = new Amounts(history);
  amounts.set(PROCESS, [point.liveBytes]);
  visitLevels(point, (account, bytes, blocks, error) =>
    amounts.add(account, [bytes, blocks, error ** 2, bytes ? ((error * blocks) / bytes) ** 2 : 0]),
  );
  return amounts;
}

/**
 * Adds the corrections of the lives that were kept by chance, where the readings say nothing.
 * @param {HeapHistory} history
 * @param {Moment} moment
 * @param {Record<"before" | "after" | "known", Amounts>} estimate
 */
function correctByLives({ lives }, moment, { before, after, known }) {
  for (const life of lives) {
    if (life.keepWeight === 1) continue;
    const factor =
      Number(lifeCovers(life, moment.timeNs)) -
      (1 - moment.share) * Number(isInReading(life, moment.before)) -
      moment.share * Number(isInReading(life, moment.after));
    if (Math.abs(factor) < 1e-12) continue;
    const [bytes, blocks, bytesVariance, blocksVariance] = amountOfLife(life);
    const isUnseen = before.at(life.account)[0] <= 0 && after.at(life.account)[0] <= 0;
    if (!(isUnseen || moment.isHighest) || bytes > moment.after.highestBytes) continue;
    for (const account of [life.account, PROCESS]) {
      known.add(account, [bytes, blocks, factor * bytesVariance, factor * blocksVariance], factor);
    }
  }
}

/**
 * Takes the lives that are certain out of the readings, and counts them where they really were.
 * @param {HeapHistory} history
 * @param {Moment} moment
 * @param {Record<"before" | "after" | "known", Amounts>} estimate
 */
function moveCertainLives({ lives, isSampled }, moment, { before, after, known }) {
  for (const life of lives) {
    const isLive = lifeCovers(life, moment.timeNs);
    const [wasRead, willBeRead] = [
      isInReading(life, moment.before),
      isInReading(life, moment.after),
    ];
    if (life.keepWeight !== 1 || (isLive === wasRead && isLive === willBeRead)) continue;
    for (const account of [life.account, PROCESS]) {
      const amount = amountOfLife(life, account !== PROCESS || isSampled ? life.sampleWeight : 1);
      before.add(account, amount, -wasRead);
      after.add(account, amount, -willBeRead);
      known.add(account, amount, Number(isLive));
    }
  }
}

/**
 * @param {HeapHistory} history
 * @param {Moment} moment
 */
export function liveAt(history, moment) {
  const before = readingAt(history, moment.before);
  const after = readingAt(history, moment.after);
  const known = new Amounts(history);
  correctByLives(history, moment, { before, after, known });
  moveCertainLives(history, moment, { before, after, known });
  const { share } = moment;
  for (const account of history.accounts.keys()) {
    const [first, last] = [before.at(account), after.at(account)];
    /** @param {number} field */
    const stepVariance = (field) => (last[field] - first[field]) ** 2 * share * (1 - share);
    known.add(account, [0, 0, stepVariance(0), stepVariance(1)]);
    known.add(account, first, 1 - share);
    known.add(account, last, share);
    known.set(account, tidied(known.at(account)));
  }
  return known;
}

/** The estimates for one window. */
export class WindowEstimates {
  /**
   * @param {HeapHistory} history
   * @param {number} fromNs
   * @param {number} toNs
   */
  constructor(history, fromNs, toNs) {
    this.history = history;
    this.from = momentAt(history, fromNs);
    this.to = momentAt(history, toNs);
    this.first = liveAt(history, this.from);
    this.last = liveAt(history, this.to);
  }

  /** What was live at the highest moment, and the heap's size then. */
  highest() {
    const { history, from, to } = this;
    const amounts = this.last.at(PROCESS)[0] > this.first.at(PROCESS)[0] ? this.last : this.first;
    const point = history.points
      .filter(({ highestNs }) => highestNs >= from.timeNs && highestNs <= to.timeNs)
      .sort((a, b) => b.highestBytes - a.highestBytes)
      .at(0);
    const [bytes] = amounts.at(PROCESS);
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
    const { history, from, to } = this;
    const amounts = new Amounts(history);
    for (const life of history.lives) {
      const isInside = life.birthNs > from.timeNs && life.birthNs <= to.timeNs;
      if (isInside && (!onlySurvivors || life.deathNs === Infinity)) {
        amounts.add(life.account, amountOfLife(life));
      }
    }
    // For two kinds of account, the readings tell more than the lives.
    const present = readingAt(history, history.points[history.points.length - 1]);
    history.accounts.forEach(([onlyGrows], account) => {
      const [held, first, last] = [present, this.first, this.last].map((each) => each.at(account));
      /** @param {Moment} moment */
      const isFollowed = ({ before, after }) =>
        Math.max(before.stepBytes, after.stepBytes) <= held[0] / 64;
      if (!isFollowed(from)) return;
      if (onlySurvivors && to.before.isPresent && !first[0] && !first[2]) {
        amounts.set(account, held);
      } else if (onlyGrows && isFollowed(to)) {
        amounts.set(account, tidied(last.map((number, i) => number + (i < 2 ? -1 : 1) * first[i])));
      }
    });
    return amounts;
  }

  /** The change of the live bytes, in bytes a second. */
  rates() {
    const { history, from, to } = this;
    // A sample that is live at both ends adds nothing to the variance of the change.
    const amounts = new Amounts(history);
    for (const life of history.lives) {
      if (!lifeCovers(life, from.timeNs) || !lifeCovers(life, to.timeNs)) continue;
      amounts.add(life.account, amountOfLife(life, life.sampleWeight), life.keepWeight);
    }
    const seconds = (to.timeNs - from.timeNs) / 1e9;
    for (const account of history.accounts.keys()) {
      const [shared, first, last] = [amounts, this.first, this.last].map((each) =>
        each.at(account),
      );
      const variance = Math.max(first[2] + last[2] - 2 * shared[2], Math.abs(last[2] - first[2]));
      amounts.set(account, [(last[0] - first[0]) / seconds, 0, variance / seconds ** 2, 0]);
    }
    return amounts;
  }
}
