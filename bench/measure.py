"""Runs a command under caps on time, memory and file size, and measures it."""

import os
import re
import resource
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
SCRATCH = BUILD / "bench/scratch"
TIME_CAP_SECONDS = 90
MEMORY_CAP_BYTES = 4 << 30
FILE_CAP_BYTES = 1 << 30

Command = Sequence[object]
Environment = dict[str, str]


class Failed(Exception):
    """The command failed, or hit a cap. The message is short enough for a table."""


@dataclass
class Run:
    cpu_seconds: float  # User and system time of the command and all that it waited for.
    wall_seconds: float
    stdout: str
    stderr: str


def clear_scratch() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir(parents=True)


def set_caps(memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_CAP_BYTES, FILE_CAP_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@contextmanager
def started(
    command: Command, environment: Environment, seconds: int, memory_bytes: int = MEMORY_CAP_BYTES
) -> Iterator[int]:
    """Starts the command in the scratch directory. Yields its PID, and then kills its group."""
    with open(SCRATCH / "out", "w") as out, open(SCRATCH / "err", "w") as err:
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **environment},
            cwd=SCRATCH,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            preexec_fn=lambda: set_caps(memory_bytes),
            start_new_session=True,
        )

    def kill() -> None:
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass

    timer = threading.Timer(seconds, kill)
    timer.start()
    try:
        yield process.pid
    finally:
        timer.cancel()
        kill()
        process.wait()


def finish(pid: int, start: float, seconds: int) -> Run:
    _, status, usage = os.wait4(pid, 0)
    wall_seconds = time.monotonic() - start
    out, err = ((SCRATCH / name).read_text(errors="replace") for name in ("out", "err"))
    if status:
        raise Failed(f"over {seconds} s" if wall_seconds >= seconds else "failed")
    return Run(usage.ru_utime + usage.ru_stime, wall_seconds, out, err)


def run(
    command: Command,
    environment: Environment | None = None,
    seconds: int = TIME_CAP_SECONDS,
    memory_bytes: int = MEMORY_CAP_BYTES,
) -> Run:
    start = time.monotonic()
    with started(command, environment or {}, seconds, memory_bytes) as pid:
        return finish(pid, start, seconds)


def largest_resident_bytes(command: Command) -> int:
    """Of the largest process. Through GNU time, because a child inherits its parent's figure."""
    return 1024 * int(run(["/usr/bin/time", "-f", "%M", *command]).stderr.split()[-1])


# Debian's `valgrind` is a script, which a preload would track in place of the program.
COUNT_INSTRUCTIONS = ["valgrind.bin", "--tool=cachegrind", "--cache-sim=no"]


def instructions_in(result: Run) -> int:
    return int(re.findall(r"I +refs: +([\d,]+)", result.stderr)[-1].replace(",", ""))


def instructions(command: Command, environment: Environment) -> int:
    return instructions_in(run([*COUNT_INSTRUCTIONS, *command], environment, seconds=900))
