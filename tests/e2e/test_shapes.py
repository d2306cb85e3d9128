"""Sizes, lifetimes, reallocs and blocks at the peak, and what a report says to try."""

import re
from collections import Counter

import pytest
from pprof import flat
from support import (
    MODES,
    PRELOAD,
    ROOT,
    build,
    heaptally,
    record,
    report,
    run,
    stacks_at,
    sum_at,
    tool,
)


def sizes_at(document, function, field):
    sums = Counter()
    for stack in stacks_at(document, function):
        for size in stack["sizes"]:
            sums[size["up_to_bytes"]] += size[field]
    return dict(sums)


def logged(tmp_path, *arguments, mode="exact", flags=()):
    """The report on logged.c, and by site what the program counted itself."""
    profile = tmp_path / "out.tally"
    command = ["run", "-q", "-o", profile, "--mode", mode, *flags, "--", build("shapes/logged.c")]
    truth = {}
    for line in heaptally(*command, *arguments).stdout.splitlines():
        name, *words = line.split()
        at_peak, calls, moved, *classes = map(int, words)
        truth[name] = {
            "blocks_at_peak": at_peak,
            "realloc_calls": calls,
            "realloc_moved_bytes": moved,
            "blocks": {1 << k: n for k, n in enumerate(classes[::2]) if n},
            "bytes": {1 << k: n for k, n in enumerate(classes[1::2]) if classes[2 * k]},
        }
    return report("--view", "sizes", profile), truth


FIGURES = ["blocks_at_peak", "realloc_calls", "realloc_moved_bytes"]


@pytest.mark.parametrize(
    "arguments",
    [(1, 30000), (4, 8000, "label"), (4, 8000, "reset"), (2500, 20), (2500, 20, "reset")],
    ids=["one thread", "labels", "reset", "folded threads", "folded threads and reset"],
)
def test_exact_mode_agrees_with_the_programs_own_log(tmp_path, arguments):
    document, truth = logged(tmp_path, *arguments)
    for site, expected in truth.items():
        found = {field: sum_at(document, site, field) for field in FIGURES}
        found |= {field: sizes_at(document, site, field) for field in ["blocks", "bytes"]}
        assert found == expected, site
    assert document["totals"]["realloc_calls"] == truth["resized"]["realloc_calls"]
    assert not document["warnings"]


@pytest.mark.parametrize("mode", ["count", "sample"])
def test_estimates_are_unbiased_and_their_errors_cover_the_truth(tmp_path, mode):
    scores = {field: [] for field in [*FIGURES, "blocks"]}
    for seed in range(1, 21):
        flags = ["--seed", seed, "--interval", "8K"]
        document, truth = logged(tmp_path, 1, 10000, mode=mode, flags=flags)
        (stack,) = stacks_at(document, "resized")
        (narrow,) = stacks_at(document, "narrow")
        (size,) = [size for size in stack["sizes"] if size["up_to_bytes"] == 8192]
        scores["blocks"].append((size["blocks"] - truth["resized"]["blocks"][8192], size))
        for field, row, site in zip(FIGURES, [narrow, stack, stack], ["narrow", *["resized"] * 2]):
            scores[field].append((row[field] - truth[site][field], row))
    # A few samples of tiny blocks decide the count of calls, so only its bytes are near normal.
    for field in ["blocks_at_peak", "realloc_moved_bytes", "blocks"]:
        errors = [miss / row[f"{field}_error"] for miss, row in scores[field]]
        assert abs(sum(errors) / len(errors)) < 0.8, field
        assert sum(abs(error) <= 2 for error in errors) >= 16, field


def test_folded_threads_keep_the_estimates_of_their_sizes(tmp_path):
    flags = ["--seed", "1", "--interval", "8K"]
    document, truth = logged(tmp_path, 2500, 20, mode="count", flags=flags)
    (stack,) = stacks_at(document, "resized")
    firm = [size for size in stack["sizes"] if 4096 <= size["up_to_bytes"] <= 16384]
    assert len(firm) >= 3
    for size in firm:
        assert 0 < size["blocks_error"] < size["blocks"] / 5
        miss = size["blocks"] - truth["resized"]["blocks"][size["up_to_bytes"]]
        assert abs(miss) < 5 * size["blocks_error"]


def rows_of(text):
    """The lines under each row of a table by site."""
    parts = re.split(r"^.*%.* (\S+) +\S+\.c(?:pp)?:\d+\n", text, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2]))


@pytest.mark.parametrize("mode", MODES)
def test_three_problems_with_equal_totals_get_different_rows(tmp_path, mode):
    profile = record(tmp_path, build("shapes/three.c"), mode=mode, flags=["--seed", "1"])
    rows = rows_of(heaptally("report", "--view", "sizes", profile).stdout)
    assert "reserve" in rows["grow"] and re.search(r"usually ~?19\d KiB", rows["grow"])
    assert "reuse" in rows["churn"] and "156 KiB" in rows["churn"]
    assert "reuse" in rows["skew"] and "30.5 MiB" in rows["skew"]
    assert list(rows_of(heaptally("report", "--view", "reallocs", profile).stdout)) == ["grow"]
    document = report("--view", "reallocs", profile)
    calls = sum_at(document, "grow", "realloc_calls")
    assert calls == pytest.approx(19999, rel=0 if mode == "exact" else 0.06)
    if mode == "exact":
        assert "always 156 KiB" in rows["churn"] and "on the stack" in rows["skew"]
        assert re.search(r"from 16 B \S+ to ≤512 KiB", rows["grow"])
        assert sizes_at(document, "skew", "blocks") == {8: 19900, 32 << 20: 100}


@pytest.mark.parametrize("mode", MODES)
def test_lifetimes_tell_brief_blocks_from_lasting_ones(tmp_path, mode):
    flags = ["--seed", "1", "--interval", "16K"]
    profile = record(tmp_path, build("shapes/lifetimes.c"), mode=mode, flags=flags)
    document = report("--view", "lifetimes", profile)

    def blocks(site, shortest_ns, longest_ns):
        (stack,) = stacks_at(document, site)
        classes = stack["lifetimes"]
        return sum(c["blocks"] for c in classes if shortest_ns <= c["up_to_ns"] <= longest_ns)

    assert blocks("brief", 0, 1 << 20) == pytest.approx(20000, rel=0.25)
    assert blocks("lasting", 150e6, 1 << 62) == pytest.approx(20000, rel=0.25)
    assert blocks("lasting", 0, 150e6) == blocks("never_freed", 0, 1 << 62) == 0
    rows = rows_of(heaptally("report", "--view", "lifetimes", profile).stdout)
    assert "none has been freed" in rows["never_freed"]
    assert re.search(r"usually ~[\d.]+ m?s", rows["lasting"])


def test_a_script_is_only_told_what_it_can_do(tmp_path):
    script = tmp_path / "habits.py"
    script.write_text(
        "def small(n):\n    bytes(n)\n"
        "def large(n):\n    bytes(n)\n"
        "for _ in range(3000):\n    small(100)\n    large(100000)\n"
    )
    groups = report("--view", "sizes", "--by", "site", record(tmp_path, tool("python3"), script))
    advice = {group["name"]: group["advice"] for group in groups["groups"]}
    assert advice["small"] is None and "reuse" in advice["large"]


def test_with_realloc_origin_a_block_keeps_its_first_size(tmp_path):
    profile = record(tmp_path, build("shapes/three.c"), flags=["--realloc", "origin"])
    (stack,) = stacks_at(report("--view", "reallocs", profile), "grow")
    assert stack["sizes"] == [{"up_to_bytes": 16, "blocks": 1, "bytes": 16}]
    assert stack["realloc_calls"] == 19999 and "reserve" in stack["advice"]


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    return record(tmp_path_factory.mktemp("habits"), build("shapes/habits.cpp"))


def test_a_site_shows_what_it_called_and_its_blocks_at_the_peak(habits):
    text = heaptally("report", habits).stdout
    assert re.search(r"5,000  make_nodes .*\n +calls std::make_shared<Node>\n +← main", text)
    groups = report("--by", "site", habits)["groups"]
    (group,) = [group for group in groups if group["name"] == "make_nodes()"]
    assert "make_shared<Node" in group["calls"] and group["blocks_at_peak"] == 5000


def test_advice_comes_only_where_the_shape_is_plain(habits):
    rows = rows_of(heaptally("report", "--view", "allocations", habits).stdout)
    assert "reserve room" in rows["fill_without_reserve"]
    assert "on the stack" in rows["format_briefly"]
    assert not re.search("reserve|reuse|stack", rows["make_nodes"])


def test_whole_stacks_fold_irregular_recursion_and_keep_every_line(habits):
    arguments = ["--by", "stack", "-n", "1", habits]
    text = heaptally("report", *arguments).stdout
    frames = report(habits)["stacks"][0]["frames"]
    own = [frame for frame in frames if (frame["file"] or "").endswith("habits.cpp")]
    shown = re.findall(r"habits\.cpp:(\d+)", text)
    (folded,) = re.findall(r"\((\d+) more frames of recursion", text)
    assert len(shown) <= 8 and len(shown) + int(folded) == len(own) > 60
    assert set(map(int, shown)) == {frame["line"] for frame in own}


def test_a_full_table_is_announced_and_leaves_room_for_busy_stacks(tmp_path):
    profile = tmp_path / "raw.tally"
    environment = {"LD_PRELOAD": PRELOAD, "HEAPTALLY_MODE": "exact", "HEAPTALLY_OUTPUT": profile}
    run(build("shapes/crowd.c"), env=environment)
    text = heaptally("report", "--view", "sizes", profile).stdout
    assert "the table of sizes is full" in text
    document = report("--view", "sizes", "--focus", "busy", profile)
    assert sizes_at(document, "busy", "blocks") == {128 << 10: 5000, 256 << 10: 5000}


def test_merges_add_sizes_and_diffs_subtract_them(tmp_path, habits):
    merged = report("--view", "sizes", habits, habits)
    assert sizes_at(merged, "format_briefly", "blocks") == {64: 4000}
    three = record(tmp_path, build("shapes/three.c"))
    text = heaptally("diff", "--view", "sizes", three, habits).stdout
    assert "most changed: -19,900 blocks from 4 B to 8 B" in text


@pytest.mark.parametrize("view", ["sizes", "lifetimes", "reallocs"])
def test_released_profiles_say_that_they_lack_shapes(view):
    for state in ["finished", "unfinished"]:
        sample = ROOT / f"tests/samples/v1-{state}.tally"
        refusal = heaptally("report", "--view", view, sample, status=2).stderr
        assert re.search(r"has no .* in its profile; record it with this version", refusal)
        assert report(sample)["stacks"][0]["blocks_at_peak"] is None


def test_exports_split_a_stack_by_size(tmp_path):
    profile, exported = record(tmp_path, build("shapes/three.c")), tmp_path / "sizes.pb.gz"
    folded = heaptally("report", "--view", "sizes", "--format", "folded", profile).stdout
    assert ";skew;(up to 8 B) 159200\n" in folded
    assert ";skew;(up to 32.0 MiB) 3200000000\n" in folded
    heaptally("report", "--view", "sizes", "-o", exported, profile)
    assert flat(exported, "-tagfocus=size=up to 8 B")["skew"] == 159200
    heaptally("report", "--view", "reallocs", "-o", exported, profile)
    assert flat(exported)["grow"] == 19999
