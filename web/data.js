// The data that src/analyzer/report/html/html.c embeds in the page, and how to read figures from it.

/**
 * One view's figures for every row of a table.
 * @typedef {object} Column
 * @property {number[]} values In a diff, new minus old.
 * @property {number[]} [before] Only in a diff.
 * @property {boolean} isEstimate
 * @property {number[]} [errors] Standard errors; only for estimates.
 * @property {number[]} [maxima] Above 1, the value is a sum of maxima, and so an upper bound.
 *
 * @typedef {Record<string, Column>} Columns By the name of the view.
 *
 * @typedef {object} Figure
 * @property {number} value
 * @property {number | null} before
 * @property {number} error The standard error; 0 if there is none, or it is unknown.
 * @property {boolean} isEstimate
 * @property {boolean} isBound
 *
 * @typedef {"bytes" | "blocks" | "rate"} Unit
 *
 * @typedef {object} View
 * @property {string} name
 * @property {string} meaning
 * @property {Unit} unit
 * @property {string[]} remarks
 * @property {string} whyEmpty A sentence for when no site has anything.
 * @property {number} total
 * @property {string | null} whyRowsDiffer Null if the sites are not meant to add up to the total.
 * @property {string} withoutStack What follows the figure that no stack accounts for.
 *
 * @typedef {object} Process
 * @property {string} role "old" or "new" in a diff, else empty.
 * @property {string} program
 * @property {string} command
 * @property {number} pid
 * @property {string} mode
 * @property {"running" | "exited" | "replaced" | "killed" | "detached"} state
 * @property {string} ending How it ended, in the words of the text report.
 * @property {number} [exitCode]
 * @property {string} [signal]
 * @property {number} startUnixNs
 * @property {number} durationNs
 *
 * A "note" stands in for frames that are missing; "other" is what was too small to keep.
 * @typedef {"code" | "plumbing" | "note" | "other"} FunctionKind
 *
 * @typedef {object} NamedFunction
 * @property {string} name
 * @property {string} [short]
 * @property {string} [place] Only if other functions have the same name.
 * @property {number} module
 * @property {FunctionKind} kind
 *
 * @typedef {[function: number, file: number, line: number, inlined: 0 | 1, guessed: 0 | 1]} CodeLocation
 *
 * Node 0 is the root, and a parent comes before its children. A node's figures leave out those of
 * its children.
 * @typedef {{parents: number[], functions: number[], columns: Columns}} Tree
 *
 * @typedef {object} Site
 * @property {number} location
 * @property {number[]} stacks The largest ones, as rows of Report.stacks.
 * @property {number} stackCount
 * @property {string[]} [keptIn] The views in which the system keeps all its blocks for itself.
 * @property {string} [advice] Applies if the site leads a view with more than one stack.
 * @property {boolean} [isOutdated] It exists only in the old build of a diff.
 * @property {{firstLine: number, lines: string[], isNewer: boolean}} [source]
 *
 * @typedef {{rows: {name: string, detail: string}[], columns: Columns}} NamedRows
 *
 * @typedef {object} HeapHistory
 * @property {[timeNs: number, liveBytes: number, residentBytes: number][]} points None for a merge
 *   or a diff. The last is the state that the profile holds. An unknown resident size is 0.
 * @property {number} peakNs
 * @property {{site: number, bytes: number[]}[]} series
 *
 * A row of a scan, as in the JSON of `heaptally holders`.
 * @typedef {object} HolderRow
 * @property {string} text Its name, with its count.
 * @property {string} place
 * @property {string} kind
 * @property {number} retained_bytes
 * @property {string | null} [path]
 * @property {HolderRow[]} held
 * @property {number} [omitted_held]
 *
 * @typedef {object} Scan
 * @property {HolderRow[] | null} holders A scan at exit has none.
 * @property {HolderRow[]} lost
 * @property {number} [omitted_holders]
 * @property {number} [omitted_lost]
 *
 * @typedef {object} Report
 * @property {string} version
 * @property {boolean} isDiff
 * @property {boolean} isFiltered
 * @property {number} ownBytes
 * @property {Process[]} processes
 * @property {string[]} warnings
 * @property {View[]} views
 * @property {string} firstView
 * @property {string} firstTable
 * @property {{columns: Columns}} totals One row.
 * @property {string[]} paths Of modules and source files. An unknown one is empty.
 * @property {NamedFunction[]} functions
 * @property {CodeLocation[]} locations
 * @property {Record<string, Record<string, Tree>>} trees By plumbing, then by order.
 * @property {{rows: Site[], columns: Columns}} sites
 * @property {{rows: number[][], columns: Columns}} stacks Each row is locations, innermost first.
 * @property {NamedRows} threads
 * @property {NamedRows} labels
 * @property {NamedRows} pools
 * @property {HeapHistory} history
 * @property {Scan} [scan]
 */

/**
 * @param {Column} column
 * @param {number} row
 * @returns {Figure}
 */
export function figureAt(column, row) {
  return {
    value: column.values[row],
    before: column.before?.[row] ?? null,
    error: column.errors?.[row] ?? 0,
    isEstimate: column.isEstimate,
    isBound: (column.maxima?.[row] ?? 0) > 1,
  };
}

/**
 * Whether sampling alone may explain a change: it is at most two standard errors.
 * @param {Figure} figure
 */
export function isWithinError({ value, before, error }) {
  return before !== null && value !== 0 && Math.abs(value) <= 2 * error;
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/**
 * The total that the percentages of a column's rows refer to. Changes in both directions count.
 * @param {Column} column
 */
export function wholeOf(column) {
  return sum(column.values.map(Math.abs));
}

/**
 * @param {Report} report
 * @param {string} name
 */
export function viewNamed(report, name) {
  return report.views.find((view) => view.name === name) ?? report.views[0];
}

/**
 * A location with its references followed.
 * @param {Report} report
 * @param {number} index
 */
export function locationAt(report, index) {
  const [functionIndex, file, line, inlined, guessed] = report.locations[index];
  const { name, short = name, module, kind } = report.functions[functionIndex];
  const { paths } = report;
  const fullPlace = paths[file] ? `${paths[file]}${line ? `:${line}` : ""}` : paths[module];
  const place = short.startsWith(`${baseName(fullPlace)}+`) ? "" : baseName(fullPlace);
  return { name, short, kind, line, inlined, guessed, fullPlace, place };
}

/**
 * What the text report writes in brackets after a site, or "".
 * @param {Report} report
 * @param {number} site
 * @param {string} view
 */
export function siteMark({ sites }, site, view) {
  if (isWithinError(figureAt(sites.columns[view], site))) return "within the sampling error";
  return sites.rows[site].keptIn?.includes(view) ? "kept by the system" : "";
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * FNV-1a. Links name things by hash, not by index, so that they outlast a newer report.
 * @param {string} text
 */
export function hashText(text, seed = 0x811c9dc5) {
  let hash = seed;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

/**
 * What stands for a site in the URL.
 * @param {Report} report
 * @param {number} site
 */
export function siteKey(report, site) {
  const { name, fullPlace } = locationAt(report, report.sites.rows[site].location);
  return hashText(fullPlace, hashText(name)).toString(36);
}
