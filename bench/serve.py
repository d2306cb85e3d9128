#!/usr/bin/python3
"""Measures `heaptally serve`: a scrape of many sampled processes, and memory over many scrapes.

Run it after ./dev build. Each process is a Python interpreter that has imported some of its
library, so the stacks are real and deep.
"""

import argparse
import http.client
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
# The default, and one that gathers the samples of a run that is 512 times as long.
INTERVALS = ["512KiB", "1KiB"]
TIMED_SCRAPES = 20
MEMORY_READINGS = 10
WORKER = """
import argparse, decimal, email.parser, json, logging, sys
for _ in range(3):
    table = [json.loads(json.dumps({"key": [n, str(n)]})) for n in range(4000)]
print(flush=True)
sys.stdin.read()
"""


@dataclass
class Server:
    pid: int
    address: str

    def get(self, path: str) -> bytes:
        connection = http.client.HTTPConnection(self.address, timeout=120)
        connection.request("GET", path)
        with connection.getresponse() as response:
            if response.status != 200:
                sys.exit(f"{path}: {response.read().decode()}")
            return response.read()

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def resident_kib(self) -> int:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") // 1024

    def descriptor_count(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))


@contextmanager
def started(command: list[str], **variables: str) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    environment = {**os.environ, **variables}
    with subprocess.Popen(
        command, env=environment, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def first_line(process: "subprocess.Popen[str]") -> str:
    line = process.stdout.readline() if process.stdout else ""
    return line or sys.exit(f"{process.args!r} ended early")


@contextmanager
def fleet(process_count: int, interval: str) -> Iterator[Server]:
    with ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory())
        for _ in range(process_count):
            worker = started(
                [sys.executable, "-c", WORKER],
                LD_PRELOAD=str(BUILD / "lib/libheaptally-malloc.so"),
                HEAPTALLY_MODE="sample",
                HEAPTALLY_INTERVAL=interval,
                HEAPTALLY_OUTPUT=directory,
                HEAPTALLY_NO_PYTHON="1",
                PYTHONMALLOC="malloc",
            )
            first_line(stack.enter_context(worker))
        command = [str(BUILD / "bin/heaptally"), "serve", "--listen", "127.0.0.1:0", directory]
        command += ["--min-age", "0s", "--max-processes", str(process_count)]
        process = stack.enter_context(started(command))
        line = first_line(process)
        address = re.search(r"http://(.*)/", line) or sys.exit(line)
        yield Server(process.pid, address[1])


def time_requests(server: Server, title: str, path: str, count: int) -> None:
    cpu_before = server.cpu_seconds()
    walls = []
    for _ in range(count):
        start = time.perf_counter()
        body = server.get(path)
        walls.append(time.perf_counter() - start)
    cpu = (server.cpu_seconds() - cpu_before) / count
    figures = "".join(f"{1000 * s:10.0f}" for s in [statistics.median(walls), max(walls), cpu])
    print(f"  {title:16}{figures}{len(body):10}")


def measure_time(process_count: int, interval: str) -> None:
    print(f"Requests for {process_count} processes sampled every {interval}, in ms")
    print(f"  {'':16}{'median':>10}{'slowest':>10}{'CPU':>10}{'bytes':>10}")
    with fleet(process_count, interval) as server:
        time_requests(server, "first scrape", "/metrics", 1)
        time_requests(server, "later scrapes", "/metrics", TIMED_SCRAPES)
        time_requests(server, "merged pprof", "/debug/pprof/heap", 3)
        lines = server.get("/metrics").decode().splitlines()
        resident_kib = server.resident_kib()
    scraped = sum(line.startswith("heaptally_live_bytes{") for line in lines)
    series = sum(not line.startswith("#") for line in lines)
    print(f"  {series} series of {scraped} processes; the server's RSS is {resident_kib} KiB")


def measure_memory(process_count: int, scrape_count: int) -> None:
    print(f"The server over {scrape_count} scrapes of {process_count} sampled processes")
    print(f"  {'scrapes':>8}{'RSS, KiB':>10}{'open files':>12}")
    with fleet(process_count, INTERVALS[0]) as server:
        for number in range(1, scrape_count + 1):
            server.get("/metrics")
            if number == 1 or number % max(scrape_count // MEMORY_READINGS, 1) == 0:
                print(f"  {number:8}{server.resident_kib():10}{server.descriptor_count():12}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=100, help="for the timed scrapes")
    parser.add_argument("--memory-processes", type=int, default=5, help="for the long run")
    parser.add_argument("--scrapes", type=int, default=10_000, help="of the long run; 0 for none")
    options = parser.parse_args()
    for interval in INTERVALS:
        measure_time(options.processes, interval)
    if options.scrapes:
        measure_memory(options.memory_processes, options.scrapes)


if __name__ == "__main__":
    main()
