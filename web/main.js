// Starts the page. The build joins all modules into one script, this one last, so a top-level name
// must be unique among them and an import must not rename.

import { byId, mountChoice } from "./dom.js";
import { mountFlameGraph } from "./flame.js";
import { capitalize } from "./format.js";
import { mountHolders } from "./holders.js";
import { Store } from "./state.js";
import { mountSummary } from "./summary.js";
import { mountTables, tablesOf } from "./tables.js";
import { timelineOf } from "./timeline-model.js";
import { mountTimeline } from "./timeline.js";

/** @import { Report } from "./data.js" */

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
  /** @type {Report} */
  const report = JSON.parse(byId("data").textContent ?? "");
  const views = report.views.map(({ name }) => name);
  const tables = tablesOf(report);
  const store = new Store({
    view: [report.firstView, ...views],
    order: ["callers", "callees"],
    plumbing: ["folded", "shown"],
    width: ["size", "change"],
    zoom: null,
    search: null,
    rss: ["shown", "hidden"],
    table: [report.firstTable in tables ? report.firstTable : "sites", ...Object.keys(tables)],
    sort: null,
    filter: null,
    site: null,
    theme: ["auto", "light", "dark"],
  });

  byId("page").hidden = false;
  mountTheme(store);
  mountChoice(store, "view", Object.fromEntries(views.map((name) => [name, capitalize(name)])), {
    sort: "",
  });
  const timeline = timelineOf(report);
  mountSummary(report, store, timeline);
  mountTimeline(report, store, timeline);
  mountHolders(report);
  mountFlameGraph(report, store);
  mountTables(report, store, tables);
  addEventListener("keydown", focusSearchOnSlash);
}

main();
