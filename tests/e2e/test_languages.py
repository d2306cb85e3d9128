"""The recipes of docs/languages.md, run as they stand there."""

import shutil
from pathlib import Path

from manual import follow
from support import PROGRAMS, record, report, run, site_of, stacks_at, sum_at, tool

SOURCES = PROGRAMS / "languages"


def follow_recipe(heading, directory, **variables):
    """Returns the report, made after the perf map is gone."""
    follow("docs/languages.md", directory, heading, env=variables, languages=["shell"])
    profile = directory / "app.tally"
    Path(f"/tmp/perf-{report(profile)['process']['pid']}.map").unlink(missing_ok=True)
    return report(profile)


def own_functions(stack, file):
    return [frame["function"] for frame in stack["frames"] if frame["file"] == str(file)]


def test_node(tmp_path):
    directory = tmp_path / "my app"
    directory.mkdir()
    source = shutil.copy(SOURCES / "buffers.js", directory / "app.js")
    document = follow_recipe("Node", directory)
    for function, line, expected in [("loadImage", 4, 30_000_000), ("loadIcon", 8, 1_000_000)]:
        assert expected <= sum_at(document, function, "bytes_at_peak") < expected * 1.02
        stack = max(stacks_at(document, function), key=lambda each: each["bytes_at_peak"])
        site = site_of(stack)
        assert (site["line"], site["language"], site["guessed"]) == (line, "jit", True)
        assert own_functions(stack, source) == [function, "handleRequest", "(anonymous)"]
        assert stack["end"] == "complete"


def test_node_without_a_map_says_how_to_get_one(tmp_path):
    script = "for (let i = 0; i < 5000; i++) (() => new ArrayBuffer(1000))()"
    document = report(record(tmp_path, tool("node"), "-e", script))
    assert any("--perf-basic-prof" in warning for warning in document["warnings"])


def test_jvm(tmp_path):
    run(tool("javac"), "-d", tmp_path, SOURCES / "App.java")
    # The program goes on only when a hot method has been compiled, however busy the machine is.
    document = follow_recipe("The JVM", tmp_path, JAVA_TOOL_OPTIONS="-Xbatch -XX:-Inline")
    assert 19_000_000 < sum_at(document, "void App.loadImage", "bytes_at_peak") < 20_200_000
    for stack in stacks_at(document, "void App.loadImage"):
        assert (site_of(stack)["language"], stack["end"]) == ("jit", "complete")


def test_go(tmp_path):
    source = shutil.copy(SOURCES / "cgo.go", tmp_path / "app.go")
    document = follow_recipe("Go with cgo", tmp_path)
    images = stacks_at(document, "main.loadImage")
    assert sorted(len(own_functions(stack, source)) for stack in images) == [*range(3, 103)]
    assert {(stack["live_bytes"], stack["end"]) for stack in images} == {(20_000, "complete")}
    (rows,) = stacks_at(document, "make_row")
    assert own_functions(rows, source) == ["make_row", "main.addRow", "main.main"]
    assert rows["live_bytes"] == 10_000


def test_rust(tmp_path):
    source = shutil.copy(SOURCES / "pages.rs", tmp_path / "app.rs")
    document = follow_recipe("Rust", tmp_path)
    sites = [site_of(stack) for stack in stacks_at(document, "app::load_page")]
    assert {(site["file"], site["line"]) for site in sites} == {(str(source), 4)}
    assert sum_at(document, "app::load_page", "bytes_at_peak") == 100 * 4096
