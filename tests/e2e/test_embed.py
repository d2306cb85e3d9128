"""Building the runtime for something else: alone, by FetchContent and by Cargo."""

import re

import pytest
from installed import (
    BUILD_SECONDS,
    assert_budget_verdicts,
    build_user_project,
    cmake_build,
    publish,
)
from support import PROGRAMS, ROOT, build, report, run, sum_at, tool

# A C compiler with its binutils, make, git for FetchContent, and what those two call.
BARE_TOOLS = "gcc clang as ld ar ranlib objcopy make sh uname git sed basename".split()
ONLY_PATH = "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    return publish(tmp_path_factory.mktemp("origin"))


@pytest.fixture
def bare_path(tmp_path_factory):
    """A PATH without pkg-config, Python or a C++ compiler."""
    directory = tmp_path_factory.mktemp("bin")
    for name in BARE_TOOLS:
        (directory / name).symlink_to(tool(name))
    return directory


def test_the_runtime_alone(tmp_path, bare_path):
    """The other tests build it with gcc, and optimized."""
    options = [ONLY_PATH, "-DHEAPTALLY_ANALYZER=OFF", "-DHEAPTALLY_WERROR=ON"]
    options.append("-DCMAKE_BUILD_TYPE=Debug")
    cmake_build(ROOT, tmp_path / "build", *options, env={"PATH": bare_path, "CC": "clang"})
    run(tool("cmake"), "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    (preload,) = tmp_path.glob("prefix/lib*/libheaptally-malloc.so")

    profile = tmp_path / "app.tally"
    variables = {"LD_PRELOAD": preload, "HEAPTALLY_MODE": "exact", "HEAPTALLY_OUTPUT": profile}
    assert run(build("install/app.c"), env=variables).stderr == ""
    document = report(profile)
    assert sum_at(document, "spike", "bytes_at_peak") == 1_000_000
    assert [[frame["function"] for frame in s["frames"][:2]] for s in document["stacks"]] == [
        ["spike", "main"],
        ["leak", "main"],
    ]


def test_fetching_the_runtime_alone(tmp_path, origin, bare_path):
    """CMake checks the linked targets as it generates. The tests around this one compile them."""
    options = [ONLY_PATH, "-DRUNTIME_ALONE=ON", f"-DORIGIN={origin}"]
    bare = {"PATH": bare_path, "CC": "gcc"}
    run(tool("cmake"), "-S", PROGRAMS / "install", "-B", tmp_path, *options, env=bare)
    targets = run(tool("cmake"), "--build", tmp_path, "--target", "help", env=bare).stdout.split()
    assert {"shared", "static", "heaptally-malloc"} <= set(targets)
    assert "heaptally-analyzer" not in targets


def test_fetching_all_leaves_the_project_its_own_settings_and_tests(tmp_path, origin):
    options = [f"-DORIGIN={origin}", "-DBUILD_TESTING=ON"]
    directory = build_user_project(tmp_path, *options, env={"CC": "clang"})
    assert_budget_verdicts(directory)
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (directory / "CMakeCache.txt").read_text()
    assert list(directory.glob("**/CPack*")) == []


def test_cargo_fetches_the_crate_by_git_url(tmp_path, origin):
    (tmp_path / "Cargo.toml").write_text(
        '[package]\nname = "user"\nversion = "1.0.0"\nedition = "2021"\n'
        f'[[bin]]\nname = "user"\npath = "{PROGRAMS}/install/user.rs"\n'
        f'[dependencies]\nheaptally = {{ git = "{origin}" }}\n'
    )
    private = {"CARGO_HOME": tmp_path / "home", "CARGO_TARGET_DIR": tmp_path / "target"}
    result = run("cargo", "run", "-q", cwd=tmp_path, env=private, timeout=BUILD_SECONDS)
    assert result.stdout == "5000\n"


def test_without_tests_no_test_dependency_is_looked_for(tmp_path):
    run(tool("cmake"), "-S", ROOT, "-B", tmp_path, "-DBUILD_TESTING=OFF")
    cache = (tmp_path / "CMakeCache.txt").read_text().replace(str(tmp_path), "").lower()
    assert "libdw" in cache and not re.search("cmocka|jansson|pytest", cache)
