"""Every allocation function, at every stage of a program's life, behaves as without heaptally."""

import shutil
import signal

import pytest

from hazards import (
    SETUPS,
    assert_live,
    assert_site,
    assert_sound,
    build,
    build_library,
    each,
    figures_at,
    functions_of,
    observe,
    track,
)
from support import stacks_at

FAMILY = dict(
    by_malloc=101,
    by_calloc=102,
    by_realloc=103,
    by_reallocarray=104,
    by_posix_memalign=105,
    by_aligned_alloc=128,
    by_memalign=107,
    by_valloc=108,
    by_pvalloc=109,
)


def test_blocks_before_main_and_after_exit_are_counted(tmp_path):
    program = build("early_and_late.c", build_library("early_library.c"))
    recordings = observe(tmp_path, program, status=7)
    assert_live(
        recordings,
        before_libc=101,
        in_constructor=102,
        in_thread_local_destructor=103,
        in_key_destructor=4 * 104,
        in_exit_handler=105,
        in_destructor=106,
        in_last_flush=107,
        in_library_constructor=201,
        in_library_destructor=202,
    )
    assert_site(recordings, "freed_in_last_flush", live_bytes=0, allocated_bytes=108)
    assert recordings[0].document["process"]["exit_code"] == 7
    assert any("dlsym" in str(functions_of(stack)) for stack in recordings[0].document["stacks"])


def test_each_function_of_the_malloc_family_counts_once(tmp_path):
    recordings = observe(tmp_path, build("malloc_family.c"), "all_calls")
    for function, size in FAMILY.items():
        assert_site(recordings, function, live_bytes=size, live_blocks=1, allocated_blocks=2)
        for stack in stacks_at(recordings[0].document, function):
            assert functions_of(stack)[0] == function


def test_failed_and_empty_calls(tmp_path):
    recordings = observe(tmp_path, build("malloc_family.c"), "edges")
    assert_site(recordings, "failures", allocated_blocks=0)
    assert_site(recordings, "survivor", live_blocks=0, allocated_blocks=1)
    assert_site(recordings, "shrunk_to_nothing", live_blocks=0, allocated_blocks=1)
    assert_site(recordings[:1], "empty_blocks", live_bytes=0, live_blocks=3)


def test_blocks_over_four_gibibytes(tmp_path):
    for recording in observe(tmp_path, build("malloc_family.c"), "huge_blocks"):
        totals = recording.document["totals"]
        assert (totals["live_bytes"], totals["peak_bytes"]) == ((4 << 30) + 2, (4 << 30) + 2)
        assert figures_at(recording.document, "huge")["allocated_bytes"] == (4 << 30) + 1


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]], ids=["shared", "static"])
def test_each_form_of_new_and_delete_counts_once(tmp_path, flags):
    recordings = observe(tmp_path, build("operators.cpp", *flags), "forms")
    # A library within the program shows only what it asks of malloc, rounded to the alignment.
    live_bytes = sum(range(101, 105)) + 4 * 256 if flags else sum(range(101, 109))
    assert_site(recordings, "each_new_kept", live_bytes=live_bytes, allocated_blocks=8)
    assert_site(recordings, "each_delete", live_blocks=0, allocated_blocks=12)


def test_a_failing_new_calls_the_handler_and_throws(tmp_path):
    recordings = observe(tmp_path, build("operators.cpp"), "failures")
    assert_live(recordings, give_up_the_second_time=6 * 200, after_failures=300)


def test_a_new_that_its_handler_rescues_counts_once(tmp_path):
    recordings = observe(tmp_path, build("operators.cpp"), "rescue")
    assert_site(recordings, "saved_by_handler", live_bytes=1 << 30, allocated_blocks=1)


@pytest.mark.parametrize("place", ["program", "library", "plugin"])
def test_a_replaced_new_still_gets_every_call(tmp_path, place):
    library = build_library("replaced_new.cpp")
    command, live_bytes = {
        "program": ([build("replaced_new.cpp")], 1016),
        "library": ([build("empty.c", library)], 1016),
        "plugin": ([build("load_libraries.c"), library], 2 * 1016),
    }[place]
    assert_live(observe(tmp_path, *command), plugin_allocate=live_bytes)


@pytest.mark.parametrize(
    "flags",
    [["-no-pie", "-fno-pie"], ["-fno-plt", "-Wl,-z,now"], ["-Wl,--hash-style=sysv"]],
    ids=["no-pie", "no-plt", "sysv-hash"],
)
def test_malloc_is_seen_however_it_is_reached(tmp_path, flags):
    recordings = observe(tmp_path, build("malloc_address.c", *flags))
    assert_live(recordings, directly=101)
    assert_site(recordings, "through", live_bytes=1200, allocated_bytes=31200)


def test_wrong_frees_reach_the_allocator_and_are_counted(tmp_path):
    program = build("bad_frees.c", build_library("lenient_allocator.c", "-fno-builtin"))
    recordings = observe(tmp_path, program, unknown_frees=7)
    assert_live(recordings, kept=200, freed_twice=0)
    for recording in recordings:
        expected = 7 if recording.setup.has_exact_totals else None
        assert recording.document["process"]["unknown_frees"] == expected


@each(SETUPS)
def test_glibc_still_catches_a_double_free(tmp_path, setup):
    program = build("bad_frees.c", "-DWITH_GLIBC")
    recording = track(tmp_path, setup, program, status=-signal.SIGABRT)
    assert "double free" in recording.result.stderr
    assert_sound(recording.document, state="killed", unknown_frees=1)


def test_allocation_under_the_locks_of_libc_and_libgcc(tmp_path):
    program = build("under_locks.c", "-rdynamic")
    recordings = observe(tmp_path, program, build_library("plugin.c"), same=["live_blocks"])
    assert_site(recordings, "under_lock", live_blocks=7)
    assert_site(recordings, "leaf", allocated_blocks=7)


def test_a_hundred_libraries_with_thread_local_data(tmp_path):
    plugin = build_library("plugin.c")
    copies = [shutil.copy(plugin, tmp_path / f"lib{i}.so") for i in range(100)]
    recordings = observe(tmp_path, build("tls_libraries.c"), *copies, same=[])
    assert_site(recordings, "in_plugin", live_bytes=4 * 100 * 100)
    assert_site(recordings, "churn", live_blocks=0, allocated_blocks=4 * 100 * 100)


def test_libraries_come_and_go_by_every_search_rule(tmp_path):
    sizes = dict(by_runpath=100, by_variable=200, by_relative_path=300, by_origin=400)
    for name, size in sizes.items():
        (tmp_path / name).mkdir()
        plugin = build_library("plugin.c", f"-DNAME={name}", f"-DBYTES={size}")
        shutil.copy(plugin, tmp_path / name / f"{name}.so")
    program = shutil.copy(build("load_libraries.c", "-Wl,-rpath,$ORIGIN/by_runpath"), tmp_path)
    names = ["by_runpath.so", "by_variable.so", "by_relative_path/by_relative_path.so"]
    names += ["$ORIGIN/by_origin/by_origin.so", "libm.so.6"]
    environment = {"LD_LIBRARY_PATH": "by_variable"}
    recordings = observe(tmp_path, program, *names, env=environment, cwd=tmp_path)
    for name, size in sizes.items():
        assert_site(recordings, name, live_bytes=2 * size)
        for stack in stacks_at(recordings[0].document, name):
            assert functions_of(stack)[:4] == [name, "plugin_allocate", "use", "main"]
            assert stack["frames"][0]["module"] == str(tmp_path / name / f"{name}.so")
