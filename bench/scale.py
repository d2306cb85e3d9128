"""Memory, pauses, file sizes, and how they grow."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from kinds import KINDS, program
from measure import BUILD, ROOT, SCRATCH, Command, clear_scratch, largest_resident_bytes, run
from results import judged, spread, table
from subjects import HEAPTALLY, MODES, QUICK_TOOLS, preloaded, under_run

PYTHON = KINDS["python"]
MEBIBYTE = 1 << 20


def hold(mode: str, blocks: int, size: int) -> tuple[int, int]:
    """Resident bytes, and the longest pause in nanoseconds."""
    clear_scratch()
    resident, pause = run([program("hold"), blocks, size], preloaded(mode)).stdout.split()
    return int(resident), int(pause)


def memory(runs: int) -> None:
    """resident memory for each live block, and the worst pause"""

    def rows() -> Iterator[list[str]]:
        for blocks, size in (
            (10**7, 24),
            (4 * 10**6, 100),
            (2 * 10**6, 250),
            (2 * 10**6, 1000),
        ):
            bare = hold("bare", blocks, size)[0]
            exact, count, sample = (hold(mode, blocks, size)[0] - bare for mode in MODES)
            allowed = 4 + blocks * size / 1000 / MEBIBYTE
            yield [
                f"{blocks // 10**6} million of {size:,} bytes",
                f"{exact / blocks:.1f}",
                f"{count / blocks:.1f}",
                judged(sample / MEBIBYTE, allowed, 1),
            ]

    head = ["live blocks", "exact, bytes a block", "count, bytes a block", "sample, MiB in all"]
    table("Resident memory added:", head, rows())
    pauses = {m: [hold(m, 10**7, 24)[1] / 1e6 for _ in range(runs)] for m in ["bare", *MODES]}
    table(
        "Worst time of 64 allocations in a row while growing to 10 million blocks, in ms:",
        list(pauses),
        [[judged(min(values), 5) + spread(values) for values in pauses.values()]],
    )


def reports(runs: int) -> None:
    """the Python workload's profile, and reporting on it"""

    def rows() -> Iterator[list[str]]:
        readers: dict[str, Command] = {
            "exact": [HEAPTALLY, "report", "out.tally"],
            "heaptrack": ["heaptrack_print", "heaptrack.zst"],
        }
        for tool, reader in readers.items():
            clear_scratch()
            run(QUICK_TOOLS[tool](PYTHON.command(110)), PYTHON.environment)
            (profile,) = SCRATCH.glob(f"{Path(str(reader[-1])).stem}.*")
            command = [*reader[:-1], profile]
            seconds = [run(command).cpu_seconds for _ in range(runs)]
            yield [
                "heaptally" if tool == "exact" else tool,
                f"{profile.stat().st_size / 1e6:.1f}",
                f"{min(seconds):.2f}{spread(seconds)}",
                f"{largest_resident_bytes(command) / MEBIBYTE:.0f}",
            ]

    head = ["", "file, MB", "report, CPU seconds", "report, MiB resident"]
    table("The Python workload's finished profile:", head, rows())


def costs(command: Command, runs: int) -> list[float]:
    """CPU time and memory of the whole command, the file's size, and CPU time of its report."""
    clear_scratch()
    tracked = under_run("exact", command)
    return [
        min(run(tracked).cpu_seconds for _ in range(runs)),
        largest_resident_bytes(tracked),
        (SCRATCH / "out.tally").stat().st_size,
        min(run([HEAPTALLY, "report", "out.tally"]).cpu_seconds for _ in range(4 * runs)),
    ]


def growth(runs: int) -> None:
    """ten times the allocations, stacks, live blocks or threads"""
    cases: dict[str, tuple[Command, int, Command]] = {
        "allocations, from 5 million": ([program("churn")], 5 * 10**6, [1]),
        "stacks, from 100,000": ([program("spread"), "stacks"], 10**5, []),
        "live blocks, from 1 million": ([program("hold")], 10**6, [24]),
        "threads, from 300": ([program("spread"), "threads"], 300, []),
    }

    def rows() -> Iterator[list[str]]:
        for name, (before, count, after) in cases.items():
            small, large = (costs([*before, n, *after], runs) for n in (count, 10 * count))
            limits = [12, 12, 1.1, 1.1] if name.startswith("allocations") else [12] * 4
            yield [name, *(judged(b / a, limit) for a, b, limit in zip(small, large, limits))]

    head = ["ten times the", "CPU time", "memory", "file size", "report time"]
    table("Growth of `heaptally run` in exact mode, as a factor:", head, rows())


def history(_runs: int) -> None:
    """the size of a profile at a hundred times the length"""

    def mebibytes(mode: str, pairs: int) -> list[float]:
        """Of the file as the runtime leaves it, and finished."""
        clear_scratch()
        output = {"HEAPTALLY_OUTPUT": "raw.tally"}
        run([program("churn"), pairs, 1], preloaded(mode) | output, seconds=300)
        run([HEAPTALLY, "snapshot", "raw.tally", "-o", "out.tally"])
        return [(SCRATCH / name).stat().st_size / MEBIBYTE for name in ("raw.tally", "out.tally")]

    def row(mode: str) -> list[str]:
        short, long = (mebibytes(mode, pairs) for pairs in (2 * 10**6, 2 * 10**8))
        return [mode, *(f"{a:.2f}, {judged(b, a + 8)}" for a, b in zip(short, long))]

    title = "MiB of churn's profile after 2 million and 200 million pairs:"
    table(title, ["", "unfinished", "finished"], map(row, MODES))


def instrumented_preload() -> Path:
    """The runtime, with every access reported to programs/shared_lines.c."""
    sources = sorted([*ROOT.glob("src/shared/**/*.c"), *ROOT.glob("src/runtime/**/*.c")])
    sources = [path for path in sources if path.parent.name not in ("agent", "standalone", "wrap")]
    objects = BUILD / "bench/instrumented"
    objects.mkdir(exist_ok=True)
    common = ["gcc", "-O2", "-fPIC", "-fno-builtin", "-fno-strict-aliasing", "-D_GNU_SOURCE"]
    instrument = ["-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0", "-Wno-tsan"]
    includes = ["-fvisibility=hidden", f"-I{ROOT}/src", f"-I{ROOT}/include"]
    outputs = [objects / f"{source.parent.name}-{source.stem}.o" for source in sources]
    for source, output in zip(sources, outputs):
        subprocess.run([*common, *instrument, *includes, "-c", source, "-o", output], check=True)
    library = objects / "libheaptally-malloc.so"
    counter = ROOT / "bench/programs/shared_lines.c"
    subprocess.run([*common, "-shared", "-Wl,-z,now", counter, *outputs, "-o", library], check=True)
    return library


def sharing(_runs: int) -> None:
    """writes to shared cache lines, with up to 64 threads"""
    preload = {"LD_PRELOAD": str(instrumented_preload()), "MALLOC_ARENA_MAX": "64"}

    def writes(mode: str, command: Command) -> int:
        clear_scratch()
        # 64 arenas reserve 4 GiB of addresses by themselves.
        result = run(command, preloaded(mode) | preload, seconds=600, memory_bytes=12 << 30)
        return int(result.stderr.split()[-1])

    def per_thousand(mode: str, threads: int, hands_off: bool) -> str:
        counts = []
        for pairs in 100_000, 200_000:
            handoff = [program("handoff"), pairs * threads, threads, "other"]
            churn = [program("churn"), pairs, threads]
            counts.append(writes(mode, handoff if hands_off else churn))
        return f"{(counts[1] - counts[0]) / (100 * threads):.1f}"

    shapes = [(2, False), (8, False), (64, False), (2, True), (64, True)]
    table(
        "The runtime's writes to cache lines that another thread uses too, in 1,000 pairs:",
        ["", *(f"{n} threads" + (", frees on another" if other else "") for n, other in shapes)],
        ([mode, *(per_thousand(mode, *shape) for shape in shapes)] for mode in MODES),
    )
