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
 * @property {boolean} hasHistogram Its figures are those of the allocated view.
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
 * @property {number} file
 * @property {FunctionKind} kind
 *
 * @typedef {[function: number, file: number, line: number, inlined: 0 | 1, guessed: 0 | 1]} CodeLocation
 *
 * Node 0 is the root, and a parent comes before its children. A node's figures leave out those of
 * its children.
 * @typedef {{parents: number[], functions: number[], columns: Columns}} Tree
 *
 * Blocks by their bytes or their nanoseconds. Class k has the values above 2^(k-1) up to 2^k.
 * @typedef {object} Histogram
 * @property {number} usual
 * @property {number} lowest
 * @property {number} highest
 * @property {boolean} isLowestLoose It is only the end of its class, like the next.
 * @property {boolean} isHighestLoose
 * @property {[power: number, blocks: number, bytes: number][]} classes Without the empty ones.
 *
 * @typedef {object} Site
 * @property {number} location
 * @property {number[]} stacks The largest ones, as rows of Report.stacks.
 * @property {number} stackCount
 * @property {string[]} [keptIn] The views in which the system keeps all its blocks for itself.
 * @property {string} [advice] Applies if the site leads a view with more than one stack.
 * @property {number} [calls] The location of the plumbing that it calls.
 * @property {number} [blocksAtPeak]
 * @property {number} [movedBytes] By its reallocs.
 * @property {Histogram} [sizes]
 * @property {Histogram} [lifetimes]
 * @property {string} [toTry] What its shape suggests.
 * @property {boolean} [isOutdated] It exists only in the old build of a diff.
 * @property {{firstLine: number, lines: string[], isNewer: boolean}} [source]
 *
 * @typedef {{rows: {id: number, name: string, detail: string}[], columns: Columns}} NamedRows
 *
 * The heap at one time, as in struct profile_point.
 * @typedef {object} Point
 * @property {number} timeNs
 * @property {number} readingNs
 * @property {number} liveBytes
 * @property {number} residentBytes 0 if it is unknown.
 * @property {number} lowestBytes Since the point before, like the next two.
 * @property {number} highestBytes
 * @property {number} highestNs
 * @property {number} stepBytes
 * @property {boolean} [isPresent] It is the state that the profile holds.
 * @property {number[]} levels An account, its bytes, its blocks and the errors of both, then the
 *   next account. The data leaves them out where they are those of the point before.
 *
 * A sampled block. It stands for the product of its two weights. The data has it as an array.
 * @typedef {object} Life
 * @property {number} account
 * @property {number} birthNs
 * @property {number} deathNs Infinite if it is still live.
 * @property {number} bytes
 * @property {number} sampleWeight
 * @property {number} keepWeight
 *
 * @typedef {object} HeapHistory
 * @property {Point[]} points
 * @property {Life[]} lives
 * @property {number[][]} accounts Each has the IDs of its thread and its label, and then its row in
 *   each of stackTablesOf(), or -1. One that the filters omit is empty.
 * @property {[frame: number, maxBytes: number, allocatedBytes: number, allocatedBlocks: number][]} sums
 *   By account, with its innermost frame.
 * @property {boolean} hasExactSums
 * @property {number} peakNs
 * @property {boolean} hasLives
 * @property {boolean} isSampled The heap's size is an estimate.
 * @property {boolean} wasReset
 * @property {[fromNs: number, toNs: number]} [fixedWindow] The report was made for this window.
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
 * @property {{rows: [site: number, location: number][], columns: Columns}} callers
 * @property {NamedRows} threads
 * @property {NamedRows} labels
 * @property {NamedRows} pools
 * @property {HeapHistory} [history] A merge and a diff have none.
 * @property {boolean} [isInWindow] See window.js.
 * @property {Scan} [scan]
 */

/**
 * The tables whose rows are sums of stacks. The flame graphs come last, in the order of the data.
 * @param {Report} report
 * @returns {{columns: Columns}[]}
 */
export function stackTablesOf({ sites, stacks, callers, trees }) {
  return [sites, stacks, callers, ...Object.values(trees).flatMap(Object.values)];
}

/**
 * Fills in what the data has only once, or in a shorter form.
 * @param {string} json
 * @returns {Report}
 */
export function parseReport(json) {
  /** @type {Report} */
  const report = JSON.parse(json);
  for (const { columns } of stackTablesOf(report)) {
    for (const { name, hasHistogram } of report.views) {
      if (hasHistogram) columns[name] = columns.allocated;
    }
  }
  const { history } = report;
  if (history) {
    history.points.forEach((point, i) => (point.levels ??= history.points[i - 1].levels));
    history.lives = /** @type {number[][]} */ (/** @type {unknown} */ (history.lives)).map(
      ([account, birthNs, lifetimeNs, bytes, sampleWeight, keepWeight]) => {
        const deathNs = lifetimeNs ? birthNs + lifetimeNs : Infinity;
        return { account, birthNs, deathNs, bytes, sampleWeight, keepWeight };
      },
    );
  }
  return report;
}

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
 * The sum of several rows.
 * @param {Column} column
 * @param {number[]} rows
 * @returns {Figure}
 */
export function figureOfRows({ values, before, errors, maxima, isEstimate }, rows) {
  /** @param {number[] | undefined} numbers */
  const total = (numbers) => sum(rows.map((row) => numbers?.[row] ?? 0));
  return {
    value: total(values),
    before: before ? total(before) : null,
    error: Math.sqrt(sum(rows.map((row) => (errors?.[row] ?? 0) ** 2))),
    isEstimate,
    isBound: total(maxima) > 1,
  };
}

/**
 * Whether sampling alone may explain a change: it is at most two standard errors.
 * @param {Figure} figure
 */
export function isWithinError({ value, before, error }) {
  return before !== null && value !== 0 && Math.abs(value) <= 2 * error;
}

/**
 * What rows are sorted by. In a diff, a change counts whatever its direction.
 * @param {Column} column
 * @param {number} row
 */
export function rankOf({ values, before }, row) {
  return before ? Math.abs(values[row]) : values[row];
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
