"""What the end-to-end tests share: the built product, test programs, and capped processes."""

import hashlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build"))
HEAPTALLY = BUILD / "bin/heaptally"
PRELOAD = BUILD / "lib/libheaptally-malloc.so"
PROGRAMS = ROOT / "tests/programs"
WORKLOADS = ROOT / "bench/workloads"
UNPACKED = ROOT / "build/unpacked"
MODES = ["exact", "count", "sample"]
SANITIZED = "HEAPTALLY_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
MEMORY_CAP = 8 << 30


def tool(name):
    """The path of a program that a test needs. Debian's own comes first."""
    path = f"{UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:/usr/bin:{os.environ['PATH']}"
    found = shutil.which(name, path=path)
    assert found, f"{name} is missing; ./dev test installs it"
    return found


def cap_resources():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not SANITIZED:  # ASan reserves terabytes, and is capped through its own option.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


@contextmanager
def started(*command, env=None, **options):
    """Starts a capped process in a session of its own, and kills its group afterwards."""
    environment = {k: v for k, v in os.environ.items() if k != "DEBUGINFOD_URLS"}
    environment["ASAN_OPTIONS"] = f"exitcode=99:hard_rss_limit_mb={MEMORY_CAP >> 20}"
    environment.update({k: str(v) for k, v in (env or {}).items()})
    defaults = dict(
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="surrogateescape",
        preexec_fn=cap_resources,
        start_new_session=True,
    )
    arguments = [str(word) for word in command]
    with subprocess.Popen(arguments, env=environment, **{**defaults, **options}) as process:
        try:
            yield process
        finally:
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass


def run(*command, status=0, input=None, timeout=120, **options):
    """Runs a command to its end and checks its status, unless that is None."""
    with started(*command, **options) as process:
        stdout, stderr = process.communicate(input, timeout=timeout)
    assert status in (None, process.returncode), f"status {process.returncode}: {stderr}"
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def heaptally(*arguments, **options):
    return run(HEAPTALLY, *arguments, **options)


def build(source, *flags, compiler=None):
    """Compiles a file of tests/programs/, once for each content and set of flags."""
    source = PROGRAMS / source
    if source.suffix == ".rs":
        command = [compiler or "rustc", "-g", "-O", "--edition=2021", source, *flags]
    else:
        default = "g++" if source.suffix == ".cpp" else "gcc"
        common = ["-g", "-O2", "-D_GNU_SOURCE", "-Wall", "-Werror", "-pthread", f"-I{PROGRAMS}"]
        command = [compiler or default, *common, f"-I{ROOT}/include", source, *flags]
    inputs = [source, *sorted(PROGRAMS.glob("**/*.h")), *sorted(ROOT.glob("include/*"))]
    inputs += [flag for flag in flags if isinstance(flag, Path) and flag.is_file()]
    digest = hashlib.sha256(repr(command).encode() + b"".join(p.read_bytes() for p in inputs))
    name = f"lib{source.stem}.so" if "-shared" in flags else source.stem
    output = ROOT / "build/programs" / digest.hexdigest()[:16] / name
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        partial = output.with_name(f"{name}-{os.getpid()}")
        run(*command, "-o", partial)
        partial.rename(output)
    return output


def record(directory, *command, mode="exact", flags=(), **options):
    """Runs a command under `heaptally run`, and returns the path of its profile."""
    profile = directory / "out.tally"
    heaptally("run", "-q", "-o", profile, "--mode", mode, *flags, "--", *command, **options)
    return profile


def report(*arguments):
    """The JSON report, with every stack."""
    return json.loads(heaptally("report", "--format", "json", "-n", "0", *arguments).stdout)


def site_of(stack):
    """The frame that a stack is blamed on."""
    return {} if stack["site"] is None else stack["frames"][stack["site"]]


def stacks_at(document, function):
    """The stacks whose site is this function, whatever its parameters."""
    return [
        stack
        for stack in document["stacks"]
        if (site_of(stack).get("function") or "").split("(")[0] == function
    ]


def sum_at(document, function, field):
    return sum(stack[field] for stack in stacks_at(document, function))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=30):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result
