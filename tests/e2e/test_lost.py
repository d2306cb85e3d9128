"""run --find-lost, against known answers and against Memcheck."""

import platform
import re
from collections import Counter

import pytest
from allocators import ALLOCATORS
from support import HEAPTALLY, PRELOAD, build, heaptally, record, report, run, site_of, tool

# Bytes and blocks.
SHAPES_LOST = {
    "lose_list": (2400, 100),
    "lose_cycle": (168, 7),
    "lose_behind_freed": (2002, 2),
    "lose_past_the_end": (1000, 1),
    "lose_large": (200_000, 1),
    "lose_empty": (0, 1),
    "lose_in_gone_thread": (1003, 1),
    "lose_in_gone_plugin_storage": (1004, 1),
    "lose_in_unmapped": (1005, 1),
    "lose_before_free_chunk": (6000, 2),
    "lose_last": (1006, 1),
}


def shapes(ending, *flags):
    return [build("scan/shapes.c", *flags), ending, build("scan/plugin.c", "-shared", "-fPIC")]


def exits(*flags):
    """Lazy binding alone would overflow its small signal stack."""
    return build("scan/exits.c", "-Wl,-z,now", *flags)


def memcheck(*command):
    """The bytes and blocks that are definitely or indirectly lost, and the log."""
    options = ["--leak-check=full", "--show-leak-kinds=definite,indirect", "--num-callers=4"]
    log = run(tool("valgrind"), *options, *command).stderr
    summary = re.findall(r"(?:definitely|indirectly) lost: ([\d,]+) bytes in ([\d,]+) blocks", log)
    return total(tuple(int(figure.replace(",", "")) for figure in row) for row in summary), log


def total(pairs):
    return tuple(map(sum, zip(*pairs)))


def lost_by_site(profile):
    lost_bytes, lost_blocks = Counter(), Counter()
    for stack in report("--view", "lost", profile)["stacks"]:
        lost_bytes[site_of(stack).get("function")] += stack["lost_bytes"]
        lost_blocks[site_of(stack).get("function")] += stack["lost_blocks"]
    return {site: (lost_bytes[site], blocks) for site, blocks in lost_blocks.items() if blocks}


def scan(directory, *command, flags=()):
    return record(directory, *command, flags=["--find-lost", *flags])


def test_agrees_with_memcheck(tmp_path):
    # Memcheck's heap lies so low that stray numbers would point into the large block.
    command = shapes("exit", "-DLARGE_BYTES=5000")
    lost = lost_by_site(scan(tmp_path, *command))
    expected, log = memcheck(*command)
    assert total(lost.values()) == expected
    assert set(re.findall(r": ((?:lose|hold)_\w+) \(", log)) == set(lost) == set(SHAPES_LOST)


def test_agrees_with_memcheck_on_the_leaks_of_perl(tmp_path):
    command = [tool("perl"), "-e", "my %table = map { $_ => [1] } 1 .. 1000"]
    lost = total(lost_by_site(scan(tmp_path, *command)).values())
    assert lost[1] > 10 and lost == memcheck(*command)[0]


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
@pytest.mark.parametrize("ending", ["return", "exit", "_exit"])
def test_shapes_and_roots(tmp_path, ending, optimization):
    assert lost_by_site(scan(tmp_path, *shapes(ending, optimization))) == SHAPES_LOST


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_other_allocators(tmp_path, allocator):
    lost = lost_by_site(scan(tmp_path, *shapes("exit", *ALLOCATORS[allocator])))
    if allocator == "tcmalloc":  # It leaks a word of its own when it starts.
        assert lost.pop(None) == (8, 1)
    assert lost == SHAPES_LOST


@pytest.mark.parametrize("flags", [["--min-size", "1k"], ["--mmap"], ["--realloc", "origin"]])
def test_totals_hold_under_other_options(tmp_path, flags):
    totals = report("--view", "lost", scan(tmp_path, *shapes("return"), flags=flags))["totals"]
    assert (totals["lost_bytes"], totals["lost_blocks"]) == (215_588, 118)


@pytest.mark.parametrize(
    "scene",
    "sleepers first_thread_gone many_exits unreadable undumpable on_coroutine by_error "
    "on_small_stack reused long_list".split(),
)
def test_awkward_exits(tmp_path, scene):
    assert lost_by_site(scan(tmp_path, exits(), scene)) == {"lose_one": (1234, 1)}


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_threads_that_block_signals_and_keep_reallocating(tmp_path, allocator):
    for _ in range(6):
        lost = lost_by_site(scan(tmp_path, exits(*ALLOCATORS[allocator]), "busy"))
        assert lost == {"lose_one": (1234, 1)}


@pytest.mark.parametrize("scene", ["forked", "cloned"])
def test_a_child_searches_the_blocks_that_it_inherited(tmp_path, scene):
    parent = scan(tmp_path, exits(), scene)
    (child,) = tmp_path.glob("out.*.tally")
    assert lost_by_site(parent) == {"lose_one": (1234, 1)}
    assert lost_by_site(child) == {"lose_one": (1234, 1)}


@pytest.mark.parametrize(
    "scene, mode, reason",
    [
        ("unstoppable", "exact", "did not stop"),
        ("no_memory", "exact", "memory"),
        ("no_descriptors", "exact", "no file descriptor left"),
        ("untracked", "exact", "untracked code"),
        ("unreadable", "count", "needs exact mode"),
    ],
)
def test_a_scan_that_cannot_be_right_says_why_and_passes_no_check(tmp_path, scene, mode, reason):
    profile = tmp_path / "out.tally"
    variables = dict(HEAPTALLY_OUTPUT=profile, HEAPTALLY_FIND_LOST=1, HEAPTALLY_MODE=mode)
    stderr = run(exits(), scene, env=dict(LD_PRELOAD=PRELOAD, **variables)).stderr
    assert re.search(f"did not scan for lost blocks: .*{reason}", stderr)
    assert "not scanned" in heaptally("check", "--max-lost", "1g", profile, status=2).stderr


def test_the_variable_alone_selects_exact_mode_and_check_names_the_site(tmp_path):
    profile = tmp_path / "out.tally"
    variables = dict(LD_PRELOAD=PRELOAD, HEAPTALLY_OUTPUT=profile, HEAPTALLY_FIND_LOST=1)
    run(exits(), "unreadable", env=variables)
    heaptally("check", "--max-lost", "1234", profile)
    assert "lose_one" in heaptally("check", "--max-lost", "1233", profile, status=1).stdout


@pytest.mark.parametrize(
    "command",
    [
        ["sqlite3", ":memory:", "create table t(a); insert into t values (1); select * from t"],
        ["python3", "-c", "import json, ssl, threading as t; t.Thread(target=print).start()"],
        ["lua5.4", "-e", "t = {} for i = 1, 1e4 do t[i] = {i} end os.exit(0)"],
    ],
    ids=lambda command: command[0],
)
def test_real_programs_lose_nothing(tmp_path, command):
    profile = scan(tmp_path, tool(command[0]), *command[1:])
    assert "Nothing was lost" in heaptally("report", "--view", "lost", profile).stdout


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_blocks_that_are_held_in_unusual_ways_are_not_lost(tmp_path, allocator):
    program = build("scan/unusual_holds.cpp", *ALLOCATORS[allocator])
    assert lost_by_site(scan(tmp_path, program)) == {"lose_empty_blocks()": (0, 1000)}
    assert (
        "lose_empty_blocks" in heaptally("report", "--view", "lost", tmp_path / "out.tally").stdout
    )


def test_untouched_address_space_is_not_read(tmp_path):
    """Each read of the page table covers 4 MiB, so 64 GiB would take 16,384."""
    log = tmp_path / "calls"
    command = [HEAPTALLY, "run", "-q", "--find-lost", "-o", tmp_path / "out.tally", "--"]
    trace = [tool("strace"), "-f", "-o", log, "-e", "trace=pread64,ioctl"]
    run(*trace, *command, build("scan/unusual_holds.cpp"), "reserve", preexec_fn=None)
    assert lost_by_site(tmp_path / "out.tally") == {"lose_empty_blocks()": (0, 1000)}
    kernel_can_skip = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (6, 7)
    assert log.read_text().count("pread64") < (4000 if kernel_can_skip else 20000)


@pytest.mark.parametrize(
    "scene, status, reason",
    [("raw_exit", 0, "without calling libc's exit"), ("kill", -9, "killed")],
)
def test_a_scan_that_never_ran_is_explained_by_run_and_by_report(tmp_path, scene, status, reason):
    profile = tmp_path / "out.tally"
    command = ["run", "-q", "--find-lost", "-o", profile, build("scan/unusual_holds.cpp"), scene]
    warning = heaptally(*command, status=status).stderr
    refusal = heaptally("report", "--view", "lost", profile, status=2).stderr
    assert "not scanned" in warning and reason in warning
    assert reason in refusal and "record it with" not in refusal
