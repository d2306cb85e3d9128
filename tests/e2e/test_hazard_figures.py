"""The bounds on peaks and on the profile's size, and the recording options."""

import re

import pytest

from hazards import (
    COUNT,
    EXACT,
    SAMPLE,
    WITH_EVERY_STACK,
    assert_live,
    assert_site,
    assert_sound,
    build,
    each,
    figures_at,
    functions_of,
    track,
)
from support import run, stacks_at, tool

MIB = 1 << 20
BOUND_PER_THREAD = 64 << 10


@each([EXACT, COUNT, SAMPLE])
def test_the_profile_does_not_grow_with_the_number_of_allocations(tmp_path, setup):
    count = {EXACT: 10, COUNT: 30, SAMPLE: 50}[setup] * 1_000_000
    recording = track(tmp_path, setup, build("figures.c"), "ten_sites", count)
    document = recording.document
    assert_sound(document)
    assert len(document["stacks"]) == 10
    most_bytes = MIB + 32768 * 48  # The lives of blocks, in the file and in private memory.
    assert max(recording.profile.stat().st_size, document["totals"]["own_bytes"]) < most_bytes
    tolerance = 0 if setup.has_exact_totals else 0.05  # That is five standard errors.
    assert document["totals"]["allocated_blocks"] == pytest.approx(count, rel=tolerance)
    assert document["totals"]["allocated_bytes"] == pytest.approx(count * 104.5, rel=tolerance)
    assert_site([recording], "site_9", allocated_bytes=count // 10 * 109, live_bytes=0)


@each([*WITH_EVERY_STACK, COUNT])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_peak_is_exact_with_one_thread(tmp_path, setup, seed):
    recording = track(tmp_path, setup, build("figures.c"), "random_walk", seed)
    peak, document = int(recording.result.stdout), recording.document
    assert document["totals"]["peak_bytes"] == document["threads"][0]["peak_bytes"] == peak
    assert_site([recording], "sized", max_bytes=peak, bytes_at_peak=peak)


@each([*WITH_EVERY_STACK, COUNT])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_peak_is_exact_again_once_a_thread_is_alone(tmp_path, setup, seed):
    """Beside the walk's blocks, libc keeps one for the thread that has ended."""
    recording = track(tmp_path, setup, build("figures.c"), "random_walk_after_sharing", seed)
    peak, document = int(recording.result.stdout), recording.document
    assert document["totals"]["peak_bytes"] == document["threads"][0]["peak_bytes"]
    assert peak <= document["totals"]["peak_bytes"] < peak + 500
    assert_site([recording], "sized", max_bytes=peak, bytes_at_peak=peak)


@each([*WITH_EVERY_STACK, COUNT])
@pytest.mark.parametrize("scenario, peak", [("together", 8_000_000), ("in_turn", 1_000_000)])
def test_the_peak_is_bounded_with_eight_threads(tmp_path, setup, scenario, peak):
    document = track(tmp_path, setup, build("figures.c"), scenario).document
    within_bound = pytest.approx(peak, abs=8 * BOUND_PER_THREAD)
    assert document["totals"]["peak_bytes"] == within_bound
    assert [thread["peak_bytes"] for thread in document["threads"]].count(1_000_000) == 8
    if setup.has_every_stack:
        (stack,) = stacks_at(document, "sized")
        assert (stack["max_bytes"], stack["bytes_at_peak"]) == (within_bound, within_bound)


def with_options(tmp_path, setup, scenario, **options):
    recording = track(tmp_path, setup, build("options.c"), scenario, options=options)
    assert_sound(recording.document)
    return recording


@each(WITH_EVERY_STACK)
def test_min_size_takes_stacks_away_but_not_totals(tmp_path, setup):
    recording = with_options(tmp_path, setup, "sizes", min_size=1000)
    assert_live([recording], below=0, at_limit=100_000)
    assert recording.document["totals"]["live_bytes"] == 199_900
    assert recording.document["without_stack"]["live_bytes"] == 99_900


@each([COUNT, SAMPLE])
def test_always_above_makes_large_blocks_certain(tmp_path, setup):
    document = with_options(tmp_path, setup, "sizes", always_above=1000, interval="1t").document
    (stack,) = document["stacks"]
    assert functions_of(stack)[0] == "at_limit"
    assert (stack["live_bytes"], stack["live_blocks"], stack["live_bytes_error"]) == (
        100_000,
        100,
        0,
    )


@each(WITH_EVERY_STACK)
@pytest.mark.parametrize(
    "skipped, kept, functions",
    [(0, 1, ["at_limit"]), (1, 2, ["wrapper", "user"]), (2, 2, ["user", "main"]), (50, 5, [])],
)
def test_skip_frames_and_max_frames(tmp_path, setup, skipped, kept, functions):
    document = with_options(tmp_path, setup, "user", skip_frames=skipped, max_frames=kept).document
    (stack,) = document["stacks"]
    assert (functions_of(stack), stack["live_bytes"]) == (functions, 1000)
    assert stack["end"] == ("truncated" if functions else "complete")


@each([*WITH_EVERY_STACK, COUNT])
@pytest.mark.parametrize("owner", ["caller", "origin"])
def test_realloc_charges_the_caller_or_the_origin(tmp_path, setup, owner):
    recording = with_options(tmp_path, setup, "resizing", realloc=owner)
    (resizer,) = [each for each in recording.document["threads"] if each["name"] == "resizer"]
    if owner == "caller":
        assert resizer["live_bytes"] == 5000
        assert_live([recording], first_owner=0, second_owner=5000)
    else:
        assert resizer["live_bytes"] == 0
        assert_site([recording], "first_owner", live_bytes=5000, max_bytes=9000, allocated_blocks=1)
        assert figures_at(recording.document, "second_owner")["allocated_blocks"] == 0


@each([*WITH_EVERY_STACK, COUNT])
def test_warn_every_names_the_thread_and_its_stack(tmp_path, setup):
    stderr = with_options(tmp_path, setup, "growth", warn_every="2m").result.stderr
    pattern = r"thread \d+ \(grower\) has grown to (\d+) bytes, allocating at:\n +(.+)\+(0x\w+)\n"
    warnings = re.findall(pattern, stderr)
    assert [int(size) for size, _, _ in warnings] == [step * 2 * MIB for step in range(1, 6)]
    _, module, address = warnings[0]
    assert run(tool("addr2line"), "-fe", module, address).stdout.startswith("grower\n")
