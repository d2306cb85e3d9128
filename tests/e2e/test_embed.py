"""Building the runtime for something else: alone, by FetchContent and by Cargo."""

import re

import pytest
from installed import BUDGET_VERDICTS, BUILD_SECONDS, build_user_project, publish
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


def test_fetching_the_runtime_alone(tmp_path, origin, bare_path):
    """The project has no build type, and the runtime must be optimized all the same."""
    options = [ONLY_PATH, "-DRUNTIME_ALONE=ON", f"-DORIGIN={origin}", "-DHEAPTALLY_WERROR=ON"]
    directory = build_user_project(tmp_path, *options, env={"PATH": bare_path, "CC": "clang"})
    (preload,) = directory.glob("**/libheaptally-malloc.so")

    profile = tmp_path / "app.tally"
    variables = {"LD_PRELOAD": preload, "HEAPTALLY_MODE": "exact", "HEAPTALLY_OUTPUT": profile}
    assert run(build("install/app.c"), env=variables).stderr == ""
    document = report(profile)
    assert sum_at(document, "spike", "bytes_at_peak") == 1_000_000
    assert [[frame["function"] for frame in s["frames"][:2]] for s in document["stacks"]] == [
        ["spike", "main"],
        ["leak", "main"],
    ]


def test_fetching_all_leaves_the_project_its_own_settings_and_tests(tmp_path, origin):
    """Other tests compile the analyzer. Here it is enough that all of its inputs are found."""
    options = ["-G", "Ninja", f"-DORIGIN={origin}", "-DBUILD_TESTING=ON"]
    options.append("-DCMAKE_SUPPRESS_REGENERATION=ON")
    run(tool("cmake"), "-S", PROGRAMS / "install", "-B", tmp_path, *options)
    assert "bin/heaptally\n" in run(tool("ninja"), "-n", cwd=tmp_path).stdout
    listing = run(tool("ctest"), "-N", cwd=tmp_path).stdout
    assert set(re.findall(r"Test +#\d+: (\S+)", listing)) == set(BUDGET_VERDICTS)
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (tmp_path / "CMakeCache.txt").read_text()
    assert list(tmp_path.glob("**/CPack*")) == []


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
