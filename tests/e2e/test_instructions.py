"""The instructions that each mode adds to an allocation call and its free do not creep up.

Cachegrind counts them, so the load of the machine does not matter. When a change makes a path
shorter, lower its figure here.
"""

import re

import pytest
from support import MODES, PRELOAD, WORKLOADS, build, record, report, run, tool

ALLOWED_EXCESS = 1.1
KINDS = {
    "frame-pointers": ("churn.c", ["-fno-omit-frame-pointer"], 100_000, [1]),
    "rust": ("words.rs", [], 1_500, []),
    "realloc": ("buffers.c", [], 50_000, []),
    **{
        habit: ("habits.c", ["-pthread"], 60_000, [habit])
        for habit in ["shared-growth", "aligned", "short-threads"]
    },
}
RECORDED = {
    "frame-pointers": {"exact": 460, "count": 96, "sample": 16.2},
    "rust": {"exact": 330, "count": 106, "sample": 13.3},
    "realloc": {"exact": 319, "count": 102, "sample": 15.3},
    "shared-growth": {"exact": 272, "count": 105, "sample": 6.2},
    "aligned": {"exact": 298, "count": 100, "sample": 15.0},
    "short-threads": {"exact": 595, "count": 373, "sample": 37},
}


@pytest.mark.parametrize("kind", KINDS)
def test_added_instructions(tmp_path, kind):
    source, flags, size, arguments = KINDS[kind]
    program = build(WORKLOADS / source, *flags)

    def growth(measure):
        """The difference between two lengths of run, so that starting and ending drop out."""
        return measure([program, 3 * size, *arguments]) - measure([program, size, *arguments])

    def calls(command):
        return report(record(tmp_path, *command, mode="count"))["totals"]["allocated_blocks"]

    def instructions(**environment):
        # Debian's `valgrind` is a script, which the preload would track in place of the program.
        counter = [tool("valgrind.bin"), "--tool=cachegrind", "--cache-sim=no"]

        def count(command):
            summary = run(*counter, *command, env=environment, cwd=tmp_path).stderr
            return int(re.findall(r"I +refs: +([\d,]+)", summary)[-1].replace(",", ""))

        return growth(count)

    bare, call_count = instructions(), growth(calls)
    added = {}
    for mode in MODES:
        tracked = instructions(LD_PRELOAD=PRELOAD, HEAPTALLY_MODE=mode, HEAPTALLY_SEED=1)
        added[mode] = round((tracked - bare) / call_count, 1)
    for mode, recorded in RECORDED[kind].items():
        assert recorded / 2 < added[mode] <= recorded * ALLOWED_EXCESS, added
