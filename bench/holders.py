"""What a scan of a running process costs."""

import json
import subprocess
import time
from collections.abc import Iterator

from kinds import program
from measure import SCRATCH, started
from results import judged, table
from subjects import HEAPTALLY

SECONDS = 300
HEAPS = [
    ("table", 1_000_000, 32),
    ("table", 10_000_000, 32),
    ("list", 500_000, 32),
    ("list", 5_000_000, 32),
    ("list", 1_000_000, 1024),
]


def scan(pid: int) -> tuple[float, int, int]:
    """The scan's CPU seconds, its resident bytes, and the pause in milliseconds."""
    timed = ["/usr/bin/time", "-f", "%U %S %M", str(HEAPTALLY)]
    command = [*timed, "holders", "--format", "json", "--pid", str(pid)]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=SECONDS)
    user, system, kib = result.stderr.split()[-3:]
    return float(user) + float(system), int(kib) << 10, json.loads(result.stdout)["pause_ms"]


def resident_bytes(pid: int) -> int:
    result = subprocess.run(
        [str(HEAPTALLY), "rss", "--format", "json", "-n", "1", "--pid", str(pid)],
        capture_output=True,
        check=True,
    )
    return int(json.loads(result.stdout)["resident_bytes"])


def rows(runs: int) -> Iterator[list[str]]:
    for shape, count, size in HEAPS:
        command = [HEAPTALLY, "run", "-q", "--", program("retained"), shape, count, size]
        with started(command, {}, SECONDS) as pid:
            deadline = time.monotonic() + SECONDS
            while "ready" not in (SCRATCH / "out").read_text() and time.monotonic() < deadline:
                time.sleep(0.1)
            scans = [scan(pid) for _ in range(runs)]
            seconds, memory, pause_ms = (min(each[i] for each in scans) for i in range(3))
            gib = resident_bytes(pid) / (1 << 30)
        yield [
            f"{shape} of {count:,} x {size} B",
            f"{seconds:.1f}",
            judged(seconds / count * 1e7, 15, 1),
            judged(memory / count, 100, 0),
            f"{pause_ms:.0f}",
            judged(pause_ms / gib, 100, 0),
        ]


def holders(runs: int) -> None:
    """time, memory and pause of a scan of a running process"""
    head = ["heap", "CPU s", "CPU s for 10 million", "bytes a block", "pause ms", "ms a GiB"]
    table("`heaptally holders`, in exact mode:", head, rows(min(runs, 2)))
