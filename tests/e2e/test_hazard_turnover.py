"""The tracker's size follows the stacks and the live blocks, not what has come and gone."""

import shutil

import pytest

from hazards import (
    COUNT,
    EXACT,
    SETUPS,
    WITH_EVERY_STACK,
    assert_site,
    assert_sound,
    build,
    build_library,
    each,
    figures_at,
    functions_of,
    track,
)
from support import report, stacks_at

MIB = 1 << 20


def run_scenario(tmp_path, setup, *arguments, **options):
    recording = track(tmp_path, setup, build("turnover.c"), *arguments, options=options)
    assert recording.result.stderr == ""
    assert_sound(recording.document)
    return recording


@each(WITH_EVERY_STACK)
def test_ended_threads_with_a_live_block_give_up_their_accounts(tmp_path, setup):
    recording = run_scenario(tmp_path, setup, "many_stacks", 3000)
    assert_site([recording], "left_behind", live_bytes=3000 * 200, live_blocks=3000)
    assert_site([recording], "at_depth", live_blocks=0, allocated_blocks=3000 * 100)
    assert sum(thread["thread_count"] for thread in recording.document["threads"]) == 3001
    assert recording.document["totals"]["own_bytes"] < 10 * MIB


@each(WITH_EVERY_STACK)
def test_a_reset_holds_while_threads_allocate_and_are_folded(tmp_path, setup):
    recording = run_scenario(tmp_path, setup, "reset_midway", 600)
    assert_site([recording], "left_behind", live_blocks=1200, allocated_blocks=600)
    assert_site([recording], "at_depth", allocated_blocks=600 * 100)
    least, most = map(int, recording.result.stdout.split())
    assert least - 1 <= figures_at(recording.document, "list_node")["allocated_blocks"] <= most


def test_ended_threads_with_a_live_mapping_are_folded(tmp_path):
    recording = run_scenario(tmp_path, EXACT, "mappings", 3000, mmap=1)
    document = report(recording.profile, "--view", "mapped")
    assert figures_at(document, "map_page")["live_bytes"] == 3000 * (64 << 10)
    assert len(document["threads"]) < 1500


@each(SETUPS)
@pytest.mark.parametrize(
    "seed, realloc", [(1, "caller"), (2, "caller"), (3, "origin"), (4, "origin")]
)
def test_blocks_are_freed_and_resized_while_their_threads_are_folded(
    tmp_path, setup, seed, realloc
):
    """With an even seed, the program frees everything at its end."""
    recording = run_scenario(tmp_path, setup, "mixed", seed, realloc=realloc)
    document = recording.document
    held = tuple(map(int, recording.result.stdout.split()))
    sites = [figures_at(document, function) for function in ("at_depth", "resize")]
    found = tuple(sum(site[name] for site in sites) for name in ("live_bytes", "live_blocks"))
    if setup.has_every_stack or seed % 2 == 0:
        assert found == held
    assert len(document["threads"]) < 2000
    if setup.has_exact_totals or seed % 2 == 0:
        pid = document["process"]["pid"]
        others = [thread for thread in document["threads"] if thread["tid"] != pid]
        assert sum(thread["live_bytes"] for thread in others) == held[0]
    if seed % 2 == 0:
        assert [label["live_bytes"] for label in document["labels"]] == [0]


@pytest.mark.parametrize(
    "scenario, count", [("connections_in_turn", 3000), ("connections_at_once", 500)]
)
def test_a_stack_has_its_maximum_over_many_threads(tmp_path, scenario, count):
    recording = run_scenario(tmp_path, EXACT, scenario, count)
    document = report(recording.profile, "--view", "max")
    [stack] = stacks_at(document, "connection_buffer")
    assert 0.98 * count * 8000 <= stack["max_bytes"] <= count * 8000


@each([EXACT, COUNT])
@pytest.mark.parametrize("scenario", ["empty_in_order", "empty_scattered", "empty_beside_thread"])
def test_the_block_table_gives_memory_back(tmp_path, setup, scenario):
    """At its largest, the table of 2 million blocks takes 16 MiB."""
    recording = run_scenario(tmp_path, setup, scenario, 2_000_000)
    assert_site([recording], "list_node", live_blocks=0)
    assert recording.document["totals"]["live_bytes"] < 4096
    assert recording.document["totals"]["own_bytes"] < 6 * MIB


def test_many_libraries_take_turns_at_one_address(tmp_path):
    """Each has a frame of another size, so a rule from an earlier library would break the stack."""
    sizes = {f"version_{index:02}": 200 + 16 * index for index in range(10)}
    for name, size in sizes.items():
        plugin = build_library("plugin.c", f"-DNAME={name}", f"-DBYTES={size}")
        shutil.copy(plugin, tmp_path / f"{name}.so")
    names = [f"./{name}.so" for name in sizes] * 3
    recording = track(tmp_path, EXACT, build("load_libraries.c"), *names, cwd=tmp_path)
    for name, size in sizes.items():
        stacks = stacks_at(recording.document, name)
        assert sum(stack["live_bytes"] for stack in stacks) == 6 * size
        assert len(stacks) <= 2
        for stack in stacks:
            assert functions_of(stack)[:4] == [name, "plugin_allocate", "use", "main"]
            assert stack["frames"][0]["module"] == str(tmp_path / f"{name}.so")
