"""Allocations and programs that go past heaptally are named, and `check` does not pass on them."""

import re
import shutil

import pytest
from allocators import ALLOCATORS
from attaching import target
from reports import document
from support import MODES, PRELOAD, build, heaptally, record, run, tool


def leaker(*flags):
    return build("unseen/plugin.c", *flags)


def host():
    return build("unseen/memory.c")


def library_path(name):
    return run("cc", f"-print-file-name={name}").stdout.strip()


def refusal(profile):
    """What `check` says. It must agree with `report`."""
    report = document("report", profile)
    message = heaptally("check", "--max-live", "1GiB", profile, status=2).stderr
    [warning] = [warning for warning in report["warnings"] if "is incomplete" in warning]
    assert not report["process"]["complete"] and warning in message
    return warning


def assert_passes(profile):
    assert "incomplete" not in heaptally("check", "--max-live", "1GiB", profile).stdout


def stripped(binary, directory):
    run("strip", "-o", directory / binary.name, binary)
    return directory / binary.name


@pytest.fixture(scope="module")
def private_jemalloc(tmp_path_factory):
    """The flags that link jemalloc in, hidden and under names of its own."""
    archive = tmp_path_factory.mktemp("jemalloc") / "private.a"
    names = "malloc calloc realloc free posix_memalign aligned_alloc memalign valloc".split()
    renames = [f"--redefine-sym={name}=je_{name}" for name in names]
    run("objcopy", *renames, library_path("libjemalloc_pic.a"), archive)
    return ["-DALLOCATE=je_malloc", archive, "-lm", "-Wl,--exclude-libs=ALL"]


@pytest.mark.parametrize("mode", MODES)
def test_an_allocator_in_a_stripped_program(tmp_path, mode, private_jemalloc):
    program = stripped(leaker(*private_jemalloc), tmp_path)
    profile = record(tmp_path, program, mode=mode)
    program.unlink()
    assert re.search(r"the program has its own allocator \(jemalloc\).*stripped", refusal(profile))
    heaptally("check", "--max-resident", "1GiB", profile)


def test_an_allocator_in_a_stripped_library(tmp_path, private_jemalloc):
    library = stripped(leaker("-shared", "-fPIC", *private_jemalloc), tmp_path)
    room = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=8192"}
    profile = record(tmp_path, host(), f"dlopen={library}", env=room)
    assert f"{library} has its own allocator (jemalloc)" in refusal(profile)


def test_an_allocator_is_named_after_an_attach(tmp_path, private_jemalloc):
    profile = tmp_path / "out.tally"
    with target(stripped(leaker(*private_jemalloc), tmp_path), "wait") as process:
        result = heaptally("attach", "-q", "--pid", process.pid, "--for", "1ms", "-o", profile)
    assert refusal(profile) in result.stderr and "(jemalloc)" in result.stderr


def test_a_stripped_rust_program_with_a_global_allocator(tmp_path):
    program = stripped(build("unseen/bump.rs"), tmp_path)
    assert "#[global_allocator]" in refusal(record(tmp_path, program))
    assert_passes(record(tmp_path, stripped(build("unseen/bump.rs", "--cfg=system"), tmp_path)))


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
@pytest.mark.parametrize("order", [[], ["-Wl,--no-as-needed", "-lc"]], ids=["first", "after-libc"])
def test_a_shared_allocator_is_no_bypass(tmp_path, allocator, order):
    assert_passes(record(tmp_path, leaker(*order, *ALLOCATORS[allocator])))


def test_an_allocator_that_is_preloaded_first(tmp_path):
    script = f"LD_PRELOAD={library_path('libjemalloc.so.2')}:$LD_PRELOAD exec {leaker()}"
    unpatched = record(tmp_path, "sh", "-c", script, flags=["--no-patch"])
    assert re.search("libjemalloc.*first in LD_PRELOAD", refusal(unpatched))
    assert_passes(record(tmp_path, "sh", "-c", script))


@pytest.mark.parametrize("way", ["deepbind", "dlmopen"])
@pytest.mark.parametrize("ending", [[], ["kill"]], ids=["exit", "kill"])
def test_a_library_that_is_bound_past_the_hooks(tmp_path, way, ending):
    library = leaker("-shared", "-fPIC")
    profile = record(tmp_path, host(), f"{way}={library}", *ending, status=None)
    assert f"{library} was opened with RTLD_DEEPBIND or dlmopen" in refusal(profile)


def test_a_direct_call_of_libc_s_allocator(tmp_path):
    library = leaker("-shared", "-fPIC", "-DALLOCATE=__libc_malloc")
    assert f"{library} calls __libc_malloc" in refusal(
        record(tmp_path, host(), f"dlopen={library}")
    )


def test_other_calls_of_dlopen_are_no_bypass(tmp_path):
    assert_passes(
        record(tmp_path, host(), f"dlopen={leaker('-shared', '-fPIC')}", "probe=./none.so")
    )


@pytest.mark.parametrize("has_run", [True, False], ids=["run", "preload"])
@pytest.mark.parametrize(
    "words, flags, cause",
    [
        (["-i"], [], "environment"),
        (["-u", "LD_PRELOAD"], [], "environment"),
        ([], ["-static"], "statically"),
    ],
)
def test_a_launcher_whose_exec_was_not_followed(tmp_path, has_run, words, flags, cause):
    profile, command = tmp_path / "out.tally", ["env", *words, leaker(*flags)]
    if has_run:
        [line] = heaptally("run", "-q", "-o", profile, *command).stderr.splitlines()
        assert refusal(profile) in line
    else:
        run(*command, env={"LD_PRELOAD": PRELOAD, "HEAPTALLY_OUTPUT": profile})
    assert f"{leaker(*flags)} was not tracked" in refusal(profile) and cause in refusal(profile)
    heaptally("check", "--max-resident", "1GiB", profile, status=2)


def test_an_exec_that_was_followed_or_failed_is_no_bypass(tmp_path):
    record(tmp_path, "env", leaker())
    record(tmp_path, "env", "-i", "/missing", status=127)
    profiles = list(tmp_path.iterdir())
    assert len(profiles) == 2
    for profile in profiles:
        assert_passes(profile)


def untracked(directory, *command, **options):
    """The children that `run` lists, each with its reason."""
    stderr = heaptally(
        "run",
        "-q",
        "-o",
        directory / "out.tally",
        *command,
        cwd=directory,
        preexec_fn=None,
        **options,
    ).stderr
    return dict(re.findall(r"warning: the child (.*) was not tracked(.*)", stderr))


WAYS = ["execve", "execlp", "fexecve", "posix_spawn", "posix_spawnp", "system", "popen"]


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_starting_a_child(tmp_path, way):
    launcher = build("unseen/launcher.c")
    assert untracked(tmp_path, launcher, way, leaker()) == {}
    [(name, reason)] = untracked(tmp_path, launcher, way, leaker("-static")).items()
    assert name == str(leaker("-static")) and "statically linked" in reason
    [(name, reason)] = untracked(tmp_path, launcher, way, leaker(), "clear").items()
    assert name in (str(leaker()), "/bin/sh") and "environment" in reason
    assert name in " ".join(document("report", tmp_path / "out.tally")["warnings"])


def test_every_untracked_child_is_listed_and_no_other(tmp_path):
    shutil.copy(leaker("-static"), tmp_path / "static")
    (tmp_path / "no-first-line").write_text("true\n")
    (tmp_path / "no-first-line").chmod(0o755)
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", leaker()).stdout)[1]
    script = f"""./static; ./static; {leaker("-fsanitize=address")}; {leaker()}; env -i {leaker()}
        env ./no-first-line; {loader} {leaker()}; ./missing; true | cat; (cd /; ls)"""
    reasons = untracked(tmp_path, "sh", "-c", script, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert len(reasons) == 3
    assert reasons[str(tmp_path / "static")].startswith(", 2 times: it is statically linked")
    assert "sanitizer" in reasons[str(leaker("-fsanitize=address"))]
    assert reasons[str(leaker())].startswith(": its environment")


def test_children_that_were_not_wanted_are_not_listed(tmp_path):
    script = f"{leaker()}; {leaker('-static')}; exit"
    assert untracked(tmp_path, "--no-children", "sh", "-c", script) == {}


@pytest.mark.parametrize("more", [[], ["--unshare-pid", "--proc", "/proc"]], ids=["", "own-proc"])
def test_a_child_in_a_sandbox_with_nowhere_to_write(tmp_path, more):
    sandbox = [tool("bwrap"), "--ro-bind", "/", "/", "--unshare-net", *more]
    assert "sandbox" in untracked(tmp_path, *sandbox, leaker())[str(leaker())]
    assert untracked(tmp_path, *sandbox, "--bind", tmp_path, tmp_path, leaker()) == {}


def test_check_holds_the_children_to_the_budgets(tmp_path):
    def check(*flags, status):
        return heaptally("check", "--max-live", "1MB", *flags, profile, status=status)

    profile = record(tmp_path, "sh", "-c", f"{leaker()}; env true; exit")
    check(status=0)
    assert re.search(
        r"plugin.*FAIL +live +4.77 MiB.* take ", check("--children", status=1).stdout, re.S
    )
    record(tmp_path, "sh", "-c", "env true; exit")  # The leaking child was of another run.
    assert check("--children", status=0).stdout.endswith("2 processes within budget\n")
    record(tmp_path, "sh", "-c", f"env -i {leaker()}; exit")
    assert f"not tracked: {leaker()}" in check(status=0).stdout
    assert f"not tracked: {leaker()}" in check("--children", status=2).stderr
