"""The programs of examples/, built as their first comment says, against a moved installation."""

import json
import re

import pytest
from library import install
from support import ROOT, record, report, run, site_of, sum_at


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return install(tmp_path_factory.mktemp("prefix"))


@pytest.fixture
def example(installed, tmp_path):
    def build_and_run(name, *arguments, status=0, **variables):
        text = (ROOT / "examples" / name).read_text()
        (command,) = re.findall(r"   (c[c+]+ .*pkg-config[^)]*\))", text.replace("\\\n *", ""))
        (tmp_path / name).write_text(text)
        run("sh", "-c", f"{command} -Wall -Wextra -Werror", cwd=tmp_path, env=installed)
        environment = {**installed, **variables}
        return run("./a.out", *arguments, cwd=tmp_path, env=environment, status=status)

    return build_and_run


def test_periodic_dumps(example, tmp_path):
    example("periodic_dumps.c")
    count = len(list(tmp_path.glob("memory-log*")))
    dumps = [json.loads((tmp_path / f"memory-log{n + 1}.json").read_text()) for n in range(count)]
    assert count >= 3
    fields = ["live_blocks", "live_bytes", "max_bytes", "allocated_blocks"]
    assert [[site_of(s)["function"], *map(s.get, fields)] for s in dumps[-1]["stacks"]] == [
        ["open_bucket", 0, 0, 640000, 10],
        ["load_index", 1, 5000, 5000, 1],
    ]


def test_wrapped_allocator(example):
    lines = example("wrapped_allocator.c").stdout.splitlines()
    totals, named, raw = [line for line in lines if not line.startswith("(no stack)")]
    assert totals == "live: 204960 bytes in 35 blocks"
    assert named == "(truncated);main;load_page 204800"
    assert re.fullmatch(r"\(truncated\)(;a.out\+0x[0-9a-f]+){2} 204800", raw)


def test_containers(example):
    lines = example("containers.cpp").stdout.splitlines()
    assert re.fullmatch(r"containers.cpp:\d+: 4000 bytes", lines[0])
    assert lines[1:4] == ["request: 4000 bytes", "parser: 3000 bytes", "allocations: 0, then 1"]
    assert lines[5].split() == ["8000", "1", "8000", "8000", "1"]


def test_leak_check(example):
    output = example("leak_check.c", status=2, HEAPTALLY_MODE="exact").stdout
    assert output.startswith("hooked: 8212 bytes, peak: 4116 bytes\n")
    leaks = re.findall(r"0x[0-9a-f]+: (\d+) bytes from (\w+) at .*leak_check.c:\d+", output)
    assert leaks == [("4096", "read_body"), ("20", "read_name")]
    assert ";main;read_body 4096\n" in output


def test_memory_limit(example):
    result = example("memory_limit.c", HEAPTALLY_SEED=1)
    assert result.stderr.count("75%") == 1
    freed, footprint, rate, top = result.stdout.splitlines()
    assert (freed, rate) == ("freed 25% of 40000000 bytes", "one sample in 524288 bytes")
    counted, resident, own = map(int, re.findall(r"\d+", footprint))
    assert counted == 30000000 and 0 < own < resident
    assert top.endswith(": add_entry") and int(top.split()[1]) == pytest.approx(4e7, rel=0.4)


def test_thread_usage(example):
    result = example("thread_usage.c", HEAPTALLY_WARN_EVERY="4MB", HEAPTALLY_ALWAYS_ABOVE="1MB")
    steps = re.findall(r"\(ingest\) has grown to (\d+) bytes.*\n +/.*a.out\+0x", result.stderr)
    assert steps == ["4000000", "8000000"]
    summary, _, table, *rest = result.stdout.splitlines()
    assert (
        summary == "ingest: 5000000 bytes in 5 blocks; peak 10000000, and 6000000 since the reset"
    )
    assert table.split()[:6] == ["5000000", "5", "10000000", "10000000", "10", "ingest"]
    assert re.search(r"4.77 MiB .* ingest +thread_usage.c", "\n".join(rest))


def test_sqlite_hooks_agree_with_sqlite_and_count_once_under_run(example, installed, tmp_path):
    lines = example("sqlite_hooks.c").stdout.splitlines()
    live, loaded, blocks, sqlite_blocks = map(int, re.findall(r"\d+", lines[0]))
    assert 1000000 < loaded < live and blocks == sqlite_blocks
    assert lines[1] == "closed: 0 bytes, 0 from loading, in 0 blocks; SQLite counts 0"

    # SQLite reports an address behind a header of 8 bytes.
    peak = report(record(tmp_path, tmp_path / "a.out", env=installed))["totals"]["peak_bytes"]
    assert live < peak < 1.3 * live


def test_the_static_libraries_link_by_pkg_config(installed, tmp_path):
    flags = run(*"pkg-config --static --cflags --libs heaptally-report".split(), env=installed)
    flags = [re.sub("^-l(heaptally.*)", r"-l:lib\1.a", flag) for flag in flags.stdout.split()]
    run("cc", "-g", ROOT / "examples/periodic_dumps.c", *flags, cwd=tmp_path)
    run("./a.out", cwd=tmp_path)
    dump = json.loads((tmp_path / "memory-log3.json").read_text())
    assert sum_at(dump, "open_bucket", "max_bytes") == 640000
