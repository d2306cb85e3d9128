"""Moments, windows and what rose, on programs whose story is known."""

import gzip
import math
import os
import re
import signal
from collections import defaultdict
from datetime import datetime
from statistics import fmean

import event_log
import pytest
from event_log import RATE, skipping
from reports import MEBIBYTE, document, groups
from serving import serve
from support import MODES, PRELOAD, ROOT, heaptally, record, run, tool

SEEDS = range(1, 1 + int(os.environ.get("TEST_SEED_COUNT", 4)))
WEEK = 7 * 24 * 3600
KILLED = -signal.SIGKILL


def tell(directory, story, mode="exact", **options):
    program = skipping("time/stories.c")
    return record(directory, program, story, mode=mode, flags=["--seed", 1], **options)


def live_at(seconds, profile):
    return groups("live_bytes", "-n", 9, "--at", f"{seconds:.6f}s", profile)


@pytest.fixture(scope="module")
def rectangles(tmp_path_factory):
    return tell(tmp_path_factory.mktemp("rectangles"), "rectangles")


@pytest.mark.parametrize("mode", MODES)
def test_rectangles_are_no_triangles(tmp_path, mode):
    profile = tell(tmp_path, "rectangles", mode)
    first, second = {"first": 100 * MEBIBYTE}, {"second": 50 * MEBIBYTE}
    moments = {9: {}, 11: first, 19: first, 30: {}, 41: second, 59: second, 65: {}}
    assert {seconds: live_at(seconds, profile) for seconds in moments} == moments
    history = document("report", profile)["history"]
    assert history[0]["time_ms"] == 0 and 70_000 <= history[-1]["time_ms"] < 71_000
    for before, after in zip(history, history[1:]):
        is_level = before["live_bytes"] == after["live_bytes"]
        assert is_level or after["time_ms"] - before["time_ms"] < 1000


def test_each_view_of_a_window(rectangles):
    window = ["--from", "15s", "--to", "45s", rectangles]
    assert groups("bytes_at_peak", "--view", "peak", *window) == {"first": 100 * MEBIBYTE}
    assert groups("allocated_bytes", "--view", "allocated", *window) == {"second": 50 * MEBIBYTE}
    assert groups("allocated_blocks", "--view", "allocations", *window) == {"second": 1}
    assert groups("live_bytes", "--view", "live", *window) == {}
    rates = {"first": -100 * MEBIBYTE / 30, "second": 50 * MEBIBYTE / 30}
    assert groups(RATE, "--view", "growth", *window) == pytest.approx(rates, abs=1)
    assert groups("bytes_at_peak", "--last", "40s", rectangles) == {"second": 50 * MEBIBYTE}


def test_every_way_to_write_a_time(rectangles):
    start_ms = document("report", rectangles)["process"]["start_unix_ms"]
    clock = datetime.fromtimestamp(start_ms / 1000 + 50)
    for time in "50s", "0.8m", "-20s", f"{clock:%H:%M:%S}", f"{clock:%Y-%m-%dT%H:%M:%S}":
        assert groups("live_bytes", "--at", time, rectangles) == {"second": 50 * MEBIBYTE}, time


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--at 2m", r"outside the run, which spans 0s to 70\.\d+s"),
        ("--from -2m", "outside the run"),
        ("--at soon", "not a time"),
        ("--last 0s", "--last: '0s' is not"),
        ("--from 20s --to 10s", "the window is empty"),
        ("--at 1s --last 5s", "cannot go with"),
        ("--at 1s --view allocated", "a moment has only the live view"),
        ("--last 5s --view temporary", "but not temporary"),
    ],
)
def test_what_cannot_be_answered_is_refused(rectangles, flags, message):
    result = heaptally("report", *flags.split(), rectangles, status=2)
    assert re.search(message, result.stderr) and not result.stdout


def test_every_format_and_the_server_show_the_moment(tmp_path, rectangles):
    folded = heaptally("report", "--at", "50s", "--format", "folded", rectangles).stdout
    assert re.fullmatch(rf".*;second {50 * MEBIBYTE}\n", folded)
    heaptally("report", "--at", "50s", "-o", tmp_path / "at.pb.gz", rectangles)
    top = run(tool("go"), "tool", "pprof", "-top", "-symbolize=none", tmp_path / "at.pb.gz").stdout
    assert re.search(r"50MB +100%.* second", top) and "first" not in top
    assert "Live at 50.0 s" in heaptally("report", "--at", "50s", rectangles).stdout
    assert "Live at 50.0 s" in heaptally("report", "--at=50s", "--format=html", rectangles).stdout
    with serve(rectangles) as server:
        assert "Live at 50.0 s" in server.text("/report?at=50s")
        assert "from 15.0 s to 45.0 s" in server.text("/report?from=15s&to=45s")
        assert "in the last 40.0 s" in server.text("/report?last=40s")
        assert b"second" in gzip.decompress(server.request("/debug/pprof/heap?at=50s").body)
        assert "outside the run" in server.text("/report?at=2m", status=400)
        assert "not a time" in server.text("/report?from=soon", status=400)


@pytest.mark.parametrize("name", ["v1-finished.tally", "v1-unfinished.tally"])
def test_a_profile_of_the_first_release_says_what_it_lacks(name):
    profile = ROOT / "tests/samples" / name
    assert "lacks the history" in heaptally("report", "--last", "1s", profile, status=2).stderr
    assert "An earlier version" in heaptally("report", "--view", "growth", profile).stdout
    assert {point["highest_bytes"] for point in document("report", profile)["history"]} == {None}


def test_several_processes_share_one_clock(tmp_path, rectangles):
    profiles = [rectangles, tell(tmp_path, "idle", status=KILLED)]
    starts = [document("report", path)["process"]["start_unix_ms"] / 1000 for path in profiles]
    moment = f"{datetime.fromtimestamp(starts[1] + 20):%Y-%m-%dT%H:%M:%S}"
    assert groups("live_bytes", "--at", moment, *profiles)["runaway"] == 150_000_000
    assert "at its end" not in heaptally("report", "--at", moment, *profiles).stdout


def test_large_blocks_of_a_busy_hour_begin_and_end_where_they_did(tmp_path):
    profile = tmp_path / "out.tally"
    output = heaptally("run", "-q", "-o", profile, "--", skipping("time/stories.c"), "vectors")
    history = document("report", profile)["history"]
    for line, size in zip(output.stdout.splitlines(), [1, 1, 64], strict=True):
        before, born, dying, dead = map(float, line.split())
        times = before - 1e-5, born + 1e-5, dying - 1e-5, dead + 1e-5
        seen = [live_at(time, profile).get("first", 0) / MEBIBYTE for time in times]
        assert seen == [0, size, size, 0]
    assert max(point["live_bytes"] for point in history) > 64 * MEBIBYTE


@pytest.mark.parametrize("mode", MODES)
def test_the_last_minute_of_a_week(tmp_path, mode):
    profile = tell(tmp_path, "week", mode, status=KILLED)
    for seconds_left, steps in (41, 0), (37.5, 1), (22, 5), (17.5, 6), (5, 9), (2, 10):
        held = live_at(WEEK - seconds_left, profile).get("runaway", 0)
        assert held == pytest.approx(steps * 64 * MEBIBYTE, rel=0.01 if mode == "exact" else 0.25)
    report = document("report", "--view", "growth", profile)
    times = [point["time_ms"] for point in report["history"]]
    assert all(b - a <= 1500 for a, b in zip(times, times[1:]) if b > (WEEK - 60) * 1000)
    (rise,) = report["last_minute"]
    assert rise["frame"]["function"] == "runaway" and not rise["has_stopped"]
    assert rise["from_ms"] / 1000 == pytest.approx(WEEK - 40, abs=1)
    assert rise["risen_bytes"] == pytest.approx(640 * MEBIBYTE, rel=0.1)
    rises = [(rise["frame"]["function"], rise["has_stopped"]) for rise in report["rises"]]
    assert rises[:2] == [("runaway", False), ("cache", True)]
    assert list(groups(RATE, "--view", "growth", profile)) == ["slow_leak"]
    lead = heaptally("report", profile).stdout.split("\n\n")[1]
    assert re.match(r"Grew in the last minute before the kill\n.*runaway.* s before the end", lead)


def test_a_process_that_was_idle_before_the_kill_is_not_growing(tmp_path):
    report = document("report", "--view", "growth", tell(tmp_path, "idle", status=KILLED))
    assert report["totals"][RATE] == 0 and report["history"][-1]["time_ms"] >= 60_000
    (rise,) = report["rises"]
    assert rise["risen_bytes"] == 150_000_000 and rise["has_stopped"]
    assert rise["to_ms"] == pytest.approx(15_000, abs=1000)


def test_a_kill_that_nobody_saw_has_no_known_time(tmp_path):
    environment = {"LD_PRELOAD": PRELOAD, "HEAPTALLY_OUTPUT": tmp_path / "out.tally"}
    run(skipping("time/stories.c"), "idle", env=environment, status=KILLED)
    text = heaptally("report", "--view", "growth", tmp_path / "out.tally").stdout
    assert "It may have been idle" in text


@pytest.mark.parametrize("story", ["threads", "haystack"])
def test_a_leak_has_its_site_however_it_is_spread(tmp_path, story):
    profile = tell(tmp_path, story)
    expected = {"slow_leak": pytest.approx(2000, rel=0.1)}
    growth = ["--view", "growth", "-n", 9, profile]
    assert groups(RATE, *growth) == expected
    assert document("report", *growth)["without_stack"][RATE] == 0
    window = ["-n", 9, "--from", "300.5s", "--to", "500.5s", profile]
    survivors = groups("live_bytes", "--view", "live", *window)
    assert survivors == {"slow_leak": pytest.approx(400_000, rel=0.1)}
    assert groups(RATE, "--view", "growth", *window)["slow_leak"] == expected["slow_leak"]
    assert live_at(700.5, profile)["slow_leak"] == pytest.approx(1_400_000, rel=0.1)


def test_a_site_of_many_small_stacks_has_no_bias_between_readings(tmp_path):
    profile = tell(tmp_path, "crowd")
    held = [live_at(seconds + 0.5, profile)["ring"] for seconds in range(101, 900, 133)]
    assert fmean(held) == pytest.approx(4096 * 2000, rel=0.04)
    assert groups(RATE, "--view", "growth", "-n", 9, profile) == {}


def test_the_survivors_of_a_site_that_frees_nearly_everything(tmp_path):
    window = ["--view", "live", "--from", "4s", "--to", "16s", tell(tmp_path, "requests")]
    assert groups("live_bytes", *window) == {"slow_leak": pytest.approx(1_200_000, rel=0.05)}


STEPS = 2000
QUESTIONS = [(333,), (810,), (1777,), (100, 300), (700, 900), (1500, 1990)]


@pytest.fixture(scope="module")
def truths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("log")
    event_log.record_service(directory, STEPS, "count", 1, directory / "log")
    log = event_log.read_log(directory / "log")
    return {question: event_log.true_answers(log, question) for question in QUESTIONS}


@pytest.mark.parametrize("mode", MODES)
def test_estimates_agree_with_a_log_of_every_block(tmp_path, truths, mode):
    """Both the readings and the lives have been thinned, and most accounts are only sampled."""
    estimates = defaultdict(list)
    for seed in SEEDS:
        profile = event_log.record_service(tmp_path, STEPS, mode, seed)
        for question, truth in truths.items():
            answers = event_log.answers(profile, question)
            for key in truth:
                estimates[question, key].append(answers.get(key, (0, 0)))
    covered, shares_off = [], []
    for (question, key), pairs in estimates.items():
        true = truths[question][key]
        covered += [abs(value - true) <= 2 * error + 1 for value, error in pairs]
        if key[1] != RATE:
            shares_off.append(fmean(value for value, _ in pairs) / true - 1)
    print(f"{mode}: {fmean(covered):.1%} within two errors, {fmean(shares_off):+.2%} off")
    assert fmean(covered) > 0.88
    assert abs(fmean(shares_off)) < 0.06 / math.sqrt(len(SEEDS))
    if mode == "exact":
        held = [value for value, _ in estimates[(810,), ("phase", "live_bytes")]]
        assert held == pytest.approx([8 * MEBIBYTE] * len(SEEDS), rel=0.1)


def test_a_run_of_any_length_has_a_history_of_bounded_size(tmp_path):
    """The longer run has all that the tables can take."""
    sizes = []
    for steps in 30, 3000:
        environment = {"HEAPTALLY_MODE": "exact", "HEAPTALLY_OUTPUT": tmp_path / f"{steps}.tally"}
        run(skipping("time/service.c"), steps, env={**environment, "LD_PRELOAD": PRELOAD})
        sizes.append((tmp_path / f"{steps}.tally").stat().st_size)
    assert sizes[1] - sizes[0] < 5 * MEBIBYTE
