"""Unusual stacks, unusual ways to leave them, and signals in the middle of the tracker."""

import pytest

from hazards import (
    COUNT,
    EXACT,
    SAMPLE,
    SETUPS,
    WITH_EVERY_STACK,
    assert_live,
    assert_site,
    assert_sound,
    build,
    each,
    functions_of,
    observe,
    track,
)
from support import report, stacks_at


def stacks_in(recordings, function):
    documents = [each.document for each in recordings if each.setup.has_every_stack]
    return [stack for document in documents for stack in stacks_at(document, function)]


def odd_stacks():
    # The loader's lazy binding needs more than a page of stack by itself.
    return build("odd_stacks.c", "-Wl,-z,now")


@pytest.mark.parametrize("scenario", ["exceptions", "thread_exit", "cancellation"])
def test_destructors_run_during_unwinding(tmp_path, scenario):
    recordings = observe(tmp_path, build("unwinding.cpp"), scenario)
    assert_site(recordings, "in_destructor", live_bytes=100 * 101)
    assert_site(recordings, "guard::guard", live_blocks=0, allocated_blocks=100)


@each([EXACT, COUNT, SAMPLE])
def test_logging_is_no_cancellation_point(tmp_path, setup):
    command = [build("unwinding.cpp"), "cancellation"]
    recording = track(tmp_path, setup, *command, options={"warn_every": "4m"})
    assert "has grown to" in recording.result.stderr


def test_stacks_are_right_after_longjmp(tmp_path):
    recordings = observe(tmp_path, build("unwinding.cpp"), "jumps")
    assert_live(recordings, before_jump=1020, after_jump=1030)
    for stack in stacks_in(recordings, "before_jump"):
        assert functions_of(stack)[:13] == ["before_jump", *["dive"] * 10, "jumps", "main"]
    for stack in stacks_in(recordings, "after_jump"):
        assert functions_of(stack)[:3] == ["after_jump", "jumps", "main"]


@pytest.mark.parametrize(
    "scenario, blocks, ends, caller, frame_counts",
    [
        ("coroutines", 10, {"complete", "broken"}, None, [3, 4]),
        ("smallest_thread", 1, {"complete"}, "call_outer", [5]),
        ("signal_stack", 1, {"complete"}, "signal_stack", range(9, 16)),
        ("very_deep", 1, {"truncated"}, "recurse", [128]),
        ("no_unwind_data", 8, {"broken"}, None, [3]),
        ("wrong_unwind_data", 8, {"broken"}, None, [3]),
        ("data_like_frames", 5000, {"broken"}, None, [3]),
        ("generated_code", 1, {"complete"}, "main", [7, 8]),
    ],
)
def test_the_innermost_frames_are_right_and_the_stop_is_marked(
    tmp_path, scenario, blocks, ends, caller, frame_counts
):
    recordings = observe(tmp_path, odd_stacks(), scenario)
    assert_site(recordings, "inner", live_blocks=blocks)
    for stack in stacks_in(recordings, "inner"):
        assert functions_of(stack)[:2] == ["inner", "outer"]
        assert caller in [None, *functions_of(stack)]
        assert stack["end"] in ends
        assert len(stack["frames"]) in frame_counts


@each(WITH_EVERY_STACK)
def test_one_page_of_stack_is_enough_for_the_rarest_work(tmp_path, setup):
    recording = track(tmp_path, setup, odd_stacks(), "one_page_in_child", options={"warn_every": 1})
    assert "has grown to 100 bytes" in recording.result.stderr
    assert [child["totals"]["live_bytes"] for child in recording.others] == [100]


def interrupt(tmp_path, setup, *arguments):
    recording = track(tmp_path, setup, build("interrupted.c", "-Wl,-z,now"), *arguments)
    assert recording.result.stderr == ""
    assert int(recording.result.stdout) > 100
    return recording


@each(SETUPS)
def test_a_handler_allocates_at_each_instruction_of_the_tracker(tmp_path, setup):
    recording = interrupt(tmp_path, setup, "allocating")
    assert_sound(recording.document)
    assert_live([recording], afterwards=10000, freed=0, resize=0, large=0, in_handler=0)
    if setup == EXACT:
        assert_live([recording], kept=6000)
    thread = recording.document["threads"][-1]
    if setup.has_exact_totals:
        assert (thread["live_bytes"], thread["live_blocks"]) == (8000, 4)


@each([EXACT, COUNT, SAMPLE])
def test_a_handler_forks_all_over_the_tracker(tmp_path, setup):
    recording = interrupt(tmp_path, setup, "forking", 5)
    assert_sound(recording.document)
    assert_live([recording], kept=2000, freed=0, resize=0, large=0)
    if setup.has_exact_totals:
        totals = recording.document["totals"]
        assert (totals["live_bytes"], totals["allocated_blocks"]) == (7000, 8)
    everyone = report(*recording.profile.parent.glob("*.tally"))
    assert everyone["process"]["complete"]
