"""rss --pid, on a program with known amounts and on redis-server under load."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from allocators import ALLOCATORS
from attaching import attached, target
from redis_server import redis_server
from support import HEAPTALLY, MODES, build, heaptally, report, started, wait_until

pytestmark = pytest.mark.sanitized

MIB = 1 << 20


def rss(pid, *flags):
    return json.loads(heaptally("rss", "--pid", pid, "--format", "json", *flags).stdout)


def kernel_bytes(pid):
    return int(re.search(r"Rss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) * 1024


def in_mib(document):
    return {key[: -len("_bytes")]: size / MIB for key, size in document["parts"].items()}


def site(document, function):
    sites = [site for site in document["sites"] if site["function"] == function]
    return max(sites, key=lambda site: site["live_bytes"])


def assert_adds_up(document):
    parts = sum(document["parts"].values())
    assert parts == pytest.approx(document["resident_bytes"], rel=0.02)
    assert parts + document["unexplained_bytes"] == document["resident_bytes"]


def data_file(directory):
    data = directory / "da\x1bta"
    data.write_bytes(b"x" * 24 * MIB)
    return data


@contextmanager
def resident(directory, *flags, allocator="glibc"):
    data = data_file(directory)
    program = build("scan/resident.c", *ALLOCATORS[allocator])
    command = [HEAPTALLY, "run", "-q", "-o", directory / "out.tally", *flags, "--", program, data]
    with started(*command, env={"HEAPTALLY_SEED": 7}) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@pytest.mark.parametrize("mode", MODES)
def test_each_part_is_what_the_program_made(tmp_path, mode):
    with resident(tmp_path, "--mode", mode) as process:
        document = rss(process.pid)
        assert_adds_up(document)
        assert document["resident_bytes"] == pytest.approx(
            kernel_bytes(document["process"]["pid"]), rel=0.02
        )
    parts = in_mib(document)
    error = 4 * document.get("live_heap_bytes_error", 0) / MIB
    assert (0 < error < 20) == (mode == "sample")
    assert parts["live_heap"] == pytest.approx(32 + 8 + 12, abs=0.1 + error)
    assert 52 + 36 < parts["live_heap"] + parts["allocator_slack"] < 52 + 38.5
    assert 20 <= parts["other_anonymous"] < 20.5
    assert 16 <= parts["thread_stacks"] < 16.5
    assert 24 < parts["mapped_files"] < 28
    assert 0.1 < parts["own"] < 8
    assert document["files"][0] == {"path": f"{tmp_path}/da\x1bta", "resident_bytes": 24 * MIB}
    assert (document["sites"] is None) == (mode != "exact")
    assert document["warnings"] == []


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_sites_show_what_was_never_touched(tmp_path, allocator):
    with resident(tmp_path, "--mmap", allocator=allocator) as process:
        document = rss(process.pid)
    assert_adds_up(document)
    for function, live, touched in [("touched", 32, 32), ("fragmented", 12, 12)]:
        assert site(document, function)["live_bytes"] == live * MIB
        assert site(document, function)["resident_bytes"] == touched * MIB
    assert site(document, "barely_touched")["live_bytes"] == 256 * MIB
    assert site(document, "barely_touched")["resident_bytes"] == pytest.approx(8 * MIB, abs=16384)
    (mapping,) = document["mapping_sites"]
    assert mapping["function"] == "map_own"
    assert (mapping["mapped_bytes"], mapping["resident_bytes"]) == (64 * MIB, 20 * MIB)
    parts = in_mib(document)
    assert 36 <= parts["allocator_slack"] < 48
    assert 20 <= parts["other_anonymous"] < 22


def test_pages_shared_with_a_child_count_in_both(tmp_path):
    with resident(tmp_path) as process:
        process.stdin.write("\n")
        process.stdin.flush()
        child = rss(int(process.stdout.readline()))
        parent = rss(process.pid)
    for document, live in [(parent, 52), (child, 32)]:
        assert_adds_up(document)
        assert in_mib(document)["live_heap"] == pytest.approx(live, abs=0.1)
        assert 20 <= in_mib(document)["other_anonymous"] < 20.5
    assert "before the fork" in child["warnings"][0]


def test_after_an_attach_the_older_heap_is_slack(tmp_path):
    with target(build("scan/resident.c"), data_file(tmp_path)) as process:
        with attached(process.pid, tmp_path / "out.tally"):
            document = rss(process.pid)
    assert_adds_up(document)
    parts = in_mib(document)
    assert 52 + 36 < parts["allocator_slack"] < 52 + 38.5
    assert 20 <= parts["other_anonymous"] < 20.5
    assert 16 <= parts["thread_stacks"] < 16.5
    assert "before the attach" in document["warnings"][0]


def test_text(tmp_path):
    with resident(tmp_path) as process:
        text = heaptally("rss", "--pid", process.pid, "-n", 2).stdout
    assert re.search(r"52\.0 MiB +\d+\.\d% +live heap", text)
    assert re.search(r"256 MiB +8\.00 MiB +3\.1% +barely_touched +resident\.c:\d+", text)
    assert "more sites" in text and "shares its pages with live blocks" in text
    assert r"da\x1bta" in text


def test_wrong_calls_say_what_to_do():
    assert "--pid PID" in heaptally("rss", status=2).stderr
    with started("sleep", "60") as process:
        assert "is not tracked" in heaptally("rss", "--pid", process.pid, status=2).stderr
    assert "no process" in heaptally("rss", "--pid", process.pid, status=2).stderr


@pytest.mark.parametrize("mode", MODES)
def test_redis_under_load_and_after_it_has_freed_most(tmp_path, mode):
    launcher = [HEAPTALLY, "run", "-q", "--mode", mode, "-o", tmp_path / "redis.tally", "--"]
    with redis_server(tmp_path, *launcher, settings=["--enable-debug-command", "local"]) as redis:
        redis.call("DEBUG", "POPULATE", 60_000, "key", 1000)
        with started(*redis.benchmark_command("-t", "set,get", "-r", 1000, "-c", 4, "-l")):
            wait_until(lambda: int(redis.info()["total_commands_processed"]) > 2000)
            busy = rss(redis.pid)
            allocator_bytes = int(redis.info()["allocator_resident"])
        redis.call("EVAL", "for i = 0, 59999 do if i % 4 > 0 then "
                   "redis.call('DEL', 'key:' .. i) end end", 0)  # fmt: skip
        thinned = rss(redis.pid)
        live_bytes = report("--pid", redis.pid)["totals"]["live_bytes"]

    for document in busy, thinned:
        assert_adds_up(document)
        assert in_mib(document)["other_anonymous"] < 3
    heap_bytes = busy["parts"]["live_heap_bytes"] + busy["parts"]["allocator_slack_bytes"]
    assert heap_bytes == pytest.approx(allocator_bytes, rel=0.1)
    assert thinned["parts"]["live_heap_bytes"] == pytest.approx(live_bytes, abs=2 * MIB)
    assert in_mib(thinned)["allocator_slack"] > 30


@pytest.mark.parametrize("mode, tolerance", [("exact", 0.1), ("count", 0.3)])
def test_pinned_slack_is_charged_to_the_blocks_that_pin_it(tmp_path, mode, tolerance):
    run = [HEAPTALLY, "run", "-q", "--mode", mode, "--interval", "1k", "-o", tmp_path, "--"]
    with target(*run, build("holders/pinned.c")) as process:
        document = rss(process.pid)
        text = heaptally("rss", "--pid", process.pid).stdout
    first, *others = document["pinning_sites"]
    assert first["function"] == "new_token"
    assert first["pinned_bytes"] == pytest.approx(31.5 * MIB, rel=tolerance)
    assert sum(each["pinned_bytes"] for each in others) < MIB
    assert re.search(r"pin, by site\n.*\n.*new_token", text)
    assert "pinned by the blocks from new_token" in text
