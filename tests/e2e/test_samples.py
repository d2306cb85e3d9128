"""Profiles that an earlier heaptally wrote still give the same figures."""

import pytest
from support import ROOT, report

pytestmark = pytest.mark.sanitized

SAMPLES = ROOT / "tests/samples"
FIELDS = "live_bytes live_blocks bytes_at_peak max_bytes allocated_bytes allocated_blocks".split()
THREAD_DATA = 288  # What glibc keeps for the worker.


@pytest.mark.parametrize("name", ["v1-finished.tally", "v1-unfinished.tally"])
def test_figures(name):
    document = report(SAMPLES / name)
    process = document["process"]
    assert process["command"] == ["./sample"]
    assert (process["mode"], process["state"], process["complete"]) == ("exact", "exited", True)

    live = 3000 + 5000 + THREAD_DATA
    totals = document["totals"]
    assert (totals["live_bytes"], totals["live_blocks"]) == (live, 32)
    assert totals["peak_bytes"] == live + 4194304
    assert totals["allocated_bytes"] == live + 4194304 + 64000 + 700
    assert (totals["allocated_blocks"], totals["temporary_blocks"]) == (1037, 1001)

    threads = {thread["name"]: thread["live_bytes"] for thread in document["threads"]}
    assert threads == {"sample": 3000 + THREAD_DATA, "worker": 5000}
    assert sorted([stack[field] for field in FIELDS] for stack in document["stacks"]) == [
        [0, 0, 0, 64, 64000, 1000],
        [0, 0, 0, 700, 700, 1],
        [0, 0, 4194304, 4194304, 4194304, 4],
        [THREAD_DATA, 1, THREAD_DATA, THREAD_DATA, THREAD_DATA, 1],
        [3000, 30, 3000, 3000, 3000, 30],
        [5000, 1, 5000, 5000, 5000, 1],
    ]


def test_a_finished_profile_has_its_names_inside():
    stacks = report(SAMPLES / "v1-finished.tally")["stacks"]
    (leak,) = [stack for stack in stacks if stack["live_bytes"] == 3000]
    assert [(f["function"], f["line"], f["inlined"]) for f in leak["frames"][:3]] == [
        ("make_entry", 8, True),
        ("leak", 14, False),
        ("main", 46, False),
    ]
    assert leak["frames"][0]["file"].endswith("/sample.c")
