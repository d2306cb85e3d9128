"""The kinds of program on which costs are measured. tests/e2e/test_instructions.py uses some."""

import functools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import BUILD, ROOT, Command

WORKLOADS = ROOT / "bench/workloads"
FRAME_POINTERS = "-fno-omit-frame-pointer"
COMPILERS = {
    ".c": ["gcc", "-O2", "-g", "-pthread"],
    ".cpp": ["g++", "-O2", "-g"],
    ".rs": ["rustc", "-O", "-g", "--edition=2021"],
}


@functools.cache
def program(name: str, *flags: str) -> Path:
    """Compiles a file of workloads/ or programs/, unless that was done since it last changed."""
    (source,) = ROOT.glob(f"bench/*/{name}.*")
    output = BUILD / "bench" / "".join([name, *flags])
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        output.parent.mkdir(exist_ok=True)
        subprocess.run([*COMPILERS[source.suffix], source, *flags, "-o", output], check=True)
    return output


@dataclass
class Kind:
    command: Callable[[int], Command]  # For a size.
    size: int  # For counting instructions. A timed run is larger.
    only_allocates: bool = False  # heaptrack would run into the caps, and is left out.
    allocator: str = ""  # A library to preload.


def compiled(name: str, *flags: str) -> Callable[[int], Command]:
    return lambda size: [program(name, *flags), size]


def script(interpreter: str, name: str) -> Callable[[int], Command]:
    return lambda size: [interpreter, WORKLOADS / name, size]


def sqlite(rows: int) -> Command:
    return ["sqlite3", ":memory:", f".param set @rows {rows}", f".read '{WORKLOADS}/orders.sql'"]


def clang(size: int) -> Command:
    stage = ["-fsyntax-only"] if size == 1 else ["-O1", "-c", "-o", "/dev/null"]
    return ["clang++", *stage, WORKLOADS / "templates.cpp"]


def churn(*flags: str) -> Callable[[int], Command]:
    return lambda pairs: [program("churn", *flags), pairs, 1]


def churn_in_library(pairs: int) -> Command:
    return [program("open_library"), *churn("-shared", "-fPIC")(pairs)]


KINDS = {
    "sqlite": Kind(sqlite, 20_000),
    "clang": Kind(clang, 1),
    "python": Kind(script("/usr/bin/python3", "parse_stdlib.py"), 8),
    "lua": Kind(script("lua5.4", "trees.lua"), 12),
    "perl": Kind(script("perl", "records.pl"), 10_000),
    "ruby": Kind(script("ruby", "documents.rb"), 300),
    "rust": Kind(compiled("words"), 6_000),
    "rust-frame-pointers": Kind(compiled("words", "-Cforce-frame-pointers"), 6_000),
    "fibers": Kind(compiled("fibers", "-lboost_context"), 100_000),
    "churn": Kind(churn(), 500_000, True),
    "churn-frame-pointers": Kind(churn(FRAME_POINTERS), 500_000, True),
    "churn-dlopen": Kind(churn_in_library, 500_000, True),
    "churn-jemalloc": Kind(churn(), 500_000, True, "libjemalloc.so.2"),
    "churn-mimalloc": Kind(churn(), 500_000, True, "libmimalloc.so.2"),
    "realloc": Kind(compiled("buffers"), 500_000, True),
    "growing-heap": Kind(lambda blocks: [program("hold"), blocks, 40], 500_000, True),
    "new-stacks": Kind(lambda stacks: [program("spread"), "stacks", stacks], 200_000, True),
    "producer-consumer": Kind(lambda pairs: [program("handoff"), pairs, 2, "other"], 500_000, True),
}
