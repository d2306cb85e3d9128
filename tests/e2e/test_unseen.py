"""The heap is compared with the kernel's figures, and every output warns of what was not seen."""

import gzip
import json
import re
import time

import pytest
from allocators import ALLOCATORS
from attaching import attaching, await_ready, target, tell
from reports import document
from serving import serve
from support import (
    HEAPTALLY,
    MODES,
    PRELOAD,
    ROOT,
    build,
    heaptally,
    record,
    run,
    started,
    tool,
    wait_until,
)

MIB = 1 << 20
WARNING = "was not seen"


def program(*flags):
    return build("unseen/memory.c", *flags)


def warnings_of(report):
    return [warning for warning in report["warnings"] if WARNING in warning]


def assert_unseen(profile, mebibytes, cause):
    report = document("report", profile)
    assert report["totals"]["unseen_bytes"] == pytest.approx(mebibytes * MIB, abs=6 * MIB)
    assert report["totals"]["peak_resident_bytes"] >= mebibytes * MIB
    [warning] = warnings_of(report)
    assert cause in warning


def assert_explained(profile, least_resident_mebibytes):
    report = document("report", profile)
    assert warnings_of(report) == [] and report["process"]["complete"]
    assert report["totals"]["peak_resident_bytes"] >= least_resident_mebibytes * MIB
    assert report["totals"]["unseen_bytes"] < 16 * MIB


def preloaded(directory, mode="sample"):
    profile = directory / "out.tally"
    return profile, {"LD_PRELOAD": PRELOAD, "HEAPTALLY_OUTPUT": profile, "HEAPTALLY_MODE": mode}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "steps, cause",
    [
        ("map=64", "mapped itself"),
        ("small=20 map=64", "mapped itself"),
        ("map=64 unmap=64", "mapped itself"),
        ("moving=64", "mapped itself"),
        ("sbrk=64", "mapped itself"),
        ("stacks=64", "stacks"),
        ("syscall=64", "bare system call"),
    ],
)
def test_the_amount_and_the_cause(tmp_path, mode, steps, cause):
    profile, environment = preloaded(tmp_path, mode)
    run(program(), *steps.split(), env=environment)
    assert_unseen(profile, 64, cause)


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_another_allocator_does_not_explain_a_mapping(tmp_path, allocator):
    profile = record(tmp_path, program(*ALLOCATORS[allocator]), "small=20", "map=64")
    assert_unseen(profile, 64, "mapped itself")


def test_static_data_counts_only_where_it_is_touched(tmp_path):
    with_data = program("-DSTATIC_MIB=300")
    assert_unseen(record(tmp_path, with_data, "static=64"), 64, "static data")
    assert_explained(record(tmp_path, with_data, "static=1"), 1)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("step", ["fragment=96", "arenas=96", "medium=64", "aligned=64"])
def test_what_the_allocator_keeps_is_explained(tmp_path, mode, allocator, step):
    assert_explained(record(tmp_path, program(*ALLOCATORS[allocator]), step, mode=mode), 20)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "steps", ["tiny=64", "large=64", "file=64", "reserve=999 stacks=0 small=64"]
)
def test_other_ordinary_memory_is_explained(tmp_path, mode, steps):
    assert_explained(record(tmp_path, program(), *steps.split(), mode=mode), 60)


def test_the_scan_for_lost_blocks_is_not_held_against_the_program(tmp_path):
    assert_explained(record(tmp_path, program(), "tiny=64", flags=["--find-lost"]), 60)


@pytest.mark.parametrize("mode", MODES)
def test_a_forked_child_answers_only_for_its_own_memory(tmp_path, mode):
    record(tmp_path, program(), "small=64", "fork", "large=1", "fork", "map=48", mode=mode)
    child, grandchild = sorted(tmp_path.glob("out.*.tally"), key=lambda p: int(p.suffixes[1][1:]))
    assert_explained(child, 64)
    assert_unseen(grandchild, 48, "mapped itself")


def test_a_launcher_s_memory_is_not_its_successor_s(tmp_path):
    script = f"import os; held = b'1' * (99 << 20); os.execv('{program()}', ['memory'])"
    report = document("report", record(tmp_path, tool("python3"), "-c", script))
    assert report["totals"]["peak_resident_bytes"] < 16 * MIB


def test_every_output_warns(tmp_path):
    profile = tmp_path / "out.tally"
    command = ["-o", profile, program(), "map=64"]
    assert heaptally("run", *command).stderr.count(WARNING) == 1
    assert heaptally("run", "-q", *command).stderr.count(WARNING) == 1
    under_shell = heaptally("run", "-o", "/dev/null", "sh", "-c", f"{program()} map=64; exit")
    assert under_shell.stderr.count(WARNING) == 1
    for arguments in [
        ["report"],
        ["report", "--view", "growth"],
        ["report", "--format", "json"],
        ["report", "--format", "html"],
        ["diff", profile],
        ["top", "--format", "json"],
        ["check", "--max-peak", "1MiB"],
        ["check", "--max-peak", "1MiB", "--format", "json"],
    ]:
        assert WARNING in heaptally(*arguments, profile).stdout, arguments
    for arguments in [["top"], ["report", "--format", "folded"]]:
        assert WARNING in heaptally(*arguments, profile).stderr, arguments
    heaptally("report", "-o", tmp_path / "out.pb.gz", profile)
    assert WARNING.encode() in gzip.decompress((tmp_path / "out.pb.gz").read_bytes())


def test_a_running_process_is_read_from_outside(tmp_path):
    profile, environment = preloaded(tmp_path)
    with target(program(), "reserve=64", "wait", "touch=64", "wait", env=environment) as process:
        assert_explained(profile, 0)
        tell(process)
        assert_unseen(profile, 64, "mapped itself")
        assert warnings_of(document("report", "--pid", process.pid))
        with serve(tmp_path) as server:
            metrics = server.metrics()
            assert "much memory not seen" in server.text("/")
        assert metrics.value("unseen_bytes") == pytest.approx(64 * MIB, abs=2 * MIB)
        assert metrics.value("peak_resident_bytes") >= 64 * MIB


def test_run_watches_a_process_that_is_then_killed(tmp_path):
    profile = tmp_path / "out.tally"
    with started(HEAPTALLY, "run", "-o", profile, program(), "map=64", "wait", "kill") as command:
        await_ready(command)
        wait_for_readings(command.pid)
        assert "killed by SIGKILL after" in command.communicate("\n")[1]
    assert_unseen(profile, 64, "mapped itself")


def wait_for_readings(pid):
    """Until the process has made enough calls of read for two more readings."""

    def reads():
        return int(re.search(r"syscr: (\d+)", open(f"/proc/{pid}/io").read())[1])

    before = reads()
    wait_until(lambda: reads() > before + 20)


def test_an_unseen_death_has_a_last_sighting_and_no_time(tmp_path):
    profile, environment = preloaded(tmp_path)
    before = time.time()
    run(program(), "map=64", "map=16", "unmap=16", "kill", env=environment, status=-9)
    assert_unseen(profile, 80, "mapped itself")
    heading = heaptally("report", profile).stdout.splitlines()[0]
    clock, size = re.search(
        r"was killed; last seen at (.*) with ([\d.]+) MiB resident$", heading
    ).groups()
    assert before - 1 <= time.mktime(time.strptime(clock, "%Y-%m-%d %H:%M:%S")) <= time.time()
    assert 80 <= float(size) < 86


@pytest.mark.parametrize(
    "allocator, before, during, unseen",
    [
        ("glibc", "map=64", "small=1", 64),
        ("glibc", "small=200", "map=64", 64),
        ("glibc", "arenas=64 medium=64 large=64", "small=64", 0),
        ("jemalloc", "small=64", "small=64", 0),
    ],
)
def test_attach(tmp_path, allocator, before, during, unseen):
    profile = tmp_path / "out.tally"
    steps = [*before.split(), "wait", during, "wait"]
    with target(program(*ALLOCATORS[allocator]), *steps) as process:
        with attaching(process.pid, profile) as command:
            tell(process)
            command.terminate()
            assert (WARNING in command.stderr.read()) == bool(unseen)
    if unseen:
        assert_unseen(profile, unseen, "mapped itself")
    else:
        assert_explained(profile, 128)


def test_the_budget_on_resident_memory(tmp_path):
    profile = record(tmp_path, program(), "map=64", mode="sample")
    heaptally("check", "--max-resident", "80MiB", profile)
    assert (
        "FAIL  resident" in heaptally("check", "--max-resident", "60MiB", profile, status=1).stdout
    )
    result = heaptally("check", "--max-resident", "60MiB", "--format", "json", profile, status=1)
    [budget] = json.loads(result.stdout)["budgets"]
    assert budget["value"] == document("report", profile)["totals"]["peak_resident_bytes"]


@pytest.mark.parametrize("name", ["v1-finished", "v1-unfinished"])
def test_an_old_profile_has_no_figures(name):
    profile = ROOT / f"tests/samples/{name}.tally"
    totals = document("report", profile)["totals"]
    assert totals["peak_resident_bytes"] is totals["unseen_bytes"] is None
    assert (
        "lacks the resident size"
        in heaptally("check", "--max-resident=1G", profile, status=2).stderr
    )


@pytest.mark.parametrize(
    "command",
    [
        ["perl", "-e", "my %h; $h{$_} = 'x' x 99 for 1 .. 300000"],
        ["xz", "-6", "-c", "/usr/bin/perl"],
        ["sort", "-S", "64M", "/usr/bin/perl"],
        ["clang", "-fsyntax-only", "-xc++", "-include", "regex", "/dev/null"],
    ],
    ids=lambda command: command[0],
)
def test_ordinary_programs_get_no_warning(tmp_path, command):
    assert_explained(record(tmp_path, tool(command[0]), *command[1:], mode="count"), 1)


def test_a_garbage_collected_heap_is_blamed_on_its_runtime(tmp_path):
    script = "const rows = []; for (let i = 0; i < 2e6; i++) rows.push({i})"
    report = document("report", record(tmp_path, tool("node"), "-e", script, mode="count"))
    [warning] = warnings_of(report)
    assert re.search(r"memory that \S*node\S* mapped itself", warning)
    assert report["process"]["complete"]
