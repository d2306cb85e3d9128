"""Programs that confine themselves with seccomp filters that kill."""

import functools
import os
import re

import pytest

import support
from attaching import attaching, refusal, target
from hazards import COUNT, EXACT, SAMPLE, assert_live, assert_site, assert_sound, each, track
from support import ROOT, heaptally, run

each_mode = each([EXACT, COUNT, SAMPLE])
WAYS = ["by_prctl", "by_seccomp", "by_raw_prctl", "by_libseccomp", "by_lookup_in_libc"]
FOR_MEMORY = ["mmap", "mremap", "munmap", "rt_sigprocmask"]


@functools.cache
def call_numbers():
    macros = run("gcc", "-dM", "-E", "-", input="#include <sys/syscall.h>").stdout
    return dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))


def calls_of_the_runtime():
    sources = "".join(path.read_text() for path in (ROOT / "src/runtime").rglob("*.[ch]"))
    names = {*re.findall(r"SYS_CALL\(\s*(\w+)", sources), "clock_gettime"}
    return sorted(names & call_numbers().keys())


def confined(way, kind, names, *command):
    numbers = ",".join(call_numbers()[name] for name in names)
    return [support.build("sandbox/confined.c", "-lseccomp"), way, kind, numbers, *command]


def child():
    return support.build("hazards/growing.c")


def assert_right_or_marked(recording, allocated_blocks):
    if recording.document["process"]["complete"]:
        assert_live([recording], before=1000, after=2000)
        assert_site([recording], "leaf", allocated_blocks=allocated_blocks)
    else:
        assert "seccomp filter" in heaptally("report", recording.profile).stderr


@each_mode
@pytest.mark.parametrize("way", WAYS)
def test_a_filter_that_allows_only_the_programs_own_calls(tmp_path, setup, way):
    recording = track(tmp_path, setup, *confined(way, "allow", []))
    assert (recording.result.stdout, recording.result.stderr) == ("done\n", "")
    assert recording.document["process"]["state"] == "exited"
    assert_right_or_marked(recording, 256)


@each_mode
def test_strict_mode(tmp_path, setup):
    recording = track(tmp_path, setup, *confined("strictly", "allow", []))
    assert (recording.result.stdout, recording.result.stderr) == ("done\n", "")
    assert_right_or_marked(recording, 256)


def test_recording_stops_where_it_needs_a_forbidden_call(tmp_path):
    recording = track(tmp_path, EXACT, *confined("with_much_work", "allow", []))
    assert (recording.result.stdout, recording.result.stderr) == ("done\n", "")
    assert not recording.document["process"]["complete"]
    assert_live([recording], before=1000)
    assert "seccomp filter" in heaptally("report", recording.profile).stderr
    heaptally("check", recording.profile, "--max-live", "1G", status=2)


@each_mode
def test_calls_for_memory_are_enough_for_a_whole_profile(tmp_path, setup):
    recording = track(tmp_path, setup, *confined("with_much_work", "allow", FOR_MEMORY))
    assert summary(recording)["process"]["complete"]


def test_a_filter_that_checks_arguments(tmp_path):
    document = summary(
        track(tmp_path, EXACT, *confined("by_arguments", "allow", ["futex", "mremap"]))
    )
    assert document["process"]["complete"]
    assert document["groups"][0]["allocated_blocks"] == 1 << 14


def test_a_program_that_inherits_a_filter_which_allows_only_loading_it(tmp_path):
    loading = "execve brk access openat newfstatat fstat read pread64 close mmap munmap mprotect"
    loading += " arch_prctl set_tid_address set_robust_list rseq prlimit64 getrandom"
    recording = track(tmp_path, EXACT, *confined("before_exec", "allow", loading.split(), child()))
    assert recording.result.stdout == "done\n"
    assert os.listdir(recording.profile.parent) == ["out.tally"]


def summary(recording):
    return support.report(recording.profile, "--view", "allocations", "--by", "function", "-n", "1")


@pytest.mark.parametrize("way", ["in_vain", "on_another_thread"])
def test_a_filter_that_does_not_bind_the_thread_does_not_hinder_it(tmp_path, way):
    recording = track(tmp_path, EXACT, *confined(way, "deny", ["mremap"]))
    document = summary(recording)
    assert document["process"]["complete"]
    assert document["groups"][0]["allocated_blocks"] == 1 << 17


def test_each_call_of_the_runtime_is_forbidden_in_turn(tmp_path):
    tried = 0
    for name in calls_of_the_runtime():
        commands = [confined(way, "deny", [name]) for way in ["before_fork", "by_seccomp"]]
        for command in [each for each in commands if run(*each, status=None).returncode == 0][:1]:
            (tmp_path / name).mkdir()
            options = {"find_lost": 1}
            recording = track(tmp_path / name, EXACT, *command, options=options, status=None)
            files = os.listdir(recording.profile.parent)
            assert (recording.result.returncode, recording.result.stdout) == (0, "done\n"), name
            assert not [file for file in files if file[0] == "."], name
            tried += 1
    assert tried > 25


def test_each_call_is_forbidden_in_turn_to_a_program_that_inherits_the_filter(tmp_path):
    tracked = 0
    for name in calls_of_the_runtime():
        command = confined("before_exec", "deny", [name], child())
        if run(*command, status=None).returncode == 0:
            (tmp_path / name).mkdir()
            recording = track(tmp_path / name, COUNT, *command)
            files = os.listdir(recording.profile.parent)
            assert recording.result.stdout == "done\n", name
            assert not [file for file in files if file[0] == "."], name
            tracked += len(files) == 2
    assert tracked > 15


@pytest.mark.parametrize("way", ["before_exec", "before_spawn", "before_system", "after_vfork"])
def test_a_started_program_is_tracked_within_the_filter(tmp_path, way):
    recording = track(tmp_path, COUNT, *confined(way, "deny", ["madvise", "gettid"], child()))
    assert (recording.result.stdout, recording.result.stderr) == ("done\n", "")
    documents = [recording.document, *recording.others]
    assert all(document["process"]["complete"] for document in documents)
    assert [str(child())] in [document["process"]["command"] for document in documents]


def test_the_filter_of_a_child_of_vfork_does_not_hinder_its_parent(tmp_path):
    command = confined("after_vfork", "deny", ["mremap", "getpid"], "/bin/true")
    assert summary(track(tmp_path, EXACT, *command))["process"]["complete"]


def test_a_filter_that_is_put_on_busy_threads(tmp_path):
    for attempt in range(20):
        (tmp_path / str(attempt)).mkdir()
        command = confined("on_busy_threads", "allow", [])
        assert track(tmp_path / str(attempt), EXACT, *command).result.stdout == "done\n"


def test_a_thread_inherits_the_filter(tmp_path):
    command = confined("before_a_thread", "deny", ["gettid", "getpid", "prctl", "tgkill"])
    recording = track(tmp_path, EXACT, *command)
    assert_sound(recording.document)
    assert_live([recording], after=2000)
    pid = recording.document["process"]["pid"]
    (tid,) = {thread["tid"] for thread in recording.document["threads"]} - {pid}
    assert 0 < tid < 1 << 22


def test_a_child_that_confines_itself_before_it_allocates_has_a_profile(tmp_path):
    (document,) = track(tmp_path, EXACT, *confined("after_fork", "allow", FOR_MEMORY)).others
    assert_sound(document)
    assert support.sum_at(document, "after", "live_bytes") == 2000


def finish_attached(tmp_path, command):
    with target(*command) as process:
        with attaching(process.pid, tmp_path / "out.tally", "--mode", "exact") as attach:
            assert process.communicate("\n")[0] == "done\n" and process.returncode == 0
            assert attach.wait(timeout=60) == 0
    return support.report(tmp_path / "out.tally", "--by", "function", "-n", "5")


def test_a_process_that_confines_itself_while_attached(tmp_path):
    document = finish_attached(tmp_path, confined("after_attach", "allow", []))
    assert not document["process"]["complete"]


def test_the_agent_avoids_the_calls_that_an_earlier_filter_kills_for(tmp_path):
    source = (ROOT / "src/analyzer/process/attach/seccomp.c").read_text()
    needed = {*re.findall(r"X\((\w+)\)", source), "brk", "exit_group", "write"}
    command = confined("before_attach", "deny", sorted(set(calls_of_the_runtime()) - needed))
    if os.getuid() == 0:
        document = finish_attached(tmp_path, command)
        assert document["totals"]["live_bytes"] == 2000 and document["process"]["complete"]
    else:
        with target(*command) as process:
            assert "only root can read" in refusal(process.pid, tmp_path)
