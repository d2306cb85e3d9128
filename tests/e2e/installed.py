"""What the tests of installing and embedding share."""

import os
import re
import shutil

from support import PROGRAMS, ROOT, run, tool

# Neither the machine's git settings nor those of a hook that runs the tests may reach these.
GIT = ["env", *(f"--unset={name}" for name in os.environ if name.startswith("GIT_"))]
GIT += ["GIT_CONFIG_GLOBAL=/dev/null", "git", "-c", "user.name=test", "-c", "user.email=test"]
BUILD_SECONDS = 600
BUDGET_VERDICTS = {
    "peak-holds": "Passed",
    "peak-breaks": "Failed",
    "live-breaks": "Failed",
    "lost-holds": "Passed",
    "lost-breaks": "Failed",
    "suppressed": "Passed",
    "odd/arguments": "Passed",
    "program-fails": "Failed",
    "no-evidence": "Failed",
    "baseline-holds": "Passed",
    "child-holds": "Passed",
    "child-breaks": "Failed",
    "child-untracked": "Failed",
    "exec-untracked": "Failed",
    "resident-breaks": "Failed",
}


def sources_of(directory):
    return set(run(directory / "scripts/list-sources").stdout.split("\0")[:-1])


def publish(directory):
    """Commits the sources as they are now to a new repository, and returns its URL."""
    for name in sources_of(ROOT):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name, follow_symlinks=False)
    for words in [["init", "-b", "main"], ["add", "-A"], ["commit", "-m", "Publish"]]:
        run(*GIT, *words, cwd=directory)
    return directory.as_uri()


def cmake_build(source, directory, *options, env=None):
    run(tool("cmake"), "-S", source, "-B", directory, *options, env=env)
    run(tool("cmake"), "--build", directory, "-j", 2, env=env, timeout=BUILD_SECONDS)


def build_user_project(directory, *options, env=None):
    """Builds tests/programs/install, and sees that its programs are tracked."""
    source = shutil.copytree(PROGRAMS / "install", directory / "the user's project")
    cmake_build(source, directory / "build", *options, env=env)
    for program in ["shared", "static"]:
        assert run(directory / "build" / program).stdout == "5000\n"
    return directory / "build"


def assert_budget_verdicts(build_directory):
    output = run(tool("ctest"), "--output-on-failure", cwd=build_directory, status=8).stdout
    verdicts = dict(re.findall(r"Test +#\d+: (\S+) \.+\W*(\w+)", output))
    assert verdicts == BUDGET_VERDICTS, output
    assert re.search(r"FAIL +peak.*spike.*FAIL +live.*leak", output, re.S)
