// The one browser, and what the tests do with it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const PATIENCE_MS = 30_000;

export const IS_FIREFOX = process.env.BROWSER.includes("firefox");

let browser;
/** The one tab. */
export let page;
let problems = [];

function launch(executablePath) {
  // This channel drives an ordinary Firefox, through WebDriver BiDi.
  if (IS_FIREFOX) return firefox.launch({ executablePath, channel: "moz-firefox" });
  return chromium.launch({
    executablePath,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
}

export async function launchBrowser() {
  browser = await launch(process.env.BROWSER);
  page = await browser.newPage({ viewport: { width: 1280, height: 1100 }, offline: true });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
  page.on("dialog", (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
}

export async function closeBrowser() {
  await browser?.close();
}

export function reportPath(name) {
  return join(process.env.REPORTS, name);
}

/** A test on a freshly loaded report. It also fails if the page logs an error or makes a request. */
export function onReport(nameAndFragment, title, body) {
  it(title, async () => {
    const [name, fragment = ""] = nameAndFragment.split("#");
    await page.goto("about:blank");
    problems = [];
    await page.goto(`${pathToFileURL(reportPath(name))}#${fragment}`);
    await body();
    assert.deepEqual(problems, []);
  });
}

/** Repeats an assertion until it holds. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await setTimeout(25)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Waits until the first element that the selector finds reads as expected. */
export function expectText(selector, expected) {
  return eventually(async () => {
    const text = (await page.locator(selector).first().innerText()).replace(/\s+/g, " ").trim();
    if (expected instanceof RegExp) assert.match(text, expected);
    else assert.equal(text, expected);
  });
}

export function choose(group, value) {
  return page.check(`#${group} [value=${value}]`);
}

/** Asks the page itself, because the driver hears of a new address only some time later. */
export async function fragment() {
  const hash = await page.evaluate(() => location.hash);
  return Object.fromEntries(new URLSearchParams(hash.slice(1)));
}
