// Starts the page. The build joins all modules into one script, this one last, so a top-level name
// must be unique among them and an import must not rename.

import { parseReport } from "./data.js";
import { byId, mountChoice } from "./dom.js";
import { mountFlameGraph } from "./flame.js";
import { capitalize } from "./format.js";
import { mountHolders } from "./holders.js";
import { Store } from "./state.js";
import { mountTopSites, showOverview } from "./summary.js";
import { mountTables, tablesOf } from "./tables.js";
import { chartContextOf, dwarfsHeap, mountTimeline } from "./timeline.js";
import { mountWindow, withViewOfWindow } from "./window.js";

/** @import { Choices } from "./state.js" */

/** @param {KeyboardEvent} event */
function focusSearchOnSlash(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type === "search";
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  byId("search").focus();
}

/** @param {Store} store */
function mountTheme(store) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    const { theme } = store.state;
    const system = prefersDark.matches ? "dark" : "light";
    document.documentElement.dataset.theme = theme === "auto" ? system : theme;
  };
  prefersDark.addEventListener("change", apply);
  store.watch(["theme"], apply);
  mountChoice(store, "theme", { auto: "Auto", light: "Light", dark: "Dark" });
}

function main() {
  const report = parseReport(byId("data").textContent ?? "");
  const views = report.views.map(({ name }) => name);
  const tables = tablesOf(report);
  /** @type {Choices} */
  const choices = {
    view: [report.firstView, ...views],
    at: null,
    from: null,
    to: null,
    span: null,
    order: ["callers", "callees"],
    plumbing: ["folded", "shown"],
    width: ["size", "change"],
    zoom: null,
    search: null,
    rss: dwarfsHeap(report) ? ["hidden", "shown"] : ["shown", "hidden"],
    table: [report.firstTable in tables ? report.firstTable : "sites", ...Object.keys(tables)],
    sort: null,
    filter: null,
    site: null,
    theme: ["auto", "light", "dark"],
  };
  const store = new Store(choices, (state) => withViewOfWindow(report, state));

  byId("page").hidden = false;
  mountTheme(store);
  mountChoice(store, "view", Object.fromEntries(views.map((name) => [name, capitalize(name)])), {
    sort: "",
  });
  // These two describe the whole run, so they come before a window changes the figures.
  const charts = chartContextOf(report, store);
  showOverview(report);
  mountWindow(report, store);
  mountTopSites(report, store, charts?.timeline ?? null);
  mountTimeline(report, charts);
  mountHolders(report);
  mountFlameGraph(report, store);
  mountTables(report, store, tables, charts);
  addEventListener("keydown", focusSearchOnSlash);
}

main();
