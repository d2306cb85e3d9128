"""Other allocators go on serving their hosts, and each block counts once."""

import re

import pytest

from allocators import ALLOCATORS
from hazards import (
    COUNT,
    EXACT,
    assert_live,
    assert_site,
    assert_sound,
    build,
    build_library,
    figures_at,
    observe,
    track,
)
from support import heaptally, record, report

LIBRARIES = {name: flags[-1].removeprefix("-l:") for name, flags in ALLOCATORS.items() if flags}
# Blocks and bytes of each allocator's function in entry_points.c.
USES = {"jemalloc": (7, 2499), "tcmalloc": (8, 1700), "mimalloc": (13, 2200)}
QUIET = {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD": (1 << 63) - 1}

each_allocator = pytest.mark.parametrize("allocator", LIBRARIES)


def assert_use(recordings, allocator):
    blocks, total_bytes = USES[allocator]
    expected = dict(live_bytes=1000, allocated_blocks=blocks, allocated_bytes=total_bytes)
    assert_site(recordings, f"use_{allocator}", **expected)


@each_allocator
@pytest.mark.parametrize("way", ["linked", "preloaded"])
def test_an_allocator_and_its_own_entry_points(tmp_path, allocator, way):
    program = build("entry_points.c", *ALLOCATORS[allocator] if way == "linked" else [])
    preloaded = LIBRARIES[allocator] if way == "preloaded" else None
    assert_use(observe(tmp_path, program, f"use_{allocator}", allocator=preloaded), allocator)


def assert_mimalloc_heaps(directory, *flags):
    recordings = observe(directory, build("mimalloc_heaps.c", *flags))
    assert_site(recordings[:1], "in_kept_heap", allocated_blocks=7, allocated_bytes=1605)
    assert_site(recordings, "in_destroyed_heap", live_blocks=0, allocated_blocks=2001)
    assert_live(recordings, in_kept_heap=1000, as_text=50, in_thread=0)


def test_mimallocs_heaps_and_strings(tmp_path):
    assert_mimalloc_heaps(tmp_path, *ALLOCATORS["mimalloc"])


@pytest.mark.parametrize("is_replaced", [True, False], ids=["replaced", "libc"])
def test_strdup_counts_once(tmp_path, is_replaced):
    library = build_library("own_strdup.c", "-DLIBRARY", "-fno-builtin") if is_replaced else None
    recordings = observe(tmp_path, build("own_strdup.c"), allocator=library)
    assert_site(recordings, "copy_text", live_bytes=100, allocated_blocks=3, allocated_bytes=250)


@each_allocator
def test_the_malloc_family_counts_as_with_glibc(tmp_path, allocator):
    command = [build("malloc_family.c"), "portable_calls"]
    recordings = observe(tmp_path, *command, allocator=LIBRARIES[allocator])
    for function in ["by_malloc", "by_calloc", "by_realloc", "by_reallocarray", "by_memalign"]:
        assert_site(recordings, function, live_blocks=1, allocated_blocks=2)
    # Whatever else is allocated, the allocator does for itself in any program.
    (tmp_path / "idle").mkdir()
    idle = track(tmp_path / "idle", EXACT, *command[:1], allocator=LIBRARIES[allocator], status=2)
    blocks = [each.document["totals"]["allocated_blocks"] for each in (recordings[0], idle)]
    assert blocks[0] - blocks[1] == 8 * 2 + 1  # The last is the buffer of stdout.


@each_allocator
def test_failed_and_empty_calls(tmp_path, allocator):
    command = [build("malloc_family.c"), "edges"]
    recordings = observe(tmp_path, *command, allocator=LIBRARIES[allocator], env=QUIET)
    assert_site(recordings, "failures", allocated_blocks=0)
    assert_site(recordings, "survivor", live_blocks=0, allocated_blocks=1)


@each_allocator
def test_their_new_and_delete(tmp_path, allocator):
    recordings = observe(tmp_path, build("operators.cpp"), "forms", allocator=LIBRARIES[allocator])
    assert_site(recordings, "each_new_kept", live_bytes=sum(range(101, 109)), allocated_blocks=8)
    assert_site(recordings, "each_delete", live_blocks=0, allocated_blocks=12)


# Debian's mimalloc is compiled as C, and aborts where it should throw.
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc"])
def test_their_new_fails_and_is_rescued(tmp_path, allocator):
    program, library = build("operators.cpp"), LIBRARIES[allocator]
    (tmp_path / "rescue").mkdir()
    recordings = observe(tmp_path, program, "failures", allocator=library, env=QUIET)
    assert_live(recordings, give_up_the_second_time=6 * 200, after_failures=300)
    recordings = observe(tmp_path / "rescue", program, "rescue", allocator=library, env=QUIET)
    assert_site(recordings, "saved_by_handler", live_bytes=1 << 30, allocated_blocks=1)


@each_allocator
def test_threads_swap_their_blocks(tmp_path, allocator):
    command = [build("many_threads.c"), "swapping"]
    recordings = observe(tmp_path, *command, allocator=LIBRARIES[allocator], same=[])
    assert_site(recordings, "passed_on", live_blocks=0, allocated_blocks=40000)
    assert_site(recordings, "resize", live_blocks=0, allocated_blocks=40000)


@each_allocator
def test_forks_while_threads_allocate(tmp_path, allocator):
    recording = track(tmp_path, COUNT, build("fork_storm.c"), 30, allocator=LIBRARIES[allocator])
    children = recording.profile.parent.glob("out.*.tally")
    assert report(*children)["totals"]["live_bytes"] == 30 * 500


@pytest.mark.parametrize("flags", [[], ["-Wl,-z,now"], ["-fuse-ld=lld"], ["-no-pie"]], ids=str)
def test_a_probe_finds_no_allocator_that_is_not_there(tmp_path, flags):
    stdout = observe(tmp_path, build("entry_points.c", *flags), "probe")[0].result.stdout
    assert "weak 0 0 0" in stdout and "mallocx 0" in stdout


@pytest.mark.parametrize("flags", [[], ["-fuse-ld=lld"]], ids=["bound-at-once", "bound-lazily"])
def test_a_librarys_weak_reference_gets_a_working_stand_in(tmp_path, flags):
    program = build("empty.c", build_library("entry_points.c", *flags))
    recordings = observe(tmp_path, program, "trust_weak_references")
    assert_site(recordings, "use_tcmalloc", live_blocks=1, allocated_blocks=8)
    assert_site(recordings, "use_mimalloc", live_blocks=1, allocated_blocks=13)
    assert_site(recordings, "use_jemalloc", live_blocks=1, allocated_blocks=6)


def test_a_plugin_reaches_the_allocator_that_it_brings(tmp_path):
    plugin = build_library("entry_points.c", *ALLOCATORS["mimalloc"])
    command = [build("load_libraries.c"), plugin]
    patched = report(record(tmp_path, *command))
    assert_sound(patched)
    expected = dict(live_bytes=200, allocated_bytes=400)
    assert figures_at(patched, "plugin_allocate", expected) == expected
    # A plain preload has no plan of patches, so it misses mi_malloc's blocks and says so.
    unpatched = track(tmp_path, EXACT, *command)
    assert_site([unpatched], "plugin_allocate", live_bytes=200, allocated_bytes=200)
    warning = heaptally("report", unpatched.profile).stdout
    assert re.search("libmimalloc.* does not see; let 'heaptally run'", warning)
