"""--pid, and `snapshot`."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import HEAPTALLY, PRELOAD, build, heaptally, report, run, started, sum_at, wait_until
from tracked import CACHE_BYTES, end, is_finished, leak_entries, service, state_of, under_run

pytestmark = pytest.mark.sanitized

COMMANDS = [["report"], ["top"], ["snapshot", "-o", "never.tally"]]


def leaked(*profile):
    return sum_at(report(*profile), "leak_entry", "live_bytes")


def test_a_process_is_found_by_any_of_its_numbers(tmp_path):
    with service(tmp_path / "a.tally") as process:
        leak_entries(process, 3)
        threads = os.listdir(f"/proc/{process.host_pid}/task")
        assert len(threads) == 2
        for pid in [process.pid, *threads]:
            assert leaked("--pid", pid) == 3000
        assert report("--pid", process.host_pid)["process"]["state"] == "running"


@pytest.mark.parametrize("name", ["moved", "with space\nand newline.tally"])
def test_a_renamed_profile_is_found(tmp_path, name):
    with service(tmp_path / "a.tally") as process:
        leak_entries(process, 1)
        (tmp_path / "a.tally").rename(tmp_path / name)
        assert leaked("--pid", process.host_pid) == 1000


def test_a_deleted_profile_is_found_or_explained(tmp_path):
    with service(tmp_path / "a.tally") as process:
        leak_entries(process, 1)
        (tmp_path / "a.tally").unlink()
        result = heaptally("report", "--view", "live", "--pid", process.host_pid, status=None)
    # Opening a deleted file takes CAP_SYS_ADMIN, which root in a container may lack too.
    assert "leak_entry" in result.stdout or "only root can still open" in result.stderr


def test_a_profile_in_memory_is_found_but_not_in_another_process(tmp_path):
    env = {"LD_PRELOAD": PRELOAD, "HEAPTALLY_MODE": "exact", "HEAPTALLY_OUTPUT": tmp_path / "no/a"}
    with started(build("cli/service.c"), env=env) as process:
        process.stdout.readline()
        leak_entries(process, 2)
        assert leaked("--pid", process.pid) == 2000
        [memfd] = [
            link
            for link in Path(f"/proc/{process.pid}/fd").iterdir()
            if "memfd" in os.readlink(link)
        ]
        with memfd.open() as copy, started("cat", pass_fds=[copy.fileno()]) as heir:
            assert "is not tracked" in heaptally("report", "--pid", heir.pid, status=2).stderr


def test_a_process_in_other_namespaces_is_found(tmp_path):
    script = f'mount -t tmpfs none {tmp_path} && LD_PRELOAD={PRELOAD} exec {build("cli/service.c")}'
    command = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "sh", "-c", script]
    with started(
        *command, env={"HEAPTALLY_OUTPUT": tmp_path, "HEAPTALLY_MODE": "exact"}
    ) as process:
        assert process.stdout.readline() == "1\n"
        leak_entries(process, 2)
        assert os.listdir(tmp_path) == []
        assert leaked("--pid", int(run("pgrep", "-P", process.pid).stdout)) == 2000


@pytest.mark.parametrize("command", COMMANDS)
def test_each_kind_of_wrong_pid_has_its_message(tmp_path, command):
    def message_for(pid):
        return heaptally(*command, "--pid", pid, status=2, cwd=tmp_path).stderr

    with started("cat") as process:
        assert "is not tracked" in message_for(process.pid)
        process.kill()
        wait_until(lambda: state_of(process.pid) == "Z")
        assert "there is no process" in message_for(process.pid)
    assert "there is no process" in message_for(process.pid)
    assert "the number of one process" in message_for("12 13")
    assert os.listdir(tmp_path) == []


def test_someone_elses_process():
    if os.getuid() != 0:
        assert "another user" in heaptally("top", "--pid", 1, status=2).stderr
        return
    with started("cat", user=65534, cwd="/") as process:
        command = ["setpriv", "--bounding-set=-all", HEAPTALLY, "top", "--pid", process.pid]
        assert "another user" in run(*command, status=2).stderr


def test_a_snapshot_keeps_its_moment(tmp_path):
    with service(tmp_path / "a.tally") as process:
        leak_entries(process, 2)
        result = heaptally("snapshot", "--pid", process.host_pid, "-o", tmp_path / "a.%n.%p.tally")
        leak_entries(process, 5)
        assert end(process) == (0, "")
    snapshot = tmp_path / f"a.1.{process.host_pid}.tally"
    assert result.stdout == "" and str(snapshot) in result.stderr
    assert is_finished(snapshot) and snapshot.stat().st_mode & 0o777 == 0o600
    assert leaked(snapshot) == 2000 and leaked(tmp_path / "a.tally") == 7000


def test_a_snapshot_never_replaces_the_live_profile(tmp_path):
    profile = tmp_path / "a.tally"
    with service(profile) as process:
        assert "still running" in heaptally("snapshot", profile, "-o", profile, status=2).stderr
        leak_entries(process, 1)
        assert leaked(profile) == 1000


def test_only_the_newest_are_kept(tmp_path):
    with service(tmp_path / "a.tally"):
        flags = ["--every", "1ms", "--count", 6, "--keep", 2]
        heaptally("snapshot", "a.tally", "-o", "s%n", *flags, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["a.tally", "s5", "s6"]


@pytest.mark.parametrize("by_pid", [True, False])
def test_a_series_ends_with_the_final_state(tmp_path, by_pid):
    with service(tmp_path / "a.tally") as process:
        source = ["--pid", process.host_pid] if by_pid else ["a.tally"]
        command = [HEAPTALLY, "snapshot", *source, "-o", "s%n", "--every", "1h"]
        with started(*command, cwd=tmp_path) as series:
            wait_until((tmp_path / "s1").exists)
            leak_entries(process, 4)
            end(process)
            status, stderr = end(series)
    assert status == 0 and "has ended" in stderr
    assert (leaked(tmp_path / "s1"), leaked(tmp_path / "s2")) == (0, 4000)


def test_a_series_follows_exec(tmp_path):
    script = f'echo $$; read line; exec {build("cli/service.c")}'
    with under_run(tmp_path / "a.tally", "sh", "-c", script) as process:
        flags = ["--pid", process.host_pid, "-o", tmp_path / "s", "--every", "50ms"]
        with started(HEAPTALLY, "snapshot", "-q", *flags):
            wait_until((tmp_path / "s").exists)
            print(file=process.stdin, flush=True)
            wait_until(lambda: sum_at(report(tmp_path / "s"), "fill_cache", "live_bytes"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_series_leaves_only_whole_files(tmp_path, number):
    with service(tmp_path / "a.tally", "churn"):
        command = [HEAPTALLY, "snapshot", "a.tally", "-o", "s%n", "--every", "1ms", "--keep", 3]
        with started(*command, cwd=tmp_path, stderr=subprocess.DEVNULL) as series:
            wait_until(lambda: len(os.listdir(tmp_path)) > 3)
            series.send_signal(number)
            assert series.wait(60) == 0
    for name in set(os.listdir(tmp_path)) - {"a.tally"}:
        assert name[0] == "s"
        assert sum_at(report(tmp_path / name), "fill_cache", "live_bytes") == CACHE_BYTES


@pytest.mark.parametrize(
    "flags, message",
    [
        ([], "-o FILE"),
        (["-o", "s", "--every", "0"], "longer than 0"),
        (["-o", "s", "--every", "soon"], "such as 500ms"),
        (["-o", "s%n", "--keep", "3"], "need --every"),
        (["-o", "s", "--every", "1s", "--keep", "3"], "put %n"),
        (["-o", "s", "b.tally"], "takes 1 profile, not 2"),
        (["-o", "s"], "a.tally"),
    ],
)
def test_wrong_calls_of_snapshot(tmp_path, flags, message):
    assert message in heaptally("snapshot", "a.tally", *flags, status=2, cwd=tmp_path).stderr
