"""The kinds of program on which costs are measured."""

import functools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import BUILD, ROOT, Command, Environment

WORKLOADS = ROOT / "bench/workloads"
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
    counted_size: int  # Under Cachegrind.
    timed_size: int
    only_allocates: bool = False  # heaptrack would run into the caps, and is left out.
    allocator: str = ""  # A library to preload.

    @property
    def environment(self) -> Environment:
        repeatable = {"PYTHONHASHSEED": "0", "PERL_HASH_SEED": "1", "HEAPTALLY_SEED": "1"}
        # Python stands for a native program here, so that every tool records the same.
        native = {"PYTHONMALLOC": "malloc", "HEAPTALLY_NO_PYTHON": "1"}
        return {**repeatable, **native, "LD_PRELOAD": self.allocator}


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


def only_allocating(command: Callable[[int], Command], allocator: str = "") -> Kind:
    return Kind(command, 500_000, 4_000_000, True, allocator)


def habit(name: str) -> Kind:
    return Kind(lambda calls: [program("habits"), calls, name], 200_000, 2_000_000, True)


KINDS = {
    "sqlite": Kind(sqlite, 20_000, 150_000),
    "clang": Kind(clang, 1, 2),
    "python": Kind(script("/usr/bin/python3", "parse_stdlib.py"), 8, 50),
    "lua": Kind(script("lua5.4", "trees.lua"), 12, 120),
    "perl": Kind(script("perl", "records.pl"), 10_000, 60_000),
    "ruby": Kind(script("ruby", "documents.rb"), 300, 2_500),
    "rust": Kind(compiled("words"), 6_000, 60_000),
    "rust-frame-pointers": Kind(compiled("words", "-Cforce-frame-pointers"), 6_000, 60_000),
    "fibers": Kind(compiled("fibers", "-lboost_context"), 100_000, 700_000),
    "churn": only_allocating(churn()),
    "churn-frame-pointers": only_allocating(churn("-fno-omit-frame-pointer")),
    "churn-dlopen": only_allocating(churn_in_library),
    "churn-jemalloc": only_allocating(churn(), "libjemalloc.so.2"),
    "churn-mimalloc": only_allocating(churn(), "libmimalloc.so.2"),
    "realloc": only_allocating(compiled("buffers")),
    "growing-heap": only_allocating(lambda blocks: [program("hold"), blocks, 40]),
    "producer-consumer": only_allocating(lambda pairs: [program("handoff"), pairs, 2, "other"]),
    "new-stacks": Kind(lambda count: [program("spread"), "stacks", count], 200_000, 500_000, True),
    **{name: habit(name) for name in ["shared-growth", "aligned", "large", "short-threads"]},
}
