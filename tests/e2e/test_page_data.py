"""What the HTML report holds, read without a browser."""

import json
import os
import random
import re

import pytest
from support import PRELOAD, PROGRAMS, build, heaptally, record, report, run

pytestmark = pytest.mark.sanitized

VIEW_FIELDS = {"live": "live_bytes", "allocations": "allocated_blocks"}


def data_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1])


def page_data(*arguments):
    return data_in(heaptally("report", "--format", "html", *arguments).stdout)


def site_names(data):
    functions = [data["locations"][site["location"]][0] for site in data["sites"]["rows"]]
    return [data["functions"][function]["name"] for function in functions]


def boxes(data, tree, view):
    """The figure of each box of a flame graph, by the names on the way to it."""
    totals = list(tree["columns"][view]["values"])
    for node in range(len(totals) - 1, 0, -1):
        totals[tree["parents"][node]] += totals[node]
    paths = [()]
    for parent, function in list(zip(tree["parents"], tree["functions"]))[1:]:
        paths.append((*paths[parent], data["functions"][function]["name"]))
    return dict(zip(paths, totals))


def test_folding_small_calls_leaves_every_drawn_figure_true(tmp_path):
    profile = record(tmp_path, build("exports/maze.c"))
    data = page_data("--focus", "step", profile)
    for plumbing in "folded", "shown":
        for order in "callers", "callees":
            figures = boxes(data, data["trees"][plumbing][order], "live")
            assert figures[()] == 16 * 3**10
            assert 10_000 < len(figures) <= 50_002
            assert any(path[-1:] == ("(other)",) for path in figures)
            for path, value in figures.items():
                if "(other)" not in path:
                    turns = sum(name.startswith("go_") for name in path)
                    assert value == 16 * 3 ** (10 - turns), path
    (site,) = data["sites"]["rows"]
    assert site["stackCount"] == 3**10 and 10 <= len(site["stacks"]) <= 100


@pytest.mark.parametrize("flags", [[], ["--min-size", "2k"], ["--skip-frames", "100"]])
def test_every_table_and_tree_adds_up_to_the_totals(tmp_path, flags):
    profile = record(tmp_path, build("exports/shop.c"), flags=flags)
    data, totals = page_data("-n", "1", profile), report(profile)["totals"]
    trees = [tree for orders in data["trees"].values() for tree in orders.values()]
    for table in data["sites"], data["threads"], data["totals"], *trees:
        for view, field in VIEW_FIELDS.items():
            assert sum(table["columns"][view]["values"]) == totals[field]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "count"},
        {"mode": "sample"},
        {"flags": ["--min-size", "2k", "--find-lost", "--mmap"]},
    ],
)
def test_each_view_has_the_sentences_of_the_text(tmp_path, options):
    profile = record(tmp_path, build("exports/shop.c", "-g0"), **options)
    data = page_data(profile)
    for view in data["views"]:
        text = heaptally("report", "--view", view["name"], profile).stdout
        warnings = re.findall(r"^warning: (.*)", text, re.M)
        assert data["warnings"] == warnings
        # The text has a table of rises where the page has a sentence.
        remarks = [remark for remark in view["remarks"] if not remark.startswith("Rose lately")]
        assert ("Rose lately" in text) == (remarks != view["remarks"])
        assert remarks and remarks == text.split("\n\n")[-1].splitlines()
        assert data["processes"][0]["ending"] in text


def test_the_history_samples_a_present_of_very_many_stacks(tmp_path):
    history = page_data(record(tmp_path, build("exports/maze.c")))["history"]
    present = [point["levels"] for point in history["points"] if "levels" in point][-1]
    assert len(history["accounts"]) < 3**10 / 4
    assert sum(present[1::5]) == pytest.approx(history["points"][-1]["liveBytes"], rel=0.001)


def test_the_history_names_a_site_that_a_reset_has_emptied(tmp_path):
    source = tmp_path / "reset.c"
    source.write_text(
        """#include <heaptally.h>
        #include <stdlib.h>
        void *volatile block;
        __attribute__((noipa)) void earlier(void) { free(block = malloc(8 << 20)); }
        int main(void) { earlier(); return heaptally_reset(); }"""
    )
    data = page_data(record(tmp_path, build(source, PRELOAD)))
    (account,) = [life[0] for life in data["history"]["lives"] if life[3] == 8 << 20]
    site = data["history"]["accounts"][account][2]
    assert site >= 0 and site_names(data)[site] == "earlier"


def test_row_limit_folds_the_other_sites(tmp_path):
    profile = record(tmp_path, build("exports/shop.c"))
    data = page_data("-n", "2", "--view", "allocations", profile)
    assert site_names(data) == ["format_line", "read_item", "(other)"]
    assert data["firstView"] == "allocations"


def test_a_filter_that_matches_nothing_gives_an_empty_page(tmp_path):
    data = page_data("--focus", "absent", record(tmp_path, build("exports/shop.c")))
    assert data["sites"]["rows"] == []
    assert data["trees"]["shown"]["callees"]["parents"] == [0]


def test_absurd_figures_give_a_refusal_or_valid_output(tmp_path):
    intact, damaged = tmp_path / "intact.tally", tmp_path / "damaged.tally"
    settings = {"LD_PRELOAD": PRELOAD, "HEAPTALLY_OUTPUT": intact, "HEAPTALLY_INTERVAL": "4k"}
    run(build("exports/shop.c"), env=settings)
    content = intact.read_bytes()
    words = [i for i in range(0, len(content), 8) if any(content[i : i + 8])]
    generator = random.Random(1)
    accepted = 0
    # Most damage is refused, and how much depends on what was sampled.
    for tries in range(1, 1001):
        changed = bytearray(content)
        for offset in generator.sample(words, 3):
            value = generator.choice([0, 1, 2**62, 2**63 - 1, 2**63, 2**64 - 1])
            changed[offset : offset + 8] = value.to_bytes(8, "little")
        damaged.write_bytes(changed)
        inputs = generator.choice([("report", damaged), ("diff", damaged, intact)])
        result = heaptally(*inputs, "--format", "html", status=None)
        assert result.returncode in (0, 2), result.stderr
        if result.returncode == 0:
            accepted += 1
            assert data_in(result.stdout)["processes"]
            heaptally(*inputs, "--format", "pprof")
            heaptally(*inputs, "--format", "folded")
        if tries >= 25 and accepted >= 5:
            break
    assert accepted >= 5


def test_a_diff_quotes_no_source_for_a_site_that_was_removed(tmp_path):
    source, profiles = tmp_path / "shop.c", []
    original = (PROGRAMS / "exports/shop.c").read_text()
    for name, text in ("old", original), ("new", original.replace("render_page", "draw_page")):
        source.write_text(text)
        (tmp_path / name).mkdir()
        profiles.append(record(tmp_path / name, build(source)))
    data = data_in(heaptally("diff", "--format", "html", *profiles).stdout)
    sites = dict(zip(site_names(data), data["sites"]["rows"]))
    assert sites["render_page"]["isOutdated"] and "source" not in sites["render_page"]
    assert not sites["draw_page"]["source"]["isNewer"]


def test_static_functions_of_one_name_are_rows_of_their_own(tmp_path):
    parts = [PROGRAMS / "exports" / name for name in ("first.cpp", "second.cpp")]
    profile = record(tmp_path, build("exports/namesakes.cpp", *parts))
    rows = report("--by", "function", profile)["groups"]
    assert [row["live_bytes"] for row in rows if row["name"] == "init()"] == [5000, 3000]


class TestSource:
    @pytest.fixture
    def quote(self, tmp_path):
        def excerpt_of(path, line, *flags):
            program = build("exports/quoted.c", f'-DSOURCE_PATH="{path}"', f"-DSOURCE_LINE={line}")
            (site,) = page_data(*flags, "--focus", "main", record(tmp_path, program))["sites"][
                "rows"
            ]
            return site.get("source")

        return excerpt_of

    @pytest.fixture
    def numbered(self, tmp_path):
        path = tmp_path / "numbered.c"
        path.write_text("\r\n".join(f"\tline {number}" for number in range(1, 21)))
        os.utime(path, (0, 0))
        return path

    @pytest.mark.parametrize("line, first, last", [(10, 6, 14), (1, 1, 5), (20, 16, 20)])
    def test_only_the_lines_around_the_site(self, quote, numbered, line, first, last):
        lines = [f"    line {number}" for number in range(first, last + 1)]
        assert quote(numbered, line) == {"firstLine": first, "isNewer": False, "lines": lines}

    def test_none_past_the_end_or_when_refused(self, quote, numbered):
        assert quote(numbered, 21) is None
        assert quote(numbered, 10, "--no-source") is None

    def test_a_file_edited_since_is_marked(self, quote, numbered):
        os.utime(numbered, (2**32, 2**32))
        assert quote(numbered, 10)["isNewer"]

    def test_long_lines_are_cut(self, quote, numbered):
        numbered.write_text("x" * 100_000 + "\nnext\n")
        assert quote(numbered, 1)["lines"] == ["x" * 199, "next"]

    @pytest.mark.parametrize("kind", ["other name", "link", "fifo", "directory", "binary"])
    def test_only_source_files_are_read(self, quote, tmp_path, kind):
        private, path = tmp_path / "private.key", tmp_path / "claimed.c"
        private.write_text("private\n")
        make = {
            "other name": lambda: None,
            "link": lambda: path.symlink_to(private),
            "fifo": lambda: os.mkfifo(path),
            "directory": path.mkdir,
            "binary": lambda: path.write_bytes(b"\x7fELF\0\0\n"),
        }
        make[kind]()
        assert quote(private if kind == "other name" else path, 1) is None
