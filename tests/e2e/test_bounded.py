"""However many processes come and go, the series and the files stay within bounds."""

import os
import re
import shutil
import time

import pytest
from serving import kill, master, order, serve, worker
from support import PRELOAD, build, heaptally, record, report, run, sum_at, wait_until

pytestmark = pytest.mark.sanitized

MB = 1_000_000


def pids_in(directory):
    return {int(re.search(r"\.(\d+)\.", path.name)[1]) for path in directory.glob("*.tally")}


def ended_bytes(directory, running_pid):
    """The larger of each file's apparent size and its space on disk."""
    total = 0
    for entry in os.scandir(directory):
        try:
            status = entry.stat()
        except FileNotFoundError:
            continue
        if f".{running_pid}." not in entry.name:
            total += max(status.st_size, status.st_blocks * 512)
    return total


def exported(server):
    return {int(pid) for pid in server.metrics().by("pid", "live_bytes")}


def test_5000_short_workers_leave_few_series_and_keep_to_the_size(tmp_path):
    series = set()
    with master(tmp_path) as process, serve(tmp_path, "--keep-files", "1MiB") as server:
        victim = order(process, "die", 1, 1000)
        for count in [2, 8, 90, *[700] * 7]:
            order(process, "brief", count - 1, 100_000)
            last = order(process, "brief", 1, 100_000)
            series |= server.metrics().names()
        wait_until(lambda: ended_bytes(tmp_path, process.pid) <= 1 << 20)
        metrics = server.metrics()
    assert len(series | metrics.names()) <= 500
    assert {process.pid, victim, last} < pids_in(tmp_path) and len(pids_in(tmp_path)) > 50
    assert metrics.value("program_started_total", program="master") == 5002
    assert metrics.value("program_killed_total") == metrics.value("program_running_processes") == 1
    assert 500 * MB < metrics.value("program_allocated_bytes_total") < 501 * MB
    assert metrics.value("program_live_bytes") < 100_000 <= metrics.value("program_peak_bytes")
    assert metrics.value("process_info", state="killed", pid=victim) == 1
    assert server.warnings == ""


def test_a_crash_loop_is_counted_and_not_exported_whole(tmp_path):
    series = set()
    with master(tmp_path) as process, serve(tmp_path) as server:
        for _ in range(10):
            order(process, "die", 20, 1000)
            series |= server.metrics().names()
        assert server.metrics().value("program_killed_total") == 200
    assert len(series) <= 500


def test_a_process_in_a_crowd_gets_series_once_it_has_lived_a_while(tmp_path):
    with master(tmp_path) as process, serve(tmp_path, "--min-age", "1s") as server:
        order(process, "brief", 20, 1000)
        begin = time.monotonic()
        lasting = order(process, "stay", 1, MB)
        assert server.metrics().value("program_live_bytes") >= MB
        wait_until(lambda: lasting in exported(server))
        assert time.monotonic() - begin >= 1
        assert exported(server) == {process.pid, lasting}
        assert server.metrics().value("serve_young_processes") == 20
        assert "--min-age" in server.text("/")


def test_the_killed_the_large_and_the_growing_come_first(tmp_path):
    limits = ["--max-processes", 4, "--min-age", "0s"]
    with master(tmp_path) as process, serve(tmp_path, *limits) as server:
        victim = order(process, "die", 1, 1000)
        order(process, "brief", 10, 90 * MB)
        order(process, "stay", 20, 40 * MB)
        idle = exported(server) - {victim}
        large = order(process, "stay", 1, 80 * MB)
        leaker = order(process, "leak", 1, 5000)
        wait_until(lambda: leaker in exported(server))
        [steady] = exported(server) - {victim, large, leaker}
        assert steady in idle


def test_a_killed_profile_is_finished_while_its_binary_is_there(tmp_path):
    program = shutil.copy(build("serve/worker.c"), tmp_path)
    with worker(tmp_path, program=program) as process, serve(tmp_path, "--keep-files", "1MB"):
        path = tmp_path / f"worker.{process.pid}.tally"
        kill(process)
        wait_until(lambda: path.stat().st_size < MB)
    os.unlink(program)
    document = report(path)
    assert document["process"]["state"] == "killed" and document["warnings"] == []
    assert sum_at(document, "fill_cache", "live_bytes") == 8 << 20


def test_the_least_telling_are_deleted_first(tmp_path):
    with master(tmp_path) as process:
        kinds = [("die", 1000), ("brief", 50 * MB), ("brief", 1000), ("brief", 1000)]
        victim, large, older, newer = [order(process, kind, 1, size) for kind, size in kinds]
        process.communicate()
    (tmp_path / f"master.{process.pid}.tally").unlink()
    with serve(tmp_path, "--keep-files", "unlimited"):
        wait_until(lambda: all(path.stat().st_size < 20_000 for path in tmp_path.iterdir()))
    left = [victim, large, newer, older]
    while left:
        assert pids_in(tmp_path) == set(left)
        with serve(tmp_path, "--keep-files", ended_bytes(tmp_path, 0) - 1):
            left.pop()
            wait_until(lambda: len(pids_in(tmp_path)) == len(left))


def test_nothing_else_is_deleted(tmp_path):
    watched, elsewhere = tmp_path / "watched", tmp_path / "elsewhere"
    for directory in watched, elsewhere, watched / "team":
        directory.mkdir()
    with master(watched) as process:
        ended = [watched / f"master.{order(process, 'brief', 1, 1)}.tally" for _ in range(5)]
        heaptally("snapshot", "--pid", process.pid, "-o", watched / "copy.tally")
        (watched / "text.tally").write_text("no profile")
        (watched / "link.tally").symlink_to(ended.pop().rename(elsewhere / "a.tally"))
        (watched / "linked").symlink_to(elsewhere)
        ended.pop().rename(watched / "other.name")
        named = ended.pop()
        ended.append(ended.pop().rename(watched / "team/b.tally"))
        before = set(tmp_path.rglob("*"))
        with serve(watched) as server:
            server.metrics()
        assert set(tmp_path.rglob("*")) == before
        with serve(watched, watched / ".." / "watched" / named.name, "--keep-files", 0) as server:
            wait_until(lambda: server.metrics().value("serve_deleted_files_total") == 2)
        assert set(tmp_path.rglob("*")) == before - set(ended)


def test_small_workers_that_exit_leave_no_file(tmp_path):
    with master(tmp_path, HEAPTALLY_DISCARD_UNDER="1MB") as process:
        order(process, "brief", 20, MB - 1)
        kept = {order(process, "brief", 1, MB), order(process, "die", 1, 1), process.pid}
        assert process.communicate() == ("", "")
    assert pids_in(tmp_path) == kept
    assert "--discard-under" in heaptally("report", tmp_path).stdout


@pytest.mark.parametrize("under_run", [True, False])
def test_small_programs_and_their_launchers_leave_no_file(tmp_path, under_run):
    """env tries several directories in vain, and the last env never gets to another program."""
    hold, static = build("cli/hold.c"), build("cli/hold.c", "-static")
    script = f"({hold} 1); env true; env {hold} 2000000; env {static} 1; env missing 2>&-; exit 0"
    if under_run:
        record(tmp_path, "sh", "-c", script, flags=["--discard-under", "1MB"])
    else:
        settings = {"HEAPTALLY_DISCARD_UNDER": "1MB", "HEAPTALLY_OUTPUT": tmp_path}
        assert run("sh", "-c", script, env={"LD_PRELOAD": PRELOAD, **settings}).stderr == ""
    left = {each["program"]: each for each in report(tmp_path)["processes"]}
    assert len(list(tmp_path.iterdir())) == 3 and left.keys() == {"sh", "hold", "env"}
    assert left["hold"]["peak_bytes"] >= 2 * MB and not left["env"]["complete"]


def test_a_small_child_that_lost_blocks_is_kept(tmp_path):
    case = build("cli/suite_case.c")
    flags = ["--find-lost", "--discard-under", "1MB"]
    record(tmp_path, "sh", "-c", f"{case} 0; {case} 10; exit", flags=flags)
    assert len(list(tmp_path.iterdir())) == 2
    assert "suite_case 10 " in heaptally("check", "--max-lost", 0, tmp_path, status=1).stdout


def test_run_discards_for_workers_that_cannot_reach_their_file(tmp_path):
    (tmp_path / "root").mkdir()
    flags = ["--discard-under", "2500kB"]
    profile = record(tmp_path, build("cli/prefork.c"), tmp_path / "root", flags=flags)
    assert sum_at(report("--children", profile), "work", "live_bytes") == 3 * MB


def test_run_sums_profiles_that_serve_has_finished(tmp_path):
    wait = "until [ -n \"$(find . -name '*suite_case*' -size -20k)\" ]; do sleep .2; done"
    script = f"{build('cli/suite_case.c')} 5000000; {wait}"
    with serve(tmp_path, "--keep-files", "10MB"):
        result = heaptally("run", "--find-lost", "sh", "-c", script, cwd=tmp_path)
    assert re.search(r"4.77 MiB  suite_case 5000000", result.stderr)
