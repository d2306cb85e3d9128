"""What is measured: the workloads, the small programs, and the ways of profiling them."""

import functools
import subprocess
from collections.abc import Callable
from pathlib import Path

from measure import BUILD, ROOT, Command, Environment

HEAPTALLY = BUILD / "bin/heaptally"
PRELOAD = BUILD / "lib/libheaptally-malloc.so"
WORKLOADS = ROOT / "bench/workloads"
MODES = ["exact", "count", "sample"]
REAL_WORKLOADS = ["sqlite", "clang", "python", "lua"]
ENVIRONMENT = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}


@functools.cache
def program(name: str) -> Path:
    folder = WORKLOADS if name == "churn" else ROOT / "bench/programs"
    output = BUILD / "bench" / name
    subprocess.run(["gcc", "-O2", "-g", "-pthread", folder / f"{name}.c", "-o", output], check=True)
    return output


def workload(name: str) -> Command:
    commands: dict[str, Command] = {
        "sqlite": ["sqlite3", ":memory:", f".read '{WORKLOADS}/orders.sql'"],
        "clang": ["clang++", "-O1", "-c", WORKLOADS / "templates.cpp", "-o", "/dev/null"],
        "python": ["/usr/bin/python3", WORKLOADS / "parse_stdlib.py"],
        "lua": ["lua5.4", WORKLOADS / "trees.lua"],
        "churn": [program("churn"), 5_000_000, 1],
    }
    return commands[name]


def preloaded(mode: str) -> Environment:
    """A plain preload, or with "bare" none."""
    return {} if mode == "bare" else {"LD_PRELOAD": str(PRELOAD), "HEAPTALLY_MODE": mode}


def under_run(mode: str, command: Command) -> Command:
    return [HEAPTALLY, "run", "--mode", mode, "-o", "out.tally", "--", *command]


def with_jemalloc(settings: str, command: Command) -> Command:
    return ["env", "LD_PRELOAD=libjemalloc.so.2", f"MALLOC_CONF={settings}", *command]


Wrapper = Callable[[Command], Command]
QUICK_TOOLS: dict[str, Wrapper] = {
    "bare": lambda command: command,
    **{mode: functools.partial(under_run, mode) for mode in MODES},
    "exact, flushed": functools.partial(under_run, "exact"),
    "heaptrack": lambda command: ["heaptrack", "-o", "heaptrack", *command],
    "jemalloc, no profiler": functools.partial(with_jemalloc, ""),
    "jemalloc, sampling": functools.partial(with_jemalloc, "prof:true,prof_final:true"),
}
SLOW_TOOLS: dict[str, Wrapper] = {
    "Massif": lambda command: ["valgrind", "--tool=massif", *command],
    "jemalloc, every block": functools.partial(
        with_jemalloc, "prof:true,prof_final:true,lg_prof_sample:0"
    ),
}
