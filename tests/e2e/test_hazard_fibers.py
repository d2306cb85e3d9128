"""Fibers, whose stacks have unknown bounds and may be gone by the next allocation."""

import pytest

import support
from hazards import EXACT, assert_site, build, functions_of, observe, track
from support import WORKLOADS, stacks_at, tool


def assert_stacks_begin(recordings, *functions):
    for recording in recordings:
        if recording.setup.has_every_stack:
            for stack in stacks_at(recording.document, functions[0]):
                assert tuple(functions_of(stack)[: len(functions)]) == functions


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize(
    "scenario, blocks",
    [("below_thread_stack", 4), ("vanishing_neighbour", 2000), ("reused_pool", 2000)],
)
def test_stacks_that_come_and_go(tmp_path, scenario, blocks, flag):
    recordings = observe(tmp_path, build("fibers.c", flag), scenario)
    assert_site(recordings, "inner", live_blocks=blocks)
    assert_stacks_begin(recordings, "inner", "large_frame", "entry")


def test_boost_context(tmp_path):
    recordings = observe(tmp_path, build("boost_fibers.cpp", "-lboost_context"))
    assert_site(recordings, "inner", live_blocks=16000)
    assert_stacks_begin(recordings, "inner", "large_frame", "serve")


def test_fibers_need_no_system_calls(tmp_path):
    program = support.build(WORKLOADS / "fibers.cpp", "-lboost_context")

    def system_calls(turns):
        log = tmp_path / "calls"
        track(tmp_path, EXACT, program, turns, launcher=[tool("strace"), "-o", log])
        return len(log.read_text().splitlines())

    # The history's ticks make a few, and follow the clock.
    assert system_calls(60_000) - system_calls(10_000) < 500
