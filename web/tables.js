// The sortable tables of sites, threads, labels and pools.

import {
  figureAt,
  locationAt,
  rankOf,
  siteKey,
  siteMark,
  sum,
  viewNamed,
  wholeOf,
} from "./data.js";
import {
  bar,
  button,
  byId,
  element,
  figureElement,
  fill,
  markElement,
  mountChoice,
  nameElement,
  mountField,
  trendOf,
} from "./dom.js";
import { capitalize, formatAmount, formatCount, formatPlural } from "./format.js";
import { siteDetails } from "./site.js";
import { shapeLine } from "./site-shape.js";
import { WINDOW_KEYS } from "./window.js";

/** @import { Columns, NamedRows, Report } from "./data.js" */
/** @import { Store } from "./state.js" */
/** @import { ChartContext } from "./timeline-chart.js" */
/**
 * @typedef {object} Row
 * @property {number} index In the columns.
 * @property {string} name
 * @property {string} short
 * @property {string} detail
 * @property {boolean} isOther It sums what was too small to list, and stays last.
 * @property {string} [siteKey]
 *
 * @typedef {{noun: string, rows: Row[], columns: Columns}} Table
 */

const FIRST_ROW_COUNT = 20;
const MORE_ROW_COUNT = 200;

/**
 * The tables that have rows, by name.
 * @param {Report} report
 * @returns {Record<string, Table>}
 */
export function tablesOf(report) {
  /** @type {(noun: string, rows: Row[], columns: Columns) => Table} */
  const table = (noun, rows, columns) => ({ noun, rows, columns });
  /** @type {(noun: string, named: NamedRows) => Table} */
  const namedTable = (noun, { rows, columns }) =>
    table(
      noun,
      rows.map((row, index) => ({ ...row, index, short: row.name, isOther: false })),
      columns,
    );
  const sites = report.sites.rows.map(({ location }, index) => {
    const { name, short, place, kind } = locationAt(report, location);
    return {
      index,
      name,
      short,
      detail: place,
      isOther: kind === "other",
      siteKey: siteKey(report, index),
    };
  });
  const optional = Object.entries({
    threads: namedTable("thread", report.threads),
    labels: namedTable("label", report.labels),
    pools: namedTable("pool", report.pools),
  });
  return {
    sites: table("site", sites, report.sites.columns),
    ...Object.fromEntries(optional.filter(([, { rows }]) => rows.length > 0)),
  };
}

class TableView {
  #report;
  #store;
  #tables;
  #charts;
  rowLimit = FIRST_ROW_COUNT;

  /**
   * @param {Report} report
   * @param {Store} store
   * @param {Record<string, Table>} tables
   * @param {ChartContext | null} charts
   */
  constructor(report, store, tables, charts) {
    this.#charts = charts;
    this.#report = report;
    this.#store = store;
    this.#tables = tables;
  }

  get #table() {
    return this.#tables[this.#store.state.table];
  }

  /** The views that have a column. Those with a histogram rank by the allocated bytes. */
  get #views() {
    const { columns } = this.#table;
    return this.#report.views.filter(({ name, hasHistogram }) => name in columns && !hasHistogram);
  }

  /** Names sort from A and figures from the largest, unless that is reversed. */
  get #sorting() {
    const { sort, view } = this.#store.state;
    const names = this.#views.map(({ name }) => name);
    const column = viewNamed(this.#report, view).hasHistogram ? "allocated" : view;
    const wanted = [sort.replace(/^-/, ""), column].find(
      (key) => key === "name" || names.includes(key),
    );
    return { key: wanted ?? names[0], isReversed: sort.startsWith("-") };
  }

  draw() {
    const focusedId = document.activeElement?.id;
    const rows = this.#orderedRows();
    const openRow = rows.findIndex((row) => row.siteKey === this.#store.state.site);
    const shown = rows.slice(0, Math.max(this.rowLimit, openRow + 1));
    const { columns, noun } = this.#table;
    const sorted = columns[this.#sorting.key];
    const whole = sorted ? wholeOf(sorted) : 0;
    const headings = [
      this.#heading("name", noun, ""),
      ...this.#views.map(({ name, meaning }) => this.#heading(name, name, meaning)),
    ];
    fill(
      byId("rows"),
      element("thead", {}, element("tr", {}, ...headings)),
      element("tbody", {}, ...shown.flatMap((row) => this.#rowElements(row, whole))),
    );
    fill(byId("row-count"), `${formatCount(shown.length)} of ${formatPlural(rows.length, "row")}`);
    fill(byId("table-note"), this.#note());
    byId("more-rows").hidden = shown.length === rows.length;
    if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
  }

  /** Says how the rows relate to the totals, where they do not simply add up to them. */
  #note() {
    const { table, view } = this.#store.state;
    if (table === "pools" && this.#report.isInWindow)
      return "Pools have no history, so these are the figures of the whole run.";
    if (table === "pools") return "Pools are not in the totals.";
    const { name, unit, total, whyRowsDiffer } = viewNamed(this.#report, view);
    if (table !== "sites" || !whyRowsDiffer) return "";
    const difference = total - sum(this.#table.columns[name].values);
    return Math.abs(difference) < 1 ? "" : `${formatAmount(difference, unit)}: ${whyRowsDiffer}`;
  }

  /**
   * In count mode, only the bytes at the peak of a thread come from samples. If it has none from
   * then, nothing is known of them.
   * @param {Row} row
   */
  #lacksSampleAtPeak({ index }) {
    const { peak, max } = this.#table.columns;
    if (this.#report.isInWindow || !max) return false;
    return peak?.isEstimate && !max.isEstimate && !peak.values[index] && max.values[index] > 0;
  }

  #orderedRows() {
    const { rows, columns } = this.#table;
    const { key, isReversed } = this.#sorting;
    const wanted = this.#store.state.filter.trim().toLowerCase();
    const column = columns[key];
    /** @type {(a: Row, b: Row) => number} */
    const compare = (a, b) =>
      column ? rankOf(column, b.index) - rankOf(column, a.index) : a.short.localeCompare(b.short);
    return rows
      .filter(({ name, detail }) => `${name} ${detail}`.toLowerCase().includes(wanted))
      .sort(
        (a, b) =>
          Number(a.isOther) - Number(b.isOther) || (isReversed ? compare(b, a) : compare(a, b)),
      );
  }

  /**
   * @param {string} key
   * @param {string} label
   * @param {string} title
   */
  #heading(key, label, title) {
    const { key: sortedKey, isReversed } = this.#sorting;
    const isSorted = key === sortedKey;
    const direction = (key === "name") === isReversed ? "descending" : "ascending";
    const sort = () => this.#store.go({ sort: isSorted && !isReversed ? `-${key}` : key });
    return element(
      "th",
      { scope: "col", "aria-sort": isSorted ? direction : "none" },
      button({ id: `sort-${key}`, title }, sort, capitalize(label)),
    );
  }

  /**
   * The row and, under an open site, its details.
   * @param {Row} row
   * @param {number} whole Of the sorted column.
   */
  #rowElements(row, whole) {
    const { state } = this.#store;
    const { columns } = this.#table;
    const isOpen = row.siteKey === state.site;
    const sortedKey = this.#sorting.key;
    const cells = this.#views.map(({ name, unit }) => {
      if (name === "peak" && this.#lacksSampleAtPeak(row)) {
        return element("td", { "data-view": name }, element("small", {}, "not sampled"));
      }
      const figure = figureAt(columns[name], row.index);
      const share = name === sortedKey && bar(figure.value / whole, trendOf(figure) || "series-0");
      return element("td", { "data-view": name }, figureElement(figure, unit), share);
    });
    const hasShape = row.siteKey && !isOpen && viewNamed(this.#report, state.view).hasHistogram;
    const name = element(
      "th",
      { scope: "row" },
      this.#rowName(row, isOpen),
      hasShape ? shapeLine(this.#report, row.index, state.view) : null,
    );
    const main = element("tr", { class: isOpen ? "open" : "" }, name, ...cells);
    if (!isOpen) return [main];
    const details = element(
      "td",
      { colspan: cells.length + 1 },
      siteDetails(this.#report, state, row.index, this.#charts),
    );
    return [main, element("tr", { class: "details" }, details)];
  }

  /**
   * @param {Row} row
   * @param {boolean} isOpen
   */
  #rowName({ name, short, detail, index, isOther, siteKey: key }, isOpen) {
    const attributes = { class: "where", title: `${name}\n${detail}` };
    const label = [nameElement("code", short), " ", element("small", {}, detail)];
    if (!key || isOther) return element("span", attributes, ...label);
    const mark = siteMark(this.#report, index, this.#store.state.view);
    const toggle = () => this.#store.go({ site: isOpen ? "" : key });
    return button(
      { ...attributes, id: `site-${index}`, "aria-expanded": String(isOpen) },
      toggle,
      ...label,
      markElement(mark),
    );
  }
}

/** Scrolls until the open site is in sight, with as many details as fit, and returns its button. */
export function revealOpenSite() {
  const opened = /** @type {HTMLElement | null} */ (document.querySelector("[aria-expanded=true]"));
  document.querySelector("tr.details")?.scrollIntoView({ block: "nearest" });
  opened?.scrollIntoView({ block: "nearest" });
  return opened;
}

/**
 * @param {Report} report
 * @param {Store} store
 * @param {Record<string, Table>} tables
 * @param {ChartContext | null} charts
 */
export function mountTables(report, store, tables, charts) {
  const labels = Object.keys(tables).map((name) => [name, capitalize(name)]);
  mountChoice(store, "table", Object.fromEntries(labels), { filter: "" });
  mountField(store, "filter");

  const view = new TableView(report, store, tables, charts);
  store.watch(["table", "filter"], () => (view.rowLimit = FIRST_ROW_COUNT));
  store.watch(["table", "filter", "view", "sort", "site", "plumbing", "span", ...WINDOW_KEYS], () =>
    view.draw(),
  );
  store.watch(["site"], revealOpenSite);
  byId("more-rows").addEventListener("click", () => {
    view.rowLimit += MORE_ROW_COUNT;
    view.draw();
  });
}
