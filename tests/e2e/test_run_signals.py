"""`run` stands between the command and its caller, and neither may notice."""

import os
import re
import resource
import signal
import subprocess
import time
from signal import SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGRTMAX, SIGTERM, SIGUSR1

import pytest
from support import HEAPTALLY, build, heaptally, report, run, started, sum_at, wait_until
from terminal import terminal
from tracked import end, is_finished, state_of, under_run


@pytest.mark.parametrize("target", ["run", "group", "command"])
@pytest.mark.parametrize("number", [SIGTERM, SIGINT, SIGHUP, signal.SIGRTMIN])
def test_a_fatal_signal_ends_both_and_the_profile_is_finished(tmp_path, number, target):
    def with_default_action():
        signal.signal(number, signal.SIG_DFL)

    profile = tmp_path / "a.tally"
    with under_run(profile, build("cli/hold.c"), 100, preexec_fn=with_default_action) as process:
        pids = {"run": process.pid, "group": -process.pid, "command": process.host_pid}
        os.kill(pids[target], number)
        assert process.wait(60) == -number
    assert is_finished(profile)
    document = report(profile)
    assert document["process"]["state"] == "killed"
    assert sum_at(document, "hold", "live_bytes") == 100


@pytest.mark.parametrize("number", [SIGINT, SIGTERM])
def test_a_late_repeat_of_the_signal_does_not_stop_the_finishing(tmp_path, number):
    with under_run(tmp_path / "a.tally", build("cli/signals.c")) as process:
        process.send_signal(SIGRTMAX)
        while os.path.exists(f"/proc/{process.host_pid}"):
            time.sleep(0.0001)
        process.send_signal(number)
        assert process.wait(60) == 0
    assert is_finished(tmp_path / "a.tally")


def test_the_summary_names_the_signal(tmp_path):
    with under_run(tmp_path / "a.tally", build("cli/hold.c"), 100, flags=()) as process:
        os.kill(process.host_pid, SIGKILL)
        status, stderr = end(process)
    assert status == -SIGKILL and "SIGKILL" in stderr


def test_run_leaves_no_core_of_its_own(tmp_path):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)

    command = [HEAPTALLY, "run", "-q", "sh", "-c", "ulimit -c 0; kill -SEGV $$"]
    with started(*command, cwd=tmp_path, preexec_fn=allow_cores) as process:
        ending = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGSEGV)


@pytest.mark.parametrize("own_group", [[], ["own-group"]])
def test_each_signal_arrives_once(tmp_path, own_group):
    with under_run(tmp_path / "a.tally", build("cli/signals.c"), *own_group) as process:

        def deliver(pid, number):
            os.kill(pid, number)
            assert int(process.stdout.readline()) == number

        deliver(process.pid, SIGUSR1)
        for number in [SIGTERM, SIGTERM, SIGINT, SIGHUP, signal.SIGTSTP, signal.SIGRTMIN]:
            for pid in [-process.pid, process.pid]:
                deliver(pid, number)
                # Through `run` and with a higher number, so a duplicate would come before it.
                deliver(process.pid, SIGRTMAX - 1)
        process.send_signal(SIGRTMAX)
        assert process.stdout.read() == "" and process.wait(60) == 0


def test_ignored_and_blocked_signals_are_inherited(tmp_path):
    def arrange():
        for number in [SIGCHLD, SIGINT, SIGPIPE]:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [SIGUSR1, SIGTERM])

    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status", "/no/such/file"]
    options = dict(preexec_fn=arrange, cwd=tmp_path, status=2)
    assert heaptally("run", "-q", *command, **options).stdout == run(*command, **options).stdout


@pytest.mark.parametrize("closed", ["", "<&-", ">&-", "2>&-", "<&- >&- 2>&-", "7</dev/null"])
def test_the_command_gets_the_same_descriptors(tmp_path, closed):
    lister = 'for n in $(seq 0 20); do [ -e /proc/$$/fd/$n ] && s="$s $n"; done; echo "$s" >"$0"'
    script = f'exec {closed}; "$@"'
    run("sh", "-c", script, "-", "sh", "-c", lister, "bare", cwd=tmp_path)
    tracked = [HEAPTALLY, "run", "-o", "a.tally", "sh", "-c", lister, "tracked"]
    run("sh", "-c", script, "-", *tracked, cwd=tmp_path)
    assert (tmp_path / "tracked").read_text() == (tmp_path / "bare").read_text()
    assert report(tmp_path / "a.tally")["process"]["state"] == "exited"


def test_a_pipe_ends_when_the_command_closes_it(tmp_path):
    with under_run(tmp_path / "a.tally", "sh", "-c", "echo $$; exec >&-; read line") as process:
        assert process.stdout.read() == ""
        assert process.poll() is None


def test_a_reader_that_leaves_gives_sigpipe(tmp_path):
    with started(
        HEAPTALLY, "run", "-o", tmp_path / "a.tally", "yes", stderr=subprocess.STDOUT
    ) as p:
        p.stdout.close()
        assert p.wait(60) == -SIGPIPE
    assert is_finished(tmp_path / "a.tally")


def test_stopping_the_command_alone_does_not_strand_run(tmp_path):
    with under_run(tmp_path / "a.tally", build("cli/hold.c"), 100) as process:
        os.kill(process.host_pid, signal.SIGSTOP)
        wait_until(lambda: state_of(process.host_pid) == "T")
        report(tmp_path / "a.tally")
        os.kill(process.host_pid, signal.SIGCONT)
        assert end(process) == (0, "")


def test_ctrl_z_fg_and_ctrl_c_at_a_terminal(tmp_path):
    with terminal(tmp_path, size=(200, 60)) as window:
        window.enter(HEAPTALLY, "run", "-o", "a.tally", "sed", "s/.*/<&>/")
        for round in [1, 2]:
            window.type(f"line {round}\n")
            window.wait_for(f"<line {round}>")
            window.press("C-z")
            window.wait_for(lambda screen: screen.count("Stopped") == round)
            window.enter("fg")
        window.type("last\n")
        window.wait_for("<last>")
        window.press("C-c")
        window.wait_for(lambda screen: re.search(r"SIGINT.*ready> *$", screen.rstrip(), re.S))
        window.type("echo status=$?\n")
        window.wait_for("status=130")
    assert is_finished(tmp_path / "a.tally")


def test_an_interactive_shell_keeps_its_job_control(tmp_path):
    with terminal(tmp_path, size=(200, 60)) as window:
        window.enter(HEAPTALLY, "run", "-q", "env", "PS1=in\\h> ", "bash", "--norc")
        window.wait_for(lambda screen: re.search(r"^in\S+>", screen, re.M))
        window.enter("suspend")
        window.wait_for("Stopped")
        window.enter("fg")
        window.type("exit 5\n")
        window.type("echo status=$?\n")
        window.wait_for("status=5")


def test_socket_activation_names_the_command(tmp_path):
    check = ["sh", "-c", '[ "$LISTEN_PID" = $$ ] && [ "$WATCHDOG_PID" = 1 ]']
    launcher = ["sh", "-c", 'LISTEN_PID=$$ WATCHDOG_PID=1 exec "$@"', "-"]
    run(*launcher, HEAPTALLY, "run", "-q", *check, cwd=tmp_path)


def test_as_the_first_process_of_a_container(tmp_path):
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    script = "orphan=$(true & echo $!); while [ -e /proc/$orphan ]; do sleep 0.02; done; kill $$"
    run(*container, HEAPTALLY, "run", "-q", "sh", "-c", script, cwd=tmp_path, status=128 + SIGTERM)
