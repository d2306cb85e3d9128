"""Profiles that an earlier heaptally wrote still give the same figures."""

import json
import re
import shutil

import pytest
from support import PROGRAMS, ROOT, heaptally, report, run

pytestmark = pytest.mark.sanitized

SAMPLES = ROOT / "tests/samples"
FIELDS = "live_bytes live_blocks bytes_at_peak max_bytes allocated_bytes allocated_blocks".split()
THREAD_DATA = 288  # What glibc keeps for the worker.
WITH_HISTORY = ["v1-history-finished.tally", "v1-history-unfinished.tally"]
WITH_HISTORY += ["v1-packed-finished.tally", "v1-packed-unfinished.tally"]  # Chunks share pages.


@pytest.mark.parametrize("name", ["v1-finished.tally", "v1-unfinished.tally", *WITH_HISTORY])
def test_figures(name):
    document = report(SAMPLES / name)
    process = document["process"]
    assert process["command"] == ["./sample"]
    assert (process["mode"], process["state"], process["complete"]) == ("exact", "exited", True)

    live = 3000 + 5000 + THREAD_DATA
    totals = document["totals"]
    assert (totals["live_bytes"], totals["live_blocks"]) == (live, 32)
    assert totals["peak_bytes"] == live + 4194304
    assert totals["allocated_bytes"] == live + 4194304 + 64000 + 700
    assert (totals["allocated_blocks"], totals["temporary_blocks"]) == (1037, 1001)

    threads = {thread["name"]: thread["live_bytes"] for thread in document["threads"]}
    assert threads == {"sample": 3000 + THREAD_DATA, "worker": 5000}
    assert sorted([stack[field] for field in FIELDS] for stack in document["stacks"]) == [
        [0, 0, 0, 64, 64000, 1000],
        [0, 0, 0, 700, 700, 1],
        [0, 0, 4194304, 4194304, 4194304, 4],
        [THREAD_DATA, 1, THREAD_DATA, THREAD_DATA, THREAD_DATA, 1],
        [3000, 30, 3000, 3000, 3000, 30],
        [5000, 1, 5000, 5000, 5000, 1],
    ]


@pytest.mark.parametrize("name", WITH_HISTORY)
def test_a_stored_history_answers_for_a_window(name):
    stacks = report("--view", "allocated", "--from", "0s", SAMPLES / name)["stacks"]
    assert (stacks[0]["allocated_bytes"], stacks[0]["allocated_blocks"]) == (4194304, 4)


@pytest.mark.parametrize("name", ["v1-python-finished.tally", "v1-python-unfinished.tally"])
def test_stored_python_frames(name):
    largest = report("--view", "live", "--frames", "script", SAMPLES / name)["stacks"][0]
    assert largest["live_bytes"] == pytest.approx(8_000_000, rel=0.001)
    frames = [(frame["function"], frame["line"]) for frame in largest["frames"]]
    assert frames == [("Cache.fill", 8), ("<module>", 12)]


def test_a_stored_scan():
    answer = heaptally("holders", "--format", "json", SAMPLES / "v1-scan-finished.tally").stdout
    document = json.loads(answer)
    assert document["holders"][0]["name"] == "main's server (Server) . audit"
    assert document["holders"][0]["held"][0]["blocks"] == 2000
    assert (document["totals"]["lost_blocks"], document["lost"][0]["is_cycle"]) == (200, True)


def test_a_finished_profile_has_its_names_inside():
    stacks = report(SAMPLES / "v1-finished.tally")["stacks"]
    (leak,) = [stack for stack in stacks if stack["live_bytes"] == 3000]
    assert [(f["function"], f["line"], f["inlined"]) for f in leak["frames"][:3]] == [
        ("make_entry", 8, True),
        ("leak", 14, False),
        ("main", 46, False),
    ]
    assert leak["frames"][0]["file"].endswith("/sample.c")


def append_to_each(path, pattern, addition):
    text, count = re.subn(pattern, rf"\1{addition}\n}};", path.read_text(), flags=re.S)
    assert count >= 10, f"{path} no longer has the expected shape"
    path.write_text(text)


@pytest.fixture(scope="module")
def later_release(tmp_path_factory):
    """A reader and writer whose records and tables have all gained fields."""
    tree = tmp_path_factory.mktemp("later")
    for folder in "shared", "analyzer/profile":
        shutil.copytree(ROOT / "src" / folder, tree / folder)
    record = r"(\nstruct format_(?!header|chunk)\w+ \{.*?)\n\};"
    fields = "uint64_t added; const char *added_name; uint64_t padding_of_added[6];"
    append_to_each(tree / "shared/format/format.h", record, fields)
    model = tree / "analyzer/profile/model/profile.h"
    append_to_each(model, r"(\nstruct profile(?!_figures)\w* \{.*?)\n\};", fields)
    table = r"(schema_column \w+\[\] = \{\n +COLUMN\((\w+),.*?)\n\};"
    columns = r"COLUMN(\2, added, PLAIN), COLUMN(\2, added_name, STRING),"
    append_to_each(tree / "analyzer/profile/columns/schema.c", table, columns)

    sources = [*tree.glob("analyzer/profile/*/*.c"), *tree.glob("shared/*/*.c")]
    sources += ROOT.glob("src/analyzer/util/*.c")
    libraries = ["-ffunction-sections", "-Wl,--gc-sections", "-lzstd", "-lz", "-lm"]
    includes = ["-D_GNU_SOURCE", f"-I{tree}", f"-I{ROOT}/src", f"-I{ROOT}/include"]
    run("gcc", *includes, PROGRAMS / "samples/later.c", *sources, *libraries, "-o", tree / "later")
    return tree / "later"


@pytest.mark.parametrize("name", ["v1-finished.tally", "v1-unfinished.tally"])
def test_added_fields_lock_out_neither_old_files_nor_old_readers(tmp_path, later_release, name):
    run(later_release, SAMPLES / name, tmp_path / "later.tally")
    before, after = report(SAMPLES / name), report(tmp_path / "later.tally")
    for part in "totals", "threads", "stacks":
        assert after[part] == before[part]
