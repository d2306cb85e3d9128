"""A kill of `run` or `attach` at any moment leaves a readable profile, and nothing else."""

import itertools
import os
import shutil
import signal

import pytest
from attaching import service, target, tell, visit
from support import HEAPTALLY, PRELOAD, ROOT, build, heaptally, report, run, tool

OLD = ROOT / "tests/samples/v1-finished.tally"
# Between two of these calls, nothing changes that another process could see in the directory.
CALLS = "openat ftruncate flock write linkat rename renameat renameat2 unlink unlinkat clone wait4"


def kills_at_each_call(*command, calls=CALLS):
    """Runs the command once for each of its calls, with a kill just before it."""
    count = 0
    for call in calls.split():
        for number in itertools.count(1):
            injection = f"inject={call}:signal=KILL:when={number}"
            tracer = [tool("strace"), "-qqo", "/dev/null", "-e", f"trace={call}", "-e", injection]
            status = run(*tracer, *command, status=None).returncode
            yield
            if status != -signal.SIGKILL:
                assert status == 0
                break
            count += 1
    assert count >= 4


def assert_only_a_profile(profile):
    assert os.listdir(profile.parent) == [profile.name]
    heaptally("report", "-n", "1", profile)
    profile.unlink()
    shutil.copy(OLD, profile)


@pytest.fixture
def profile(tmp_path):
    return shutil.copy(OLD, tmp_path / "out.tally")


def test_run(profile):
    for _ in kills_at_each_call(HEAPTALLY, "run", "-q", "-o", profile, "--", "true"):
        assert_only_a_profile(profile)


def test_snapshot(profile):
    for _ in kills_at_each_call(HEAPTALLY, "snapshot", "-q", OLD, "-o", profile):
        assert_only_a_profile(profile)


def test_a_program_that_is_starting(tmp_path):
    variables = [f"-ELD_PRELOAD={PRELOAD}", f"-EHEAPTALLY_OUTPUT={tmp_path}/out.tally"]
    for _ in kills_at_each_call(*variables, "true", calls=f"{CALLS} mmap mremap"):
        for path in tmp_path.iterdir():
            assert path.name == "out.tally" and report(path)["process"]["command"] == ["true"]
            path.unlink()


def test_attach(profile):
    with target(service()) as process:
        command = [HEAPTALLY, "attach", "-q", "--pid", process.pid, "--for", "1ms", "-o", profile]
        # Its tracer keeps the pipes open, so each run ends only when that has cleaned up.
        for _ in kills_at_each_call(*command, calls=CALLS.replace("openat", "poll recvfrom")):
            assert_only_a_profile(profile)
        tell(process, "work")
        visit(process.pid, profile)


def test_an_old_profile_never_passes_for_that_of_an_untracked_command(profile):
    heaptally("run", "-o", profile, "--", build("containers/tenant.c", "-static"))
    assert not profile.exists()


def test_files_that_cannot_start_without_a_name(profile):
    """Without /proc, as without O_TMPFILE, a file has a hidden name until it is readable."""
    hide = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "-"]
    run(*hide, HEAPTALLY, "snapshot", "-q", OLD, "-o", profile)
    assert_only_a_profile(profile)
    profile.unlink()
    run(*hide, "env", f"LD_PRELOAD={PRELOAD}", f"HEAPTALLY_OUTPUT={profile}", "true")
    assert_only_a_profile(profile)
