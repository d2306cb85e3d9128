// The page has the marks and remarks of the text report, and loses nothing on a small screen.

import assert from "node:assert/strict";
import { choose, eventually, expectText, onReport, page } from "./browser.js";

const PHONE = { width: 380, height: 500 };

async function onPhone(body) {
  const wide = page.viewportSize();
  await page.setViewportSize(PHONE);
  try {
    await body();
  } finally {
    await page.setViewportSize(wide);
  }
}

/** Whether the element's last character can be seen, rather than being clipped or off screen. */
function showsItsEnd(node) {
  const text = node.querySelector("bdi").firstChild;
  const range = document.createRange();
  range.setStart(text, text.length - 1);
  range.setEnd(text, text.length);
  const edge = node.querySelector(".keeps-end").getBoundingClientRect().right;
  return range.getBoundingClientRect().right <= Math.min(edge, innerWidth) + 1;
}

function wordTests() {
  onReport("namesakes.html#view=live", "blocks that the system keeps are marked", async () => {
    await expectText("#top-sites li:nth-child(2)", /\(kept by the system\) \S+ 71\.0 KiB$/);
    assert.equal(await page.locator("#top-sites .mark").count(), 1);
    assert.equal(await page.locator("#rows .mark").count(), 1);
  });

  onReport("namesakes.html", "each view has its own remarks", async () => {
    assert.ok(await page.isHidden("#notes"));
    await choose("view", "allocations");
    await expectText("#notes", /^If the first site only wraps malloc, --ignore xalloc blames/);
    await choose("view", "max");
    await expectText("#notes", /^Maxima need not coincide/);
    await choose("view", "growth");
    await expectText(
      "#notes",
      /^Rose lately.* A run of under a second says little about growth\.$/,
    );
    await expectText("#top-sites", /^No rise has been steady/);
  });

  onReport("snapshot.html", "a snapshot does not claim that the process still runs", async () => {
    await expectText("#total-ending .value", "Snapshot");
    await expectText("#total-live dt", "Live at the snapshot");
    await expectText("#processes", /was running after/);
  });

  onReport("snapshot.html", "memory that was not seen has a warning", async () => {
    await expectText("#warnings", /^Warning: \S+ MiB of the resident memory .* was not seen/);
  });

  onReport("counted.html", "estimates are reconciled with exact totals", async () => {
    await expectText("#table-note", /^−?[\d.]+ [KM]iB: the exact total minus these estimates$/);
    await choose("table", "threads");
    await expectText("#rows tr:has-text('indexer') [data-view=peak]", "not sampled");
    await expectText("#rows tr:has-text('indexer') [data-view=live]", "100 KiB");
  });

  onReport("stackless.html#view=allocations", "blocks without a stack can be opened", async () => {
    await expectText("#top-sites li", /^\(no stack\) in blocks without a stack \S+ 5,10\d$/);
    await page.click("#top-sites button");
    await expectText(".site-details", /^5,10\d in blocks without a stack\.$/);
  });
}

function screenTests() {
  onReport("exact.html", "a link to an open site scrolls to it", () =>
    onPhone(async () => {
      await page.click("#top-sites button");
      const link = page.url();
      await page.goto("about:blank");
      await page.goto(link);
      await eventually(async () => {
        const { y } = await page.locator("[aria-expanded=true]").boundingBox();
        assert.ok(y >= 0 && y < PHONE.height, `the site is at ${y}`);
      });
    }),
  );

  onReport("namesakes.html", "a label that does not fit keeps its method and line", () =>
    onPhone(async () => {
      const key = "#timeline-legend .key:has(.series-0)";
      await expectText(key, /ClassWithAnEvenLongerName::the_method:\d+$/);
      for (const selector of [key, "#rows tbody th"]) {
        assert.ok(await page.locator(selector).first().evaluate(showsItsEnd), selector);
      }
      assert.equal(await page.evaluate(() => document.body.scrollWidth <= innerWidth), true);
    }),
  );

  onReport("index.html", "the index of serve fits a telephone, and explains its gaps", () =>
    onPhone(async () => {
      await expectText("tr:has-text('shop')", /12\.0 MiB Left out by --keep-ended/);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }),
  );
}

export function agreementTests() {
  wordTests();
  screenTests();
}
