// Adds up the stacks that have a function whose name contains a text.
//
// A large tree has lost its small branches to "(other)": inner frames if callers come first, and
// outer frames if callees do. So each order gives a least and a most that can match. The result
// combines both, and does not depend on the order that is drawn.

import { figureOfRows, sum } from "./data.js";
import { ownSizes } from "./flame-model.js";

/** @import { Figure, Report, Tree } from "./data.js" */
/** @import { State } from "./state.js" */
/**
 * @typedef {object} SearchResult
 * @property {Figure} figure Of the stacks that are known to match. Each counts once.
 * @property {number} size The room that those stacks take in the graph.
 * @property {number} unsearchedSize At most this much more may match within "(other)".
 */

/**
 * For each function, whether its name contains the text in any case.
 * @param {Report} report
 * @param {string} text
 */
export function functionsNamed({ functions }, text) {
  const wanted = text.toLowerCase();
  return functions.map(
    ({ name, short = "", kind }) =>
      kind !== "other" && [name, short].some((each) => each.toLowerCase().includes(wanted)),
  );
}

/**
 * @param {Report} report
 * @param {Tree} tree
 * @param {boolean[]} isWanted By function.
 * @param {State} state
 * @returns {SearchResult}
 */
function searchTree(report, { parents, functions, columns }, isWanted, { view, width }) {
  const column = columns[view];
  const isMatched = [false];
  for (let node = 1; node < parents.length; node++) {
    isMatched[node] = isMatched[parents[node]] || isWanted[functions[node]];
  }
  const matched = [...parents.keys()].filter((node) => isMatched[node]);
  const sizes = ownSizes(column, width);
  const isOther = functions.map((index) => report.functions[index].kind === "other");
  const figure = figureOfRows(column, matched);
  const unsearchedSize = sum(sizes.filter((_, node) => isOther[node] && !isMatched[node]));
  return { figure, size: sum(matched.map((node) => sizes[node])), unsearchedSize };
}

/**
 * @param {Report} report
 * @param {boolean[]} isWanted By function.
 * @param {State} state
 * @returns {SearchResult}
 */
export function searchStacks(report, isWanted, state) {
  const results = Object.values(report.trees[state.plumbing]).map((tree) =>
    searchTree(report, tree, isWanted, state),
  );
  const best = results.reduce((a, b) => (b.size > a.size ? b : a));
  const most = Math.min(...results.map(({ size, unsearchedSize }) => size + unsearchedSize));
  return { ...best, unsearchedSize: Math.max(0, most - best.size) };
}

/**
 * How much more would match if plumbing were shown.
 * @param {Report} report
 * @param {boolean[]} isWanted By function.
 * @param {State} state
 * @param {SearchResult} found
 */
export function sizeInFoldedPlumbing(report, isWanted, state, found) {
  const wantsPlumbing = report.functions.some(({ kind }, i) => kind === "plumbing" && isWanted[i]);
  if (state.plumbing === "shown" || !wantsPlumbing) return 0;
  return searchStacks(report, isWanted, { ...state, plumbing: "shown" }).size - found.size;
}
