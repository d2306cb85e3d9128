"""Runs the unwinder beside libgcc's, inside any program."""

import re

from support import ROOT, build

SOURCES = sorted(ROOT.glob("src/runtime/unwind/*.c")) + [
    ROOT / "src/runtime/loader/generation.c",
    ROOT / "src/shared/heap/glibc.c",
    ROOT / "src/runtime/os/sys.c",
    ROOT / "src/runtime/os/memory.c",
]
HEADERS = sorted(ROOT.glob("src/runtime/unwind/*.h"))


def comparing_preload(*defines, compiler=None):
    stamp = f"-DHEADERS={max(header.stat().st_mtime_ns for header in HEADERS)}"
    flags = ["-shared", "-fPIC", "-Wl,-z,now", f"-I{ROOT}/src", stamp, *defines, *SOURCES]
    return build("unwind/against_libgcc.c", *flags, compiler=compiler)


def assert_same_frames(result, least_stacks):
    stacks, frames, differing = map(int, re.findall(r"=(\d+)", result.stderr.splitlines()[-1]))
    assert stacks >= least_stacks
    assert frames > 4 * stacks
    assert differing == 0, result.stderr
