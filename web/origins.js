// Tells the user's own code from libraries, and gives each function its colour in the flame graph.

import { baseName, hashText } from "./data.js";

/** @import { NamedFunction, Report } from "./data.js" */

const OWN_COLOUR_COUNT = 5;
const LIBRARY_COLOUR_COUNT = 3;
const LIBRARY_SOURCE =
  /^\/(usr\/)?(local\/)?(include|lib|lib64|share)\/|\/(lib\/python3[.\dt]*|(site|dist)-packages|node_modules|third[-_]party|vendor|_deps)\/|^node:|^<frozen /;
const SHARED_OBJECT = /\.so(\.|$)/;

/**
 * A source file's place decides. Distributions record theirs as relative paths, and then, as
 * without debug information, the executable counts as the user's and shared objects do not.
 * @param {string[]} paths
 * @param {NamedFunction} named
 */
function isOwnCode(paths, { kind, file, module }) {
  if (kind !== "code" || LIBRARY_SOURCE.test(paths[file])) return false;
  return paths[file].startsWith("/") || !SHARED_OBJECT.test(paths[module]);
}

/**
 * The modules of libraries that get a colour of their own: those with the most boxes.
 * @param {Report} report
 * @param {boolean[]} isOwn By function.
 */
function leadingLibraries({ functions, trees, paths }, isOwn) {
  /** @type {Map<number, number>} */
  const counts = new Map();
  for (const index of trees.folded.callers.functions) {
    const { module, kind } = functions[index];
    if (kind === "code" && !isOwn[index] && SHARED_OBJECT.test(paths[module])) {
      counts.set(module, (counts.get(module) ?? 0) + 1);
    }
  }
  const ranked = [...counts].sort((a, b) => b[1] - a[1]);
  return ranked.slice(0, LIBRARY_COLOUR_COUNT).map(([module]) => module);
}

/**
 * Own code is warm, in a shade that its name picks, so that neighbours differ. Libraries are cool.
 * @param {Report} report
 * @returns {{colours: string[], keys: [colour: string, label: string][]}} Colours are by function.
 */
export function flameColoursOf(report) {
  const { functions, paths } = report;
  const isOwn = functions.map((named) => isOwnCode(paths, named));
  const libraries = leadingLibraries(report, isOwn);
  const colours = functions.map(({ kind, name, module }, index) => {
    if (kind !== "code") return kind === "plumbing" ? "plumbing" : "same";
    if (isOwn[index]) return `own-${hashText(name) % OWN_COLOUR_COUNT}`;
    return `library-${libraries.includes(module) ? libraries.indexOf(module) : "rest"}`;
  });
  /** @type {[string, string][]} */
  const keys = libraries.map((module, i) => [`library-${i}`, baseName(paths[module])]);
  if (isOwn.includes(true)) keys.unshift(["own-1", "the program's own code"]);
  if (colours.includes("library-rest")) {
    keys.push(["library-rest", libraries.length ? "other libraries" : "libraries"]);
  }
  return { colours, keys };
}
