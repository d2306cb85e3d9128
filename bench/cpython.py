"""Holds heaptally against what Debian's CPython has itself: tracemalloc, and its test suite."""

import json
import shutil
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from kinds import WORKLOADS
from measure import BUILD, ROOT, SCRATCH, Command, clear_scratch, run
from results import judged, table
from subjects import HEAPTALLY, under_run

PYTHON = "/usr/bin/python3"
LIBRARY = "lib/python3.11"
LEAST_SHARE = 0.01  # Of the live bytes, for a line to be compared.

# The language, the objects, and all that deals with frames, allocators, threads and processes.
MODULES = """
    array asyncgen builtin bytes call class code codeop collections context contextlib
    contextlib_async coroutines cprofile ctypes dataclasses descr dict dis enum exception_group
    exceptions finalization fork1 frame funcattrs functools gc generators genexps grammar import
    inspect list marshal mmap module ordered_dict patma profile re scope struct super sys
    sys_setprofile sys_settrace thread threading threading_local traceback tracemalloc tuple types
    weakref with yield_from _xxsubinterpreters asyncio.test_futures asyncio.test_locks
    asyncio.test_queues
""".split()


def bytes_by_line(script: str, size: int) -> tuple[Counter[int], Counter[int]]:
    """What is live at the script's end, by tracemalloc's account and by heaptally's."""
    clear_scratch()
    path = WORKLOADS / script
    command: Command = [PYTHON, ROOT / "bench/programs/run_traced.py", path, size]
    traced = json.loads(run(command, {"TRACE": "1"}, 900).stdout.splitlines()[-1])
    run(under_run("exact", command))
    flags = ["--format", "json", "--frames", "script", "--view", "live", "-n", "20000"]
    found: Counter[int] = Counter()
    for stack in json.loads(run([HEAPTALLY, "report", *flags, "out.tally"]).stdout)["stacks"]:
        own = [frame["line"] for frame in stack["frames"] if frame["file"] == str(path)]
        if own:
            found[own[0]] += stack["live_bytes"]
    return Counter({int(line): size for line, size in traced.items()}), found


def tracemalloc(_runs: int) -> None:
    """live bytes by line of Python, beside tracemalloc's"""

    def row(script: str, size: int) -> list[str]:
        traced, found = bytes_by_line(script, size)
        lines = [line for line in traced if traced[line] >= traced.total() * LEAST_SHARE]
        worst = max(abs(found[line] / traced[line] - 1) for line in lines)
        return [script, f"{traced.total() / 1e6:.1f}", str(len(lines)), judged(100 * worst, 5, 1)]

    head = ["", "live MB", "lines with 1% or more", "largest difference, percent"]
    rows = (row(*each) for each in [("parse_stdlib.py", 30), ("mail.py", 200)])
    table("Live bytes by line, beside tracemalloc:", head, rows)


def outcomes(mode: str) -> dict[str, str]:
    """Of each test case: "passed", "skipped", "failure" or "error"."""
    clear_scratch()
    # The suite must lie within the interpreter's library, so both are copied.
    for root in "/", BUILD / "unpacked":
        shutil.copytree(f"{root}/usr/{LIBRARY}", SCRATCH / LIBRARY, dirs_exist_ok=True)
    (SCRATCH / "bin").mkdir()
    python = shutil.copy(PYTHON, SCRATCH / "bin")
    names = [f"test_{name}" for name in MODULES]
    # The suite's status says whether every test has passed, which is not the question here.
    suite = ["sh", "-c", '"$@"; true', "sh", python, "-m", "test", "--junit-xml", "out.xml", *names]
    (SCRATCH / "profiles").mkdir()
    tracked = [HEAPTALLY, "run", "-q", "--mode", mode, "-o", "profiles", "--", *suite]
    run(suite if mode == "bare" else tracked, {}, 3600)
    kinds = ("skipped", "failure", "error")
    return {
        case.attrib["name"]: next((each.tag for each in case if each.tag in kinds), "passed")
        for case in ElementTree.parse(SCRATCH / "out.xml").iter("testcase")
    }


def cpython(_runs: int) -> None:
    """a part of CPython's own test suite, bare and under heaptally"""

    def rows() -> Iterator[list[str]]:
        bare = outcomes("bare")
        for mode in "bare", "exact", "sample":
            found = bare if mode == "bare" else outcomes(mode)
            counts = Counter(found.values())
            others = [
                f"{name} ({found.get(name)})" for name in bare if found.get(name) != bare[name]
            ]
            failed = counts["failure"] + counts["error"]
            yield [
                mode,
                *map(str, [counts["passed"], counts["skipped"], failed]),
                ", ".join(others),
            ]

    head = ["", "passed", "skipped", "failed", "not as in the bare run"]
    table(f"The cases of {len(MODULES)} modules of CPython's test suite:", head, rows())
