"""What profiling costs in CPU time and instructions."""

import itertools
import json
import os
import subprocess
import time
from collections import defaultdict

import measure
from kinds import KINDS, Kind, program
from measure import Failed, clear_scratch, instructions, run
from results import judged, spread, table
from subjects import HEAPTALLY, MODES, OTHER_PEERS, QUICK_TOOLS, Wrapper, preloaded, under_run

Timings = dict[str, list[float] | str]


def time_tools(kind: Kind, tools: dict[str, Wrapper], runs: int) -> Timings:
    """CPU seconds by tool, or why there are none. The tools take turns, so that drift hits all."""
    seconds: dict[str, list[float]] = defaultdict(list)
    failures = {"heaptrack": "not run"} if kind.only_allocates else {}
    for _ in range(runs):
        for tool, wrap in tools.items():
            if tool in failures:
                continue
            clear_scratch()
            try:
                command = wrap(kind.command(kind.timed_size))
                seconds[tool].append(run(command, kind.environment).cpu_seconds)
            except Failed as failure:
                failures[tool] = str(failure)
    return {**seconds, **failures}


def timing_cells(timings: Timings, tools: dict[str, Wrapper]) -> list[str]:
    bare = timings["bare"]
    if isinstance(bare, str):
        raise Failed(f"the bare program: {bare}")
    others = [timings[tool] for tool in tools if tool != "bare"]
    return [
        f"{min(bare):.2f} s{spread(bare)}",
        *(each if isinstance(each, str) else f"{min(each) / min(bare):.2f}" for each in others),
    ]


def share_of_heaptrack(timings: Timings) -> str:
    bare, exact, heaptrack = (timings[tool] for tool in ("bare", "exact", "heaptrack"))
    if isinstance(bare, str) or isinstance(exact, str) or isinstance(heaptrack, str):
        return ""
    return judged((min(exact) - min(bare)) / (min(heaptrack) - min(bare)), 0.1)


def workloads(runs: int) -> None:
    """CPU time on every kind of program, beside heaptrack"""

    def row(name: str) -> list[str]:
        timings = time_tools(KINDS[name], QUICK_TOOLS, runs)
        return [name, *timing_cells(timings, QUICK_TOOLS), share_of_heaptrack(timings)]

    head = ["", *QUICK_TOOLS, "exact adds this share of what heaptrack adds"]
    table("CPU time of the whole command, as a multiple of the bare run:", head, map(row, KINDS))


def peers(_runs: int) -> None:
    """CPU time of Massif, and of jemalloc with a stack for every block"""
    rows = (
        [name, *timing_cells(time_tools(kind, OTHER_PEERS, 1), OTHER_PEERS)]
        for name, kind in KINDS.items()
        if not kind.only_allocates
    )
    table("CPU time as a multiple of the bare run, from one run each:", ["", *OTHER_PEERS], rows)


def allocation_calls(kind: Kind, size: int) -> int:
    clear_scratch()
    run(under_run("count", kind.command(size)), kind.environment)
    report = json.loads(run([HEAPTALLY, "report", "--format", "json", "out.tally"]).stdout)
    return int(report["totals"]["allocated_blocks"])


def pairs(_runs: int) -> None:
    """instructions added to an allocation call and its free, on every kind of program"""

    def count(kind: Kind, size: int, mode: str) -> int:
        clear_scratch()
        environment = kind.environment | preloaded(mode, kind.allocator)
        return instructions(kind.command(size), environment)

    def totals(kind: Kind, size: int) -> list[int]:
        """The calls, the instructions of the bare program, and those that each mode adds."""
        bare = count(kind, size, "bare")
        added = [count(kind, size, mode) - bare for mode in MODES]
        return [allocation_calls(kind, size), bare, *added]

    def row(name: str) -> list[str]:
        kind = KINDS[name]
        short = totals(kind, kind.counted_size)
        longer = totals(kind, min(3 * kind.counted_size, kind.timed_size))
        calls, bare, *added = (after - before for before, after in zip(short, longer))
        limits = [700 if name in ("realloc", "new-stacks") else 500, 110, 18]
        cells = [judged(round(each / calls), limit, 0) for each, limit in zip(added, limits)]
        at_first = ", ".join(f"{each / short[0]:.0f}" for each in short[2:])
        return [name, f"{bare / calls:,.0f}", *cells, at_first]

    title = "Instructions for each further allocation call, bare, and what each mode adds:"
    table(title, ["", "bare", *MODES, "the same three in a short run"], map(row, KINDS))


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
    """instructions that sample mode adds to redis-server"""
    bare, sample = (
        redis_instructions(mode, 60_000) - redis_instructions(mode, 20_000)
        for mode in ("bare", "sample")
    )
    row = [f"{sample / bare - 1:.1%}"]
    table("Instructions that `sample` adds:", ["redis-server"], [row])


def pair_nanoseconds(mode: str, allocator: str, threads: int, freer: str) -> float:
    count = 1_000_000
    clear_scratch()
    command = [program("handoff"), count, threads, freer]
    return run(command, preloaded(mode, allocator)).cpu_seconds / count * 1e9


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


def children(runs: int) -> None:
    """CPU time that `run` adds to a short child, start to finish"""
    commands: dict[str, list[str]] = {
        "fork": [],
        "/bin/true": ["/bin/true"],
        "ls -d /": ["ls", "-d", "/"],
    }
    tools, few, many = ["bare", *MODES], 1, 101
    seconds: dict[tuple[str, str, int], list[float]] = defaultdict(list)
    for _, name, tool, count in itertools.product(range(2 * runs), commands, tools, (few, many)):
        clear_scratch()
        command = QUICK_TOOLS[tool]([program("children"), count, *commands[name]])
        seconds[name, tool, count].append(run(command).cpu_seconds)

    def row(name: str) -> list[str]:
        bare, *tracked = (
            (min(seconds[name, tool, many]) - min(seconds[name, tool, few])) / (many - few) * 1e3
            for tool in tools
        )
        return [name, f"{bare:.2f}", *(judged(each - bare, 0.8) for each in tracked)]

    title = "Milliseconds of CPU time for a bare child, and what `heaptally run` adds in each mode:"
    table(title, ["", *tools], map(row, commands))
