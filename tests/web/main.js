// Runs every browser test in one process, so that they share one browser.
// tests/e2e/test_page.py makes the reports that they open.

import { after, before, describe } from "node:test";
import { closeBrowser, IS_FIREFOX, launchBrowser } from "./browser.js";
import { agreementTests } from "./agreement.js";
import { flameTests } from "./flame.js";
import { formatTests } from "./format.js";
import { originTests } from "./origins.js";
import { pageTests } from "./page.js";
import { speedscopeTests } from "./speedscope.js";
import { timelineModelTests } from "./timeline-model.js";
import { windowTests } from "./window.js";

describe("in the browser", () => {
  before(launchBrowser);
  after(closeBrowser);
  describe("the page", pageTests);
  describe("the flame graph", flameTests);
  describe("windows and open sites", windowTests);
  if (IS_FIREFOX) return; // The rest does not depend on the browser.
  describe("the page and the text", agreementTests);
  describe("speedscope", speedscopeTests);
});
describe("figures as text", formatTests);
describe("the timeline's bands", timelineModelTests);
describe("the flame graph's colours", originTests);
