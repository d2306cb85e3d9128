"""The unwinder gives the same frames as libgcc's."""

import collections
import os

import pytest
import workloads
from guessing import assert_guessed_right, guessing_program
from libgcc import assert_same_frames, comparing_preload
from library import linked
from support import build, heaptally, record, report, run, sum_at

# The unwinder runs on every allocation, but libgcc's takes minutes for them all. COMPARE_EVERY=1
# in the environment asks for that.
COMPARE_EVERY = int(os.environ.get("COMPARE_EVERY", 101))


@pytest.mark.parametrize("name", workloads.NAMES)
def test_workload(name):
    preload = comparing_preload(f"-DCOMPARE_EVERY={COMPARE_EVERY}")
    environment = {**workloads.ENVIRONMENT, "LD_PRELOAD": preload}
    assert_same_frames(run(*workloads.command(name), env=environment, timeout=900), 3000)


@pytest.mark.parametrize("max_frames", [8, 128])
@pytest.mark.parametrize(
    "flags", ["-O2", "-O0", "-fno-omit-frame-pointer", "-Os -fno-omit-frame-pointer"]
)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_kind_of_frame(compiler, flags, max_frames):
    program = build("unwind/odd_frames.c", *flags.split(), "-Wno-vla", compiler=compiler)
    preload = comparing_preload(f"-DMAX_FRAMES={max_frames}")
    assert_same_frames(run(program, env={"LD_PRELOAD": preload}), 10000)


@pytest.mark.parametrize("flags", [[], ["-DOWN_CALLOC"]], ids=["watched", "unwatched"])
def test_a_known_stack_is_forgotten_when_its_library_is_replaced(tmp_path, flags):
    names = ["one", "two"]
    libraries = [build("unwind/reloads.c", "-shared", "-fPIC", f"-DLIBRARY={n}") for n in names]
    document = report(record(tmp_path, build("unwind/reloads.c", *flags), *libraries))
    assert [sum_at(document, name, "allocated_blocks") for name in names] == [10000, 10000]


@pytest.mark.parametrize(
    "flag, max_frames", [("-O2", 128), ("-fno-omit-frame-pointer", 128), ("-O2", 20)]
)
def test_each_of_very_many_stacks_gets_its_own_blocks(tmp_path, flag, max_frames):
    program = build("unwind/many_stacks.c", flag)
    profile = record(tmp_path, program, env={"HEAPTALLY_MAX_FRAMES": max_frames})
    folded = heaptally("report", "--format", "folded", "--view", "allocated", profile).stdout
    found = collections.Counter()
    for line in folded.splitlines():
        stack, _, count = line.rpartition(" ")
        bits = [str(int(name == "one")) for name in stack.split(";") if name in ("zero", "one")]
        if bits:
            found[int("".join(bits), 2)] += int(count)
    assert found == {number: 12 * (number + 1) for number in range(1 << 14)}


def test_a_known_stack_follows_the_label(tmp_path):
    profile = record(tmp_path, linked("labels_in_turn.c", "heaptally-malloc"))
    groups = report("--by", "label", "--view", "live", "--focus", "main", profile)["groups"]
    live = {group["name"]: group["live_bytes"] for group in groups}
    assert (live["one"], live["two"]) == (1_010_000, 1_020_000)


def test_frame_pointers_lead_through_code_without_unwind_data(tmp_path):
    profile = record(tmp_path, guessing_program())
    assert_guessed_right(report(profile))
    assert "(guessed)" in heaptally("report", "--by", "stack", profile).stdout
