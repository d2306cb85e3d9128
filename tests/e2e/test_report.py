"""`heaptally report` on programs whose answers are known to the byte."""

import contextlib
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest
from reports import MEBIBYTE, document, groups, line_of, rows
from support import (
    HEAPTALLY,
    MODES,
    PROGRAMS,
    WORKLOADS,
    build,
    heaptally,
    record,
    run,
    site_of,
    stacks_at,
    started,
)

pytestmark = pytest.mark.sanitized

LIVE = {"fill_cache": 100_000, "xmalloc": 10_000, "copy_title": 17}
SHOP = {
    "peak": ("bytes_at_peak", {"new_page": 8 * MEBIBYTE, "fill_cache": 100_000}),
    "live": ("live_bytes", LIVE),
    "max": (
        "max_bytes",
        {"new_page": 8 * MEBIBYTE, "warm_up": 3 * MEBIBYTE + 500, "churn": 4000, **LIVE},
    ),
    "allocated": (
        "allocated_bytes",
        {"churn": 20_000_000, "new_page": 8 * MEBIBYTE, "warm_up": 3 * MEBIBYTE + 500, **LIVE},
    ),
    "allocations": (
        "allocated_blocks",
        {
            "churn": 5000,
            "fill_cache": 100,
            "new_page": 8,
            "warm_up": 2,
            "xmalloc": 2,
            "copy_title": 1,
        },
    ),
    "temporary": ("temporary_blocks", {"churn": 5000, "new_page": 1, "warm_up": 1}),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return record(tmp_path_factory.mktemp("shop"), build("report/shop.c"))


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    return record(tmp_path_factory.mktemp("workers"), build("report/workers.c"))


@pytest.mark.parametrize("view", SHOP)
def test_each_view_has_its_known_answer(shop, view):
    field, expected = SHOP[view]
    assert groups(field, "--view", view, shop) == expected
    values = [stack[field] for stack in document("report", "--view", view, shop)["stacks"]]
    assert values == sorted(values, reverse=True) and sum(values) == sum(expected.values())
    assert next(iter(expected)) in rows(heaptally("report", "--view", view, shop).stdout)[0]


def test_totals_frames_and_text_agree(shop):
    report = document("report", shop)
    assert report["totals"]["peak_bytes"] == 8 * MEBIBYTE + 100_000
    assert (report["totals"]["live_bytes"], report["totals"]["live_blocks"]) == (110_017, 103)
    assert "groups" not in report and "live_bytes_error" not in report["stacks"][0]
    top = report["stacks"][0]
    line = line_of("report/shop.c", "a page")
    assert (top["site"], top["end"], site_of(top)["line"]) == (0, "complete", line)
    names = [(frame["function"], frame["inlined"]) for frame in top["frames"][:3]]
    assert names == [("new_page", True), ("spike", False), ("main", False)]
    text = heaptally("report", shop).stdout
    assert "peak 8.10 MiB · live 107 KiB in 103 blocks" in text and "← spike ← main" in text
    assert rows(text)[0] == ["8.00", "MiB", "98.8%", "8", "new_page", f"shop.c:{line}"]


def test_groupings_add_up_and_mark_sums_of_maxima(shop):
    assert groups("live_bytes", shop, by="file") == {str(PROGRAMS / "report/shop.c"): 110_017}
    assert groups("live_bytes", shop, by="module") == {str(build("report/shop.c")): 110_017}
    assert groups("live_bytes", shop, by="thread") == {"shop": 110_017}
    assert groups("live_bytes", shop, by="label") == {None: 110_017}
    assert groups("live_bytes", shop, by="site") == groups("live_bytes", shop, by="stack") == LIVE
    by_function = document("report", "--by", "function", shop)["groups"]
    assert {g["name"] for g in by_function if g["max_is_upper_bound"]} == {"warm_up", "xmalloc"}
    table = rows(heaptally("report", "--view", "max", "--by", "function", shop).stdout)
    assert [row[0] for row in table[:2]] == ["8.00", "≤3.00"]


def test_a_row_limit_keeps_the_largest_and_counts_the_rest(shop):
    everything = document("report", "--view", "allocated", "-n", "0", shop)["stacks"]
    for limit in range(1, 10):
        report = document("report", "--view", "allocated", "-n", limit, shop)
        assert report["stacks"] == everything[:limit]
        assert report["omitted_stacks"] == max(8 - limit, 0)
    table = rows(heaptally("report", "--view", "live", "-n", "1", shop).stdout)
    assert table[1][:6] == ["9.78", "KiB", "9.1%", "2", "more", "sites"]


def test_ignore_moves_the_blame_and_focus_keeps_stacks(shop):
    unwrapped = {"fill_cache": 100_000, "load_names": 7000, "load_prices": 3000, "copy_title": 17}
    assert groups("live_bytes", "--ignore", "x*oc", shop) == unwrapped
    assert groups("live_bytes", "--ignore", "xmal", shop) == LIVE
    for pattern in "file:shop.c", "module:shop":
        assert {s["site"] for s in document("report", "--ignore", pattern, shop)["stacks"]} == {
            None
        }
    assert groups("live_bytes", "--focus", "load_n*", "--focus", "module:nil", shop) == {
        "xmalloc": 7000
    }
    assert groups("live_bytes", "--focus", "load_names", shop, by="thread") == {"shop": 7000}
    nothing = heaptally("report", "--focus", "load", shop)
    assert "No stack matches" in nothing.stdout and "whole name" in nothing.stderr


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfxmalloc\r\nload_names\r\n",
        b"# wrappers\n\n  xmalloc \t# ours\n\t\nload_names",
        b"xmalloc\rload_names\r",
        "xmalloc\r\nload_names\r\n".encode("utf-16"),
    ],
)
def test_pattern_files_are_read_as_people_save_them(shop, tmp_path, content):
    (tmp_path / "patterns").write_bytes(content)
    assert groups("live_bytes", "--ignore-file", tmp_path / "patterns", shop)["main"] == 7000


@pytest.mark.parametrize("line", [b"module:", b"leak:xmalloc", b"load_[np", b"a\0b"])
def test_a_bad_pattern_is_refused_with_its_line(shop, tmp_path, line):
    (tmp_path / "patterns").write_bytes(b"# wrappers\r\nxmalloc\r\n" + line + b"\r\n")
    result = heaptally("report", "--ignore-file", tmp_path / "patterns", shop, status=2)
    assert f"{tmp_path}/patterns:3: " in result.stderr and not result.stdout


def test_blocks_stay_with_the_thread_that_allocated_them(workers):
    live = groups("live_bytes", workers, by="thread")
    assert (live["producer"], live["worker-1"], live["worker-2"]) == (200_000, 100, 100)
    assert "consumer" not in live
    (produce,) = stacks_at(document("report", workers), "produce")
    assert (produce["live_blocks"], produce["max_bytes"]) == (400, 500_000)


def test_a_stack_is_the_sum_of_its_threads_but_for_its_maximum(workers):
    both = stacks_at(document("report", "--view", "max", workers), "work")[0]
    assert (both["allocated_bytes"], both["max_bytes"]) == (2 * MEBIBYTE, MEBIBYTE)
    assert not both["max_is_upper_bound"]
    (tid,) = [t["tid"] for t in document("report", workers)["threads"] if t["name"] == "worker-1"]
    for thread, count in ("worker-1", 1), (tid, 1), ("worker-2", 1), ("worker-*", 2):
        assert groups("allocated_bytes", "--thread", thread, workers) == {
            "work": count * (MEBIBYTE + 100)
        }
        assert groups("max_bytes", "--thread", thread, workers) == {"work": MEBIBYTE + count * 100}
    assert "no thread is called 'nil'" in heaptally("report", "--thread", "nil", workers).stderr


def bytes_by_line(profile, source):
    sites = document("report", "--by", "site", profile)["groups"]
    return {s["line"]: s["allocated_bytes"] for s in sites if s["file"] == str(PROGRAMS / source)}


@pytest.mark.parametrize(
    "compiler, flags", [("g++", []), ("g++", ["-O0"]), ("clang++", ["-stdlib=libc++"])]
)
def test_the_site_is_the_users_line_in_cpp(tmp_path, compiler, flags):
    source = "report/shop.cpp"
    profile = record(tmp_path, build(source, *flags, compiler=compiler))
    expected = {
        "the shelf": 4 * MEBIBYTE,
        "an item": 24_000,
        "the text": 4096,
        "the engine": 7000,
        "the callback": 300,
    }
    assert bytes_by_line(profile, source) == {line_of(source, k): v for k, v in expected.items()}
    top = rows(heaptally("report", profile).stdout)[0]
    assert top[-2:] == ["shop::make_shelf<int>", f"shop.cpp:{line_of(source, 'the shelf')}"]


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_the_site_is_the_users_line_in_rust(tmp_path, flags):
    source = "report/shop.rs"
    profile = record(tmp_path, build(source, *flags))
    found = bytes_by_line(profile, source)
    for mark, expected in ("the shelf", 4 * MEBIBYTE), ("the copy", 5000), ("a box", 6400):
        assert found[line_of(source, mark)] == expected
    assert found[line_of(source, "the index")] > 1000 * 16
    table = rows(heaptally("report", "--view", "allocated", profile).stdout)
    assert table[0][-2].endswith("::make_shelf") and any(
        r[-2].endswith("::Order::clone") for r in table
    )


def test_what_rust_allocates_for_itself_is_not_listed_under_its_allocator(tmp_path):
    profile = record(tmp_path, build("report/shop.rs"))
    names = groups("allocated_blocks", profile)
    assert not [name for name in names if name.lstrip("<").startswith(("alloc::", "core::"))]


def test_a_wrapper_is_pointed_out_and_only_its_stacks_in_the_view_are_counted(tmp_path):
    profile = record(tmp_path, build("report/wrapped.c"))
    live = heaptally("report", "--view", "live", profile).stdout
    assert "(largest of 2 stacks)" in live and "--ignore xmalloc" in live
    assert "(largest of 3 stacks)" in heaptally("report", "--view", "allocated", profile).stdout
    assert "--ignore" not in heaptally("report", "--ignore", "xmalloc", profile).stdout


def test_a_frame_without_a_name_can_be_pasted_as_a_pattern(tmp_path):
    profile = record(tmp_path, build("report/wrapped.c", "-s"))
    wrapper = rows(heaptally("report", "--view", "live", profile).stdout)[0][-1]
    assert wrapper.startswith("wrapped+0x")
    callers = groups("live_bytes", "--ignore", wrapper, profile)
    assert sorted(callers.values()) == [2000, 3000]
    smaller = min(callers, key=callers.get)
    assert groups("live_bytes", "--focus", smaller, profile) == {wrapper: 2000}
    assert groups("live_bytes", "--focus", "wrap*", profile) == {}
    (tmp_path / "known.txt").write_text(smaller)
    heaptally("check", "--max-live", "3000", "--suppress", tmp_path / "known.txt", profile)


@pytest.mark.parametrize("command", [["report"], ["check", "--max-live", "1G"]])
def test_a_log_of_both_streams_has_each_warning_once(tmp_path, command):
    profile = record(tmp_path, build("report/wrapped.c", "-s"))
    log = heaptally(*command, profile, stderr=subprocess.STDOUT).stdout
    assert log.count("is stripped") == 1
    assert "is stripped" in heaptally(*command, profile).stderr


@pytest.mark.parametrize("mode", ["count", "sample"])
def test_estimates_carry_their_errors(tmp_path, mode):
    profile = record(
        tmp_path, build("report/shop.c"), "100000", mode=mode, flags=["--interval", "64k"]
    )
    report = document("report", profile)
    (cache,) = stacks_at(report, "fill_cache")
    assert 2e6 < cache["live_bytes_error"] < 3e6
    assert abs(cache["live_bytes"] - 100_000_000) < 6 * cache["live_bytes_error"]
    assert ("live_bytes_error" in report["totals"]) == (mode == "sample")
    text = heaptally("report", profile).stdout
    assert re.search(r"~\S+ MiB +±\S+ MiB .* fill_cache", text) and "maxima lean high" in text


def test_blocks_without_a_stack_and_cut_stacks_are_shown_as_such(tmp_path):
    flags = ["--min-size", "2000", "--max-frames", "1"]
    profile = record(tmp_path, build("report/shop.c"), flags=flags)
    report = document("report", profile)
    assert report["without_stack"]["live_bytes"] == 100_017
    assert {stack["end"] for stack in report["stacks"]} == {"truncated"}
    text = heaptally("report", "--view", "live", "--by", "stack", profile).stdout
    assert re.search(r"97.7 KiB +90.9% +in blocks without a stack", text) and "--max-frames" in text


def test_the_lost_view_leaves_out_what_is_held(tmp_path):
    command = ["run", "-o", "a.tally", "--find-lost", build("report/hoard.c")]
    summary = heaptally(*command, cwd=tmp_path).stderr
    assert re.search(r"Unreachable at exit: 2.93 KiB\n +2.93 KiB +100%  lose ", summary)
    profile = tmp_path / "a.tally"
    assert groups("lost_bytes", "--view", "lost", profile) == {"lose": 3000}
    assert groups("lost_blocks", "--view", "lost", profile, profile, by="thread") == {"hoard": 20}
    heaptally("check", "--max-lost", "3000", profile)
    (budget,) = document("check", "--max-lost", "2999", profile, status=1)["budgets"]
    assert [(site["function"], site["value"]) for site in budget["sites"]] == [("lose", 3000)]


def test_the_mapped_view_stays_out_of_the_heap(tmp_path):
    profile = record(tmp_path, build("report/hoard.c"), flags=["--mmap"])
    report = document("report", "--view", "mapped", profile)
    (arena,) = stacks_at(report, "map_arena")
    assert (arena["mapped_bytes"], arena["live_bytes"]) == (5 * MEBIBYTE, 5 * MEBIBYTE)
    assert (arena["max_bytes"], arena["bytes_at_peak"]) == (8 * MEBIBYTE, None)
    assert report["totals"]["peak_bytes"] < MEBIBYTE and not stacks_at(report, "hold")
    assert not stacks_at(document("report", profile), "map_arena")
    top = rows(heaptally("report", "--view", "mapped", profile).stdout)[0]
    assert top[:6] == ["5.00", "MiB", "100%", "8.00", "MiB", "map_arena"]


def test_what_an_incomplete_profile_lacks_is_shown_as_such(tmp_path):
    limited = ["prlimit", "--fsize=400000", build(WORKLOADS / "churn.c"), 100000, 1]
    report = document("report", "-n", "0", record(tmp_path, *limited))
    with_stack = sum(stack["allocated_blocks"] for stack in report["stacks"])
    assert not report["process"]["complete"] and 0 < with_stack < 100000
    assert with_stack + report["without_stack"]["allocated_blocks"] == 100002


@pytest.mark.parametrize("view, option", [("lost", "--find-lost"), ("mapped", "--mmap")])
def test_a_view_that_was_not_recorded_is_refused(shop, tmp_path, view, option):
    result = heaptally("report", "--view", view, "-o", tmp_path / "out.json", shop, status=2)
    assert option in result.stderr and not list(tmp_path.iterdir())


def test_names_stay_text(tmp_path):
    program = tmp_path / os.fsdecode(b'a "b"\n\x1b[31m\xff')
    shutil.copy(build("report/workers.c"), program)
    profile = record(tmp_path, program, os.fsdecode(b"\x1b]0;x\x07\xfe</a>"))
    assert groups("live_bytes", profile, by="thread")["\x1b]0;x\x07\ufffd</a>"] == 200_000
    for grouping in "thread", "module", "stack":
        text = heaptally("report", "--by", grouping, profile).stdout.encode()
        assert b"\\x1b[31m\\xff" in text and b"\x1b" not in text


def test_home_directories_can_be_left_out(shop):
    home = str(PROGRAMS.parents[1])
    text = heaptally("report", "--strip-home", "--format", "json", shop, env={"HOME": home}).stdout
    assert home not in text and '"~/tests/programs/report/shop.c"' in text


def test_output_is_whole_or_an_error(shop, tmp_path):
    assert heaptally("report", "-o", tmp_path / "a.JSON", shop).stdout == ""
    assert (tmp_path / "a.JSON").read_text() == heaptally("report", "--format", "json", shop).stdout
    assert "No space left" in heaptally("report", "-o", "/dev/full", shop, status=2).stderr
    with open("/dev/full", "w") as full:
        assert "No space left" in heaptally("report", shop, stdout=full, status=2).stderr
    before = shop.read_bytes()
    assert "is a profile" in heaptally("report", "-o", shop, shop, status=2).stderr
    assert shop.read_bytes() == before


@pytest.mark.parametrize("trap", ["", "trap '' PIPE;"])
def test_a_closed_pipe_ends_quietly(shop, trap):
    reader, writer = os.pipe()
    os.close(reader)
    result = run(
        "sh", "-c", f'{trap} exec "$@"', "-", HEAPTALLY, "report", shop, stdout=writer, status=None
    )
    os.close(writer)
    assert result.returncode in (0, -signal.SIGPIPE) and result.stderr == ""


def on_terminal(*arguments, **environment):
    controller, terminal = pty.openpty()
    environment = {"TERM": "xterm", "NO_COLOR": "", **environment}
    with started(
        HEAPTALLY, *arguments, stdout=terminal, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        output = b""
        with open(controller, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while chunk := screen.read(4096):
                output += chunk
        assert process.wait(60) == 0
    return output.decode()


def test_colour_is_only_for_terminals_that_want_it(shop):
    assert "\x1b[1m" in on_terminal("report", shop)
    assert "\x1b[1m" not in on_terminal("report", shop, NO_COLOR="1")
    assert "\x1b" not in heaptally("report", shop).stdout


@pytest.mark.parametrize("mode", MODES)
def test_the_summary_is_one_screen(tmp_path, mode):
    command = ["run", "-o", "a.tally", "--mode", mode, "--interval", "1", build("report/shop.c")]
    summary = heaptally(*command, cwd=tmp_path).stderr
    line = line_of("report/shop.c", "a page")
    assert re.search(rf"Live at the peak\n +~?8.00 MiB +98.8%  new_page +shop.c:{line}\n", summary)
    assert re.search(r"Still allocated\n +~?97.7 KiB +90.9%  fill_cache", summary)
    assert re.search(r"Most allocations\n +~?5,000 +97.8%  churn", summary)
    assert "exited with status 0" in summary and len(summary.splitlines()) < 24


def test_the_summary_of_many_processes_is_one_screen_too(tmp_path):
    for i in range(12):
        shutil.copy(build("report/shop.c"), tmp_path / f"shop{i}")
    script = "for i in 1 2 3; do for p in ./shop*; do $p & done; done; ./shop7 20000; wait"
    summary = heaptally("run", "-o", "a.tally", "bash", "-c", script, cwd=tmp_path).stderr
    assert re.search(r"27.1 MiB +[├└] shop7  highest of 4", summary)
    assert re.search(r"and \d+ more", summary) and "Highest: ./shop7 20000" in summary
    assert "fill_cache" in summary and len(summary.splitlines()) < 24
