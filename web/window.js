// The chosen moment or window. It replaces the report's views and columns in place, so that every
// part of the page shows it without knowing of it.

import { stackTablesOf } from "./data.js";
import { byId } from "./dom.js";
import { formatTime, parseTime, timeParameter } from "./format.js";
import { endOf, momentAt } from "./history.js";
import { liveAt } from "./moment.js";
import { WindowEstimates } from "./span.js";

/** @import { Column, Columns, HeapHistory, Report, View } from "./data.js" */
/** @import { Amount } from "./history.js" */
/** @import { State, Store } from "./state.js" */
/** @typedef {[fromNs: number, toNs: number]} Span A moment has equal ends. */
/** @typedef {{columns: Columns, whole: Columns, rowOf: (account: number[]) => number}} Target */

/** @type {(keyof State)[]} */
export const WINDOW_KEYS = ["at", "from", "to"];
const SPAN_VIEWS = ["peak", "live", "allocated", "allocations", "growth"];
/** Where the rows begin among the numbers of an account. */
const FIRST_ROW_FIELD = 2;

/** @param {HeapHistory | undefined} history */
export function allowsWindows(history) {
  return Boolean(history?.hasLives && !history.fixedWindow);
}

/**
 * The part of the run between two times of the URL. An end that is left out is the run's own.
 * @param {HeapHistory} history
 * @param {string} from
 * @param {string} to
 * @returns {Span | null} Null if neither is a time, or nothing of the run lies between them.
 */
export function spanBetween(history, from, to) {
  const endNs = endOf(history);
  const [fromNs, toNs] = [from, to].map((text) => parseTime(text, endNs));
  if (fromNs === null && toNs === null) return null;
  /** @type {Span} */
  const span = [Math.max(0, fromNs ?? 0), Math.min(endNs, toNs ?? endNs)];
  return span[0] < span[1] ? span : null;
}

/**
 * @param {HeapHistory | undefined} history
 * @param {State} state
 * @returns {Span | null}
 */
export function chosenSpan(history, { at, from, to }) {
  if (!history || !allowsWindows(history)) return null;
  const atNs = parseTime(at, endOf(history));
  if (atNs === null) return spanBetween(history, from, to);
  return atNs >= 0 && atNs <= endOf(history) ? [atNs, atNs] : null;
}

/**
 * The parts of the state that choose a span, in the words of the command line.
 * @param {HeapHistory} history
 * @param {Span | null} span
 */
export function stateOfSpan(history, span) {
  if (!span) return { at: "", from: "", to: "" };
  const [from, to] = span.map(timeParameter);
  if (from === to) return { at: from, from: "", to: "" };
  return { at: "", from, to: span[1] >= endOf(history) ? "" : to };
}

/** @param {Span} span */
export function spanWords([fromNs, toNs]) {
  if (fromNs === toNs) return `at ${formatTime(toNs, toNs / 10)}`;
  const [from, to] = [fromNs, toNs].map((timeNs) => formatTime(timeNs, (toNs - fromNs) / 10));
  return `from ${from} to ${to}`;
}

/** @param {Span} span */
function viewNamesIn([fromNs, toNs]) {
  return fromNs === toNs ? ["live"] : SPAN_VIEWS;
}

/**
 * Replaces a view that the chosen window lacks.
 * @param {Report} report
 * @param {State} state
 */
export function withViewOfWindow(report, state) {
  const span = chosenSpan(report.history, state);
  const names = span && viewNamesIn(span);
  return !names || names.includes(state.view) ? state : { ...state, view: names[0] };
}

/**
 * @param {View} view
 * @param {Span} span
 * @returns {View}
 */
function viewIn(view, span) {
  const when = spanWords(span);
  /** @type {Record<string, string>} */
  const meanings = {
    peak: `Live at the highest moment ${when}`,
    live: span[0] === span[1] ? `Live ${when}` : `Allocated ${when} and not freed since`,
    allocated: `Bytes allocated ${when}`,
    allocations: `Allocations ${when}`,
    growth: `Rate of change ${when}`,
  };
  return {
    ...view,
    meaning: meanings[view.name],
    whyEmpty: view.name === "growth" ? "Nothing has changed." : "The history has no such block.",
    whyRowsDiffer: null,
  };
}

/**
 * @param {Report} report
 * @param {HeapHistory} history
 * @param {Span} span
 * @returns {Record<string, Amount[] | null>} By view. Null: the recorded figures hold.
 */
function estimatesIn(report, history, [fromNs, toNs]) {
  if (fromNs === toNs) return { live: liveAt(history, momentAt(history, toNs)) };
  const estimates = new WindowEstimates(history, fromNs, toNs);
  const highest = estimates.highest();
  const hasRecordedPeak =
    history.peakNs >= fromNs &&
    history.peakNs <= toNs &&
    (!history.wasReset || report.totals.columns.peak.values[0] >= highest.bytes);
  const allocated = estimates.born(false);
  return {
    peak: hasRecordedPeak ? null : highest.amounts,
    live: estimates.born(true),
    allocated,
    allocations: allocated,
    growth: estimates.rates(),
  };
}

/**
 * @param {HeapHistory} history
 * @param {Target} target
 * @param {string} view
 * @param {Amount[]} amounts
 * @returns {Column}
 */
function columnOf({ accounts }, { whole, rowOf }, view, amounts) {
  const field = view === "allocations" ? 1 : 0;
  const values = whole.live.values.map(() => 0);
  const variances = [...values];
  accounts.forEach((account, number) => {
    const row = account.length ? rowOf(account) : -1;
    if (row < 0) return;
    const amount = amounts[number];
    values[row] += amount[field];
    variances[row] += amount[field + 2];
  });
  return {
    values: values.map((value) => (Math.abs(value) < 0.5 ? 0 : value)),
    errors: variances.map(Math.sqrt),
    isEstimate: true,
  };
}

/**
 * @param {Report} report
 * @returns {Target[]}
 */
function targetsOf(report) {
  const ofOwners = [report.threads, report.labels].map(({ rows, columns }, i) => {
    const rowOfId = new Map(rows.map(({ id }, row) => [id, row]));
    /** @type {Target["rowOf"]} */
    const rowOf = (account) => rowOfId.get(account[i]) ?? -1;
    return { columns, whole: { ...columns }, rowOf };
  });
  const ofStacks = stackTablesOf(report).map(({ columns }, i) => {
    /** @type {Target["rowOf"]} */
    const rowOf = (account) => account[FIRST_ROW_FIELD + i];
    return { columns, whole: { ...columns }, rowOf };
  });
  return [...ofOwners, ...ofStacks];
}

/**
 * Must be mounted before the parts that read figures.
 * @param {Report} report
 * @param {Store} store
 */
export function mountWindow(report, store) {
  const { history, views } = report;
  if (!history || !allowsWindows(history)) return;
  const targets = targetsOf(report);
  byId("clear-window").addEventListener("click", () => store.go(stateOfSpan(history, null)));
  store.watch(WINDOW_KEYS, (state) => {
    const span = chosenSpan(history, state);
    report.isInWindow = span !== null;
    report.views = span
      ? views.filter(({ name }) => viewNamesIn(span).includes(name)).map((v) => viewIn(v, span))
      : views;
    const estimates = span ? Object.entries(estimatesIn(report, history, span)) : [];
    for (const target of targets) {
      Object.assign(target.columns, target.whole);
      for (const [view, amounts] of estimates) {
        if (amounts) target.columns[view] = columnOf(history, target, view, amounts);
      }
    }
    for (const input of byId("view").querySelectorAll("input")) {
      input.disabled = !report.views.some(({ name }) => name === input.value);
    }
    byId("clear-window").hidden = !span;
  });
}
