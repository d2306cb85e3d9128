// Windows and open sites. Figures are those of tests/programs/shapes/phases.c and three.c.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { choose, eventually, expectText, fragment, onReport, page, reportPath } from "./browser.js";

/** Drags from just after the peak to beyond the end. */
async function dragAfterPeak() {
  const peak = await page.locator("#timeline .peak circle").boundingBox();
  const chart = await page.locator("#timeline").boundingBox();
  await page.mouse.move(peak.x + 15, chart.y + 100);
  await page.mouse.down();
  await page.mouse.move(chart.x + chart.width + 5, chart.y + 120, { steps: 2 });
  await page.mouse.up();
}

/** By the name of each row of the table, its value and its error in a view. */
function figuresIn(view) {
  const rows = [...document.querySelectorAll("#rows tbody tr")].map((row) => {
    const { title } = row.querySelector(`[data-view=${view}] .figure`);
    const [value, error = 0] = title.replaceAll(",", "").match(/-?\d+/g).map(Number);
    return [row.querySelector("code").textContent, [value, error]];
  });
  return Object.fromEntries(rows);
}

/** test_page.py asks the command about the same windows, and writes down its answers. */
function comparisonTests() {
  const answers = JSON.parse(readFileSync(reportPath("windows.json"), "utf8"));
  for (const [name, windows] of Object.entries(answers)) {
    onReport(name, `the windows of ${name} agree with the command`, async () => {
      for (const { times, views } of windows) {
        await page.evaluate((hash) => (location.hash = hash), `${new URLSearchParams(times)}`);
        const flags = Object.entries(times).map(([key, time]) => `--${key} ${time}`);
        await expectText("#window-flags code", flags.join(" "));
        for (const [view, sites] of Object.entries(views)) {
          const found = await page.evaluate(figuresIn, view);
          for (const [site, expected] of Object.entries(sites)) {
            const message = `${flags} ${view} ${site}: ${found[site]}, not ${expected}`;
            // The page's data is rounded, which shows where variances cancel, and most in a rate.
            const slack = ({ growth: 5000, allocations: 5 }[view] ?? 500) + 0.01 * expected[1];
            assert.ok(Math.abs(found[site][0] - expected[0]) <= slack, message);
            assert.ok(Math.abs(found[site][1] - expected[1]) <= slack + 0.1 * expected[1], message);
          }
        }
      }
    });
  }
}

function selectionTests() {
  onReport("phases-exact.html#view=live", "all parts follow a drag, and Back", async () => {
    await expectText("#flame-status", /^all 10\.9 MiB/);
    await dragAfterPeak();
    assert.deepEqual(Object.keys(await fragment()), ["view", "from"]);
    await page.reload();
    await expectText("#meaning", /^Allocated from .* and not freed since$/);
    await expectText("#top-sites li", /^keep_last \S+ \S+ ~8\.00 MiB$/);
    await expectText("#flame-status", /^all ~(8\.[6-9]|9\.[0-3])\d MiB/);
    await page.click("#top-sites li:nth-child(2) button");
    await expectText(".callers ol", /^leak phases\.c:\d+ ~[\d.]+ [KM]iB( ±\S+ \S+)?$/);
    await choose("table", "threads");
    await expectText("#rows tr:has-text('ring') [data-view=live]", /^~[\d.]+ [KM]iB/);
    await page.click("#clear-window");
    await expectText("#flame-status", /^all 10\.9 MiB/);
    await page.goBack();
    await expectText("#flame-status", /^all ~/);
  });

  onReport("phases-exact.html#view=sizes", "the keyboard selects, zooms and clears", async () => {
    await page.press("#timeline", "p");
    for (const key of ["ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight"]) {
      await page.keyboard.press(key);
    }
    assert.deepEqual(Object.keys(await fragment()), ["from", "to"]);
    assert.ok(await page.isDisabled("#view [value=sizes]"));
    await page.keyboard.press("Shift+End");
    await page.keyboard.press("z");
    assert.equal((await fragment()).span, `${(await fragment()).from}..`);
    assert.equal(await page.locator("#timeline .peak").count(), 0);
    await page.keyboard.press("Enter");
    await expectText("#meaning", /^Live at /);
    await expectText("#flame-status", /^all ~10\.9 MiB/);
    await page.keyboard.press("Escape");
    assert.deepEqual(await fragment(), { view: "live" });
  });

  const nonsense = "from=9h&to=x&at=-9h&span=3s..1s";
  onReport(`phases-exact.html#${nonsense}`, "times outside the run select nothing", async () => {
    await expectText("#meaning", "Live at the peak");
    await expectText("#top-sites li", /^hold_large \S+ \S+ 32\.0 MiB$/);
  });

  for (const name of ["moment.html", "window.html", "released.html"]) {
    onReport(name, `${name} has a timeline and open sites, but no selection`, async () => {
      await page.click("#timeline");
      await page.press("#timeline", "Shift+End");
      assert.deepEqual(await fragment(), {});
      if (name === "released.html") await expectText("#timeline-legend", /has no windows/);
      else assert.equal(await page.locator("#timeline .edge").count(), 2);
      await page.click("#top-sites button");
      await page.waitForSelector("#site-timeline .band", { state: "attached" });
    });
  }
}

function siteTests() {
  onReport("phases-exact.html", "a site has its timeline, lifetimes and callers", async () => {
    await page.click("#top-sites li:nth-child(2) button");
    await expectText(".facts", "1,000 blocks at the peak");
    await expectText(".callers ol", /^load_table phases\.c:\d+ 1\.95 MiB$/);
    await page.waitForSelector("#site-timeline svg");
    await page.press("#site-timeline", "End");
    await expectText("#tooltip", /allocate:\d+ ~2\.91 MiB$/);
    await page.keyboard.press("Shift+ArrowLeft");
    const { from } = await fragment();
    await page.keyboard.press("Shift+ArrowLeft");
    assert.ok(parseFloat((await fragment()).from) < parseFloat(from));
    await page.click("#clear-window");
    await page.click("#top-sites button");
    await expectText(".lifetimes figcaption small", /^usually ~[\d.]+ m?s$/);
  });

  onReport("three.html", "three shapes with equal totals look different", async () => {
    await expectText("#top-sites li:has-text('grow')", /from 16 B to ≤512 KiB .* reserve/);
    await expectText("#top-sites li:has-text('churn')", /always 156 KiB .* reuse one buffer/);
    await page.click("#top-sites li:has-text('skew') button");
    const filled = page.locator(".sizes li:not([title$=': 0 blocks, 0 B'])");
    assert.deepEqual(await filled.evaluateAll((items) => items.map((item) => item.title)), [
      "Up to 8 B: 19,900 blocks, 155 KiB",
      "Up to 32 MiB: 100 blocks, 2.98 GiB",
    ]);
    await choose("view", "reallocs");
    await eventually(async () => assert.equal(await page.locator("#top-sites li").count(), 1));
    await expectText("#top-sites li", /^grow \S+ 100% 19,999 /);
  });
}

export function windowTests() {
  comparisonTests();
  selectionTests();
  siteTests();
}
