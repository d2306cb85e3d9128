"""The current releases of jemalloc, mimalloc and gperftools have no entry point that is missed."""

import re

import pytest
from conda import conda
from hazards import assert_site, build, observe
from support import PRELOAD, run
from test_hazard_allocators import assert_mimalloc_heaps, assert_use

PACKAGES = {
    "jemalloc": ("jemalloc", "libjemalloc.so"),
    "tcmalloc": ("gperftools", "libtcmalloc_minimal.so"),
    "mimalloc": ("mimalloc=3", "libmimalloc.so"),
}
HANDLES_BLOCKS = r"(mi_|tc_)?\w*(alloc|free|new|delete|dup|align|expand|realpath)\w*"
# These only ask or configure, are private, or imitate Windows and NetBSD.
NOT_WRAPPED = (
    r"_\w+|\w*(_size|_stats|stats_\w+|mallopt|_mode|_alignment|deferred_free)|(tc_)?[ns]allocx"
    r"|mallctl\w*|mi_(heap|subproc)_(new|delete)\w*|mi_(_expand|w?dupenv_s|wcsdup|reallocarr)"
)


def exports(library):
    lines = run("nm", "--dynamic", "--defined-only", library).stdout.splitlines()
    return {line.split()[-1] for line in lines if line.split()[1] in "TW"}


def link_flags(allocator):
    package, library = PACKAGES[allocator]
    prefix = conda(package)
    where = [f"-I{prefix}/include", f"-Wl,--no-as-needed,-rpath,{prefix}/lib"]
    return [*where, prefix / "lib" / library]


@pytest.mark.parametrize("allocator", PACKAGES)
def test_every_function_that_handles_blocks_is_wrapped(allocator):
    names = {n for n in exports(link_flags(allocator)[-1]) if re.fullmatch(HANDLES_BLOCKS, n)}
    assert len(names) > 10
    missed = {n for n in names - exports(PRELOAD) if n.islower()}
    assert not {name for name in missed if not re.fullmatch(NOT_WRAPPED, name)}


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_their_entry_points_and_operators(tmp_path, allocator):
    flags = link_flags(allocator)
    assert_use(observe(tmp_path, build("entry_points.c", *flags), f"use_{allocator}"), allocator)
    (tmp_path / "new").mkdir()
    recordings = observe(tmp_path / "new", build("operators.cpp", *flags), "forms")
    assert_site(recordings, "each_new_kept", live_bytes=sum(range(101, 109)), allocated_blocks=8)


def test_the_heaps_of_mimalloc_3(tmp_path):
    assert_mimalloc_heaps(tmp_path, *link_flags("mimalloc"))
