"""Python programs under heaptally and under conda-forge's memray, on the same interpreter."""

import functools
import subprocess
from pathlib import Path

from cost import time_tools, timing_cells
from kinds import Kind, script
from measure import BUILD, SCRATCH, Command, Environment, Failed, clear_scratch, instructions, run
from results import judged, table
from subjects import HEAPTALLY, MODES, Wrapper, preloaded, under_run

PACKAGES = ["memray=1.19", "python=3.13"]
PREFIX = BUILD / "bench/memray"
PYTHON = PREFIX / "bin/python"
MEMRAY = [PYTHON, "-m", "memray"]
PAGE_CAP_SECONDS = 900


class PythonKind(Kind):
    """Leaves the interpreter its own allocator, and lets heaptally follow it."""

    @property
    def environment(self) -> Environment:
        return {"PYTHONHASHSEED": "0", "HEAPTALLY_SEED": "1"}


KINDS = {
    "parse_stdlib": PythonKind(script(str(PYTHON), "parse_stdlib.py"), 110, 110),
    "mail": PythonKind(script(str(PYTHON), "mail.py"), 400, 400),
}


def install() -> None:
    if not PYTHON.exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(PREFIX)]
        subprocess.run([*create, *channel, *PACKAGES], check=True)


def under_memray(command: Command) -> Command:
    return [*MEMRAY, "run", "--native", "--trace-python-allocators", "-o", "out.bin", *command[1:]]


TOOLS: dict[str, Wrapper] = {
    "bare": lambda command: command,
    **{mode: functools.partial(under_run, mode) for mode in MODES},
    "memray": under_memray,
}


def time_row(name: str, runs: int) -> list[str]:
    timings = time_tools(KINDS[name], TOOLS, runs)
    bare, exact, peer = (timings[tool] for tool in ("bare", "exact", "memray"))
    if isinstance(bare, str) or isinstance(exact, str) or isinstance(peer, str):
        raise Failed(f"{name}: {timings}")
    share = (min(exact) - min(bare)) / (min(peer) - min(bare))
    return [name, *timing_cells(timings, TOOLS), judged(share, 0.25)]


def page_row(name: str) -> list[str]:
    def megabytes(path: Path) -> str:
        return f"{path.stat().st_size / 1e6:.1f} MB"

    clear_scratch()
    kind = KINDS[name]
    for tool in "exact", "memray":
        run(TOOLS[tool](kind.command(kind.timed_size)), kind.environment, PAGE_CAP_SECONDS)
    ours = run([HEAPTALLY, "report", "-o", "ours.html", "out.tally"]).cpu_seconds
    flame_graph = [*MEMRAY, "flamegraph", "-o", "theirs.html", "out.bin"]
    theirs = run(flame_graph, seconds=PAGE_CAP_SECONDS).cpu_seconds
    sizes = [megabytes(SCRATCH / name) for name in ("out.tally", "out.bin")]
    return [name, *sizes, f"{ours:.1f} s", f"{theirs:.1f} s", judged(ours / theirs, 0.1, 3)]


def sample_row(name: str) -> list[str]:
    clear_scratch()
    kind = KINDS[name]
    bare, sampled = (
        instructions(kind.command(kind.counted_size), kind.environment | preloaded(mode))
        for mode in ("bare", "sample")
    )
    return [name, judged(100 * (sampled / bare - 1), 3, 1)]


def memray(runs: int) -> None:
    """Python with every object and mixed stacks, beside memray; needs micromamba"""
    install()
    head = ["", *TOOLS, "exact adds this share of what memray adds"]
    rows = (time_row(name, runs) for name in KINDS)
    table("CPU time of the whole command, as a multiple of the bare run:", head, rows)
    head = ["", "profile", "memray's", "page", "memray's", "share of memray's time"]
    table("The files, and the CPU time to write a page, from one run:", head, map(page_row, KINDS))
    table("Instructions that sample mode adds:", ["", "percent"], map(sample_row, KINDS))
