"""Forks, execs and daemons: one profile for each program, in the place that was asked for."""

import os

import pytest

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
    figures_at,
    observe,
    track,
    with_variables,
)
from support import HEAPTALLY, report, run, started

FORKS = ["by_fork", "by_bare_fork", "by_system_call", "by_clone", "by_fork_in_thread"]
FORKS += ["by_double_fork", "by_fork_then_vfork"]
EXECS = ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "execveat", "fexecve"]


def live_at(document, function):
    return figures_at(document, function)["live_bytes"]


@pytest.mark.parametrize("way", FORKS)
def test_a_child_has_its_own_profile_and_leaves_the_parents_alone(tmp_path, way):
    recordings = observe(tmp_path, build("spawning.c"), way)
    assert_live(recordings, before=1000, after=2000, in_child=0)
    for recording in recordings:
        # Nothing tells a sampler of a bare system call, so it starts at its next sample.
        if recording.setup == SAMPLE and way in ("by_system_call", "by_clone"):
            continue
        (child,) = recording.others
        assert_sound(child)
        assert (child["process"]["counted_since"], child["process"]["exit_code"]) == ("fork", 0)
        if recording.setup != SAMPLE:
            assert (child["totals"]["live_bytes"], child["totals"]["allocated_blocks"]) == (500, 1)
        if recording.setup.has_every_stack:
            assert live_at(child, "in_child") == 500


@pytest.mark.parametrize("way", ["by_vfork", "by_fork_and_exec", "by_posix_spawn", "by_system"])
def test_a_spawned_program_has_one_profile(tmp_path, way):
    recordings = observe(tmp_path, build("spawning.c"), way, same=["live_blocks"])
    assert_live(recordings, before=1000, after=2000)
    for recording in recordings:
        (child,) = [each for each in recording.others if each["process"]["command"][0] != "sh"]
        assert_sound(child)
        assert child["process"]["command"][1] == "new_program"
        assert recording.setup == SAMPLE or child["totals"]["live_bytes"] == 700


@pytest.mark.parametrize("way, setup", zip(EXECS, SETUPS * 2), ids=str)
def test_exec_moves_the_earlier_program_aside(tmp_path, way, setup):
    recording = track(tmp_path, setup, build("spawning.c"), way)
    (earlier,) = recording.others
    assert_sound(earlier, state="replaced")
    assert_sound(recording.document)
    pid = recording.document["process"]["pid"]
    assert recording.profile.with_name(f"out.spawning.{pid}.tally").exists()
    if setup != SAMPLE:
        assert earlier["totals"]["live_bytes"] == 3000
        assert recording.document["totals"]["live_bytes"] == 700


def test_a_program_is_still_running_after_a_failed_exec(tmp_path):
    profile = tmp_path / "out.tally"
    with started(build("spawning.c"), "execv", "wait", env=EXACT.environment(profile)) as process:
        assert process.stdout.readline() == "ready\n"
        assert_sound(report(profile), state="running")


@each([*WITH_EVERY_STACK, COUNT])
def test_children_fork_while_eight_threads_allocate(tmp_path, setup):
    count = 1000 if setup == EXACT else 200
    recording = track(tmp_path, setup, build("fork_storm.c"), count)
    assert recording.result.stderr == ""
    assert_sound(recording.document)
    assert_live([recording], inherited=3000, in_child=0)
    assert_site([recording], "leaf", live_blocks=0, allocated_blocks=8 * 16 * count)
    children = list(recording.profile.parent.glob("out.*.tally"))
    assert len(children) == count
    assert report(*children)["totals"]["live_bytes"] == 500 * count
    for child in children:
        child.unlink()


def assert_served(document, setup):
    assert_sound(document)
    if setup.has_every_stack:
        assert figures_at(document, "leaf")["allocated_blocks"] == 1024
        assert live_at(document, "at_end") == 2000


@each(SETUPS)
def test_a_daemons_descriptors_are_its_own(tmp_path, setup):
    data = tmp_path / "data"
    data.write_text("precious")
    options = {"warn_every": 1500}  # The warning is due once descriptor 2 is the data.
    recording = track(
        tmp_path, setup, build("daemon.c"), "descriptors", cwd=tmp_path, options=options
    )
    assert data.read_text() == "precious"
    assert_served(recording.document, setup)
    assert len(recording.others) == 1


@pytest.mark.parametrize("scenario", ["no_descriptor_left", "locked_memory"])
def test_a_daemon_limits_itself(tmp_path, scenario):
    for recording in observe(tmp_path, build("daemon.c"), scenario):
        assert_served(recording.document, recording.setup)


@each(SETUPS)
def test_a_relative_output_does_not_follow_the_directory(tmp_path, setup):
    (tmp_path / "jail").mkdir()
    run(build("daemon.c"), "directory", env=setup.environment("out.tally"), cwd=tmp_path)
    assert_served(report(tmp_path / "out.tally"), setup)
    assert len(list(tmp_path.glob("out.daemon.*.tally"))) == 1
    assert not list((tmp_path / "jail").iterdir())


@each(SETUPS)
def test_a_detached_daemon_goes_on_in_a_profile_of_its_own(tmp_path, setup):
    recording = track(tmp_path, setup, build("daemon.c"), "detached")
    assert_sound(recording.document)
    (daemon,) = recording.others
    assert_served(daemon, setup)


def confined(tmp_path, scenario):
    """The start of a command under which daemon.c can give up its root or its rights."""
    # The jail holds the path of the profiles too, where a careless tracker would write.
    (tmp_path / "jail" / tmp_path.relative_to("/")).mkdir(parents=True)
    if scenario == "user" and os.geteuid() == 0:
        return []
    if scenario == "user":
        tmp_path.chmod(0o500)
    return as_root_of_namespace()


@each([EXACT, COUNT, SAMPLE])
@pytest.mark.parametrize("scenario", ["root", "user"])
def test_a_confined_daemon_keeps_its_profile(tmp_path, scenario, setup):
    variables = with_variables(setup.environment(tmp_path / "out.tally"))
    command = [*confined(tmp_path, scenario), *variables, build("daemon.c"), scenario]
    (warning,) = run(*command, cwd=tmp_path).stderr.splitlines()
    assert "is in memory only" in warning  # This is the worker.
    assert_served(report(tmp_path / "out.tally"), setup)
    assert not list((tmp_path / "jail").rglob("*.tally"))


@each([EXACT, COUNT, SAMPLE])
@pytest.mark.parametrize("scenario", ["root", "user"])
def test_run_gives_a_confined_worker_its_file(tmp_path, scenario, setup):
    launcher = [HEAPTALLY, "run", "-q", "-o", "out.tally", "--mode", setup.mode, "--"]
    result = run(
        *confined(tmp_path, scenario), *launcher, build("daemon.c"), scenario, cwd=tmp_path
    )
    assert result.stderr == ""
    assert_served(report(tmp_path / "out.tally"), setup)
    (worker,) = map(report, tmp_path.glob("out.daemon.*.tally"))
    assert setup == SAMPLE or worker["totals"]["live_bytes"] == 500
    assert not list((tmp_path / "jail").rglob("*.tally"))
