"""Programs that have an allocator built in, and the known answers of builtin/known.c."""

from pathlib import Path

from hazards import figures_at
from support import PROGRAMS, ROOT, build, run, tool

# Live bytes, live blocks, allocated bytes and allocated blocks at each site.
SITES = {
    "kept": (10_000, 10, 10_000, 10),
    "zeroed": (2000, 1, 2000, 1),
    "grown": (3000, 1, 3100, 2),
    "aligned": (700, 1, 700, 1),
    "churned": (0, 0, 200_000, 1000),
}
JEMALLOC_NAMES = """malloc calloc realloc free posix_memalign aligned_alloc memalign valloc
    malloc_usable_size mallocx rallocx xallocx sallocx dallocx sdallocx nallocx mallctl""".split()


def archive(name):
    return Path(run("gcc", f"-print-file-name={name}").stdout.strip())


def jemalloc(prefix):
    """The flags that link Debian's jemalloc into a program, with its functions renamed."""
    renamed = ROOT / f"build/programs/lib{prefix}jemalloc.a"
    if not renamed.exists():
        renamed.parent.mkdir(exist_ok=True)
        names = [f"--redefine-sym={name}={prefix}{name}" for name in JEMALLOC_NAMES]
        run(tool("objcopy"), *names, archive("libjemalloc_pic.a"), f"{renamed}.new")
        Path(f"{renamed}.new").rename(renamed)
    return [f"-DPREFIX={prefix}", renamed, "-lm"]


def tcmalloc():
    return [archive("libtcmalloc_minimal.a"), "-lstdc++", "-lm"]


def own_malloc(*flags):
    return [PROGRAMS / "builtin/own_malloc.c", "-fno-builtin", *flags]


def known(*flags):
    return build("builtin/known.c", *flags)


def assert_known(document, times=1, sites=SITES):
    for function, figures in sites.items():
        found = tuple(figures_at(document, function).values())
        assert found == tuple(times * figure for figure in figures), function
