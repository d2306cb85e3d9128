"""The ways of profiling a command."""

import functools
from collections.abc import Callable

from measure import BUILD, Command, Environment

HEAPTALLY = BUILD / "bin/heaptally"
PRELOAD = BUILD / "lib/libheaptally-malloc.so"
MODES = ["exact", "count", "sample"]


def preloaded(mode: str, allocator: str = "") -> Environment:
    """A plain preload in front of the allocator, or with "bare" the allocator alone."""
    if mode == "bare":
        return {"LD_PRELOAD": allocator}
    return {"LD_PRELOAD": f"{PRELOAD} {allocator}".strip(), "HEAPTALLY_MODE": mode}


def under_run(mode: str, command: Command) -> Command:
    return [HEAPTALLY, "run", "--mode", mode, "-o", "out.tally", "--", *command]


def with_jemalloc(settings: str, command: Command) -> Command:
    return ["env", "LD_PRELOAD=libjemalloc.so.2", f"MALLOC_CONF={settings}", *command]


Wrapper = Callable[[Command], Command]
QUICK_TOOLS: dict[str, Wrapper] = {
    "bare": lambda command: command,
    **{mode: functools.partial(under_run, mode) for mode in MODES},
    "heaptrack": lambda command: ["heaptrack", "-o", "heaptrack", *command],
}
OTHER_PEERS: dict[str, Wrapper] = {
    "bare": lambda command: command,
    "Massif": lambda command: ["valgrind", "--tool=massif", *command],
    "jemalloc, every block": functools.partial(
        with_jemalloc, "prof:true,prof_final:true,lg_prof_sample:0"
    ),
}
