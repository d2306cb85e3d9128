"""Targets for `heaptally attach`, and the command around a block of a test."""

import signal
from contextlib import contextmanager
from pathlib import Path

from support import HEAPTALLY, build, heaptally, started, sum_at

AGENT = "libheaptally-attach.so"


def await_ready(process):
    assert process.stdout.readline() == "ready\n", (process.wait(), process.stderr.read())


def tell(process, line=""):
    process.stdin.write(f"{line}\n")
    process.stdin.flush()
    await_ready(process)


@contextmanager
def target(*command, **options):
    """Starts a program without heaptally, and waits until it is ready."""
    with started(*command, **options) as process:
        await_ready(process)
        yield process


def service(*flags):
    return build("attach/service.c", *flags)


def plugin(*flags):
    return build("attach/plugin.c", "-shared", "-fPIC", *flags)


@contextmanager
def attaching(pid, profile, *flags, **options):
    """The running command, once it has attached."""
    with started(HEAPTALLY, "attach", "--pid", pid, "-o", profile, *flags, **options) as command:
        line = command.stderr.readline()
        assert "attached to process" in line, line
        yield command


@contextmanager
def attached(pid, profile, *flags, mode="exact", **options):
    """Detaches by Ctrl-C. The command's stderr becomes its `summary`."""
    with attaching(pid, profile, "--mode", mode, *flags, **options) as command:
        yield command
        command.send_signal(signal.SIGINT)
        command.summary = command.stderr.read()
        assert command.wait(timeout=60) == 0, command.summary
        assert "heaptally: warning" not in command.summary, command.summary


def visit(pid, profile, *flags, duration="1ms", **options):
    """One silent round of attach and detach."""
    arguments = ["-q", "--pid", pid, "--for", duration, "-o", profile, *flags]
    stderr = heaptally("attach", *arguments, **options).stderr
    assert stderr == "", stderr


def refusal(pid, directory, *flags, **options):
    before = sorted(directory.iterdir())
    arguments = ["--pid", pid, "--for", "1ms", *flags]
    message = heaptally("attach", *arguments, cwd=directory, status=2, **options).stderr
    assert sorted(directory.iterdir()) == before
    return message


def live_at(document, function):
    return sum_at(document, function, "live_blocks"), sum_at(document, function, "live_bytes")


def assert_one_work(document):
    """The answers of service.c."""
    assert live_at(document, "leak") == (100, 100_000)
    assert live_at(document, "use_the_family") == (7, 2800)
    assert live_at(document, "ask_libc") == (1, 10)
    assert document["totals"]["live_bytes"] == 102_810


def proc(pid, name):
    return Path(f"/proc/{pid}/{name}").read_text()


def tracer_of(command):
    return int(proc(command.pid, f"task/{command.pid}/children"))
