"""Runs the unwinder beside libgcc's, inside any program."""

import re

from support import ROOT, build

PATTERNS = [
    "runtime/unwind/*.c",
    "runtime/loader/*.c",
    "runtime/os/*.c",
    "shared/heap/glibc.c",
    "shared/base/seccomp_filter.c",
]
SOURCES = [path for pattern in PATTERNS for path in sorted(ROOT.glob(f"src/{pattern}"))]
# The unwinder needs only a part of these files, and nothing else.
ONLY_WHAT_IS_USED = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
HEADERS = sorted(ROOT.glob("src/runtime/unwind/*.h"))


def comparing_preload(*defines, compiler=None):
    stamp = f"-DHEADERS={max(header.stat().st_mtime_ns for header in HEADERS)}"
    flags = [
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        "-Wl,-z,now",
        f"-I{ROOT}/src",
        stamp,
        *defines,
        *SOURCES,
    ]
    return build("unwind/against_libgcc.c", *flags, *ONLY_WHAT_IS_USED, compiler=compiler)


def assert_same_frames(result, least_stacks):
    stacks, frames, differing = map(int, re.findall(r"=(\d+)", result.stderr.splitlines()[-1]))
    assert stacks >= least_stacks
    assert frames > 4 * stacks
    assert differing == 0, result.stderr
