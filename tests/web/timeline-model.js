import assert from "node:assert/strict";
import { it } from "node:test";
import { Timeline } from "../../web/timeline-model.js";

const SECOND = 1e9;

/** One site. A reading is its second, its bytes and the highest total since the one before. */
function timelineOf(readings, lives) {
  const points = readings.map(([second, bytes, highestBytes]) => ({
    timeNs: second * SECOND,
    readingNs: second * SECOND,
    liveBytes: bytes,
    lowestBytes: 0,
    highestBytes,
    highestNs: (second - 0.5) * SECOND,
    levels: bytes ? [1, bytes, 1, 0, 0] : [],
  }));
  const history = {
    points,
    lives: lives.map(([birth, death, bytes, keepWeight = 1]) => {
      const [birthNs, deathNs] = [birth * SECOND, death * SECOND];
      return { account: 1, birthNs, deathNs, bytes, sampleWeight: 1, keepWeight };
    }),
    accounts: [[], [1, 0, 0]],
    hasLives: true,
  };
  const peak = { values: [Math.max(...points.map((point) => point.highestBytes))] };
  const report = {
    totals: { columns: { peak } },
    sites: { rows: [{ location: 0 }], columns: { peak } },
    locations: [[0, 0, 0, 0]],
    functions: [{ name: "f", module: 0, kind: "code" }],
    paths: [""],
  };
  return new Timeline(report, history);
}

function assertCurves(timeline, seconds, expected) {
  for (const curve of [timeline.liveBytes, timeline.curveOf(0)]) {
    const values = seconds.map((second) => Math.round(timeline.valueAt(curve, second * SECOND)));
    assert.deepEqual(values, expected);
  }
}

export function timelineModelTests() {
  const start = [0, 0, 0];

  it("large blocks are rectangles, whether or not a reading saw them", () => {
    const lives = [
      [1, 2, 1000],
      [4, 6, 500],
    ];
    const timeline = timelineOf([start, [5, 500, 1000], [7, 0, 500]], lives);
    const seconds = [0.999, 1, 1.999, 2, 3, 4, 5.999, 6, 7];
    assertCurves(timeline, seconds, [0, 1000, 1000, 0, 0, 500, 500, 0, 0]);
    assert.deepEqual(timeline.spikes, []);
  });

  it("small blocks that go together make a cliff, not a slope", () => {
    const lives = Array.from({ length: 200 }, () => [0.5, 8, 10, 50]);
    const timeline = timelineOf([start, [1, 1e5, 1e5], [10, 0, 1e5]], lives);
    assertCurves(timeline, [0.4, 0.6, 7.9, 8.1], [0, 1e5, 1e5, 0]);
  });

  it("a block that stands for very many makes no false peak", () => {
    const timeline = timelineOf([start, [10, 1000, 1000]], [[2, 3, 100, 1e4]]);
    assertCurves(timeline, [2.5, 5], [250, 500]);
  });

  it("a height that no block explains is a spike", () => {
    const timeline = timelineOf([start, [1, 100, 100], [2, 100, 900], [3, 100, 101]], []);
    assert.deepEqual(timeline.spikes, [{ timeNs: 1.5 * SECOND, bytes: 900 }]);
    assertCurves(timeline, [1.25, 1.75], [100, 100]);
  });
}
