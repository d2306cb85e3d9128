// With callees first, row 1 holds the sites of tests/programs/exports/shop.c, largest first.

import assert from "node:assert/strict";
import { choose, eventually, expectText, fragment, onReport, page } from "./browser.js";

const ROW_PIXELS = 21;
const STATUS = "#flame-status";

/** A point of the canvas, by row and by fraction of the width. */
async function at(row, fraction) {
  const { width } = await page.locator("#flame-canvas").boundingBox();
  return { position: { x: width * fraction, y: (row + 0.5) * ROW_PIXELS } };
}

/** Red minus blue, just inside a box's top edge. */
function warmthAt(row, fraction) {
  const read = (canvas, [x, y]) =>
    canvas.getContext("2d").getImageData(canvas.width * x, y, 1, 1).data;
  return page
    .locator("#flame-canvas")
    .evaluate(read, [fraction, row * ROW_PIXELS + 2])
    .then((pixel) => pixel[0] - pixel[2]);
}

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

export function flameTests() {
  onReport("exact.html#order=callees", "a click zooms, and Back and links follow", async () => {
    await page.hover("#flame-canvas", await at(1, 0.8));
    await expectText("#tooltip", /^read_item .* 3\.91 MiB · 32\.5% of all 4,096,000 bytes$/);
    await page.click("#flame-canvas", await at(1, 0.8));
    await expectText(STATUS, "read_item 3.91 MiB 32.5% of all");
    await page.reload();
    await page.click("#flame-canvas", await at(2, 0.1));
    await expectText(STATUS, /^load_catalog 3\.91 MiB/);
    await page.goBack();
    await expectText(STATUS, /^read_item /);
    await choose("view", "allocations");
    await expectText(STATUS, /^read_item 1,000 /);
    await page.click("#reset-zoom");
    assert.deepEqual(await fragment(), { view: "allocations", order: "callees" });
  });

  onReport("exact.html", "the keyboard moves, zooms and searches", async () => {
    await page.focus("#flame");
    await press("ArrowDown");
    await expectText(STATUS, /^main 11\.9 MiB/);
    await press("ArrowDown", "ArrowRight", "Enter");
    await expectText(STATUS, /^load_catalog 3\.91 MiB/);
    assert.ok((await fragment()).zoom);
    await press("Escape");
    await expectText(STATUS, /^all 12\.0 MiB/);
    await press("/", ..."INDEX");
    await expectText("#matched", "Matched 100 KiB (0.8%)");
    assert.deepEqual(await fragment(), { search: "INDEX" });
  });

  onReport("exact.html#view=live", "search counts a stack once, and marks its boxes", async () => {
    const plain = await warmthAt(2, 0.5);
    await page.fill("#search", "ad_"); // load_catalog, read_item within it, and pthread_create.
    await expectText("#matched", /^Matched 3\.91 MiB \(97\.6%\); \d+ B more in folded plumbing/);
    assert.notEqual(await warmthAt(2, 0.5), plain);
    await page.fill("#search", "absent");
    await expectText("#matched", "No match");
  });

  onReport("exact.html#search=libc_start", "plumbing is folded until asked for", async () => {
    await expectText("#matched", "No match; 11.9 MiB in folded plumbing Show");
    await page.click("#matched button");
    await expectText("#matched", /^Matched 11\.9 MiB/);
  });

  onReport("maze.html#view=allocations", "what is folded away still counts", async () => {
    await expectText(STATUS, /^all 59,049 /);
    await page.fill("#search", "go_left");
    await expectText(
      "#matched",
      /^Matched 5\d,\d{3} \(9\d\.\d%\); [\d,]+ in “other” not searched$/,
    );
    const text = await page.innerText("#matched");
    const [matched, unsearched] = text
      .replace(/,|\(.*\)/g, "")
      .match(/\d+/g)
      .map(Number);
    const truth = 3 ** 10 - 2 ** 10;
    assert.ok(matched <= truth && truth <= matched + unsearched, text);
    await choose("order", "callees");
    assert.equal(await page.innerText("#matched"), text);
  });

  onReport("exact.html", "Back undoes each search as a whole", async () => {
    await choose("view", "live");
    await press("/", ..."index", "Enter", ..."es");
    await page.evaluate(() => history.back());
    await expectText("#matched", /^Matched 100 KiB/);
    await page.evaluate(() => history.back());
    await eventually(async () => assert.equal(await page.inputValue("#search"), ""));
    assert.deepEqual(await fragment(), { view: "live" });
  });

  onReport("namesakes.html#order=callees", "functions of one name have a box each", async () => {
    const boxes = [];
    await page.focus("#flame");
    await press("ArrowDown", "ArrowRight");
    for (let i = 0; i < 4; i++) {
      await press("ArrowRight");
      boxes.push((await page.innerText(STATUS)).replace(/\s+/g, " "));
    }
    assert.match(boxes[0], /^main::\{lambda\} namesakes\.cpp:\d+ 10\.7 KiB/);
    assert.match(boxes[1], /^main::\{lambda\} namesakes\.cpp:\d+ 6\.84 KiB/);
    assert.match(boxes[2], /^init second\.cpp 4\.88 KiB/);
    assert.match(boxes[3], /^init first\.cpp 2\.93 KiB/);
  });

  onReport("diff.html#order=callees&view=live", "a diff is coloured by change", async () => {
    assert.ok((await warmthAt(1, 0.5)) > 40, "read_item grew");
    await eventually(async () =>
      assert.ok((await warmthAt(1, 0.992)) < -40, "build_index has gone"),
    );
    await choose("width", "change");
    await page.click("#flame-canvas", await at(1, 0.96));
    await expectText(STATUS, "build_index −100 KiB 100 KiB → 0 B");
  });
}
