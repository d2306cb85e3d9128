"""Measures heaptally beside the bare program and its peers, and prints Markdown tables."""

import argparse
import platform
import re
from collections.abc import Callable
from pathlib import Path

import cost
import cpython
import holders
import kinds
import memray_peer
import patches
import scale
import turnover
from measure import clear_scratch

PARTS: dict[str, Callable[[int], None]] = {
    part.__name__.replace("_", "-"): part
    for part in [
        cost.workloads,
        cost.peers,
        cost.pairs,
        patches.patches,
        cost.sampling,
        cost.threads,
        scale.sharing,
        scale.memory,
        cost.start_up,
        cost.children,
        scale.reports,
        scale.growth,
        scale.history,
        turnover.turnover,
        holders.holders,
        memray_peer.memray,
        cpython.tracemalloc,
        cpython.cpython,
    ]
}


def describe_machine() -> str:
    processors = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(processors)} x {processors[0] if processors else platform.machine()}"


def main() -> None:
    listing = "\n".join(f"  {name:<11}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"parts (by default all):\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--runs", type=int, default=5, help="of each timed command (default 5)")
    parser.add_argument("--kind", action="append", choices=kinds.KINDS, help="only these programs")
    arguments = parser.parse_args()
    for name in set(kinds.KINDS) - set(arguments.kind or kinds.KINDS):
        del kinds.KINDS[name]
    for name in arguments.parts:
        if name not in PARTS:
            parser.error(f"there is no part '{name}'; choose from {', '.join(PARTS)}")

    print(f"{describe_machine()}. Times are the least of up to {arguments.runs} runs.")
    print("In brackets: how far the median lies above that.")
    clear_scratch()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.runs)
    clear_scratch()


if __name__ == "__main__":
    main()
