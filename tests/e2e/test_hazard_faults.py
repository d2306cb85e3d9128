"""Failing system calls, sandboxes, kills at any moment, readers at any moment, and data races."""

import array
import itertools
import os
import random
import shutil
import signal
import time

import pytest

from hazards import (
    COUNT,
    EXACT,
    FIGURES,
    SAMPLE,
    SETUPS,
    WITH_EVERY_STACK,
    assert_site,
    assert_sound,
    build,
    build_library,
    each,
    observe,
    track,
    with_variables,
)
from support import PROGRAMS, ROOT, heaptally, report, run, started, tool

each_mode = each([EXACT, COUNT, SAMPLE])


def meddle_in_turn(directory, setup, action, stride=1):
    """Runs every_system_call.c once for each call of the runtime, and yields each result."""
    profile = directory / "out.tally"
    shutil.copy(build_library("plugin.c"), directory / "plugin.so")
    host = [*with_variables(setup.environment(profile)), build("every_system_call.c")]
    injector = build("inject.c")
    for ordinal in itertools.count(1, stride):
        profile.unlink(missing_ok=True)
        result = run(injector, action, ordinal, *host, "./plugin.so", cwd=directory, status=None)
        if "call " not in result.stdout:
            assert (result.returncode, result.stdout) == (7, "done\n") and ordinal > 50
            return
        yield result, report(
            profile, "--view", "allocations", "--by", "function", "-n", "3"
        ) if profile.exists() else None


def assert_claims_no_more_than(document, whole):
    """An incomplete profile warns, and its figures are those of a part of the run."""
    assert any("incomplete" in warning for warning in document["warnings"])
    totals = document["totals"]
    assert 0 <= totals["live_bytes"] <= totals["peak_bytes"] <= totals["allocated_bytes"]
    if document["process"]["mode"] == "sample":
        return
    for name in FIGURES:
        assert 0 <= totals[name] <= whole["totals"][name], name
    for group in document["groups"]:
        assert group["name"] != "leaf" or group["allocated_blocks"] <= 512


@pytest.mark.parametrize(
    "setup, action, stride",
    [(WITH_EVERY_STACK[1], "fail", 1), (EXACT, "keep_failing", 5), (SAMPLE, "fail", 1)],
    ids=str,
)
def test_each_system_call_of_the_runtime_fails_in_turn(tmp_path, setup, action, stride):
    shutil.copy(build_library("plugin.c"), tmp_path / "plugin.so")
    host = [build("every_system_call.c"), "./plugin.so"]
    whole = track(tmp_path, setup, *host, cwd=tmp_path, status=7).document
    incomplete_count = 0
    for result, document in meddle_in_turn(tmp_path, setup, action, stride):
        assert result.returncode == 7 and "done\n" in result.stdout, result
        is_whole = document and document["process"]["complete"]
        # Where every call fails, so does the warning.
        assert len(result.stderr.splitlines()) == (not is_whole and action == "fail"), result
        assert not document or document["process"]["state"] == "exited", result
        if is_whole and setup.has_every_stack:
            leaf = [group for group in document["groups"] if group["name"] == "leaf"]
            assert [group["allocated_blocks"] for group in leaf] == [512], result
        if document and not is_whole:
            assert_claims_no_more_than(document, whole)
            incomplete_count += 1
    assert incomplete_count


def test_a_kill_at_a_system_call_leaves_no_broken_profile(tmp_path):
    for result, document in meddle_in_turn(tmp_path, EXACT, "kill", stride=3):
        assert result.returncode == 0
        assert not document or document["process"]["complete"]


@each(SETUPS)
def test_a_filter_that_kills_for_mincore(tmp_path, setup):
    command = [build("filtered.c"), "inherited", build("growing.c")]
    recording = track(tmp_path, setup, *command)
    assert (recording.result.stdout, recording.result.stderr) == ("done\n", "")
    assert_sound(recording.document)
    (tmp_path / "free").mkdir()
    unfiltered = track(tmp_path / "free", setup, build("growing.c")).document["totals"]
    own_bytes = recording.document["totals"]["own_bytes"]
    assert own_bytes == pytest.approx(unfiltered["own_bytes"], rel=0.3, abs=100_000)


def test_a_host_that_forbids_itself_to_open_files(tmp_path):
    recordings = observe(tmp_path, build("filtered.c"), "itself")
    assert_site(recordings, "leaf", allocated_blocks=4096)


def kill_busy_host(tmp_path, setup, delay):
    """Returns the profile, and the blocks that the threads are known to have freed and kept."""
    profile, progress = tmp_path / "out.tally", tmp_path / "progress"
    profile.unlink(missing_ok=True)
    progress.write_bytes(bytes(32))
    with started(build("busy.c"), progress, env=setup.environment(profile)) as process:
        assert process.stdout.readline() == "ready\n"
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGKILL)
    counts = array.array("q", progress.read_bytes())
    return profile, sum(counts[0::2]), sum(counts[1::2])


@each(SETUPS)
def test_forty_kills_at_random_moments(tmp_path, setup):
    moments = random.Random(str(setup))
    in_flight = 2  # One event for each thread.
    for _ in range(40):
        profile, freed, kept = kill_busy_host(tmp_path, setup, moments.random() ** 3 * 0.005)
        document = report(profile, "--by", "function", "-n", "5")
        assert_sound(document, state="killed")
        workers = [thread for thread in document["threads"] if thread["name"] == "worker"]
        sums = {name: sum(thread[name] for thread in workers) for name in FIGURES}
        if setup != SAMPLE:
            assert 0 <= sums["allocated_blocks"] - freed - kept <= in_flight
            assert 0 <= sums["live_bytes"] - kept * 1000 <= in_flight * 1000
        if setup.has_every_stack:
            blocks = {group["name"]: group["allocated_blocks"] for group in document["groups"]}
            assert 0 <= blocks.get("kept", 0) - kept <= in_flight
            assert 0 <= blocks.get("leaf", 0) - freed <= in_flight


@each_mode
def test_reading_while_threads_allocate_and_are_folded(tmp_path, setup):
    profile = tmp_path / "out.tally"
    environment = setup.environment(profile, interval=1000)
    with started(build("coming_and_going.c"), env=environment) as process:
        assert process.stdout.readline() == "ready\n"
        readings = 0
        while readings < 15:
            document = report(profile, "-n", "20")
            assert_sound(document, state="running")
            for figures in [document["totals"], *document["threads"], *document["stacks"]]:
                assert min(figures[name] for name in FIGURES) >= 0
            assert document["totals"]["live_bytes"] < 2 * 200 * 50_000
            readings += any(thread["thread_count"] > 1 for thread in document["threads"])
        heaptally("snapshot", profile, "-o", tmp_path / "moment.tally")
        assert process.communicate() == ("", "")
    assert_sound(report(profile))


@pytest.fixture(scope="module")
def races(tmp_path_factory):
    program = tmp_path_factory.mktemp("races") / "races"
    listing = (ROOT / "src/runtime/core-folders.txt").read_text().splitlines()
    folders = [line for line in listing if not line.startswith("#")]
    sources = [path for folder in folders for path in (ROOT / "src" / folder).rglob("*.c")]
    includes = [f"-I{path}" for path in (ROOT / "src", ROOT / "include", PROGRAMS)]
    flags = ["-fsanitize=thread", "-O1", "-g1", "-D_GNU_SOURCE", "-fno-strict-aliasing", *includes]
    run(tool("gcc"), *flags, PROGRAMS / "hazards/races.c", *sources, "-o", program)
    return program


@pytest.mark.parametrize(
    "setup, realloc", [(EXACT, "caller"), (COUNT, "origin"), (SAMPLE, "caller")], ids=str
)
def test_the_tracker_under_thread_sanitizer(tmp_path, races, setup, realloc):
    environment = setup.environment(tmp_path / "out.tally", interval=5000, realloc=realloc)
    environment.update(LD_PRELOAD="", TSAN_OPTIONS=f"hard_rss_limit_mb={4 << 10}")
    # The sanitizer reserves terabytes, and needs them at fixed addresses.
    result = run(tool("setarch"), "-R", races, env=environment, preexec_fn=None)
    assert result.stderr == ""
