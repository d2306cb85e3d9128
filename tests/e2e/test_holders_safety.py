"""A scan is consistent, accuses no held block, and leaves its process as it was."""

import os
import random
import signal
import time
from pathlib import Path

import pytest
from allocators import ALLOCATORS
from attaching import attached, target, tell
from hazards import as_root_of_namespace
from scanning import holders, lost_of, row_named, running, scan
from support import HEAPTALLY, build, report, run, started, wait_until
from tracked import state_of


def scenes(*flags):
    return build("holders/scenes.c", *flags)


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def host_of(process):
    (pid,) = [
        pid
        for pid in children_of(process.pid)
        if Path(f"/proc/{pid}/comm").read_text() == "scenes\n"
    ]
    return pid


def stood_still(document):
    return any("stood still" in remark for remark in document["remarks"])


@pytest.mark.parametrize(
    "mode, allocator", [("exact", "glibc"), ("count", "glibc"), ("count", "jemalloc")]
)
def test_threads_that_keep_moving_their_pointers(tmp_path, mode, allocator):
    with running(tmp_path, scenes(*ALLOCATORS[allocator]), "busy", mode=mode) as process:
        for _ in range(12):
            document = scan(process)
            assert lost_of(document) == (1234, 1) and not stood_still(document)
        assert children_of(host_of(process)) == []


def test_a_scan_that_is_killed_at_any_moment(tmp_path):
    moments = random.Random(1)
    with running(tmp_path, scenes(), "busy") as process:
        host = host_of(process)
        for _ in range(25):
            with started(HEAPTALLY, "holders", "--pid", host) as command:
                # Most of a scan's time comes before the pause or after it.
                while command.poll() is None and not is_traced(host):
                    pass
                time.sleep(moments.random() ** 3 * 0.01)
                command.send_signal(signal.SIGKILL)
        assert lost_of(scan(process)) == (1234, 1)
        # The call of a killed scan may make its copy late, and then a later scan collects it.
        wait_until(lambda: not children_of(host) or (scan(process) and not children_of(host)))
        wait_until(lambda: state_of(host) == "S")


def is_traced(pid):
    return "TracerPid:\t0\n" not in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("scene", ["odd_roots", "in_transfer"])
def test_awkward_processes(tmp_path, scene):
    with running(tmp_path, scenes(), scene) as process:
        wait_until(
            lambda: all(
                state_of(tid) == "S" for tid in os.listdir(f"/proc/{host_of(process)}/task")
            )
        )
        assert lost_of(scan(process)) == (1234, 1)


def test_a_process_that_may_not_fork_is_read_while_it_stands_still(tmp_path):
    with running(tmp_path, scenes(), "may_not_fork") as process:
        document = scan(process)
    assert lost_of(document) == (1234, 1) and stood_still(document)
    assert row_named(document["holders"], "list (list) . first")["retained_blocks"] == 2000


def with_memory_limit(directory, spare_bytes):
    """The start of a command that sees a cgroup with this much room."""
    groups = directory / "groups"
    groups.mkdir(exist_ok=True)
    for limit, usage in [
        ("memory.max", "memory.current"),
        ("memory.limit_in_bytes", "memory.usage_in_bytes"),
    ]:
        (groups / limit).write_text(f"{(1 << 30) + spare_bytes}\n")
        (groups / usage).write_text(f"{1 << 30}\n")
    mounts = f"findmnt -nt cgroup,cgroup2 -o TARGET | xargs -n1 mount --bind {groups}"
    return [*as_root_of_namespace("--mount"), "sh", "-c", f'{mounts} && exec "$@"', "-"]


def test_near_the_memory_limit_no_copy_is_made(tmp_path):
    def scan_with(spare_bytes):
        command = [HEAPTALLY, "run", "-q", "--holders-at", "9m", "-o", tmp_path / "out.tally"]
        return run(
            *with_memory_limit(tmp_path, spare_bytes), *command, scenes(), "long_list"
        ).stderr

    assert "only 30 MiB are left" in scan_with(30 << 20)
    assert scan_with(60 << 20) == ""
    assert any("memory limit" in remark for remark in holders(tmp_path / "out.tally")["remarks"])
    assert scan_with(1 << 30) == "" and not stood_still(holders(tmp_path / "out.tally"))


def assert_table_holds_the_new_blocks(document):
    assert row_named(document["holders"], "table")["retained_bytes"] in (1_000_000, 1_001_234)
    assert document["totals"]["lost_bytes"] <= 1234
    assert any("never tracked" in remark for remark in document["remarks"])


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_blocks_from_before_an_attach_pass_pointers_on(tmp_path, allocator):
    with target(scenes(*ALLOCATORS[allocator]), "attached") as process:
        with attached(process.pid, tmp_path / "out.tally"):
            tell(process)
            assert_table_holds_the_new_blocks(scan(process))
        assert process.communicate() == ("", "") and process.returncode == 0


def test_blocks_from_before_a_fork_pass_pointers_on(tmp_path):
    with running(tmp_path, scenes(), "forked") as process:
        (child,) = children_of(host_of(process))
        assert_table_holds_the_new_blocks(holders("--pid", child))


def test_a_process_in_a_pid_namespace_of_its_own(tmp_path):
    launcher = as_root_of_namespace("--pid", "--fork", "--mount-proc")
    with running(tmp_path, scenes(), "busy", launcher=launcher) as process:
        (inner_run,) = children_of(process.pid)
        document = holders("--pid", inner_run)
    assert lost_of(document) == (1234, 1) and not stood_still(document)
    assert report(tmp_path / "out.tally")["process"]["state"] == "exited"
