import assert from "node:assert/strict";
import { it } from "node:test";
import {
  formatBytes,
  formatDuration,
  formatShare,
  formatTime,
  parseTime,
  timeParameter,
} from "../../web/format.js";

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

  it("a late time keeps the digits that its span needs", () => {
    const lateNs = (7 * 86400 + 3725.25) * 1e9;
    assert.deepEqual(
      [1e9, 60e9, 3600e9, lateNs].map((spanNs) => formatTime(lateNs, spanNs)),
      ["7 d 1 h 2 min 5.25 s", "7 d 1 h 2 min 5 s", "7 d 1 h 2 min", "7 d 1 h"],
    );
  });

  it("times in the URL are read as they were written", () => {
    for (const timeNs of [0, 1, 1500, 2e9, 100e9, 604800_001_000_000]) {
      assert.equal(parseTime(timeParameter(timeNs), 0), timeNs);
    }
    assert.deepEqual(
      ["20ms", "1.5m", "-30s", "", "soon"].map((text) => parseTime(text, 100e9)),
      [20e6, 90e9, 70e9, null, null],
    );
  });

  it("a small share is not shown as nothing", () => {
    assert.deepEqual(
      [formatShare(0, 0), formatShare(1, 5000), formatShare(-1, 8)],
      ["0%", "<0.1%", "12.5%"],
    );
  });
}
