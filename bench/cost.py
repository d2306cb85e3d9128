"""What profiling costs in CPU time and instructions."""

import contextlib
import os
import subprocess
import time
from collections import defaultdict

import measure
from measure import Failed, clear_scratch, instructions, run
from results import judged, spread, table
from subjects import (
    ENVIRONMENT,
    MODES,
    QUICK_TOOLS,
    REAL_WORKLOADS,
    SLOW_TOOLS,
    Wrapper,
    preloaded,
    program,
    workload,
)


def time_tools(name: str, tools: dict[str, Wrapper], runs: int) -> dict[str, list[float] | str]:
    """CPU seconds by tool, or why there are none. The tools take turns, so that drift hits all."""
    seconds: dict[str, list[float]] = defaultdict(list)
    # No target compares with heaptrack on churn, where it runs into the caps.
    failures = {"heaptrack": "not run"} if name == "churn" else {}
    for turn in range(runs):
        for tool, wrap in tools.items():
            if (
                tool in failures
                or (turn and seconds[tool][0] > 20)
                or (turn and tool in SLOW_TOOLS)
            ):
                continue
            clear_scratch()
            flushing = "flushed" in tool
            try:
                with measure.flushing_each_second() if flushing else contextlib.nullcontext():
                    seconds[tool].append(run(wrap(workload(name)), ENVIRONMENT).cpu_seconds)
            except Failed as failure:
                failures[tool] = str(failure)
    return {**seconds, **failures}


def compare_tools(tools: dict[str, Wrapper], runs: int) -> None:
    names = [*REAL_WORKLOADS, "churn"]
    results = {name: time_tools(name, tools, runs) for name in names}

    def least(name: str, tool: str) -> float:
        values = results[name][tool]
        return float("nan") if isinstance(values, str) else min(values)

    def cell(name: str, tool: str) -> str:
        values = results[name][tool]
        if isinstance(values, str):
            return values
        if tool == "bare":
            return f"{min(values):.2f} s{spread(values)}"
        return f"{min(values) / least(name, 'bare'):.2f}{spread(values)}"

    def share(name: str) -> str:
        bare = least(name, "bare")
        return judged((least(name, "exact") - bare) / (least(name, "heaptrack") - bare), 0.25)

    rows = [[tool, *(cell(name, tool) for name in names)] for tool in tools]
    rows.append(["exact adds this share of what heaptrack adds", *map(share, REAL_WORKLOADS), ""])
    table("CPU time of the whole command, as a multiple of the bare run:", ["", *names], rows)


def workloads(runs: int) -> None:
    """the five workloads, beside heaptrack and jemalloc's sampler"""
    compare_tools(QUICK_TOOLS, runs)


def peers(runs: int) -> None:
    """the same, beside Massif and jemalloc with every block too"""
    compare_tools(QUICK_TOOLS | SLOW_TOOLS, runs)


def pair_instructions(environment: dict[str, str]) -> float:
    """The difference between two lengths of churn, so that starting and ending drop out."""
    clear_scratch()
    short, long = (
        instructions([program("churn"), n, 1], environment) for n in (10**6, 3 * 10**6)
    )
    return (long - short) / (2 * 10**6)


def pairs(_runs: int) -> None:
    """instructions added to a malloc and free"""
    bare = pair_instructions({})
    added = {mode: pair_instructions(preloaded(mode)) - bare for mode in MODES}
    jemalloc = {"LD_PRELOAD": "libjemalloc.so.2"}
    sampler = pair_instructions({**jemalloc, "MALLOC_CONF": "prof:true"})
    row = [f"{added['exact']:.0f}", judged(added["count"], 90, 1), judged(added["sample"], 22, 1)]
    row.append(f"{sampler - pair_instructions(jemalloc):.1f}")
    table(
        "Instructions added to a `malloc` and `free` pair:", [*MODES, "jemalloc's sampler"], [row]
    )


def redis_instructions(mode: str, requests: int) -> int:
    """Of the server, which listens on a Unix socket only."""
    clear_scratch()
    server = measure.SCRATCH / "redis-server"
    server.symlink_to("/usr/bin/redis-check-rdb")  # One program; its name chooses its job.
    options = ["--port", "0", "--unixsocket", "socket", "--save", "", "--hz", "1"]
    command = [*measure.COUNT_INSTRUCTIONS, server, *options]
    with measure.started(command, preloaded(mode), 900) as pid:
        start = time.monotonic()
        while not (measure.SCRATCH / "socket").exists() and time.monotonic() < start + 60:
            time.sleep(0.1)
        load = ["-n", str(requests), "-r", "100000", "-t", "set,get,lpush,lpop,hset", "-c", "1"]
        for client in ["redis-benchmark", *load], ["redis-cli", "shutdown"]:
            client[1:1] = ["-s", "socket"]
            subprocess.run(client, cwd=measure.SCRATCH, capture_output=True, timeout=900)
        return measure.instructions_in(measure.finish(pid, start, 900))


def sampling(_runs: int) -> None:
    """instructions that sample mode adds to real programs"""

    def count(name: str, mode: str) -> int:
        if name == "redis-server":
            return redis_instructions(mode, 60_000) - redis_instructions(mode, 20_000)
        clear_scratch()
        return instructions(workload(name), ENVIRONMENT | preloaded(mode))

    names = ["redis-server", "sqlite", "clang", "python"]
    row = [judged(100 * (count(name, "sample") / count(name, "bare") - 1), 1) for name in names]
    table("Instructions that `sample` adds, in percent:", names, [row])


def pair_nanoseconds(mode: str, allocator: str, threads: int, freer: str) -> float:
    count = 4_000_000
    clear_scratch()
    environment = preloaded(mode)
    environment["LD_PRELOAD"] = f"{environment.get('LD_PRELOAD', '')} {allocator}"
    return run([program("handoff"), count, threads, freer], environment).cpu_seconds / count * 1e9


def threads(runs: int) -> None:
    """two threads against one"""
    cases = {
        f"{allocator}, {shape}": (library, count, freer)
        for allocator, library in [("glibc", ""), ("jemalloc", "libjemalloc.so.2")]
        for shape, count, freer in [
            ("one thread", 1, "own"),
            ("two threads", 2, "own"),
            ("two, all frees on the other", 2, "other"),
        ]
    }
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    # Many short turns: the least time needs a moment when both cores are quiet.
    for _ in range(5 * runs):
        for name, case in cases.items():
            for mode in ["bare", *MODES]:
                times[name, mode].append(pair_nanoseconds(mode, *case))

    def cell(name: str, mode: str) -> str:
        bare = 0 if mode == "bare" else min(times[name, "bare"])
        return f"{min(times[name, mode]) - bare:.0f}{spread(times[name, mode])}"

    table(
        "Nanoseconds of CPU time for a pair in the bare program, and what each mode adds:",
        ["", "bare", *MODES],
        ([name, *(cell(name, mode) for mode in ["bare", *MODES])] for name in cases),
    )


def start_up(runs: int) -> None:
    """time added to /bin/true"""

    def seconds_each(mode: str) -> float:
        clear_scratch()
        environment = {**preloaded(mode), "HEAPTALLY_OUTPUT": str(measure.SCRATCH)}
        start = time.monotonic()
        for _ in range(200):
            os.waitpid(os.posix_spawn("/bin/true", ["true"], environment), 0)
        return (time.monotonic() - start) / 200

    turns = [{mode: seconds_each(mode) for mode in ["bare", *MODES]} for _ in range(runs)]
    seconds = {mode: [turn[mode] for turn in turns] for mode in turns[0]}
    row = [
        judged((min(seconds[mode]) - min(seconds["bare"])) * 1e3, 1) + spread(seconds[mode])
        for mode in MODES
    ]
    table("Milliseconds that a plain preload adds to `/bin/true`:", MODES, [row])
