"""What tracking costs where the allocator is linked into the program, and so has to be patched."""

import subprocess

from kinds import program
from measure import Environment, clear_scratch, instructions
from results import judged, table
from subjects import HEAPTALLY, MODES, preloaded

# For each allocator, its shared library and the flags that link it into a program.
ALLOCATORS = {
    "jemalloc": ("libjemalloc.so.2", ["-l:libjemalloc_pic.a", "-lm"]),
    "tcmalloc": ("libtcmalloc_minimal.so.4", ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]),
}
SHORT_RUN, LONG_RUN = 200_000, 600_000
MOST_EXTRA_INSTRUCTIONS = 25


def pair_instructions(flags: list[str], environment: Environment) -> float:
    """The difference between two lengths of churn, so that starting and ending drop out."""
    counts = []
    for pairs in SHORT_RUN, LONG_RUN:
        clear_scratch()
        counts.append(instructions([program("churn", *flags), pairs, 1], environment))
    return (counts[1] - counts[0]) / (LONG_RUN - SHORT_RUN)


def row(name: str) -> list[str]:
    library, flags = ALLOCATORS[name]
    plan = f"{program('churn', *flags)}.plan"
    subprocess.run(
        [HEAPTALLY, "plan", "-o", plan, program("churn", *flags)], check=True, capture_output=True
    )

    def difference(mode: str) -> float:
        patched = {} if mode == "bare" else preloaded(mode) | {"HEAPTALLY_PLAN": plan}
        return pair_instructions(flags, patched) - pair_instructions([], preloaded(mode, library))

    bare = difference("bare")
    return [name, *(judged(difference(mode) - bare, MOST_EXTRA_INSTRUCTIONS, 0) for mode in MODES)]


def patches(_runs: int) -> None:
    """instructions that a patched allocator adds beyond a preloaded one"""
    title = "Instructions for a `malloc` and `free` pair, beyond those with a preloaded allocator:"
    table(title, ["", *MODES], map(row, ALLOCATORS))
