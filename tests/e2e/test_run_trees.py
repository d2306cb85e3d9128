"""`run` on trees of processes."""

import os
import re
import socket
import struct
from pathlib import Path

import pytest
from support import HEAPTALLY, build, heaptally, record, report, run, sum_at, tool, wait_until
from tracked import end, is_finished, reports_in, under_run

pytestmark = pytest.mark.sanitized


def live_in(directory, function):
    sums = (sum_at(each, function, "live_bytes") for each in reports_in(directory).values())
    return sorted(filter(None, sums))


def test_a_wrapper_that_ends_in_exec(tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec {build("cli/hold.c")} "$@"\n')
    wrapper.chmod(0o755)
    record(tmp_path, wrapper, 100)
    documents = reports_in(tmp_path)
    assert sum_at(documents.pop("out.tally"), "hold", "live_bytes") == 100
    assert [each["process"]["state"] for each in documents.values()] == ["replaced"]


@pytest.mark.parametrize("confined", [False, True])
def test_a_prefork_server(tmp_path, confined):
    (tmp_path / "jail").mkdir()
    command = [build("cli/prefork.c"), *["jail"] * confined]
    summary = heaptally("run", "-o", "out.tally", *command, cwd=tmp_path).stderr
    assert live_in(tmp_path, "work") == [1_000_000, 2_000_000, 3_000_000]
    assert all(peak in summary for peak in ["977 KiB", "1.91 MiB", "2.86 MiB"])
    workers = list(tmp_path.glob("out.*.tally"))
    assert len(workers) == 3
    assert all(re.fullmatch(r"out\.prefork\.\d+\.tally", path.name) for path in workers)
    assert all(is_finished(path) for path in workers)


def test_no_children(tmp_path):
    script = f'{build("cli/prefork.c")}; exec {build("cli/hold.c")} 100'
    record(tmp_path, "sh", "-c", script, flags=["--no-children"])
    assert len({each["process"]["pid"] for each in reports_in(tmp_path).values()}) == 1
    assert live_in(tmp_path, "hold") == [100]


def test_parallel_make_symbolizes_each_binary_once(tmp_path):
    hold = build("cli/hold.c")
    sizes = list(range(1000, 13000, 1000))
    rules = f"all: {' '.join(map(str, sizes))}\n%:\n\t@{hold} $@ </dev/null\nMakefile: ;\n"
    (tmp_path / "Makefile").write_text(rules)

    def opens_of_hold(*targets):
        trace = [tool("strace"), "-o", "trace", "-e", "trace=openat"]
        command = [HEAPTALLY, "run", "-q", "-o", "out.tally", "make", "-j4", *targets]
        run(*trace, "-E", "ASAN_OPTIONS=detect_leaks=0", *command, cwd=tmp_path)
        return (tmp_path / "trace").read_text().count(f'{hold}"')

    opens_for_all = opens_of_hold()
    assert live_in(tmp_path, "hold") == sizes
    assert opens_for_all == opens_of_hold("1") > 0


def test_a_daemon_is_left_to_record(tmp_path):
    script = f'exec 3<&0; {build("cli/hold.c")} 100 <&3 2>&- & until [ -e go ]; do sleep 0.05; done'
    with under_run("out.tally", "sh", "-c", script, flags=(), cwd=tmp_path) as process:
        (tmp_path / "go").touch()
        assert process.wait(60) == 0
        profile = tmp_path / f"out.hold.{process.host_pid}.tally"
        assert f"still running and records to {profile.name}" in process.stderr.read()
        assert report(profile)["process"]["state"] == "running"

        second = heaptally("run", "-q", "-o", profile, "true")
        assert "another process is recording" in second.stderr
        process.stdin.close()
        wait_until(lambda: report(profile)["process"]["state"] == "exited")
    assert sum_at(report(profile), "hold", "live_bytes") == 100


def test_other_runs_profiles_are_left_alone(tmp_path):
    with under_run(tmp_path, build("cli/hold.c"), 100) as process:
        os.killpg(process.pid, 9)
    [killed] = tmp_path.iterdir()
    heaptally("run", "-q", "-o", tmp_path, "true")
    assert not is_finished(killed)


def test_file_requests_need_the_token_and_stay_in_the_directory(tmp_path):
    with under_run(tmp_path / "out.tally", build("cli/hold.c"), 100) as process:
        environment = Path(f"/proc/{process.host_pid}/environ").read_bytes()
        run_id, token = map(int, re.search(rb"HEAPTALLY_RUN=\d+:(\d+):(\d+)", environment).groups())
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
            client.bind("")
            client.connect(f"\0heaptally-run-{run_id}")
            client.settimeout(60)
            client.send(b"short")
            client.send(struct.pack("QI64s0Q", token ^ 2, 1, b"refused"))
            for _ in range(2):
                client.send(struct.pack("QI64s0Q", token, 7, b"a/b\n"))
                [descriptor] = socket.recv_fds(client, 1, 1)[1]
                os.close(descriptor)
        names = sorted(os.listdir(tmp_path))
        assert end(process) == (0, "")
    assert names == ["out.a_b_.7.2.tally", "out.a_b_.7.tally", "out.tally"]
    assert os.listdir(tmp_path) == ["out.tally"]
