import assert from "node:assert/strict";
import { it } from "node:test";
import { formatBytes, formatDuration, formatShare } from "../../web/format.js";

export function formatTests() {
  it("sizes round up into the next unit or digit", () => {
    assert.deepEqual([0, 1023, 1024, 10239, 102399, 1048575, 2 ** 63].map(formatBytes), [
      "0 B",
      "1023 B",
      "1.00 KiB",
      "10.0 KiB",
      "100 KiB",
      "1.00 MiB",
      "8.00 EiB",
    ]);
  });

  it("durations use at most two units", () => {
    assert.deepEqual([0.0123, 0.9999, 61.26, 185, 3599.9, 7800, 180000].map(formatDuration), [
      "12.3 ms",
      "1 s",
      "61.3 s",
      "3 min 5 s",
      "60 min",
      "2 h 10 min",
      "2 d 2 h",
    ]);
  });

  it("a small share is not shown as nothing", () => {
    assert.deepEqual(
      [formatShare(0, 0), formatShare(1, 5000), formatShare(-1, 8)],
      ["0%", "<0.1%", "12.5%"],
    );
  });
}
