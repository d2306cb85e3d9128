"""Python's lines and small objects, with Debian's stripped interpreter."""

import pytest
from attaching import attached, target, tell
from manual import follow
from python_checks import (
    by_site,
    check_against_tracemalloc,
    check_attach,
    check_daemon_threads,
    check_maze,
    check_reuse,
    check_sampling,
    check_scenes,
    largest_stacks,
    line_of,
    live_on,
    python_frames,
    record_scenes,
)
from support import build, heaptally, record, report, run, site_of, sum_at, tool

PYTHON = tool("python3")
NAME = "python" + run(PYTHON, "-c", "import sys; print('%d.%d' % sys.version_info[:2])").stdout[:-1]
KEEP = "import os, sys\nkept = list(map(bytes, [200 - sys.getsizeof(b'')] * 50_000))\nos._exit(0)"


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return record_scenes(PYTHON, tmp_path_factory.mktemp("scenes"))


def test_every_kind_of_code_has_its_line(scenes):
    check_scenes(scenes)


def test_the_recipe(tmp_path):
    (tmp_path / "app.py").write_text("def load():\n    return bytes(9_000_000)\n\nload()\n")
    follow("docs/languages.md", tmp_path, "Python", languages=["shell"])
    assert by_site(tmp_path / "app.tally", "peak", "bytes_at_peak")["app.py", 2] > 9_000_000
    assert "return bytes(9_000_000)" in (tmp_path / "app.html").read_text()


def test_stacks_are_those_that_python_sees(tmp_path):
    check_maze(PYTHON, tmp_path)


def test_lines_agree_with_tracemalloc(tmp_path):
    check_against_tracemalloc(PYTHON, tmp_path)


def test_a_kept_container_counts_for_the_line_that_made_it(tmp_path):
    check_reuse(PYTHON, tmp_path)


def test_sample_mode_says_that_containers_may_count_for_another_line(tmp_path):
    profile = record(tmp_path, PYTHON, "-S", "-c", KEEP, mode="sample")
    assert "Python reuses dead tuples" in heaptally("report", profile).stdout


def test_sampled_objects_live_and_die(tmp_path):
    check_sampling(PYTHON, tmp_path)


def test_attach_and_detach(tmp_path):
    check_attach(PYTHON, tmp_path)


def test_daemon_threads_outlive_the_interpreter(tmp_path):
    check_daemon_threads(PYTHON, tmp_path)


@pytest.mark.parametrize(
    "mode, variables, slack",
    [
        ("count", {}, 0.25),
        ("sample", {}, 0.25),
        ("sample", {"PYTHONMALLOC": "malloc"}, 0.25),
        ("exact", {"PYTHONMALLOC": "malloc"}, 0.001),
        ("exact", {"PYTHONMALLOC": "debug"}, 0.001),
        ("exact", {"PYTHONTRACEMALLOC": "1"}, 0.6),  # Its own records count too.
    ],
)
def test_objects_count_once_whatever_the_allocator(tmp_path, mode, variables, slack):
    flags = ["--interval", "32KiB", "--seed", "1"]
    profile = record(tmp_path, PYTHON, "-S", "-c", KEEP, mode=mode, flags=flags, env=variables)
    assert by_site(profile)["<string>", 2] == pytest.approx(10_444_000, rel=slack)


def test_no_python_leaves_a_native_program(tmp_path):
    document = largest_stacks(record(tmp_path, PYTHON, "-S", "-c", KEEP, flags=["--no-python"]))
    assert not any(python_frames(stack) for stack in document["stacks"])
    assert document["totals"]["live_bytes"] < 3_000_000


def test_frames_keeps_one_kind(scenes):
    def live_bytes(*flags):
        folded = heaptally("report", scenes, "--format", "folded", "--view", "live", *flags).stdout
        return sum(int(line.rpartition(" ")[2]) for line in folded.splitlines())

    for choice, languages in [("script", {"python"}), ("native", {"native"})]:
        stacks = largest_stacks(scenes, "--frames", choice)["stacks"]
        assert {frame["language"] for stack in stacks for frame in stack["frames"]} == languages
        assert len({repr([stack["frames"], stack["end"]]) for stack in stacks}) == len(stacks)
        assert live_bytes("--frames", choice) == live_bytes()
    assert live_on(by_site(scenes), "scenes.py", "extension") == 3_000_000


def test_formats_and_check_name_the_line(scenes, tmp_path):
    place = f"scenes.py:{line_of('scenes.py', 'large')}"
    assert place in heaptally("report", scenes).stdout
    assert ";main;" in heaptally("report", scenes, "--format=folded", "--focus=*.inner").stdout
    assert place in heaptally("report", scenes, "--view=live", "--last=10m", "-n30").stdout
    assert place in heaptally("check", scenes, "--max-peak", "1MiB", status=1).stdout
    heaptally("report", scenes, "--focus", "*.inner", "-o", tmp_path / "heap.pb.gz")
    table = run(tool("go"), "tool", "pprof", "-top", "-cum", "-lines", tmp_path / "heap.pb.gz")
    assert place in table.stdout


def test_recompiling_adds_nothing_to_the_profile(tmp_path):
    def stack_count(rounds):
        script = f"for _ in range({rounds}): exec('def made(): return [1] * 99\\nmade()', {{}})"
        profile = record(tmp_path, PYTHON, "-S", "-c", script)
        return heaptally("report", profile, "--format=folded", "--view=allocations").stdout.count(
            "\n"
        )

    assert stack_count(5000) < stack_count(500) + 50


def test_endless_names_are_cut_off_with_a_warning(tmp_path):
    (tmp_path / "names.py").write_text(
        "code = compile('bytes(9)', '', 'eval')\n"
        "for n in range(70_000):\n"
        "    eval(code.replace(co_filename=f'<{n}>', co_qualname=f'f{n}'))\n"
        "def late(): return bytes(9_000_000)\n"
        "late()\n"
    )
    document = report(record(tmp_path, PYTHON, "-S", tmp_path / "names.py"), "-n", "3")
    assert "more names than a profile keeps" in document["warnings"][0]
    assert sum_at(document, "late", "bytes_at_peak") > 9_000_000


def test_an_installed_program_is_its_own_site(tmp_path):
    for directory in ["bin", "site-packages"]:
        (tmp_path / directory).mkdir()
    (tmp_path / "site-packages/tool.py").write_text("def main(): return bytes(9_000_000)\n")
    (tmp_path / "bin/tool").write_text("import tool\ntool.main()\n")
    variables = {"PYTHONPATH": tmp_path / "site-packages"}
    profile = record(tmp_path, PYTHON, "-S", tmp_path / "bin/tool", env=variables)
    assert by_site(profile, "peak", "bytes_at_peak")["tool.py", 1] > 9_000_000


def test_a_diff_matches_moved_lines_and_tells_files_of_one_name_apart(tmp_path):
    def version(name, blank_lines, size):
        for package, kept in [("one", 5_000_000), ("two", size)]:
            (tmp_path / name / package).mkdir(parents=True)
            source = "\n" * blank_lines + f"def load(): return bytes({kept})\nkept = load()\n"
            (tmp_path / name / package / "__init__.py").write_text(source)
        script = "import os, one, two; os._exit(0)"
        return record(tmp_path / name, PYTHON, "-BSc", script, cwd=tmp_path / name)

    old, new = version("old", 0, 1_000_000), version("new", 3, 3_000_000)
    lines = heaptally("diff", old, new, "--view", "live", "--by", "file", "-n", "2").stdout
    assert "+1.91 MiB" in lines and "two/__init__.py" in lines and "4.77 MiB" not in lines


@pytest.mark.parametrize("is_opened", [False, True])
def test_an_embedded_interpreter_that_starts_again(tmp_path, is_opened):
    flags = [] if is_opened else ["-Wl,--no-as-needed", f"-l{NAME}"]
    library = [f"lib{NAME}.so.1.0"] if is_opened else []
    profile = record(tmp_path, build("python/embedder.c", *flags), *library)
    document = report(profile, "--focus", "plugin", "--view", "allocations")
    stacks = [each for each in document["stacks"] if site_of(each).get("function") == "plugin"]
    blocks = [each for each in stacks if each["allocated_bytes"] == 200 * each["allocated_blocks"]]
    assert sum(each["allocated_blocks"] for each in blocks) == 15_000
    assert sum(stack["live_bytes"] for stack in stacks) < 1000
    names = [frame["function"] for frame in stacks[0]["frames"]]
    assert names.index("plugin") < names.index("<module>") < names.index("run_plugin")
    assert sum_at(largest_stacks(profile), "main", "live_bytes") >= 3000
    assert "Python" not in str(document["warnings"])


def test_an_interpreter_that_is_opened_after_attach_is_announced(tmp_path):
    with target(build("python/late_opener.c"), f"lib{NAME}.so.1.0") as host:
        for name in ["early", "late"]:
            with attached(host.pid, tmp_path / f"{name}.tally"):
                tell(host)
    assert "attach once it is open" in str(largest_stacks(tmp_path / "early.tally")["warnings"])
    assert "libpython" not in str(largest_stacks(tmp_path / "late.tally")["warnings"])
    assert by_site(tmp_path / "late.tally")["<string>", 1] >= 5_000_000


@pytest.mark.parametrize(
    "version, problem",
    [(0x031400F0, "does not know"), (0x030E00A1, "does not know"), (0x030B02F0, "not as expected")],
)
def test_an_impostor_is_native_code(tmp_path, version, problem):
    program = build("python/impostor.c", f"-DVERSION={version}", "-rdynamic")
    assert problem in heaptally("run", "-q", "-o", tmp_path / "out.tally", program).stderr
    document = report(tmp_path / "out.tally")
    assert problem in document["warnings"][0] and sum_at(document, "main", "live_bytes") == 1234


def test_frames_that_do_not_check_out_are_not_followed(tmp_path):
    program = build("python/wild_state.c", f"-I/usr/include/{NAME}", f"-l{NAME}")
    result = heaptally("run", "-q", "-o", tmp_path / "out.tally", program)
    assert "not as expected" in result.stderr
