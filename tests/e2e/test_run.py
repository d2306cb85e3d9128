"""`run`: starting the command, and where its profiles go."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from support import (
    HEAPTALLY,
    PRELOAD,
    ROOT,
    WORKLOADS,
    build,
    heaptally,
    record,
    report,
    run,
    sum_at,
)
from tracked import end, is_finished, reports_in, under_run

pytestmark = pytest.mark.sanitized


@pytest.fixture(scope="module")
def hold():
    return build("cli/hold.c")


def held_bytes(profile):
    return sum_at(report(profile), "hold", "live_bytes")


def test_the_demo_shows_its_spike_and_its_leak(tmp_path):
    result = heaptally("run", "--", build(ROOT / "examples/demo.c"), cwd=tmp_path)
    assert result.stdout == "served 47618 requests\n"
    [profile] = tmp_path.iterdir()
    assert all(word in result.stderr for word in ["format_row", "parse_request", profile.name])
    assert len(result.stderr.splitlines()) <= 40
    document = report(profile)
    assert sum_at(document, "format_row", "max_bytes") == 150_000 * 160
    assert sum_at(document, "parse_request", "live_blocks") == 2 * (50_000 - 47_618)


def test_the_default_profile_is_exact_private_and_finished(tmp_path, hold):
    result = heaptally("run", "-q", hold, 1234, cwd=tmp_path)
    profile = tmp_path / f"hold.{int(result.stdout)}.tally"
    assert result.stderr == ""
    assert list(tmp_path.iterdir()) == [profile]
    assert stat.S_IMODE(profile.stat().st_mode) == 0o600
    assert is_finished(profile)
    assert report(profile)["process"]["mode"] == "exact"
    assert held_bytes(profile) == 1234


@pytest.mark.parametrize("status", [0, 1, 2, 127, 255])
def test_the_status_is_the_commands(tmp_path, hold, status):
    result = heaptally("run", "-o", tmp_path / "a.tally", hold, 1, status, status=status)
    assert f"status {status}" in result.stderr


def test_words_after_the_command_are_its_own(tmp_path):
    words = ["-o", "--help", "--", "", "a b"]
    result = heaptally("run", "-q", "printf", "<%s>", *words, cwd=tmp_path)
    assert result.stdout == "<-o><--help><--><><a b>"


@pytest.mark.parametrize(
    "command, status, message",
    [
        (["no-such-command"], 127, "No such file"),
        (["start"], 127, "did you mean './start'"),
        (["./start"], 127, "interpreter, /no/such/shell, is missing"),
        (["./data"], 126, "Permission denied"),
        (["."], 126, "Permission denied"),
        ([], 125, "needs a command"),
        (["--mode", "exakt", "true"], 125, "did you mean 'exact'"),
        (["--max-frames", "0", "true"], 125, "from 1 to 4096"),
        (["--interval", "1,5GB", "true"], 125, "'1,5GB'"),
        (["--mode", "sample", "--find-lost", "true"], 125, "--mode exact"),
        (["--symbols", "nowhere", "true"], 125, "nowhere"),
        (["-o", "-", "true"], 125, "standard output"),
    ],
)
def test_a_command_that_cannot_start_leaves_the_old_file(tmp_path, command, status, message):
    (tmp_path / "start").write_text("#!/no/such/shell\n")
    (tmp_path / "start").chmod(0o755)
    (tmp_path / "data").write_text("")
    (tmp_path / "old.tally").write_text("evidence")
    options = dict(cwd=tmp_path, env={"PATH": "/usr/bin"}, status=status)
    assert message in heaptally("run", "-o", "old.tally", *command, **options).stderr
    assert (tmp_path / "old.tally").read_text() == "evidence"
    assert sorted(os.listdir(tmp_path)) == ["data", "old.tally", "start"]


def test_only_the_flag_replaces_an_old_file(tmp_path, hold):
    profile = record(tmp_path, hold, 100)
    record(tmp_path, hold, 200)
    assert os.listdir(tmp_path) == [profile.name]
    heaptally("run", "-q", hold, 300, env={"HEAPTALLY_OUTPUT": profile})
    assert held_bytes(profile) == 200
    [other] = set(tmp_path.iterdir()) - {profile}
    assert is_finished(other) and held_bytes(other) == 300


@pytest.mark.parametrize("target_exists", [True, False])
def test_a_symlink_is_not_written_through(tmp_path, hold, target_exists):
    target = tmp_path / "precious"
    if target_exists:
        target.write_text("precious")
    (tmp_path / "out.tally").symlink_to(target)
    assert held_bytes(record(tmp_path, hold, 100)) == 100
    assert target.read_text() == "precious" if target_exists else not target.exists()


@pytest.mark.parametrize(
    "output, name",
    [
        ("out", "out/hold.{}.tally"),
        ("out/", "out/hold.{}.tally"),
        ("out/a-%p.tally", "out/a-{}.tally"),
        ("out/plain", "out/plain"),
        ("out/a 'b'\n\udcff.tally", "out/a 'b'\n\udcff.tally"),
    ],
)
def test_names_of_the_output(tmp_path, hold, output, name):
    (tmp_path / "out").mkdir()
    script = f"cd / && exec {hold} 100"
    pid = int(heaptally("run", "-o", output, "sh", "-c", script, cwd=tmp_path).stdout)
    assert held_bytes(tmp_path / name.format(pid)) == 100
    assert all(is_finished(path) for path in (tmp_path / "out").iterdir())


@pytest.mark.parametrize("output", ["missing/a.tally", "missing/", "fifo", "link", "x" * 300])
def test_an_unwritable_output_is_one_warning(tmp_path, hold, output):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "link").symlink_to("fifo")
    options = dict(cwd=tmp_path, env={"TMPDIR": tmp_path}, status=3)
    result = heaptally("run", "-q", "-o", output, hold, 100, 3, **options)
    [warning] = result.stderr.splitlines()
    [profile] = tmp_path.glob("heaptally-*/*.tally")
    assert output in warning and str(profile.parent) in warning
    assert held_bytes(profile) == 100
    assert (tmp_path / "fifo").is_fifo() and (tmp_path / "link").is_symlink()


def test_a_directory_may_have_a_percent_sign(tmp_path, hold):
    (tmp_path / "50%plan").mkdir()
    assert held_bytes(record(tmp_path / "50%plan", hold, 100)) == 100


@pytest.mark.parametrize("free_kib", [0, 4, 8])
def test_a_full_disk_is_one_warning(tmp_path, free_kib):
    (tmp_path / "disk").mkdir()
    fill = f"mount -t tmpfs -o size=64k none disk && head -c {64 - free_kib}k /dev/zero >disk/full"
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{fill} && "$@" && ls disk']
    command = [HEAPTALLY, "run", "-q", "-o", "disk/a.tally", "sh", "-c", "echo ran"]
    result = run(*private, "-", *command, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert result.stdout.split() in (["ran", "full"], ["ran", "a.tally", "full"])
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("limit_kib", [0, 2, 4, 8, 12, 16, 32])
def test_a_limit_on_file_size_is_one_warning(tmp_path, limit_kib):
    limit = ["prlimit", f"--fsize={limit_kib << 10}"]
    command = [HEAPTALLY, "run", "-q", "-o", "a.tally", build(WORKLOADS / "churn.c"), 4000, 1]
    result = run(*limit, *command, cwd=tmp_path)
    assert len(result.stderr.splitlines()) == 1
    assert os.listdir(tmp_path) in ([], ["a.tally"])


@pytest.mark.parametrize("descriptors", [24, 1024])
def test_every_one_of_many_children_is_finished(tmp_path, hold, descriptors):
    script = f"for n in $(seq 40); do {hold} $n; done"
    limit = ["prlimit", f"--nofile={descriptors}"]
    result = run(*limit, HEAPTALLY, "run", "-q", "-o", "a.tally", "sh", "-c", script, cwd=tmp_path)
    assert "unfinished" not in result.stderr
    assert all(is_finished(path) for path in tmp_path.iterdir())
    assert sorted(held_bytes(path) for path in tmp_path.glob("a.hold*")) == list(range(1, 41))


def test_dev_null_gives_the_summary_alone(tmp_path, hold):
    result = heaptally("run", "-o", "/dev/null", hold, 100, cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert "hold" in result.stderr and "warning" not in result.stderr
    assert os.listdir(tmp_path) == [] and Path("/dev/null").is_char_device()


def test_two_runs_with_one_output_lose_nothing(tmp_path, hold):
    profile = tmp_path / "out.tally"
    with under_run(profile, hold, 100) as first:
        second = heaptally("run", "-q", "-o", profile, hold, 200)
        assert end(first) == (0, "")
    [warning] = second.stderr.splitlines()
    assert "another process is recording" in warning
    assert held_bytes(profile) == 100
    assert held_bytes(tmp_path / f"out.{int(second.stdout)}.tally") == 200


def test_flags_win_over_variables(tmp_path, hold):
    profile = tmp_path / "a.tally"
    for flags, mode in [([], "sample"), (["--mode", "count"], "count")]:
        heaptally("run", "-q", "-o", profile, *flags, hold, 1, env={"HEAPTALLY_MODE": "sample"})
        assert report(profile)["process"]["mode"] == mode


def test_a_bad_variable_is_one_warning_for_the_whole_tree(tmp_path, hold):
    command = ["sh", "-c", f"{hold} 1; {hold} 2"]
    result = heaptally("run", "-q", *command, cwd=tmp_path, env={"HEAPTALLY_MOED": "count"})
    [warning] = result.stderr.splitlines()
    assert "HEAPTALLY_MOED" in warning


def test_an_existing_preload_comes_second(tmp_path):
    env = {"LD_PRELOAD": "libm.so.6 libdl.so.2", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    result = heaptally("run", "-q", "printenv", "LD_PRELOAD", cwd=tmp_path, env=env)
    assert result.stdout == f"{PRELOAD.parent.resolve() / PRELOAD.name}:libm.so.6:libdl.so.2\n"


def test_runs_nest(tmp_path, hold):
    inner = [HEAPTALLY, "run", "-q", "-o", "inner.tally", hold, 100, 4]
    heaptally("run", "-q", "-o", "outer.tally", *inner, cwd=tmp_path, status=4)
    assert held_bytes(tmp_path / "inner.tally") == 100
    assert all(is_finished(tmp_path / name) for name in reports_in(tmp_path))


def copy_installation(prefix):
    for part in [HEAPTALLY, PRELOAD]:
        (prefix / part.parent.name).mkdir(parents=True)
        shutil.copy(part, prefix / part.parent.name)
    return prefix / "bin/heaptally"


@pytest.mark.parametrize("name", ["plain", "with space", "with:colon", "$ORIGIN"])
def test_an_installation_can_be_moved(tmp_path, hold, name):
    (tmp_path / "link").symlink_to(copy_installation(tmp_path / name))
    command = [tmp_path / "link", "run", "-q", "-o", tmp_path / "a.tally", hold, 100]
    assert run(*command, env={"XDG_CACHE_HOME": tmp_path / "cache"}).stderr == ""
    assert held_bytes(tmp_path / "a.tally") == 100


def test_a_runtime_out_of_reach_is_explained(tmp_path):
    command = copy_installation(tmp_path / "a b")
    nowhere = dict.fromkeys(["XDG_CACHE_HOME", "HOME", "XDG_RUNTIME_DIR"], "")
    refusal = run(command, "run", "true", env=nowhere, cwd=tmp_path, status=125)
    assert "XDG_CACHE_HOME" in refusal.stderr
    shutil.rmtree(tmp_path / "a b/lib")
    assert f"cannot find {PRELOAD.name}" in run(command, "run", "true", status=125).stderr
