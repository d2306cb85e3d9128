"""pprof and folded stacks, read by `go tool pprof` and flamegraph.pl. See also test_page.py."""

import gzip
import re

import pytest
from pprof import flat, pprof
from support import PRELOAD, build, heaptally, record, report, run, sum_at, tool

pytestmark = pytest.mark.sanitized

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
GO_TYPES = "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return record(tmp_path_factory.mktemp("shop"), build("exports/shop.c"))


@pytest.fixture(scope="module")
def larger_shop(tmp_path_factory):
    return record(tmp_path_factory.mktemp("larger"), build("exports/shop.c"), "1500")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return record(tmp_path_factory.mktemp("hostile"), build("exports/hostile.c", compiler="clang"))


@pytest.fixture(scope="module")
def owners(tmp_path_factory):
    program = build("exports/owners.c", PRELOAD)
    return record(tmp_path_factory.mktemp("owners"), program, flags=["--find-lost", "--mmap"])


@pytest.fixture
def export(tmp_path):
    def write(*arguments, command="report"):
        heaptally(command, "-o", tmp_path / "heap.pb.gz", *arguments)
        return tmp_path / "heap.pb.gz"

    return write


def folded(*arguments, command="report"):
    return heaptally(command, "--format", "folded", *arguments).stdout.splitlines()


def drawn(lines):
    """The title of each box that flamegraph.pl draws."""
    result = run(tool("perl"), FLAMEGRAPH, "--countname=bytes", input="\n".join(lines) + "\n")
    assert result.stderr == ""
    return re.findall(r"<title>(.*?)</title>", result.stdout)


def test_pprof_has_gos_sample_types_and_an_explicit_default(shop, export):
    raw = pprof(export(shop), "-raw")
    assert f"{GO_TYPES}[dflt] peak_space/bytes\n" in raw
    assert "PeriodType: space bytes\nPeriod: 1\n" in raw


@pytest.mark.parametrize(
    "sample_type, expected",
    [
        ("alloc_objects", {"read_item": 1000, "render_page": 1, "format_line": 5000}),
        ("alloc_space", {"read_item": 4096000, "render_page": 8 << 20, "format_line": 320000}),
        ("inuse_objects", {"read_item": 1000, "build_index": 100, "render_page": 0}),
        ("inuse_space", {"read_item": 4096000, "build_index": 102400, "render_page": 0}),
        ("peak_space", {"read_item": 4096000, "render_page": 8 << 20, "format_line": 0}),
    ],
)
def test_pprof_figures(shop, export, sample_type, expected):
    figures = flat(export(shop), f"-sample_index={sample_type}")
    assert {name: figures.get(name, 0) for name in expected} == expected


@pytest.mark.parametrize(
    "view, types, function, value",
    [
        ("peak", "peak_space/bytes[dflt]\n", "render_page", 8 << 20),
        ("allocations", "alloc_objects/count[dflt] ", "read_item", 1000),
        ("temporary", "peak_space/bytes temporary_objects/count[dflt]\n", "format_line", 5000),
        ("max", "peak_space/bytes max_space/bytes[dflt]\n", "format_line", 64),
    ],
)
def test_the_view_is_pprofs_default_type(shop, export, view, types, function, value):
    path = export("--view", view, shop)
    assert types in pprof(path, "-raw")
    assert flat(path)[function] == value


def test_pprof_stacks_run_from_the_leaf_with_inlined_frames_and_lines(shop, export):
    path = export(shop)
    assert re.search(r"read_item \(inline\)\n +load_catalog\n +main\n", pprof(path, "-traces"))
    assert re.search(r"The catalog's line", pprof(path, "-list=read_item").split("3.91MB")[-1])


def test_pprofs_first_mapping_is_the_program_with_its_build_id(shop, export):
    program = build("exports/shop.c")
    build_id = re.search(r"Build ID: (\w+)", run(tool("readelf"), "-n", program).stdout)[1]
    assert f"{program} {build_id} [FN][FL][LN][IN]" in pprof(export(shop), "-raw")
    assert pprof(export(shop), "-top").startswith(f"File: shop\nBuild ID: {build_id}\n")


def test_pprof_labels_name_the_thread(shop, export):
    figures = flat(export(shop), "-tagfocus=thread=indexer")
    assert (figures["build_index"], figures.get("read_item")) == (102400, None)


def test_exports_carry_labels(owners, export):
    figures = flat(export(owners), "-tagfocus=label=onerror")
    assert {name: value for name, value in figures.items() if value} == {"keep_labelled": 5000}
    first, second = folded("--by", "label", owners)
    assert re.fullmatch(r"<img src=x onerror=alert\(4\)>;_start;.*;keep_labelled 5000", first)
    assert re.fullmatch(r"\(no label\);_start;.*;lose_blocks 3000", second)


@pytest.mark.parametrize(
    "view, function, value", [("lost", "lose_blocks", 3000), ("mapped", "map_arena", 1 << 20)]
)
def test_exports_of_views_that_need_an_option(owners, export, view, function, value):
    assert flat(export("--view", view, owners))[function] == value
    assert folded("--view", view, owners)[0].endswith(f";{function} {value}")
    assert not flat(export(owners)).get("map_arena")


def test_pprof_values_of_a_sampled_profile_are_scaled(tmp_path, export):
    profile = record(tmp_path, build("exports/shop.c"), mode="sample", flags=["--interval", "16k"])
    path = export(profile)
    assert "Period: 16384\n" in pprof(path, "-raw")
    assert flat(path)["read_item"] == sum_at(report(profile), "read_item", "live_bytes")
    assert flat(path)["read_item"] == pytest.approx(4096000, rel=0.35)


def test_pprof_of_a_diff_holds_only_the_changes(shop, larger_shop, export):
    figures = flat(export(shop, larger_shop, command="diff"), "-sample_index=alloc_space")
    assert {name: value for name, value in figures.items() if value} == {
        "read_item": 2048000,
        "build_index": -102400,
    }


def test_pprof_of_a_merge(shop, larger_shop, export):
    assert flat(export(shop, larger_shop))["read_item"] == 2500 * 4096


def test_pprof_keeps_odd_names_as_valid_text(hostile, export):
    path = export(hostile)
    assert flat(path)["f</script><img src=x onerror=alert(1)><!--"] == 3000
    assert "<b>a;\n\ufffd</b>".encode() in gzip.decompress(path.read_bytes())


def test_row_limit_keeps_the_largest_stacks(shop, export):
    assert [name for name, value in flat(export("-n", "1", shop)).items() if value] == ["read_item"]
    (line,) = folded("-n", "1", shop)
    assert line.endswith(";main;render_page 8388608")


def test_blocks_without_a_stack_keep_the_totals_true(tmp_path, export):
    profile = record(tmp_path, build("exports/shop.c"), flags=["--min-size", "2k"])
    live_bytes = report(profile)["totals"]["live_bytes"]
    assert flat(export(profile))["(no stack)"] == live_bytes - 4096000
    assert f"(no stack) {live_bytes - 4096000}" in folded("--view", "live", profile)


def test_a_cut_stack_says_so(tmp_path, export):
    profile = record(tmp_path, build("exports/shop.c"), flags=["--max-frames", "1"])
    assert "(truncated);render_page 8388608" in folded(profile)
    assert re.search(r"load_catalog\n +\(truncated\)\n", pprof(export(profile), "-traces"))


def test_folded_runs_from_the_root_with_inlined_frames_in_call_order(shop):
    lines = folded(shop)
    assert lines[0].startswith("_start;") and lines[0].endswith(";main;render_page 8388608")
    assert lines[1].endswith(";main;load_catalog;read_item 4096000")
    assert sum(int(line.split()[-1]) for line in lines) == report(shop)["totals"]["peak_bytes"]


def test_flamegraph_draws_the_figures(shop):
    titles = "\n".join(drawn(folded("--view", "allocated", shop)))
    assert "load_catalog (4,096,000 bytes" in titles
    assert "main (12,80" in titles
    assert "format_line (320,000 bytes" in titles


def test_folded_counts_are_whole_blocks(shop):
    assert folded("--view", "allocations", shop)[0].endswith(";format_line 5000")


def test_folded_by_thread_starts_with_its_name(shop):
    (line,) = [line for line in folded("--by", "thread", shop) if "build_index" in line]
    assert line.startswith("indexer;") and line.endswith(";build_index 102400")


def test_folded_diff_has_the_two_columns_that_flamegraph_compares(shop, larger_shop):
    lines = folded(shop, larger_shop, command="diff")
    assert lines[0].endswith(";read_item 4096000 6144000")
    assert lines[1].endswith(";build_index 102400 0")
    assert any(re.match(r"read_item \(6,144,000 bytes.*; \+", title) for title in drawn(lines))


def test_separators_in_names_are_harmless(hostile):
    lines = folded("--by", "thread", hostile)
    assert len(lines) == 3
    assert all(line.startswith(r"<b>a:\x0a\xff</b>;_start;") for line in lines)
    assert lines[1].endswith(";main;semi:colon_42 2000")
    assert "all (6,000 bytes, 100%)" in drawn(lines)


@pytest.mark.parametrize("name", ["html", "pprof", "folded"])
def test_a_full_disk_is_an_error(shop, name):
    with open("/dev/full", "w") as full:
        result = heaptally("report", "--format", name, shop, stdout=full, status=2)
    assert "No space left" in result.stderr
