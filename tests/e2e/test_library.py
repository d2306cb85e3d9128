"""The C API. The programs state their own figures; these tests add what is seen from outside."""

import gzip
import json
import re

import pytest
from library import linked, shared, static
from support import MODES, build, record, report, run, site_of, started, sum_at, wait_until

EXACT_TOTALS = ["exact", "count"]


def scenario(source, name, directory, mode="exact", library="heaptally", **variables):
    variables = {f"HEAPTALLY_{key.upper()}": value for key, value in variables.items()}
    program = linked(source, library)
    return run(program, name, cwd=directory, env={"HEAPTALLY_MODE": mode, **variables})


@pytest.mark.parametrize("mode", EXACT_TOTALS)
@pytest.mark.parametrize(
    "name", "reports thread_peak other_threads labels label_limits pauses resets forks".split()
)
def test_usage(tmp_path, name, mode):
    assert scenario("usage.c", name, tmp_path, mode).stderr == ""
    assert not list(tmp_path.iterdir()), "no file unless one is named"


@pytest.mark.parametrize("mode", EXACT_TOTALS)
@pytest.mark.parametrize("name", ["reports", "thread_peak", "label_limits", "pauses", "resets"])
def test_reports_count_the_same_under_run(tmp_path, name, mode):
    record(tmp_path, linked("usage.c"), name, mode=mode)


def test_a_thread_that_loses_the_race_to_start_is_tracked(tmp_path):
    for _ in range(10):
        scenario("usage.c", "racing_starts", tmp_path)


def test_samples_are_weighted_by_bytes_with_a_seed_for_each_thread(tmp_path):
    scenario("usage.c", "samples", tmp_path, "sample", interval="32k", seed=1)


@pytest.mark.parametrize("name", ["before_start", "bad_arguments", "other_versions", "no_memory"])
def test_errors_are_codes(tmp_path, name):
    scenario("arguments.c", name, tmp_path)


def test_a_limit_warns_once_at_three_quarters(tmp_path):
    (warning,) = scenario("arguments.c", "limits", tmp_path).stderr.splitlines()
    assert re.fullmatch("heaptally: 750 bytes .* 75% .* 1000 bytes", warning)


def test_labels_reach_the_profile(tmp_path):
    scenario("usage.c", "labels", tmp_path, "count", output="out.tally")
    groups = report("--by", "label", "--view", "live", tmp_path / "out.tally")["groups"]
    live = {group["name"]: group["live_bytes"] for group in groups}
    assert (live["lexer"], live["parser"], live["tenant 7"]) == (2 << 20, 10, 15)


def test_a_reset_reaches_the_profile(tmp_path):
    scenario("usage.c", "resets", tmp_path, output="out.tally")
    document = report(tmp_path / "out.tally")
    totals = document["totals"]
    assert (totals["live_bytes"], totals["peak_bytes"], totals["allocated_bytes"]) == (100, 107, 7)
    assert sum_at(document, "resets", "allocated_bytes") == 7
    assert sum_at(document, "resets", "max_bytes") == 107


@pytest.mark.parametrize("mode", EXACT_TOTALS)
def test_a_linked_tracker_is_read_by_pid(tmp_path, mode):
    with started(linked("usage.c"), "waits", cwd=tmp_path, env={"HEAPTALLY_MODE": mode}) as process:
        assert process.stdout.readline() == "ready\n"
        threads = report("--pid", process.pid)["threads"]
    assert [(thread["name"], thread["live_bytes"]) for thread in threads] == [("ingest", 4001)]


def test_a_snapshot_outlives_its_blocks(tmp_path):
    printed = scenario("snapshots.c", "tables", tmp_path).stdout
    assert re.search(r" 300  0x200000000  cache \(tid \d+\)\n +at /.*/snapshots\+0x", printed)
    document = report(tmp_path / "snapshot.tally")
    assert document["process"]["state"] == "running"
    assert sum_at(document, "hold", "live_bytes") == 340
    assert sum_at(document, "spike", "bytes_at_peak") == 5000


def test_snapshots_lose_no_event(tmp_path):
    scenario("snapshots.c", "while_others_allocate", tmp_path)


@pytest.mark.parametrize("mode", EXACT_TOTALS)
def test_pages_that_were_only_read_are_not_own_memory(tmp_path, mode):
    scenario("snapshots.c", "reading_takes_no_memory", tmp_path, mode)


def test_a_reset_holds_against_a_busy_thread(tmp_path):
    scenario("snapshots.c", "reset_while_others_allocate", tmp_path, "count")


def test_pools_reach_the_profile_with_their_site(tmp_path):
    scenario("snapshots.c", "pools", tmp_path, "sample", output="out.tally")
    pools = report(tmp_path / "out.tally")["pools"]
    assert sorted(pool["live_bytes"] for pool in pools) == [0, 123]
    assert {(p["name"], p["frames"][0]["function"]) for p in pools} == {("arena", "make_arena")}


@pytest.mark.parametrize("mode", MODES)
def test_a_scope_is_exact_in_every_mode(tmp_path, mode):
    scenario("snapshots.c", "scopes", tmp_path, mode)
    document = report(tmp_path / "snapshot.tally")
    assert document["totals"]["allocated_bytes"] == 530
    assert sum_at(document, "spike", "allocated_bytes") == 500


@pytest.mark.parametrize("mode", EXACT_TOTALS)
@pytest.mark.parametrize("library", ["heaptally", "heaptally-malloc"])
def test_a_hook_that_allocates_does_not_recurse(tmp_path, mode, library):
    scenario("snapshots.c", "hooks", tmp_path, mode, library)


def test_removed_hooks_are_not_running(tmp_path):
    scenario("snapshots.c", "hooks_come_and_go", tmp_path, "count")


@pytest.mark.parametrize("realloc", ["caller", "origin"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("library", ["heaptally", "heaptally-malloc"])
@pytest.mark.parametrize("wrapper", ["plain", "header", "copying", "foreign", "twice"])
def test_a_wrapped_allocator_counts_once(tmp_path, wrapper, library, mode, realloc):
    options = dict(output="out.tally", interval=4096, seed=1, realloc=realloc)
    scenario("wrappers.c", wrapper, tmp_path, mode, library, **options)
    document = report(tmp_path / "out.tally")
    totals = document["totals"]

    is_hooked = library == "heaptally-malloc" and wrapper != "foreign"
    header = 16 * (is_hooked and wrapper == "header")
    is_copied = is_hooked and wrapper == "copying"
    is_resized = realloc == "origin" and not is_copied
    allocated = 20000 * (2000 + header if is_resized else 3000 + 2 * header)
    live = 500 * (2000 + header)
    if mode == "sample":
        assert totals["allocated_bytes"] == pytest.approx(allocated, rel=0.05)
        assert totals["live_bytes"] == pytest.approx(live, rel=0.3)
    else:
        assert (totals["allocated_bytes"], totals["live_bytes"]) == (allocated, live)
        assert totals["peak_bytes"] == live + 1000 * is_copied
        assert not document["process"]["unknown_frees"]
    if not is_hooked:
        assert {site_of(s)["function"] for s in document["stacks"] if s["live_bytes"]} == {"work"}


@pytest.mark.parametrize("wrapper", ["plain", "header", "copying", "foreign"])
def test_reported_moves_do_not_hold_up_the_scan_for_lost_blocks(tmp_path, wrapper):
    profile = record(tmp_path, linked("wrappers.c"), wrapper, flags=["--find-lost"])
    assert report("--view", "lost", profile)["totals"]["lost_bytes"] == 0


@pytest.mark.parametrize("host", ["bare", "shared", "static", "static malloc", "run"])
def test_all_copies_share_one_tracker(tmp_path, host):
    flags = ["-shared", "-fPIC", *static("heaptally"), "-Wl,--exclude-libs,ALL"]
    plugins = [build("library/plugin.c", *flags, f"-DCOPY={copy}") for copy in (1, 2)]
    libraries = {
        "shared": ["-Wl,--no-as-needed", *shared("heaptally")],
        "static": ["-Wl,-u,heaptally_start", *static("heaptally")],
        "static malloc": ["-Wl,-u,heaptally_start", *static("heaptally-malloc")],
    }
    program = build("library/plugin_host.c", *libraries.get(host, []))
    if host == "run":
        record(tmp_path, program, *plugins)
    else:
        run(program, *plugins, env={"HEAPTALLY_OUTPUT": tmp_path / "out.tally"})
    (profile,) = tmp_path.iterdir()
    groups = report("--by", "label", "--view", "live", profile)["groups"]
    assert {group["name"]: group["live_bytes"] for group in groups}["plugins"] == 111


@pytest.mark.parametrize("mode", EXACT_TOTALS)
@pytest.mark.parametrize(
    "libraries",
    [
        shared("heaptally-malloc"),
        shared("heaptally", "heaptally-malloc"),
        static("heaptally-malloc"),
        static("heaptally") + static("heaptally-malloc"),
    ],
    ids=["shared", "both shared", "static", "both static"],
)
def test_linked_hooks_count_once_alone_and_under_run(tmp_path, libraries, mode):
    program = build("library/hooked.cpp", *libraries)
    run(program, cwd=tmp_path, env={"HEAPTALLY_MODE": mode})
    profile = record(tmp_path, program, mode=mode, flags=["--always-above", "1"])
    assert list(tmp_path.iterdir()) == [profile]
    document = report(profile)
    assert document["process"]["complete"]
    assert sum_at(document, "hold", "allocated_bytes") == 1208


def test_a_fully_static_program_reports_under_run(tmp_path):
    program = build("library/wrappers.c", "-static", *static("heaptally"))
    assert report(record(tmp_path, program, "plain"))["totals"]["live_bytes"] == 1000000


@pytest.mark.parametrize("compiler, flags", [("g++", []), ("clang++", ["-fno-exceptions"])])
def test_the_cpp_header(compiler, flags):
    flags = ["-std=c++17", "-O0", "-Wextra", "-Wpedantic", "-Wshadow", *flags]
    run(build("library/containers.cpp", *flags, *shared("heaptally"), compiler=compiler))


def report_scenario(name):
    program = build("library/reports.c", *shared("heaptally-malloc", "heaptally-report"))
    return program, name


def test_reports_in_the_process_change_no_figure(tmp_path):
    result = run(*report_scenario("exports"), cwd=tmp_path, env={"HEAPTALLY_MODE": "exact"})
    assert ";hold 5000\n" in result.stdout
    assert result.stdout == (tmp_path / "r.folded").read_text()
    assert sum_at(json.loads((tmp_path / "r.json").read_text()), "hold", "live_bytes") == 5000
    assert sum_at(report(tmp_path / "r.tally"), "hold", "live_bytes") == 5000
    assert b"hold" in gzip.decompress((tmp_path / "r.pb.gz").read_bytes())
    assert "hold" in (tmp_path / "r.txt").read_text()
    assert (tmp_path / "r.html").read_text().lower().startswith("<!doctype html>")


def test_report_failures_have_a_code_and_a_sentence(tmp_path):
    run(*report_scenario("failures"), cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_dumps_are_whole_untracked_and_end_with_a_last_one(tmp_path):
    latest = tmp_path / "latest.json"
    seen = set()

    def has_seen_many():
        seen.add(latest.read_text())
        return len(seen) >= 20

    variables = {"HEAPTALLY_MODE": "exact"}
    with started(*report_scenario("dumps"), cwd=tmp_path, env=variables) as process:
        assert process.stdout.readline() == "ready\n"
        wait_until(latest.exists)
        wait_until(has_seen_many)
        assert process.communicate("\n", timeout=60) == ("", "") and process.returncode == 0
    assert {json.loads(text)["totals"]["allocated_bytes"] for text in seen} == {5000}
    last = json.loads(latest.read_text())
    assert last["totals"]["allocated_bytes"] == 5070 and len(last["threads"]) == 1
    assert list(tmp_path.iterdir()) == [latest]
