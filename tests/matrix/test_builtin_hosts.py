"""Real programs from conda-forge that have an allocator built in."""

import pytest
from attaching import attached
from conda import conda
from redis_server import redis_server
from support import HEAPTALLY, MODES, heaptally, report

LOAD = ["-n", 100_000, "-r", 1_000_000, "-d", 500, "-P", 16, "-t", "set,lpush"]


def server(name):
    return conda(name) / "bin" / name


def used_memory(store):
    return int(store.info()["used_memory"])


def live_bytes(store):
    return report("--pid", store.pid)["totals"]["live_bytes"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["valkey-server", "redis-server"])
def test_run_agrees_with_the_servers_own_figure(tmp_path, name, mode):
    profile = tmp_path / "out.tally"
    launcher = [HEAPTALLY, "run", "-q", "--mode", mode, "--interval=32KiB", "-o", profile, "--"]
    with redis_server(tmp_path, *launcher, program=server(name)) as store:
        store.benchmark(*LOAD)
        assert used_memory(store) > 90 << 20
        assert live_bytes(store) == pytest.approx(used_memory(store), rel=0.1)
        store.call("FLUSHALL", "SYNC")
        assert live_bytes(store) < 4 << 20
        assert store.shut_down() == (0, "")
    assert report(profile)["process"]["complete"]


def test_attach_sees_what_valkey_allocates_meanwhile(tmp_path):
    profile = tmp_path / "out.tally"
    with redis_server(tmp_path, program=server("valkey-server")) as store:
        before = used_memory(store)
        with attached(store.pid, profile):
            store.benchmark(*LOAD)
        grown = used_memory(store) - before
        store.benchmark(*LOAD)
        assert store.shut_down() == (0, "")
    assert report(profile)["totals"]["live_bytes"] == pytest.approx(grown, rel=0.1)


def test_duckdb(tmp_path):
    query = "CREATE TABLE t AS SELECT range AS a, md5(range::TEXT) AS b FROM range(2000000);"
    query += "SELECT sum(memory_usage_bytes) FROM duckdb_memory();"
    profile = tmp_path / "out.tally"
    command = [conda("duckdb-cli") / "bin/duckdb", "-csv", "-noheader", "-c", query]
    result = heaptally("run", "-q", "-o", profile, "--", *command)
    assert result.stderr == ""
    held = int(result.stdout)
    assert 50 << 20 < held <= report(profile)["totals"]["peak_bytes"] < 1.5 * held
