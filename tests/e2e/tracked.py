"""Tracked processes for the tests of the commands."""

from contextlib import contextmanager
from pathlib import Path

from support import HEAPTALLY, build, report, started

CACHE_BYTES = 8 << 20


@contextmanager
def under_run(profile, *command, flags=("-q",), **options):
    """Starts a program that first prints its PID, which becomes the process's host_pid."""
    with started(HEAPTALLY, "run", *flags, "-o", profile, "--", *command, **options) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        process.host_pid = int(line)
        yield process


def service(profile, *arguments, **options):
    return under_run(profile, build("cli/service.c"), *arguments, **options)


def leak_entries(process, count):
    for _ in range(count):
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.readline() == "ready\n"


def end(process):
    """Closes the input, and returns the status and stderr."""
    _, stderr = process.communicate(timeout=60)
    return process.returncode, stderr


def is_finished(profile):
    return Path(profile).read_bytes()[12] & 1 == 1  # FORMAT_FINISHED, in the header's flags.


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def reports_in(directory):
    return {path.name: report(path) for path in sorted(directory.glob("*.tally"))}
