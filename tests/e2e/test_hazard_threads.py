"""Blocks keep their owners, and the tracker its size, whatever threads do."""

from hazards import (
    COUNT,
    EXACT,
    SAMPLE,
    SETUPS,
    WITH_EVERY_STACK,
    as_root_of_namespace,
    assert_live,
    assert_site,
    assert_sound,
    build,
    each,
    observe,
    track,
)

MIB = 1 << 20


def run_scenario(tmp_path, setup, *arguments, **options):
    recording = track(tmp_path, setup, build("many_threads.c"), *arguments, **options)
    assert recording.result.stderr == ""
    assert_sound(recording.document)
    return recording


def threads_named(document, name):
    return [thread for thread in document["threads"] if thread["name"] == name]


def test_threads_realloc_and_free_each_others_blocks(tmp_path):
    recordings = observe(tmp_path, build("many_threads.c"), "swapping", same=[])
    assert_site(recordings, "passed_on", live_bytes=0, live_blocks=0, allocated_blocks=40000)
    assert_site(recordings, "resize", live_bytes=0, live_blocks=0, allocated_blocks=40000)
    for recording in recordings:
        process = recording.document["process"]
        workers = [each for each in recording.document["threads"] if each["tid"] != process["pid"]]
        assert [(each["live_bytes"], each["live_blocks"]) for each in workers] == [(0, 0)] * 4


@each([EXACT, COUNT, SAMPLE])
def test_short_threads_are_folded_by_name(tmp_path, setup):
    count = 100_000 if setup == EXACT else 10_000
    recording = run_scenario(tmp_path, setup, "one_after_another", count)
    document = recording.document
    brief, keepers = threads_named(document, "brief"), threads_named(document, "keeper")
    assert len(document["threads"]) < 300
    assert document["totals"]["own_bytes"] < 4 * MIB
    assert recording.profile.stat().st_size < 2.5 * MIB  # Most of it is the table of lives.
    assert sum(thread["thread_count"] for thread in brief + keepers) == count
    assert_site([recording], "short_lived", live_blocks=0, allocated_blocks=count)
    if setup.has_exact_totals:
        assert [thread["live_bytes"] for thread in keepers] == [200] * (count // 1000)
        assert sum(thread["allocated_blocks"] for thread in brief) == count - count // 1000


def test_a_thread_that_has_gone_costs_little_while_its_block_lives(tmp_path):
    document = run_scenario(tmp_path, EXACT, "each_leaving_a_block", 10_000).document
    keepers = threads_named(document, "keeper")
    assert all(thread["live_bytes"] == 200 * thread["thread_count"] for thread in keepers)
    assert sum(thread["thread_count"] for thread in keepers) == 10_000
    assert 1000 < len(keepers) < 1300
    assert document["totals"]["own_bytes"] < 4 * MIB


@each([*WITH_EVERY_STACK, COUNT])
def test_a_thousand_threads_at_once(tmp_path, setup):
    document = run_scenario(tmp_path, setup, "all_at_once").document
    held = {thread["name"]: thread["live_bytes"] for thread in document["threads"]}
    assert all(held[f"holds-{size}"] == size for size in range(100, 1100))
    assert document["totals"]["own_bytes"] < 1000 * (32 << 10)


@each([*WITH_EVERY_STACK, COUNT])
def test_a_reused_thread_id_is_another_thread(tmp_path, setup):
    launcher = as_root_of_namespace("--pid", "--fork", "--mount-proc")
    document = run_scenario(tmp_path, setup, "reused_id", launcher=launcher).document
    reused = [thread["live_bytes"] for thread in document["threads"] if thread["tid"] == 500]
    assert sorted(reused) == [1000, 2000, 3000]


@each([*WITH_EVERY_STACK, COUNT])
def test_a_thread_has_its_latest_name(tmp_path, setup):
    document = run_scenario(tmp_path, setup, "renamed").document
    names = {thread["live_bytes"]: thread["name"] for thread in document["threads"]}
    assert [names[size] for size in (1001, 1002, 1003)] == ["by-prctl", "by-itself", "by-another"]


@each(SETUPS)
def test_the_first_thread_may_end_first(tmp_path, setup):
    recording = run_scenario(tmp_path, setup, "first_thread_leaves")
    assert_live([recording], left_behind=200)
    assert recording.document["process"]["exit_code"] == 0
