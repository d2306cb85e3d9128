import assert from "node:assert/strict";
import { it } from "node:test";
import { bandsArePartial, timelineOf } from "../../web/timeline-model.js";

/** Two sites, of which the history follows the first. The peak comes after the second point. */
function reportWith({ liveBytes, followedBytes, sitesAtPeak }) {
  return {
    history: {
      points: liveBytes.map((bytes, i) => [(i + 1) * 1e9, bytes, 0]),
      peakNs: 2.5e9,
      series: [{ site: 0, bytes: followedBytes }],
    },
    totals: { columns: { peak: { values: [sitesAtPeak[0] + sitesAtPeak[1]] } } },
    sites: { rows: [{ location: 0 }, { location: 0 }], columns: { peak: { values: sitesAtPeak } } },
    locations: [[0, 0, 0, 0]],
    functions: [{ name: "f", module: 0, kind: "code" }],
    paths: [""],
  };
}

export function timelineModelTests() {
  it("a spike between two points goes to the site that made it", () => {
    const report = reportWith({
      liveBytes: [50, 100, 100],
      followedBytes: [50, 100, 100],
      sitesAtPeak: [100, 900],
    });
    const timeline = timelineOf(report);
    assert.deepEqual(timeline.seconds, [0, 1, 2, 2.5, 3]);
    assert.deepEqual(timeline.liveBytes, [0, 50, 100, 1000, 100]);
    assert.deepEqual(timeline.series, [
      { site: 1, bytes: [0, 0, 0, 900, 0] },
      { site: 0, bytes: [0, 50, 100, 100, 100] },
    ]);
    assert.ok(!bandsArePartial(report, timeline));
  });

  it("a site of many small stacks gets no false spike at the peak", () => {
    const report = reportWith({
      liveBytes: [500, 990, 995],
      followedBytes: [50, 90, 95],
      sitesAtPeak: [800, 200],
    });
    const timeline = timelineOf(report);
    assert.deepEqual(timeline.series, [{ site: 0, bytes: [0, 50, 90, 95, 95] }]);
    assert.ok(bandsArePartial(report, timeline));
  });
}
