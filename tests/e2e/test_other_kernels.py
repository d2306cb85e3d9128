"""Linux 4.18, imitated by a filter that fails newer calls; gVisor; and the guards of Linux 6.13."""


import json
import os

import pytest
from attaching import assert_one_work, attached, refusal, service, target, tell, visit
from hazards import COUNT, EXACT, SAMPLE, assert_live, assert_sound, build, each, observe
from hazards import build_library, with_variables
from test_hazard_output import assert_cut_short, on_small_disk, only_warning
from test_hazard_processes import FORKS

import support
from support import HEAPTALLY, PRELOAD, report, run, started, sum_at, tool

MADV_DODUMP, MADV_KEEPONFORK = 17, 19


def old_kernel(newest_advice=MADV_KEEPONFORK):
    return [support.build("sandbox/old_kernel.c"), newest_advice]


def gvisor(directory):
    """The start of a command that runs in a sandbox, with its own writes and no network."""
    rootless = ["--rootless"] if os.getuid() else []
    flags = [*rootless, "--root", directory / "state", "--network=none", "--ignore-cgroups"]
    return [tool("runsc"), *flags, "do"]


@each([EXACT, COUNT])
def test_a_disk_fills_up_on_an_old_kernel(tmp_path, setup):
    variables = with_variables(setup.environment("disk/out.tally", always_above=1))
    result = on_small_disk(tmp_path, "256k", *old_kernel(), *variables, build("growing.c"))
    assert "No space left" in only_warning(result)
    assert_cut_short(tmp_path / "kept/out.tally", setup)


@pytest.mark.parametrize("way", FORKS)
def test_a_fork_that_wipes_no_memory(tmp_path, way):
    recordings = observe(tmp_path, build("spawning.c"), way, launcher=old_kernel(MADV_DODUMP))
    assert_live(recordings, before=1000, after=2000, in_child=0)
    assert_live_in_child(recordings[0].others)


def assert_live_in_child(documents):
    (child,) = documents
    assert_sound(child)
    assert sum_at(child, "in_child", "live_bytes") == 500


def test_the_commands_on_an_old_kernel(tmp_path):
    profile = tmp_path / "out.tally"
    heaptally = [*old_kernel(), HEAPTALLY]
    with target(*old_kernel(), service()) as process:
        attach = ["attach", "--mode", "exact", "--pid", process.pid, "-o", profile]
        with started(*heaptally, *attach) as command:
            assert "attached to process" in command.stderr.readline()
            tell(process, "work")
            for reader in [["rss"], ["report"], ["snapshot", "-o", tmp_path / "moment.tally"]]:
                run(*heaptally, *reader, "--pid", process.pid)
            process.kill()
            assert command.wait(timeout=60) == 0
    assert report(profile)["process"]["state"] == "killed"
    assert_one_work(report(profile))
    run(*heaptally, "run", "-o", profile, "--mode", "exact", "--find-lost", build("growing.c"))
    assert_sound(report(profile))


@pytest.mark.parametrize("way", ["by_fork", "by_system_call", "by_clone"])
@each([EXACT, COUNT, SAMPLE])
def test_a_program_and_its_child_under_gvisor(tmp_path, setup, way):
    script = '"$@" && for each in out.tally out.*.tally; do "$1" report --format json $each; done'
    command = [HEAPTALLY, "run", "-q", "--mode", setup.mode, "--interval", 1, "-o", "out.tally"]
    command += [build("spawning.c"), way]
    result = run(*gvisor(tmp_path), "sh", "-c", script, "-", *command, cwd=tmp_path)
    assert result.stderr == ""
    parent, length = json.JSONDecoder().raw_decode(result.stdout)
    assert_sound(parent)
    assert parent["totals"]["live_bytes"] == 3000
    assert_live_in_child([json.loads(result.stdout[length:])])


def test_the_commands_name_what_gvisor_lacks(tmp_path):
    script = """
    sleep 600 & plain=$!
    LD_PRELOAD=$2 HEAPTALLY_OUTPUT=out.tally sleep 600 & tracked=$!
    until [ -e out.tally ]; do sleep 0.05; done
    "$1" attach --pid $plain --for 1ms; "$1" rss --pid $tracked; "$1" holders --pid $tracked
    "$1" report --pid $tracked && kill $plain $tracked
    """
    result = run(*gvisor(tmp_path), "sh", "-c", script, "-", HEAPTALLY, PRELOAD, cwd=tmp_path)
    assert result.stderr.count("as under gVisor") == 3 and "was running" in result.stdout


def test_a_fork_handler_that_is_older_than_the_trackers(tmp_path):
    library = build_library("fork_handler.c")
    command = [build("spawning.c", "-Wl,--no-as-needed", library), "by_fork"]
    exact = observe(tmp_path, *command, launcher=old_kernel(MADV_DODUMP))[0]
    assert_live([exact], in_handler=0)
    assert [sum_at(child, "in_handler", "live_bytes") for child in exact.others] == [300]


def test_a_fork_while_attached_that_wipes_no_memory(tmp_path):
    launcher, profile = old_kernel(MADV_DODUMP), tmp_path / "out.tally"
    with target(*launcher, service()) as process:
        with attached(process.pid, profile):
            tell(process, "child")
            tell(process, "work")
    assert_one_work(report(profile))


def test_attach_knows_a_stack_whose_guard_is_inside_its_mapping(tmp_path):
    with target(support.build("attach/guarded.c"), 200_000) as process:
        visit(process.pid, tmp_path / "out.tally")
        tell(process)
    with target(support.build("attach/guarded.c"), 30_000) as process:
        assert "too small" in refusal(process.pid, tmp_path)
        tell(process)
