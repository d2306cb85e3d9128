"""Whatever becomes of the output, the host goes on, and the profile stays private."""

import os
import signal
import stat
import struct

import pytest

from hazards import (
    COUNT,
    EXACT,
    SAMPLE,
    WITH_EVERY_STACK,
    as_root_of_namespace,
    assert_sound,
    build,
    each,
    figures_at,
    track,
    with_variables,
)
from support import BUILD, HEAPTALLY, PRELOAD, heaptally, report, run, started, tool

each_mode = each([EXACT, COUNT, SAMPLE])


def only_warning(result):
    assert result.stdout.endswith("done\n")
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("heaptally: ")
    return warning


def assert_cut_short(profile, setup):
    document = report(profile)
    assert (document["process"]["state"], document["process"]["complete"]) == ("exited", False)
    assert figures_at(document, "at_start")["live_bytes"] == 1000
    if setup.has_exact_totals:
        assert document["totals"]["live_bytes"] == 3000
    assert "incomplete" in heaptally("report", profile).stderr
    heaptally("check", profile, "--max-live", "1g", status=2)


def on_small_disk(tmp_path, size, *command):
    """Runs a command with a small file system on disk/, and keeps what it wrote there."""
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o "size=$1" none disk && shift && "$@" && cp -r disk kept'
    return run(
        *as_root_of_namespace("--mount"), "sh", "-c", script, "-", size, *command, cwd=tmp_path
    )


@each(WITH_EVERY_STACK)
def test_a_disk_fills_up(tmp_path, setup):
    variables = with_variables(setup.environment("disk/out.tally"))
    result = on_small_disk(tmp_path, "256k", *variables, build("growing.c"))
    assert "incomplete" in only_warning(result) and "No space left" in result.stderr
    assert_cut_short(tmp_path / "kept/out.tally", setup)


@pytest.mark.parametrize("pages", [1, 2, 3, 5, 8])
def test_a_disk_is_full_almost_from_the_start(tmp_path, pages):
    variables = with_variables(COUNT.environment("disk/out.tally", always_above=1))
    result = on_small_disk(tmp_path, pages * 4096, *variables, build("growing.c"))
    assert "No space left" in only_warning(result)
    assert not report(tmp_path / "kept/out.tally")["process"]["complete"]


def test_run_keeps_a_profile_that_it_has_no_room_to_finish(tmp_path):
    command = [HEAPTALLY, "run", "-q", "-o", "disk/out.tally", "--", build("growing.c")]
    assert on_small_disk(tmp_path, "256k", *command).stdout == "done\n"
    assert_cut_short(tmp_path / "kept/out.tally", EXACT)


@each(WITH_EVERY_STACK)
def test_a_limit_on_file_size(tmp_path, setup):
    launcher = [tool("prlimit"), "--fsize=500000"]
    recording = track(tmp_path, setup, build("growing.c"), launcher=launcher)
    assert "File too large" in only_warning(recording.result)
    assert_cut_short(recording.profile, setup)


@each_mode
def test_no_file_may_be_written_at_all(tmp_path, setup):
    recording = track(tmp_path, setup, build("growing.c"), launcher=[tool("prlimit"), "--fsize=0"])
    assert "not tracked: File too large" in only_warning(recording.result)
    assert not list(recording.profile.parent.iterdir())


@each(WITH_EVERY_STACK)
def test_a_limit_on_address_space(tmp_path, setup):
    recording = track(tmp_path, setup, build("growing.c"), "forbid_mappings")
    assert "incomplete" in only_warning(recording.result)
    assert_cut_short(recording.profile, setup)


@each_mode
@pytest.mark.parametrize("name", ["missing/out.tally", "file/out.tally", "x" * 300, "x/" * 3000])
def test_an_output_that_cannot_be_made(tmp_path, setup, name):
    (tmp_path / "file").touch()
    result = run(build("growing.c"), env=setup.environment(name), cwd=tmp_path)
    assert "is in memory only" in only_warning(result)
    assert os.listdir(tmp_path) == ["file"]


@each_mode
@pytest.mark.parametrize("is_replaced", [False, True], ids=["deleted", "replaced"])
def test_the_profile_goes_away(tmp_path, setup, is_replaced):
    profile = tmp_path / "out.tally"
    with started(build("growing.c"), "wait", env=setup.environment(profile)) as process:
        assert process.stdout.readline() == "ready\n"
        profile.unlink()
        if is_replaced:
            profile.write_text("precious")
        stdout, stderr = process.communicate("\n")
    assert (process.returncode, stdout) == (0, "done\n")
    assert stderr == "heaptally: the profile was deleted or moved while the program ran\n"
    assert not is_replaced or profile.read_text() == "precious"


@each_mode
def test_two_runs_with_one_output(tmp_path, setup):
    command = [HEAPTALLY, "run", "-q", "-o", "out.tally", "--mode", setup.mode, "--"]
    with started(*command, build("growing.c"), "wait", cwd=tmp_path) as first:
        assert first.stdout.readline() == "ready\n"
        second = run(*command, build("growing.c"), cwd=tmp_path)
        assert first.communicate("\n")[0] == second.stdout == "done\n"
    assert first.returncode == 0
    documents = [report(path) for path in tmp_path.iterdir()]
    assert sorted(len(document["process"]["command"]) for document in documents) == [1, 2]
    for document in documents:
        assert_sound(document)


def test_a_warning_into_a_closed_pipe_raises_no_signal(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    environment = EXACT.environment(tmp_path / "out.tally", warn_every=1)
    assert run(build("growing.c"), env=environment, stderr=writer).stdout == "done\n"
    os.close(writer)


def start_program(*arguments, **environment):
    """Runs spawning.c under a plain LD_PRELOAD."""
    cwd = environment.pop("cwd")
    with started(
        build("spawning.c"), *arguments, env={"LD_PRELOAD": PRELOAD, **environment}, cwd=cwd
    ) as process:
        stderr = process.communicate()[1]
    assert process.returncode == 0
    return process.pid, stderr


def test_the_default_name_and_mode(tmp_path):
    pid, stderr = start_program("execv", cwd=tmp_path)
    assert set(os.listdir(tmp_path)) == {f"spawning.{pid}.tally", f"spawning.{pid}.2.tally"}
    assert (report(tmp_path / f"spawning.{pid}.tally")["process"]["mode"], stderr) == ("count", "")


def test_each_process_fills_in_its_own_pid(tmp_path):
    start_program("by_fork", cwd=tmp_path, HEAPTALLY_OUTPUT="app-%p.tally")
    pids = {path.name: report(path)["process"]["pid"] for path in tmp_path.iterdir()}
    assert len(pids) == 2 and all(name == f"app-{pid}.tally" for name, pid in pids.items())


def test_a_restart_keeps_the_evidence(tmp_path):
    profile = tmp_path / "service.tally"
    # Each life is process 1 of a new container.
    launcher = as_root_of_namespace("--pid", "--fork", "--mount-proc")
    command = [*launcher, *with_variables(COUNT.environment(profile)), build("growing.c")]
    with started(*command, "wait") as process:
        assert process.stdout.readline() == "ready\n"
        os.killpg(process.pid, signal.SIGKILL)
        process.stdout.read()
    evidence = profile.read_bytes()
    run(*command)
    run(*command)
    assert profile.read_bytes() == evidence
    names = {"service.tally", "service.growing.1.tally", "service.growing.1.2.tally"}
    assert set(os.listdir(tmp_path)) == names


@pytest.mark.parametrize(
    "variable, value",
    [("MODE", "exakt"), ("INTERVAL", "1,5GB"), ("MAX_FRAMES", "-1"), ("INTERVALL", "1k")],
)
def test_a_misspelt_variable_is_named_once(tmp_path, variable, value):
    _, stderr = start_program("by_fork", cwd=tmp_path, **{f"HEAPTALLY_{variable}": value})
    (warning,) = stderr.splitlines()
    assert warning.startswith(f"heaptally: HEAPTALLY_{variable}={value} is ignored: ")
    assert report(*tmp_path.iterdir())["totals"]["live_bytes"] == 3500


def recording_command(way, output):
    if way == "run":
        return [HEAPTALLY, "run", "-q", "-o", output, "--"]
    return with_variables(EXACT.environment(output))


@pytest.mark.parametrize("way", ["run", "preload"])
def test_profiles_are_private_under_any_umask(tmp_path, way):
    run(*recording_command(way, "out.tally"), build("spawning.c"), "by_fork", cwd=tmp_path, umask=0)
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600] * 2


@pytest.mark.parametrize("way", ["run", "preload"])
@pytest.mark.parametrize("target", ["file", "directory", "nothing"])
def test_a_planted_link_is_not_followed(tmp_path, way, target):
    shared, victim = tmp_path / "shared", tmp_path / "victim"
    shared.mkdir()
    (victim / "directory").mkdir(parents=True)
    (victim / "file").write_text("precious")
    # In a new PID namespace, the names of the children are known in advance too.
    for name in ["out.tally", *(f"out.spawning.{pid}.tally" for pid in range(1, 6))]:
        (shared / name).symlink_to(victim / target)
    launcher = as_root_of_namespace("--pid", "--fork", "--mount-proc")
    run(*launcher, *recording_command(way, shared / "out.tally"), build("spawning.c"), "by_fork")
    assert {path.name for path in victim.rglob("*")} == {"directory", "file"}
    assert (victim / "file").read_text() == "precious"
    assert len([path for path in shared.iterdir() if not path.is_symlink()]) == 2


def test_a_privileged_program_ignores_the_variables(tmp_path):
    # A file capability makes the kernel start a program as it does a setuid one. This one is empty,
    # and exists only on a file system of the test's own.
    revision_2_effective = struct.pack("<5I", 0x02000001, 0, 0, 0, 0)
    mark = f"import os; os.setxattr('disk/secure', 'security.capability', {revision_2_effective})"
    script = 'cp "$1" disk/secure && python3 -c "$2" && shift 2 && unshare --map-user=1 "$@"'
    program = build("secure.c", PRELOAD, f"-Wl,-rpath,{BUILD}/lib")
    variables = with_variables({"HEAPTALLY_OUTPUT": "out.tally", "HEAPTALLY_MISSPELT": 1})
    command = ["sh", "-c", script, "-", program, mark, *variables, "disk/secure"]
    result = on_small_disk(tmp_path, "1m", *command)
    assert (result.stdout, result.stderr) == ("1\n", "")
    assert not list(tmp_path.glob("*.tally"))

    result = run(*variables, program, cwd=tmp_path)
    assert result.stdout == "0\n" and "HEAPTALLY_MISSPELT" in result.stderr
    assert (tmp_path / "out.tally").exists()
