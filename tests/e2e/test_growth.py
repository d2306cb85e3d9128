"""The growth view on running and on killed processes."""

import os
import signal

import pytest
from redis_server import redis_server
from reports import document, groups, rows
from support import PRELOAD, build, heaptally, site_of, started, wait_until

RATE = "growth_bytes_per_second"


def tracked(tmp_path, mode):
    output = tmp_path / "out.tally"
    return {"LD_PRELOAD": PRELOAD, "HEAPTALLY_MODE": mode, "HEAPTALLY_OUTPUT": output}


@pytest.mark.parametrize("mode, margin", [("exact", 0.15), ("sample", 0.3)])
def test_a_leak_is_found_beside_a_cache_and_a_sawtooth(tmp_path, mode, margin):
    environment = {**tracked(tmp_path, mode), "HEAPTALLY_INTERVAL": "32k"}
    expected = {"leak": pytest.approx(10_000_000, rel=margin)}
    with started(build("report/growing.c"), env=environment) as process:
        assert process.stdout.readline() == "ready\n"
        assert groups(RATE, "--view", "growth", "--pid", process.pid) == expected
        os.kill(process.pid, signal.SIGKILL)
        process.wait()
    assert groups(RATE, "--view", "growth", tmp_path / "out.tally") == expected
    text = heaptally("report", "--view", "growth", tmp_path / "out.tally").stdout
    assert [row[-2] for row in rows(text)] == ["leak"] and "was killed" in text


def test_a_leak_through_thousands_of_stacks_has_its_site(tmp_path):
    with started(build("report/growing.c"), "spread", env=tracked(tmp_path, "exact")) as process:
        assert process.stdout.readline() == "ready\n"
        rates = groups(RATE, "--view", "growth", "--pid", process.pid)
    assert rates == {"leak_from": pytest.approx(1_000_000, rel=0.15)}


def test_the_values_of_a_busy_redis_are_what_grows(tmp_path):
    environment = {**tracked(tmp_path, "count"), "HEAPTALLY_INTERVAL": "32k"}
    load = ["-t", "set", "-d", "1000", "-r", "100000000", "-n", "500000", "-c", "2"]
    with redis_server(tmp_path, env=environment) as redis:

        def growing_values():
            if int(redis.call("DBSIZE")) < 10_000:
                return None
            top = document("report", "--view", "growth", "-n", "1", "--pid", redis.pid)["stacks"][0]
            return top if top[RATE] else None

        with started(*redis.benchmark_command(*load)):
            top = wait_until(growing_values, timeout=60)
    assert site_of(top)["module"].endswith("redis-check-rdb")
    assert "processMultibulkBuffer" in [frame["function"] for frame in top["frames"]]
    assert top["live_bytes"] / top["live_blocks"] == pytest.approx(1000, rel=0.05)
