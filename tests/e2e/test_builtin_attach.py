"""`attach` patches an allocator that is built in, and restores its code when it detaches."""

import os
import signal
from pathlib import Path

import pytest
from attaching import attached, attaching, proc, target, tell, tracer_of, visit
from builtin import assert_known, jemalloc, known, own_malloc, tcmalloc
from support import heaptally, report, wait_until

LINKED = {
    "je": lambda: jemalloc("je_"),
    "jemalloc": lambda: jemalloc(""),
    "tcmalloc": tcmalloc,
    "own": own_malloc,
}


def is_unchanged(pid, module):
    """Whether the module's code in the process is that in its file."""
    lines = [line.split() for line in proc(pid, "maps").splitlines() if line.endswith(str(module))]
    ((addresses, offset),) = [(words[0], words[2]) for words in lines if "x" in words[1]]
    start, end = (int(address, 16) for address in addresses.split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        return Path(module).read_bytes()[int(offset, 16) :].startswith(memory.read(end - start))


@pytest.mark.parametrize("allocator", LINKED)
def test_it_sees_what_is_allocated_meanwhile(tmp_path, allocator):
    program, profile = known(*LINKED[allocator]()), tmp_path / "out.tally"
    with target(program, "wait") as process:
        for mode, flags in [("exact", []), ("sample", ["--interval", "1"]), ("count", [])]:
            tell(process)
            with attached(process.pid, profile, *flags, mode=mode):
                assert not is_unchanged(process.pid, program)
                tell(process)
            assert is_unchanged(process.pid, program)
            document = report(profile)
            assert document["process"]["complete"]
            if mode == "count":
                assert document["totals"]["live_bytes"] == 15_700
            else:
                assert_known(document)


@pytest.mark.parametrize("allocator", ["je", "own"])
def test_rounds_against_threads_that_never_leave_the_allocator_for_long(tmp_path, allocator):
    program, profile = known(*LINKED[allocator]()), tmp_path / "out.tally"
    with target(program, "wait", 2) as process:
        for _ in range(5):
            visit(process.pid, profile, duration="20ms")
            assert report(profile)["totals"]["live_bytes"] <= 2 * 64 * 500
        assert is_unchanged(process.pid, program)
        tell(process)


def test_the_next_attach_takes_over_the_patches_of_a_killed_one(tmp_path):
    program, profile = known(*jemalloc("je_")), tmp_path / "out.tally"
    with target(program, "wait") as process:
        with attaching(process.pid, tmp_path / "killed.tally") as command:
            os.kill(tracer_of(command), signal.SIGKILL)
            command.kill()
            command.wait()
        tell(process)
        assert not is_unchanged(process.pid, program)
        with attached(process.pid, profile):
            tell(process)
        assert_known(report(profile))
        assert is_unchanged(process.pid, program)


def test_a_library_that_is_opened_meanwhile(tmp_path):
    library, profile = known("-shared", "-fPIC", *jemalloc("je_")), tmp_path / "out.tally"
    room = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}
    with target(known(), "open-later", library, env=room) as process:
        with attached(process.pid, profile):
            tell(process)
            wait_until(lambda: not is_unchanged(process.pid, library))
            tell(process)
        assert is_unchanged(process.pid, library)
    assert_known(report(profile))


def test_no_patch_says_what_is_missed(tmp_path):
    program = known(*jemalloc(""))
    with target(program, "wait") as process:
        flags = ["--pid", process.pid, "--for", "1ms", "--no-patch", "-o", tmp_path / "out.tally"]
        assert "jemalloc" in heaptally("attach", *flags).stderr
        tell(process)
