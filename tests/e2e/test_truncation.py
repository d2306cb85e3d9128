"""Truncating a profile that is being recorded, which kills its program."""

import os
import signal

import pytest
from hazards import EXACT, build
from support import HEAPTALLY, report, run, started, tool

# The owner of the files, but without root's right to ignore their modes.
AS_ORDINARY_USER = ["--map-user", 4242, "--map-group", 4242]


def as_ordinary_user(*command):
    return [tool("unshare"), *AS_ORDINARY_USER, *command]


def test_an_accident_does_not_truncate_a_live_profile(tmp_path):
    profile = tmp_path / "out.tally"
    variables = [f"{name}={value}" for name, value in EXACT.environment(profile).items()]
    with started(*as_ordinary_user("env", *variables, build("growing.c"), "wait")) as process:
        assert process.stdout.readline() == "ready\n"
        for accident in [": >out.tally", "cp /dev/null out.tally", "truncate -s 0 out.tally"]:
            result = run(*as_ordinary_user("sh", "-c", accident), cwd=tmp_path, status=None)
            assert "Permission denied" in result.stderr
        assert process.communicate("\n") == ("done\n", "")
    assert report(profile)["process"]["complete"]
    assert profile.stat().st_mode & 0o777 == 0o600 and profile.stat().st_size < 32 << 20


@pytest.mark.parametrize("output", ["out.tally", "."])
@pytest.mark.parametrize("contents", [None, b"", b"something else\n"])
def test_run_names_truncation_as_the_cause(tmp_path, output, contents):
    command = [HEAPTALLY, "run", "-q", "--mode", "exact", "-o", output, build("growing.c"), "wait"]
    with started(*command, cwd=tmp_path) as process:
        assert process.stdout.readline() == "ready\n"
        (profile,) = tmp_path.iterdir()
        profile.chmod(0o600)
        if contents is None:
            os.truncate(profile, 4096)
        else:
            profile.write_bytes(contents)
        stderr = process.communicate("\n")[1]
    assert process.returncode == -signal.SIGBUS
    assert f"{profile.name}, was truncated or overwritten" in stderr
    assert "left no profile" not in stderr


def test_run_names_the_truncated_profile_of_a_child(tmp_path):
    script = f'{build("growing.c")} wait; true'
    with started(HEAPTALLY, "run", "-q", "-o", tmp_path, "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        (profile,) = tmp_path.glob("growing.*")
        profile.chmod(0o600)
        os.truncate(profile, 0)
        profile.chmod(0o400)
        assert f"{profile.name} was truncated" in process.communicate("\n")[1]
