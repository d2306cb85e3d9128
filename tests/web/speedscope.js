// speedscope reads the exports of tests/programs/exports/shop.c.

import { it } from "node:test";
import { expectText, page, reportPath } from "./browser.js";

const SPEEDSCOPE = new URL(
  "../../node_modules/speedscope/dist/release/index.html",
  import.meta.url,
);

async function openTable(name) {
  await page.goto(SPEEDSCOPE.href);
  await page.setInputFiles("input[type=file]", reportPath(name));
  await page.getByText("Sandwich").click();
}

export function speedscopeTests() {
  it("shows pprof's default sample type", async () => {
    await openTable("exact.pb.gz");
    await expectText('tr:has-text("build_index")', /^100\.00 KB \S+ 100\.00 KB /);
    await expectText('tr:has-text("load_catalog")', /^3\.91 MB /);
  });

  it("reads folded stacks", async () => {
    await openTable("exact.folded");
    await expectText('tr:has-text("render_page")', /^8,388,608 \S+ 8,388,608 /);
    await expectText('tr:has-text("load_catalog")', /^4,096,000 \S+ 0 /);
  });
}
