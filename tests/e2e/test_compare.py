"""diff, merging and check: all match profiles by symbol."""

import errno
import re
import struct
from pathlib import Path

import pytest
from reports import MEBIBYTE, document, groups, line_of
from support import PRELOAD, PROGRAMS, build, heaptally, record, run, stacks_at

pytestmark = pytest.mark.sanitized

SOURCE = (PROGRAMS / "report/shop.c").read_text()
PEAK = 8 * MEBIBYTE + 100_000


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Records shop.c, or an edited copy of it under another name."""

    def record_shop(*arguments, source=None, name="shop.c", build_flags=(), **options):
        directory = tmp_path_factory.mktemp("shop")
        program = build("report/shop.c")
        if source:
            (directory / name).write_text(source)
            program = directory / "rebuilt"
            run("gcc", "-g", "-O2", *build_flags, f"-I{PROGRAMS}", directory / name, "-o", program)
        return record(directory, program, *arguments, **options)

    return record_shop


@pytest.fixture(scope="module")
def old(shop):
    return shop()


def test_two_runs_of_one_program_do_not_differ(shop, old):
    again = shop()
    assert not any(stack["allocated_bytes"] for stack in document("diff", old, again)["stacks"])
    assert "Nothing has changed" in heaptally("diff", old, again).stdout


@pytest.mark.parametrize("name, flags", [("shop.c", []), ("renamed.c", ["-O0", "-no-pie"])])
def test_a_diff_holds_across_a_rebuild_that_moves_lines(shop, old, name, flags):
    new = shop(300, 4000, 50, source="\n" * 40 + SOURCE, name=name, build_flags=flags)
    report = document("diff", "--view", "allocated", "--by", "site", old, new)
    changed = [
        (g["name"], g["before"], g["after"]) for g in report["groups"] if g["allocated_bytes"]
    ]
    assert changed == [
        ("churn", 20_000_000, 16_000_000),
        ("fill_cache", 100_000, 300_000),
        ("leak", 0, 50),
    ]
    assert [s["allocated_bytes"] for s in report["stacks"] if s["allocated_bytes"]] == [
        -4_000_000,
        200_000,
        50,
    ]
    assert report["totals"]["live_bytes"] == 200_050
    lines = {g["line"] for g in report["groups"] if g["name"] == "warm_up"}
    assert lines == {line_of("report/shop.c", f"the {n} buffer") + 40 for n in ("first", "second")}
    text = heaptally("diff", "--view", "live", old, new).stdout
    assert re.search(r"97.7 KiB +293 KiB +\+195 KiB  fill_cache", text)


def edited_shop(first, between, second):
    """shop.c with other sizes in warm_up, and a line between its two calls."""
    source = SOURCE.replace("keep(malloc(3 * MEBIBYTE))", f"keep(malloc({first}))")
    return source.replace(
        "void *second = keep(malloc(500))", f"{between}\nvoid *second = keep(malloc({second}))"
    )


def changed_sites(old, new):
    sites = document("diff", "--view", "allocated", "--by", "site", old, new)["groups"]
    return [(s["name"], s["line"], s["allocated_bytes"]) for s in sites if s["allocated_bytes"]]


def test_the_lines_of_an_edited_function_match_in_their_order(shop, old):
    new = shop(source=edited_shop(2 * MEBIBYTE, "", MEBIBYTE + 500))
    line = line_of("report/shop.c", "the first buffer")
    assert changed_sites(old, new) == [
        ("warm_up", line + 2, MEBIBYTE),
        ("warm_up", line, -MEBIBYTE),
    ]


def test_lines_that_cannot_be_matched_are_summed_with_a_remark(shop, old):
    new = shop(source=edited_shop(2 * MEBIBYTE, "\n\nfree(keep(malloc(100)));", MEBIBYTE + 500))
    assert changed_sites(old, new) == [("warm_up", None, 100)]
    assert "may cancel out: warm_up." in heaptally("diff", old, new).stdout


def test_a_change_within_the_sampling_error_is_marked(shop, old):
    new = shop(100_000, mode="count")
    sites = document("diff", "--view", "live", "--by", "function", old, new)["groups"]
    within = {site["name"]: site["within_noise"] for site in sites}
    # Almost surely without a sample, and so without an error of their own.
    assert within["xmalloc"] and within["copy_title"] and not within["fill_cache"]
    text = heaptally("diff", "--view", "live", old, new).stdout
    assert re.search(r"copy_title .*within the sampling error", text)


def test_profiles_merge_across_builds_and_modes(shop, old):
    moved = shop(200, source="\n" * 7 + SOURCE, build_flags=["-O1"])
    counted = shop(400, mode="count", flags=["--interval", "1"])
    report = document("report", old, moved, counted)
    (cache,) = stacks_at(report, "fill_cache")
    assert (cache["live_bytes"], cache["live_blocks"], cache["max_is_upper_bound"]) == (
        700_000,
        700,
        True,
    )
    assert report["totals"]["live_bytes"] == 700_000 + 3 * 10_017
    assert report["totals"]["peak_bytes"] == 24 * MEBIBYTE + 700_000
    assert report["totals"]["peak_is_upper_bound"] and report["process"]["pid"] is None
    assert [process["mode"] for process in report["processes"]] == ["exact", "exact", "count"]
    assert groups("live_bytes", old, moved, counted, by="thread") == {
        "shop": 520_034,
        "rebuilt": 210_017,
    }
    assert "peak ≤24.7 MiB" in heaptally("report", old, moved, counted).stdout


def test_functions_of_one_name_in_other_files_stay_apart_in_a_merge(shop, old):
    other = shop(5, source=SOURCE, name="other.c")
    caches = stacks_at(document("report", old, other), "fill_cache")
    assert sorted(stack["live_bytes"] for stack in caches) == [5000, 100_000]


@pytest.mark.parametrize(
    "option, value, site",
    [
        ("--max-peak", PEAK, "new_page"),
        ("--max-live", 110_017, "fill_cache"),
        ("--max-allocations", 5113, "churn"),
    ],
)
def test_a_budget_holds_to_the_byte_and_names_the_site(old, option, value, site):
    assert "FAIL" not in heaptally("check", option, value, old).stdout
    assert site in heaptally("check", option, value - 1, old, status=1).stdout
    (budget,) = document("check", option, value - 1, old, status=1)["budgets"]
    assert (budget["value"], budget["passed"], budget["sites"][0]["function"]) == (
        value,
        False,
        site,
    )


def test_a_baseline_allows_its_tolerance_and_names_what_grew(shop, old):
    new = shop(100, 4000, 5500, source="\n" + SOURCE)
    heaptally("check", "--baseline", old, old)
    heaptally("check", "--baseline", old, "--tolerance", "5%", new)
    budgets = document("check", "--baseline", old, "--tolerance", "4.9%", new, status=1)["budgets"]
    (failed,) = [budget for budget in budgets if not budget["passed"]]
    assert (failed["name"], failed["baseline"], failed["limit"]) == ("live", 110_017, 115_407)
    assert [(site["function"], site["value"]) for site in failed["sites"]] == [("leak", 5500)]


def test_suppressions_match_any_frame(old, tmp_path):
    (tmp_path / "known").write_bytes(b"\xef\xbb\xbffill_cache\r\n# through xmalloc\r\nload_*\r\n")
    flags = ["--suppress", tmp_path / "known", old]
    heaptally("check", "--max-live", "17", *flags)
    (budget,) = document("check", "--max-live", "16", *flags, status=1)["budgets"]
    assert budget["suppressed"] == 110_000
    assert [site["function"] for site in budget["sites"]] == ["copy_title"]


def test_what_the_runtime_keeps_is_shown_but_does_not_count(tmp_path):
    profile = record(tmp_path, build("report/tidy.cpp"))
    (budget,) = document("check", "--max-live", "0", profile)["budgets"]
    assert budget["kept"] == document("report", profile)["totals"]["live_bytes"] > 70_000
    assert "(kept by the system)" in heaptally("report", "--view", "live", profile).stdout


@pytest.mark.parametrize("leak", ["strdup", "fopen", "asprintf", "string"])
def test_what_a_library_hands_over_does_count(tmp_path, leak):
    profile = record(tmp_path, build("report/tidy.cpp"), leak)
    (budget,) = document("check", "--max-live", "0", profile, status=1)["budgets"]
    assert {site["function"] for site in budget["sites"]} == {"forget(char const*)"}


@pytest.fixture(scope="module")
def libc_without_symbols(tmp_path_factory):
    """The environment for a copy of libc that no installed debug file matches."""
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", libc).stdout)[1]
    copy = tmp_path_factory.mktemp("libc") / libc.name
    image = libc.read_bytes().replace(bytes.fromhex(build_id), b"\1" * (len(build_id) // 2))
    copy.write_bytes(image.replace(build_id[2:].encode(), b"0" * len(build_id[2:])))
    return f"LD_LIBRARY_PATH={copy.parent}"


def test_what_libc_keeps_is_known_without_its_debug_symbols(tmp_path, libc_without_symbols):
    command = ["env", libc_without_symbols, build("report/tidy.cpp")]
    profile = record(tmp_path, *command)
    stacks = document("report", profile)["stacks"]
    functions = {frame["function"] for stack in stacks for frame in stack["frames"]}
    assert {"__add_to_environ", "__tz_convert"} <= functions and "tzset_internal" not in functions
    heaptally("check", "--max-live", "0", profile)
    heaptally("check", "--max-live", "0", record(tmp_path, *command, "fopen"), status=1)


@pytest.mark.parametrize("flag", ["--max-peak", "--max-live"])
def test_a_limit_may_be_a_share_or_unlimited(old, flag):
    def limit(text):
        return document("check", flag, text, old)["budgets"][0]["limit"]

    assert 0 <= limit("100%") - 2 * limit("50%") <= 1 and limit("50%") > PEAK
    assert "unlimited" in heaptally("check", flag, "unlimited", old).stdout
    assert "50%" in heaptally("check", flag, "half", old, status=2).stderr


def test_a_change_that_no_sample_saw_is_not_denied(shop):
    unseen = [shop(size, mode="count", flags=["--interval", "1000G"]) for size in ("100", "200")]
    text = heaptally("diff", "--view", "live", *unseen).stdout
    assert "No sampled stack has changed" in text and "Nothing has changed" not in text


def test_check_never_passes_on_missing_evidence(shop, old, tmp_path):
    sampled = shop(mode="sample")
    assert "--find-lost" in heaptally("check", "--max-lost", "1G", old, status=2).stderr
    assert "--mode exact" in heaptally("check", "--max-peak", "1G", sampled, status=2).stderr
    heaptally("check", "--baseline", sampled, old, status=2)
    heaptally("check", "--max-live", "1G", sampled)
    unseen = shop(mode="sample", flags=["--interval", "1000G"])
    assert "too coarsely" in heaptally("check", "--max-live", "0", unseen, status=2).stderr
    assert "nothing to check" in heaptally("check", old, status=2).stderr
    heaptally("check", "--max-live", "1G", "--tolerance", "5%", old, status=2)

    cut = tmp_path / "cut.tally"
    run(build("report/shop.c"), env={"LD_PRELOAD": PRELOAD, "HEAPTALLY_OUTPUT": cut})
    content = bytearray(cut.read_bytes())
    (first_chunk,) = struct.unpack_from("<Q", content, 16)
    struct.pack_into("<II", content, first_chunk + 64 + 20, 1, errno.ENOSPC)  # gaps, gap_errno
    cut.write_bytes(content)
    assert "incomplete" in heaptally("check", "--max-live", "1G", cut, status=2).stderr
    assert "incomplete" in heaptally("check", "--baseline", cut, old, status=2).stderr
    assert not document("report", old, cut)["process"]["complete"]
    assert "incomplete: its file could not grow (No space" in heaptally("report", cut).stdout
