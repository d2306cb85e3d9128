"""Whatever happens during `heaptally attach`, the target goes on as it would have."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from attaching import (
    AGENT,
    assert_one_work,
    attached,
    attaching,
    live_at,
    plugin,
    proc,
    refusal,
    service,
    target,
    tell,
    tracer_of,
    visit,
)
from support import (
    HEAPTALLY,
    MODES,
    PRELOAD,
    build,
    heaptally,
    report,
    run,
    started,
    tool,
    wait_until,
)
from tracked import state_of

ROUNDS = int(os.environ.get("ATTACH_ROUNDS", 18))
WAITS = "read nanosleep poll ppoll sigsuspend sigtimedwait semaphore mutex socket epoll pause"
LOOPS = ["spin", "memset"]


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "out.tally"


def await_waiting(process, way):
    """Also waits until a thread that was let go has come home."""
    mask = f"SigBlk:\t{0 if way in ['ppoll', 'sigsuspend'] else 1 << signal.SIGUSR2 - 1:016x}"

    def is_waiting():
        assert process.poll() is None, process.stderr.read()
        status = proc(process.pid, "status")
        is_free = mask in status and "TracerPid:\t0" in status
        return is_free and (way in LOOPS or "State:\tS" in status)

    wait_until(is_waiting)


def assert_undisturbed(process, way):
    await_waiting(process, way)
    process.send_signal(signal.SIGUSR1)
    assert process.wait(timeout=30) == 0, process.stderr.read()


@pytest.mark.parametrize("way", WAITS.split() + LOOPS)
def test_a_thread_resumes_what_it_was_doing(profile, way):
    with target(build("attach/waits.c"), way) as process:
        await_waiting(process, way)
        visit(process.pid, profile)
        visit(process.pid, profile)
        assert_undisturbed(process, way)


def test_a_sleep_keeps_its_deadline(profile):
    """If each visit started the sleep anew, it would never end."""
    with target(build("attach/waits.c"), "timed") as process:
        start = time.monotonic()

        def visit_until_it_ends():
            heaptally("attach", "--pid", process.pid, "--for", "0.2s", "-o", profile, status=None)
            return process.poll() is not None

        wait_until(visit_until_it_ends)
        assert process.returncode == 0 and time.monotonic() - start > 1


@pytest.mark.parametrize("way, stride", [("nanosleep", 1), ("ppoll", 3), ("spin", 3)])
def test_killing_the_command_and_its_tracer_at_any_step(profile, way, stride):
    fuse = build("attach/fuse.c", "-shared", "-fPIC")
    for step in range(1, 10_000, stride):
        with target(build("attach/waits.c"), way) as process:
            await_waiting(process, way)
            arguments = ["-q", "--pid", process.pid, "--for", "1ms", "-o", profile]
            environment = {"LD_PRELOAD": fuse, "FUSE": step}
            result = heaptally("attach", *arguments, env=environment, status=None)
            await_waiting(process, way)
            if step % 8 == 1:
                visit(process.pid, profile)
            assert_undisturbed(process, way)
        if result.returncode != -signal.SIGKILL:
            break
    assert result.returncode == 0 and step > 40


def slot_of_malloc(process):
    """Where the program's own pointer to malloc leads."""
    process.stdin.write("where\n")
    process.stdin.flush()
    path = process.stdout.readline()
    assert process.stdout.readline() == "ready\n"
    return os.path.basename(path.strip())


def test_detaching_takes_the_agent_out_of_the_way(profile):
    with target(service()) as process:
        with attached(process.pid, profile):
            assert slot_of_malloc(process) == AGENT
        assert slot_of_malloc(process) == "libc.so.6"
        maps = proc(process.pid, "maps")
        assert "tally (deleted)" not in maps and "lease" not in maps


def test_the_tracer_detaches_if_the_command_is_killed(profile):
    with target(service()) as process:
        with attaching(process.pid, profile, "--mode", "exact") as command:
            tell(process, "work")
            command.kill()
            command.stderr.read()  # Ends when the tracer does.
        assert slot_of_malloc(process) == "libc.so.6"
        tell(process, "work")
    assert_one_work(report(profile))
    assert report(profile)["process"]["detached"]


@pytest.mark.parametrize("allocates_first", [True, False])
def test_tracking_ends_if_both_are_killed(profile, tmp_path, allocates_first):
    with target(service()) as process:
        with attaching(process.pid, profile, "--mode", "exact") as command:
            tell(process, "work")
            command.send_signal(signal.SIGSTOP)
            os.kill(tracer_of(command), signal.SIGKILL)
        if allocates_first:
            tell(process, "work")
            assert str(profile) not in proc(process.pid, "maps")
        with attached(process.pid, tmp_path / "next.tally"):
            tell(process, "work")
        assert slot_of_malloc(process) == "libc.so.6"
    assert_one_work(report(profile))
    assert_one_work(report(tmp_path / "next.tally"))


def footprint(pid):
    """Mappings, kB of address space, kB resident, and descriptors."""
    status = proc(pid, "status")
    sizes = [int(re.search(rf"{key}:\s*(\d+)", status)[1]) for key in ["VmSize", "VmRSS"]]
    return proc(pid, "maps").count("\n"), *sizes, len(os.listdir(f"/proc/{pid}/fd"))


def test_rounds_against_a_program_that_allocates_forks_and_opens_libraries(profile):
    with target(build("attach/storm.c"), plugin(), env={"MALLOC_ARENA_MAX": 1}) as process:
        footprints = []
        for index in range(ROUNDS):
            with attached(process.pid, profile, mode=MODES[index % 3]):
                tell(process)
            tell(process)
            footprints.append(footprint(process.pid))
            if index % 12 == 0:
                document = report(profile)
                assert document["process"]["complete"]
                assert 0 < live_at(document, "churn")[0] <= 256 + 8
        process.stdin.close()
        assert process.wait(timeout=30) == 0, process.stderr.read()
    early, late = (map(min, zip(*part)) for part in (footprints[3:9], footprints[-6:]))
    growth = [after - before for before, after in zip(early, late)]
    print(f"growth over {ROUNDS} rounds: {growth}")
    assert all(grown <= most for grown, most in zip(growth, [8, 2048, 2048, 0])), growth


def test_a_suspended_process_stays_suspended(profile, tmp_path):
    with target(service()) as process:
        with attaching(process.pid, profile, "--mode", "exact") as command:
            tell(process, "work")
            process.send_signal(signal.SIGSTOP)
            wait_until(lambda: state_of(process.pid) == "T")
            command.terminate()
            assert command.wait(timeout=60) == 0
            assert "recording has stopped" in command.stderr.read()
        assert "kill -CONT" in refusal(process.pid, tmp_path)
        wait_until(lambda: state_of(process.pid) == "T")
        process.send_signal(signal.SIGCONT)
        tell(process, "work")
        assert_one_work(report(profile))
        assert report(profile)["process"]["detached"]
        visit(process.pid, profile)


def test_signals_during_the_visits(profile):
    with target(service()) as process, ThreadPoolExecutor() as pool:
        arguments = ["attach", "--pid", process.pid, "--for", "1ms", "-o", profile]
        visits = pool.submit(lambda: [heaptally(*arguments, status=None) for _ in range(15)])
        while not visits.done():
            for number in [signal.SIGSTOP, signal.SIGCHLD, signal.SIGCONT, signal.SIGWINCH]:
                process.send_signal(number)
                time.sleep(0.0005)
        assert [result.stderr for result in visits.result() if result.returncode] == []
        with attached(process.pid, profile):
            tell(process, "work")
    assert_one_work(report(profile))


@pytest.mark.parametrize(
    "corner", "callback awaited handler allocator coroutine constructor other-constructor".split()
)
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_it_waits_for_a_safe_point(profile, corner, flag):
    library = build("attach/slow_start.c", "-shared", "-fPIC")
    with target(build("attach/corners.c", flag), corner, library) as process:
        switches = re.compile(r"\nvoluntary_ctxt_switches:\s*(\d+)")
        with started(HEAPTALLY, "attach", "--pid", process.pid, "-o", profile) as command:
            # Each look at the thread wakes it.
            wait_until(lambda: int(switches.search(proc(process.pid, "status"))[1]) > 12)
            assert AGENT not in proc(process.pid, "maps")
            tell(process)
            assert "attached to" in command.stderr.readline()


def test_ctrl_c_while_waiting_keeps_the_old_file(profile):
    profile.write_text("old")
    with target(build("attach/corners.c"), "callback") as process:
        with started(HEAPTALLY, "attach", "--pid", process.pid, "-o", profile) as command:
            wait_until(lambda: proc(command.pid, f"task/{command.pid}/children"))
            command.send_signal(signal.SIGINT)
            assert command.wait(timeout=30) == 2
        tell(process)
    assert profile.read_text() == "old"


def test_a_blocked_write_is_not_cut_short(profile):
    with started("dd", "if=/dev/zero", "bs=1M", "count=1") as process:
        wait_until(lambda: "pipe_write" in proc(process.pid, "wchan"))
        before = proc(process.pid, "syscall")
        with started(HEAPTALLY, "attach", "--pid", process.pid, "-o", profile) as command:
            time.sleep(0.3)
            command.send_signal(signal.SIGINT)
            command.wait(timeout=30)
        assert proc(process.pid, "syscall") == before


@pytest.mark.parametrize(
    "corner, cause",
    [("strict", "strict mode"), ("killing-filter", "openat"), ("refusing-filter", "mremap")],
)
def test_seccomp_that_is_in_the_way(tmp_path, corner, cause):
    with target(build("attach/corners.c"), corner) as process:
        message = refusal(process.pid, tmp_path)
        assert "seccomp" in message and (cause in message or "only root can read" in message)
        tell(process)


def test_seccomp_that_is_not(profile):
    with target(build("attach/corners.c"), "harmless-filter") as process:
        arguments = ["--pid", process.pid, "--for", "1ms", "-o", profile]
        result = heaptally("attach", *arguments, status=None)
        assert result.returncode == 0 or "only root can read" in result.stderr
        visit(process.pid, profile, "--ignore-seccomp")
        tell(process)


def test_a_filter_that_cannot_be_read(profile):
    """A process under a filter may read none. Equally many are taken for a container's."""
    filtered = [build("attach/corners.c"), "run-under-filter"]
    with target(*filtered, service()) as process:
        attach = [HEAPTALLY, "attach", "--pid", process.pid, "--for", "1ms", "-o", profile]
        run(*filtered, *attach)
        assert "--ignore-seccomp" in run(*filtered, *filtered, *attach, status=2).stderr
        run(*filtered, *filtered, *attach, "--ignore-seccomp")
        tell(process)


@pytest.mark.parametrize(
    "flags, compiler, cause",
    [
        (["-static"], None, "statically linked"),
        (["-DRTLD_DEEPBIND=0"], "musl-gcc", "another C library"),
        (["-fsanitize=address"], None, "sanitizer"),
        (["-DOWN_MALLOC"], None, "its own malloc"),
    ],
)
def test_programs_that_cannot_be_attached_to(tmp_path, flags, compiler, cause):
    program = build("attach/service.c", *flags, compiler=compiler)
    with target(program, preexec_fn=None) as process:
        assert cause in refusal(process.pid, tmp_path)
        tell(process)


def test_a_process_that_is_tracked_already(tmp_path):
    environment = {"LD_PRELOAD": PRELOAD, "HEAPTALLY_OUTPUT": tmp_path}
    with target(service(), env=environment) as process:
        assert f"use 'heaptally top --pid {process.pid}'" in refusal(process.pid, tmp_path)


def test_a_process_that_is_being_traced(tmp_path):
    with target(tool("strace"), "-o", "/dev/null", service()) as process:
        pid = int(proc(process.pid, f"task/{process.pid}/children"))
        assert "a debugger or tracer is attached" in refusal(pid, tmp_path)


def test_without_the_right_to_trace(tmp_path):
    with target(service()) as process:
        command = ["unshare", "--user", HEAPTALLY, "attach", "--pid", process.pid]
        with started(*command, cwd=tmp_path) as denied:
            assert "use sudo" in denied.stderr.read() and denied.wait() == 2
        tell(process)


def test_wrong_calls(tmp_path):
    assert "--pid" in heaptally("attach", status=2).stderr
    assert "there is no process" in refusal(2**22 + 1, tmp_path)
    assert "--for" in heaptally("attach", "--pid", 2**22 + 1, "--for", "soon", status=2).stderr
