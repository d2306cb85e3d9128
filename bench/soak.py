"""Kills `run` and `attach` at random moments, fuzzes the reader, and counts what was harmed."""

import argparse
import ctypes
import json
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import results
from measure import BUILD, MEMORY_CAP_BYTES, ROOT, TIME_CAP_SECONDS, Command

HEAPTALLY = BUILD / "bin/heaptally"
WORK = BUILD / f"bench/soak-{os.getpid()}"
VICTIM, COUNTER, OUTPUT = WORK / "victim", WORK / "counter", WORK / "profiles/out.tally"
BLOCK_BYTES = 100  # As in victim.c.
PR_SET_CHILD_SUBREAPER = 36


class Harm(Exception):
    """Something was lost, left behind or damaged."""


def expect(condition: object, harm: str) -> None:
    if not condition:
        raise Harm(harm)


def start(*command: object, **options: Any) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([str(word) for word in command], start_new_session=True, **options)


def output_of(*command: object) -> bytes:
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, timeout=TIME_CAP_SECONDS)
    expect(result.returncode == 0, f"{' '.join(words)}: {result.stderr.decode()}")
    return result.stdout


def report(path: Path) -> Any:
    return json.loads(output_of(HEAPTALLY, "report", "--format", "json", "-n", "1", path))


def await_orphans(spared: int = 0) -> None:
    """What a killed command has started becomes this process's children."""
    deadline = time.monotonic() + TIME_CAP_SECONDS
    listing = Path(f"/proc/self/task/{os.getpid()}/children")
    while orphans := set(map(int, listing.read_text().split())) - {spared}:
        expect(time.monotonic() < deadline, "a process was left running")
        if not any([os.waitpid(pid, os.WNOHANG)[0] for pid in orphans]):
            time.sleep(0.001)


class Killer:
    """Kills commands at random moments. The span grows until one kill in ten comes too late."""

    def __init__(self) -> None:
        self.span_seconds = 0.01

    def kill(self, command: Command, kill: Callable[[int], None]) -> bool:
        """Returns whether the command died of the kill, rather than ending before it."""
        process = start(*command)
        time.sleep(random.uniform(0, self.span_seconds))
        kill(process.pid)
        status = process.wait()
        expect(status in (0, -signal.SIGKILL), f"the command ended with {status}")
        self.span_seconds = max(0.005, self.span_seconds * (1.03 if status else 0.77))
        return status != 0


def read_counter() -> tuple[int, int]:
    pid, blocks = struct.unpack("QQ", COUNTER.read_bytes())
    return pid, blocks


def kill_process(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)


def kill_group(pid: int) -> None:
    os.killpg(pid, signal.SIGKILL)


def plant_old_profile() -> bytes:
    shutil.rmtree(OUTPUT.parent, ignore_errors=True)
    OUTPUT.parent.mkdir()
    old = (ROOT / "tests/samples/v1-finished.tally").read_bytes()
    OUTPUT.write_bytes(old)
    return old


def judge_files(old: bytes) -> tuple[str, Any]:
    """Says what the output holds now, and gives its report if it is a new profile."""
    expect(OUTPUT.exists(), "the profile is gone")
    others = [path for path in OUTPUT.parent.iterdir() if path != OUTPUT]
    with OUTPUT.open("rb") as profile:
        contents = profile.read(len(old))
    if contents == old and [path.name.startswith("out.victim.") for path in others] == [True]:
        return "the old profile, and the new one under a child's name", report(others[0])
    expect(not others, f"stray files: {others}")
    if contents == old:
        return "the old profile", None
    return "a finished profile" if contents[12] & 1 else "an unfinished profile", report(OUTPUT)


def kills(count: int, outcomes: Counter[str]) -> None:
    """Kills `run`, alone or with its command, and checks the figures that are left."""
    killer = Killer()
    command = [HEAPTALLY, "run", "-q", "-o", OUTPUT, "--", VICTIM, COUNTER]
    while outcomes.total() < count:
        COUNTER.write_bytes(bytes(16))
        old = plant_old_profile()
        was_killed = killer.kill(command, random.choice([kill_group, kill_group, kill_process]))
        await_orphans()
        outcome, document = judge_files(old)
        pid, blocks = read_counter()
        expect(document or not pid, "the command ran, and left no profile")
        if document:
            expect(document["process"]["state"] != "running", "a dead process is said to run")
            live_bytes = document["totals"]["live_bytes"]
            in_flight = live_bytes - blocks * BLOCK_BYTES
            expect(in_flight in (0, BLOCK_BYTES), f"{live_bytes} bytes for {blocks} blocks")
        outcomes[outcome] += was_killed


def holdings_of(pid: int) -> tuple[int, int]:
    """The numbers of a process's descriptors and threads."""
    return len(os.listdir(f"/proc/{pid}/fd")), len(os.listdir(f"/proc/{pid}/task"))


def attaches(count: int, outcomes: Counter[str]) -> None:
    """Attaches to one process again and again, and kills every other `attach`."""
    killer = Killer()
    victim = start(VICTIM, stdin=subprocess.PIPE)
    command = [HEAPTALLY, "attach", "-q", "--pid", victim.pid, "--for", "5ms", "-o", OUTPUT]
    try:
        while outcomes.total() < count:
            old = plant_old_profile()
            chosen = [*command, "--mode", random.choice(["exact", "count", "sample"])]
            if outcomes.total() % 2 == 0:
                output_of(*chosen)
                was_killed = False
            else:
                was_killed = killer.kill(chosen, kill_group)
            await_orphans(victim.pid)
            expect(victim.poll() is None, f"the process ended with {victim.returncode}")
            expect(holdings_of(victim.pid) == (3, 4), "the process kept a descriptor or thread")
            outcome, document = judge_files(old)
            expect(document or was_killed, "attach ended well, and left no profile")
            outcomes[f"{outcome}, after a kill" if was_killed else outcome] += 1
        victim.communicate(timeout=TIME_CAP_SECONDS)
        expect(victim.returncode == 0, f"the process ended with {victim.returncode}")
    finally:
        victim.kill()


def fuzz(seconds: int, outcomes: Counter[str]) -> None:
    """Runs the reader's fuzz test for long, with profiles of this build among its seeds."""
    seeds = WORK / "seeds"
    seeds.mkdir()
    program = ["sh", "-c", "ls -l /usr/bin | sort >/dev/null"]
    for mode in "exact", "count", "sample":
        output_of(HEAPTALLY, "run", "--mode", mode, "-o", seeds / f"{mode}.tally", "--", *program)
        preload = f"LD_PRELOAD={BUILD}/lib/libheaptally-malloc.so"
        output_of("env", preload, f"HEAPTALLY_MODE={mode}", f"HEAPTALLY_OUTPUT={seeds}", "ls", "/")
    test = f"{ROOT}/tests/e2e/test_fuzz.py::test_target[reader]"
    variables = {"TEST_FUZZ_SECONDS": str(seconds), "TEST_FUZZ_SEEDS": str(seeds)}
    result = subprocess.run(
        ["pytest-3", "-qs", f"--basetemp={WORK}/fuzz", test],
        env={**os.environ, **variables, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    expect(result.returncode == 0, result.stdout)
    outcomes["an input that was read or refused"] = int(result.stdout.split("Done ")[1].split()[0])


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def soak(part: Callable[[int, Counter[str]], None], amount: int) -> None:
    outcomes: Counter[str] = Counter()
    began, cpu_before = time.monotonic(), cpu_seconds()
    try:
        part(amount, outcomes)
    except Harm as harm:
        sys.exit(f"{part.__name__}, after {outcomes.total()}: {harm}\nThe files are in {WORK}.")
    times = f"{time.monotonic() - began:.0f} s, {cpu_seconds() - cpu_before:.0f} s of CPU"
    rows = [[outcome, f"{count:,}"] for outcome, count in outcomes.most_common()]
    results.table(f"{part.__name__}: nothing harmed or lost ({times})", ["Outcome", "Times"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("--fuzz-seconds", type=int, default=3600)
    parser.add_argument("--kills", type=int, default=10_000)
    parser.add_argument("--attaches", type=int, default=2_000)
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    WORK.mkdir(parents=True)
    source = ROOT / "bench/programs/victim.c"
    output_of("cc", "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", VICTIM)
    if arguments.fuzz_seconds:
        soak(fuzz, arguments.fuzz_seconds)
    # The fuzzer has limits of its own, because its sanitizer reserves terabytes.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    for part, amount in (kills, arguments.kills), (attaches, arguments.attaches):
        if amount:
            soak(part, amount)
    shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
