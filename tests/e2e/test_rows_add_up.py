"""In every view and mode, the rows and what has no stack add up to the total."""

import re

import pytest

from hazards import COUNT, EXACT, SAMPLE, assert_sound, build, each, track
from support import heaptally, report

FIGURE_OF_VIEW = {
    "live": "live_bytes",
    "peak": "bytes_at_peak",
    "allocated": "allocated_bytes",
    "allocations": "allocated_blocks",
    "temporary": "temporary_blocks",
}
FIGURES = [*FIGURE_OF_VIEW.values(), "live_blocks"]


def total_of(document, figure):
    return document["totals"]["peak_bytes" if figure == "bytes_at_peak" else figure]


def assert_adds_up(document, rows, figure, rest):
    """Estimated counts of blocks are rounded in each row."""
    is_rounded = figure.endswith("_blocks") and document["process"]["mode"] != "exact"
    found = sum(row[figure] or 0 for row in rows) + rest
    assert abs(found - total_of(document, figure)) <= is_rounded * (len(rows) + 2) / 2, figure


def assert_rows_add_up(profile):
    for grouping in ["site", "function", "file", "module"]:
        document = report(profile, "--by", grouping)
        for figure in FIGURES:
            for rows in document["stacks"], document["groups"]:
                assert_adds_up(document, rows, figure, document["without_stack"][figure])
    for grouping in ["thread", "label"]:
        document = report(profile, "--by", grouping)
        for figure in set(FIGURES) - {"bytes_at_peak"}:
            assert_adds_up(document, document["groups"], figure, 0)


def assert_shares_add_up(profile, view, grouping):
    text = heaptally("report", "-n", "0", "--view", view, "--by", grouping, profile).stdout
    shares = re.findall(r" (<?[\d.]+)% ", text)
    total = sum(float(share) for share in shares if not share.startswith("<"))
    assert abs(total - 100) <= 0.1 * len(shares), text


@each([EXACT, COUNT, SAMPLE])
@pytest.mark.parametrize("seed", [1, 3, 5, 7])
def test_random_programs(tmp_path, setup, seed):
    options = {"seed": seed, "realloc": "origin" if seed & 2 else "caller"}
    options |= {"min_size": 1000} if seed & 4 else {}
    recording = track(tmp_path, setup, build("turnover.c"), "mixed", seed, options=options)
    assert_rows_add_up(recording.profile)
    for view in ["live", "peak", "allocations"]:
        assert_shares_add_up(recording.profile, view, "site")
        assert_shares_add_up(recording.profile, view, "label")
    if setup == EXACT:
        rest = recording.document["without_stack"]
        assert (rest["allocated_blocks"] > 0) == ("min_size" in options)


@each([EXACT, COUNT, SAMPLE])
def test_blocks_from_a_signal_handler(tmp_path, setup):
    recording = track(tmp_path, setup, build("turnover.c"), "signals", 1000)
    assert_sound(recording.document)
    assert_rows_add_up(recording.profile)
    if setup == EXACT:
        rest = recording.document["without_stack"]
        assert rest["allocated_bytes"] == 1000 * rest["allocated_blocks"] > 0
        text = heaptally("report", "--view", "allocations", recording.profile).stdout
        assert "without a stack" in text and "minus" not in text


def test_growth_by_another_thread_counts_for_the_blocks_origin(tmp_path):
    command = [build("turnover.c"), "grow_elsewhere", 1_000_000]
    recording = track(tmp_path, EXACT, *command, options={"realloc": "origin"})
    [maker] = [thread for thread in recording.document["threads"] if thread["name"] == "maker"]
    [stack] = report(recording.profile, "--thread", "maker")["stacks"]
    for row in maker, stack:
        assert (row["allocated_bytes"], row["live_bytes"]) == (1_000_000, 1_000_000)


@pytest.mark.parametrize(
    "setup, options, expected",
    [(EXACT, {"min_size": 1000}, 200), (COUNT, {"interval": "1GiB"}, None)],
    ids=["min-size", "count"],
)
def test_a_threads_bytes_at_the_peak_are_right_or_unknown(tmp_path, setup, options, expected):
    recording = track(tmp_path, setup, build("turnover.c"), "grow_elsewhere", 0, options=options)
    groups = report(recording.profile, "--by", "thread")["groups"]
    assert [row["bytes_at_peak"] for row in groups if row["name"] == "maker"] == [expected]
