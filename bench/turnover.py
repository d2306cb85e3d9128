"""What threads, blocks and libraries cost once they have gone."""

import shutil
from collections.abc import Iterator

from kinds import program
from measure import SCRATCH, Run, clear_scratch, run
from results import judged, table
from subjects import preloaded

MEBIBYTE = 1 << 20
# Blocks of up to 24 bytes lie 32 bytes apart, and take a word each and a word for every sixteen.
ENTRY_BYTES = 8.5


def scenario(mode: str, name: str, count: int) -> Run:
    return run([program("turnover"), name, count], preloaded(mode), seconds=600)


def memory_rows() -> Iterator[list[str]]:
    cases = [
        (
            "a million short threads, beyond their blocks' entries",
            "threads",
            10**6,
            ENTRY_BYTES,
            16,
        ),
        ("30 million blocks, freed and trimmed", "shrink", 30 * 10**6, 0, 24),
    ]
    for title, name, count, entry_bytes, limit in cases:
        bare = int(scenario("bare", name, count).stdout) + count * entry_bytes
        added = [int(scenario(mode, name, count).stdout) - bare for mode in ("exact", "count")]
        yield [title, *(judged(each / MEBIBYTE, limit, 1) for each in added)]


def library_rows(runs: int) -> Iterator[list[str]]:
    clear_scratch()
    for index in range(4000):
        shutil.copy(program("turnover", "-shared", "-fPIC"), SCRATCH / f"{index}.so")

    def seconds(mode: str, name: str, count: int) -> float:
        return min(scenario(mode, name, count).cpu_seconds for _ in range(runs))

    for title, name in ("kept open", "keep"), ("each closed before the next", "close"):
        ratios = [seconds("exact", name, n) / seconds("bare", name, n) for n in (400, 4000)]
        yield [title, *(f"{ratio:.2f}" for ratio in ratios)]


def turnover(runs: int) -> None:
    """a million ended threads, a heap that was emptied, and thousands of libraries"""
    table("Resident memory added, in MiB:", ["after", "exact", "count"], memory_rows())
    table(
        "CPU time in exact mode, as a multiple of the bare program's:",
        ["libraries opened by relative path", "400", "4,000"],
        library_rows(runs),
    )
