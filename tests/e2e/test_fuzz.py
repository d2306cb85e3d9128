"""A short seeded run of each libFuzzer target in tests/fuzz/.

To add one, write tests/fuzz/fuzz_NAME.c and give it a row in TARGETS. For a long run, set
TEST_FUZZ_RUNS to the number of inputs, or TEST_FUZZ_SECONDS. TEST_FUZZ_SEEDS names a directory of
more seeds. A failing input is left in the test's directory.
"""

import os
import shutil
from dataclasses import dataclass

import pytest
from support import ROOT, run, tool


@dataclass
class Target:
    sources: list  # Globs below src/.
    runs: int
    seeds: tuple = ()  # Inputs as bytes, or globs below the project's root.
    flags: tuple = ()


TARGETS = {
    "eh_frame": Target(
        sources=["runtime/unwind/eh_frame.c", "runtime/unwind/rule.c"],
        runs=100_000,
        # A frame pointer's prologue and epilogue, and a realigned stack.
        seeds=(
            bytes.fromhex("410e108602 430d06 0a0c0708 410b"),
            bytes.fromhex("1006027600 0f03767806"),
        ),
    ),
    "line_table": Target(
        sources=["analyzer/symbols/dwarf/line_table.c", "analyzer/symbols/names/lookup.c"]
        + ["analyzer/util/array.c", "analyzer/util/map.c", "analyzer/util/string_pool.c"],
        runs=50_000,
        # A header of version 4 without files, an address, two rows and the sequence's end.
        seeds=(
            bytes.fromhex("2a000000 0400 14000000 010101fb0e0d 000101010100000001000001 0000")
            + bytes.fromhex("000902 0010000000000000 13f3 000101"),
        ),
    ),
    "options": Target(
        sources=["shared/base/*.c"],
        runs=100_000,
        seeds=(b"HEAPTALLY_INTERVAL=1.5 GiB", b"HEAPTALLY_MODE=exact", b"12.5%", b"500ms"),
    ),
    "reader": Target(
        sources=[
            "analyzer/profile/**/*.c",
            "analyzer/util/*.c",
            "shared/base/stat.c",
            "shared/format/figures.c",
            "shared/base/text.c",
            "shared/base/units.c",
        ],
        runs=3_000,
        seeds=("tests/samples/*.tally",),
        flags=("-lzstd", "-lz"),
    ),
}


def compile_target(name, target, directory):
    sources = [path for glob in target.sources for path in sorted(ROOT.glob(f"src/{glob}"))]
    checks = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    common = ["-std=gnu11", "-gline-tables-only", "-D_GNU_SOURCE", "-Isrc", "-Iinclude"]
    harness, program = f"tests/fuzz/fuzz_{name}.c", directory / "fuzzer"
    run(tool("clang"), *checks, *common, harness, *sources, *target.flags, "-o", program, cwd=ROOT)
    return program


def make_corpus(target, directory):
    directory.mkdir()
    for number, seed in enumerate(target.seeds):
        if isinstance(seed, bytes):
            (directory / str(number)).write_bytes(seed)
            continue
        paths = list(ROOT.glob(seed))
        assert paths, f"no seed matches {seed}"
        for path in paths:
            shutil.copy(path, directory)
    return directory


@pytest.mark.parametrize("name", TARGETS)
def test_target(tmp_path, name):
    target = TARGETS[name]
    program = compile_target(name, target, tmp_path)
    corpus = make_corpus(target, tmp_path / "corpus")
    more_seeds = [os.environ["TEST_FUZZ_SEEDS"]] if "TEST_FUZZ_SEEDS" in os.environ else []
    runs = int(os.environ.get("TEST_FUZZ_RUNS", target.runs))
    seconds = os.environ.get("TEST_FUZZ_SECONDS")
    length = f"-max_total_time={seconds}" if seconds else f"-runs={runs}"
    limits = ["-seed=1", length, "-timeout=30", "-malloc_limit_mb=1024"]
    # A long run keeps a large corpus in memory.
    limits.append(f"-rss_limit_mb={3072 if seconds else 1024}")
    # ASan reserves terabytes, so the fuzzer's own limits stand in for the usual cap.
    result = run(program, *limits, corpus, *more_seeds, cwd=tmp_path, preexec_fn=None, timeout=None)
    print(*result.stderr.splitlines()[-2:], sep="\n")
    assert ("Done " if seconds else f"Done {runs} runs") in result.stderr
