// Figures are those of tests/programs/exports/shop.c.

import assert from "node:assert/strict";
import { choose, expectText, fragment, IS_FIREFOX, onReport, page } from "./browser.js";

const FIRST_ROW = "#rows tbody tr";

function summaryTests() {
  onReport("exact.html", "opens on the answer", async () => {
    assert.equal(await page.title(), "shop · heap profile");
    await expectText("#total-peak .value", "12.0 MiB");
    await expectText("#total-live", /^Live at exit 4\.00 MiB in 1,10\d blocks$/);
    await expectText("#total-allocations .value", /^6,10\d$/);
    await expectText("#total-ending .value", "Exit status 0");
    await expectText("#top-sites li", /^render_page shop\.c:\d+ 66\.6% 8\.00 MiB$/);
    assert.ok(await page.isHidden("#warnings"));
    assert.doesNotMatch(await page.innerText("main"), /~|±/);
  });

  onReport("exact.html", "a view changes the top sites, the graph and the table", async () => {
    await choose("view", "temporary");
    await expectText("#top-sites li", /^format_line \S+ 100% 5,000 .* keep them on the stack\.$/);
    await expectText("#flame-status", /^all 5,001 /);
    await expectText(FIRST_ROW, /^format_line /);
    assert.deepEqual(await fragment(), { view: "temporary" });
  });

  onReport("sampled.html", "estimates look like estimates", async () => {
    await expectText("#total-live .value", /^~\d\.\d\d MiB ±\d+ KiB$/);
    await expectText("#top-sites li:nth-child(2)", /^read_item \S+ \S+% ~\d\.\d\d MiB ±\d+ KiB$/);
    await expectText("#notes", /estimate/i);
  });

  onReport("holders.html", "shows the tree of a scan, and opens a row on a click", async () => {
    await expectText("#holders summary", /^\S+ MiB main's server \(Server\) \. audit$/);
    await expectText("#holders li li summary", /^\S+ MiB 2,000 Client from make_client \S+$/);
    await expectText("#lost summary", /^\S+ KiB 50 cycles of Connection -> Timer -> Connection$/);
    await page.click("#holders > ul > li:nth-child(3) summary");
    await expectText("#holders > ul > li:nth-child(3) li", /Client/);
  });

  onReport("exact.html", "has no tree without a scan", async () => {
    assert.ok(await page.isHidden("#holders-card"));
    assert.ok(await page.isHidden("#lost-card"));
  });

  onReport("killed.html", "says that the process was killed", async () => {
    await expectText("#total-ending .value", "Killed by SIGKILL");
    await expectText("#total-live", /^Live when killed 4\.00 MiB/);
  });

  onReport("incomplete.html", "an incomplete profile says so above the figures", async () => {
    await expectText("#warnings", /incomplete/i);
    const [warnings, totals] = await Promise.all(
      ["#warnings", "#totals"].map((id) => page.locator(id).boundingBox()),
    );
    assert.ok(warnings.y < totals.y);
  });

  onReport("merged.html", "the peak of a merge is an upper bound", async () => {
    await expectText("#total-peak .value", "≤24.0 MiB");
    await expectText("#total-ending .value", "2");
  });

  onReport("diff.html", "a diff gives old, new and the change", async () => {
    await expectText("#total-live", "Live +1.86 MiB 4.00 MiB → 5.86 MiB");
    await expectText("#top-sites li", /^read_item \S+ 3\.91 MiB → 5\.86 MiB \+1\.95 MiB$/);
    await expectText("#top-sites li:nth-child(2)", /^build_index \S+ 100 KiB → 0 B −100 KiB$/);
  });
}

function timelineTests() {
  onReport("exact.html", "the timeline marks the peak, and reads it out by site", async () => {
    assert.equal(await page.textContent("#timeline .peak"), "peak 12.0 MiB");
    await page.press("#timeline", "p");
    await expectText("#tooltip", /the peak Heap 12\.0 MiB .*render_page:\d+ 8\.00 MiB/);
    await page.keyboard.press("End");
    await expectText("#tooltip", /Heap 4\.00 MiB .*read_item:\d+ ~3\.91 MiB/);
    await page.uncheck("#rss");
    assert.equal(await page.locator("#timeline .resident").count(), 0);
  });
}

function tableTests() {
  onReport("exact.html", "tables sort and filter", async () => {
    await page.click("#sort-allocations");
    await expectText(FIRST_ROW, /^format_line \S+ 0 B 0 B 64 B 313 KiB 5,000 5,000/);
    await page.fill("#filter", "RE");
    await page.click("#sort-name");
    await expectText(FIRST_ROW, /^read_item /);
    await page.click("#sort-name");
    await expectText(FIRST_ROW, /^render_page /);
    await choose("table", "threads");
    await expectText(`${FIRST_ROW}:has-text("indexer") [data-view=live]`, "100 KiB");
  });

  onReport("exact.html", "a site opens to its source and stacks, and a link keeps it", async () => {
    await page.click("#top-sites li:nth-child(2) button");
    await page.reload();
    await expectText(".source mark", /malloc\(4096\).*The catalog's line/);
    await expectText(
      ".stack",
      /^3\.91 MiB 100% read_item shop\.c:\d+, inlined load_catalog \S+ main /,
    );
    await page.press("[aria-expanded=true]", "Enter");
    assert.equal(await page.locator(".site-details").count(), 0);
    assert.match(await page.evaluate(() => document.activeElement.textContent), /^read_item/);
  });

  onReport("owners.html", "labels, pools, lost blocks and mappings have their places", async () => {
    await expectText(FIRST_ROW, /^<img src=x onerror=alert\(4\)> 4\.88 KiB 4\.88 KiB /);
    await choose("table", "pools");
    await expectText(FIRST_ROW, "<i>arena 700 B 700 B 700 B 1");
    await expectText("#total-lost .value", "2.93 KiB");
    await choose("view", "mapped");
    await expectText("#top-sites li", /^map_arena \S+ 100% 1\.00 MiB$/);
  });

  onReport("maze.html", "a site says what its listed stacks leave out", async () => {
    await page.click("#top-sites button");
    await expectText(".unlisted", /^92\d KiB in 59,0\d\d other stacks$/);
    assert.match(await page.textContent(".site-details"), /\d+ more frames of recursion/);
  });
}

function robustnessTests() {
  onReport("hostile.html", "names stay text", async () => {
    const markup = "f</script><img src=x onerror=alert(1)><!--";
    await page.click("#top-sites button");
    await expectText(".site-details code", markup);
    await expectText(".source mark", /<\/script><script>alert\(2\)<\/script>/);
    await expectText("#top-sites li:nth-child(3)", /<svg onload=alert\(3\)>\.c:3 16\.7% 1000 B/);
    await page.fill("#search", markup);
    await expectText("#matched", "Matched 2.93 KiB (50.0%)");
    await choose("table", "threads");
    await expectText(`${FIRST_ROW} code`, "<b>a;\\x0a\\xff</b>");
    assert.equal(await page.locator("img, #rows b, [onload], [onerror]").count(), 0);
  });

  const nonsense = "view=__proto__&table=constructor&sort=toString&zoom=%&site=<b>&order=up";
  onReport(`exact.html#${nonsense}`, "a wrong fragment gives the defaults", async () => {
    await expectText("#flame-status", /^all 12\.0 MiB/);
    await expectText(FIRST_ROW, /^render_page /);
  });

  onReport("exact.html", "follows the system's theme, unless one is chosen", async () => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    // Playwright cannot change the system's theme in Firefox.
    await (IS_FIREFOX ? choose("theme", "dark") : page.emulateMedia({ colorScheme: "dark" }));
    await page.waitForSelector("html[data-theme=dark]");
    assert.notEqual(await background(), light);
    await choose("theme", "light");
    assert.equal(await background(), light);
    await page.emulateMedia({ colorScheme: "light" });
  });

  onReport("sampled.html", "fits a telephone", async () => {
    const wide = page.viewportSize();
    await page.setViewportSize({ width: 380, height: 800 });
    await page.click("#top-sites button");
    const overflow = await page.evaluate(
      () => document.documentElement.scrollWidth - document.documentElement.clientWidth,
    );
    await page.setViewportSize(wide);
    assert.equal(overflow, 0);
  });
}

export function pageTests() {
  summaryTests();
  timelineTests();
  tableTests();
  robustnessTests();
}
