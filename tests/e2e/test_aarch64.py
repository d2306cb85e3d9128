"""The runtime on aarch64, cross-compiled and under qemu-user. Its profiles are read natively."""

import pytest
from guessing import assert_guessed_right, guessing_program
from libgcc import assert_same_frames, comparing_preload
from manual import follow
from reports import groups
from support import MODES, ROOT, WORKLOADS, build, record, report, run, tool
from test_report import SHOP

GCC = "aarch64-linux-gnu-gcc"
SIGNED = "-mbranch-protection=pac-ret+leaf"


@pytest.fixture(scope="module")
def runtime():
    quickly = {"CMAKE_GENERATOR": "Ninja", "CMAKE_BUILD_TYPE": "Release"}
    follow("docs/install.md", ROOT, "aarch64", env=quickly, timeout=600)
    return ROOT / "build/aarch64/lib/libheaptally-malloc.so"


def emulate(preload, *command, page_bytes=4096, **variables):
    """The processor signs return addresses. It lacks SVE, which qemu gets wrong on large pages."""
    machine = [
        "-cpu",
        "max,pauth-impdef=on,sve=off,sme=off",
        "-p",
        page_bytes,
        "-L",
        "/usr/aarch64-linux-gnu",
    ]
    environment = {f"HEAPTALLY_{name}": value for name, value in variables.items()}
    qemu = [tool("qemu-aarch64"), *machine, "-E", f"LD_PRELOAD={preload}"]
    return run(*qemu, *command, env=environment, preexec_fn=None)


@pytest.mark.parametrize("page_bytes", [4096, 16384, 65536])
def test_known_answers(runtime, tmp_path, page_bytes):
    profile = tmp_path / "shop.tally"
    program = build("report/shop.c", SIGNED, compiler=GCC)
    result = emulate(runtime, program, page_bytes=page_bytes, MODE="exact", OUTPUT=profile)
    assert result.stderr == ""
    for view, (field, expected) in SHOP.items():
        assert groups(field, "--view", view, profile) == expected
    assert {stack["end"] for stack in report(profile)["stacks"]} == {"complete"}


def test_blocks_stay_with_their_thread(runtime, tmp_path):
    profile = tmp_path / "workers.tally"
    emulate(runtime, build("report/workers.c", compiler=GCC), MODE="exact", OUTPUT=profile)
    live = groups("live_bytes", profile, by="thread")
    assert (live["producer"], live["worker-1"], live["worker-2"]) == (200_000, 100, 100)


@pytest.mark.parametrize("mode", MODES)
def test_threads_churn(runtime, tmp_path, mode):
    profile = tmp_path / "churn.tally"
    program = build(WORKLOADS / "churn.c", SIGNED, compiler=GCC)
    result = emulate(runtime, program, 50000, 4, MODE=mode, INTERVAL="4k", SEED=1, OUTPUT=profile)
    totals = report(profile)["totals"]
    requested = int(result.stdout.split()[0])
    if mode == "sample":
        assert totals["allocated_bytes"] == pytest.approx(requested, rel=0.05)
    else:
        assert totals["allocated_bytes"] - totals["live_bytes"] == requested


def test_cxx_names_are_the_same_as_natively(runtime, tmp_path):
    profile = tmp_path / "arm.tally"
    program = build("report/shop.cpp", SIGNED, compiler="aarch64-linux-gnu-g++")
    emulate(runtime, program, MODE="exact", OUTPUT=profile)
    native = record(tmp_path, build("report/shop.cpp"))
    on_arm, here = (groups("allocated_bytes", path, by="function") for path in (profile, native))
    own = {name: size for name, size in here.items() if name and "shop" in name}
    assert own and own.items() <= on_arm.items()


@pytest.mark.parametrize("flag", [SIGNED, "-O0", "-fomit-frame-pointer"])
def test_unwinder_agrees_with_libgcc(flag):
    program = build("unwind/odd_frames.c", flag, compiler=GCC)
    assert_same_frames(emulate(comparing_preload(compiler=GCC), program), 10000)


def test_frame_pointers_lead_through_code_without_unwind_data(runtime, tmp_path):
    profile = tmp_path / "guesses.tally"
    emulate(runtime, guessing_program(GCC), MODE="exact", OUTPUT=profile)
    assert_guessed_right(report(profile))
