"""The main job from outside the checkout: from a clone, the .deb and a moved installation."""

import json
import re
import shutil
import tarfile

import pytest
from installed import (
    BUILD_SECONDS,
    GIT,
    assert_budget_verdicts,
    build_user_project,
    publish,
    sources_of,
)
from manual import follow
from support import BUILD, PROGRAMS, ROOT, build, heaptally, report, run, sum_at, tool

MANUAL = "docs/install.md"
VERSION = heaptally("--version").stdout.split()[1]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    directory = tmp_path_factory.mktemp("a clone")
    run(*GIT, "clone", "--depth=1", publish(tmp_path_factory.mktemp("origin")), directory)
    run(*GIT, "checkout", "--detach", cwd=directory)
    return directory


@pytest.fixture(scope="module")
def packages(clone):
    (clone / "private notes.txt").touch()
    follow(MANUAL, clone, "The .deb", timeout=BUILD_SECONDS)
    shutil.rmtree(clone / "build/package")
    (deb,) = clone.glob("build/dist/*.deb")
    return {"deb": deb, "tarball": clone / f"build/dist/heaptally-{VERSION}.tar.gz"}


@pytest.fixture(scope="module")
def from_deb(packages, tmp_path_factory):
    directory = tmp_path_factory.mktemp("deb")
    run(tool("dpkg-deb"), "--extract", packages["deb"], directory)
    return directory / "usr"


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    run(tool("cmake"), "--install", BUILD, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "second")


@pytest.fixture(params=["from_deb", "moved"])
def prefix(request):
    return request.getfixturevalue(request.param)


def test_the_demo_and_the_recipes_run_in_a_clone(clone, packages, tmp_path):
    """An unoptimized build by clang takes the least time."""
    cheaply = {"CMAKE_BUILD_TYPE": "Debug", "CC": "clang"}
    result = run(clone / "dev", "demo", env=cheaply, timeout=BUILD_SECONDS)
    assert "format_row" in result.stderr and "parse_request" in result.stderr
    assert run(*GIT, "status", "--porcelain", "-uno", cwd=clone).stdout == ""

    shutil.copy(PROGRAMS / "install/app.c", clone / "server.c")
    run("cc", "-g", "-c", "server.c", cwd=clone)
    run("cc", "server.o", "-o", "server", cwd=clone)
    home = {"HOME": tmp_path, "PKG_CONFIG_PATH": tmp_path / ".local/lib/pkgconfig"}
    home["PWD"] = tmp_path / "clone"  # LD_PRELOAD cannot hold the space in the real name.
    home["PWD"].symlink_to(clone)
    for heading in ["The portable tarball", "From source", "The runtime alone", "Static programs"]:
        for profile in clone.glob("*.tally"):
            profile.unlink()
        follow(MANUAL, clone, heading, env=home, timeout=BUILD_SECONDS)
        peaks = [report(each)["totals"]["peak_bytes"] for each in clone.glob("*.tally")]
        assert [peak >= 1_000_000 for peak in peaks] == [True] * (heading != "From source")
    follow(MANUAL, clone, "pkg-config", env=home)


def test_the_command_profiles_with_its_own_runtime(prefix, tmp_path):
    command, profile = prefix / "bin/heaptally", tmp_path / "app.tally"
    assert "spike" in run(command, "run", "-o", profile, build("install/app.c")).stderr
    document = json.loads(run(command, "report", "--format=json", profile).stdout)
    assert sum_at(document, "spike", "bytes_at_peak") == 1_000_000
    assert sum_at(document, "leak", "live_bytes") == 3000
    preload = run(command, "run", "-q", "-o", profile, "printenv", "LD_PRELOAD").stdout
    assert preload.startswith(f"{prefix}/lib")


def test_all_that_was_built_is_installed(prefix):
    built = [*BUILD.glob("lib/*.so*"), *BUILD.glob("share/**/*heaptally*"), *ROOT.glob("include/*")]
    assert {path.name for path in built} <= {path.name for path in prefix.glob("**/*")}
    page = run(tool("man"), "-M", prefix / "share/man", "heaptally-run").stdout
    assert "--mode" in page


def test_pkg_config(prefix, tmp_path):
    (description,) = prefix.glob("lib*/**/heaptally-malloc.pc")
    search = {"PKG_CONFIG_PATH": description.parent}
    flags = run("pkg-config", "--cflags", "--libs", "heaptally-malloc", env=search).stdout.split()
    run("cc", PROGRAMS / "install/linked.c", "-o", tmp_path / "linked", *flags)
    libraries = {"LD_LIBRARY_PATH": description.parents[1]}
    assert run(tmp_path / "linked", env=libraries).stdout == "5000\n"


def test_find_package_and_the_budget_helper(prefix, tmp_path):
    assert_budget_verdicts(build_user_project(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("NAME a COMMAND true", "one of MAX_PEAK"),
        ("NAME a COMMAND true TOLERANCE 5%", "one of MAX_PEAK"),
        ("NAME a MAX_PEAK 1", "needs NAME, COMMAND"),
        ("NAME a COMMAND true MAX_LIVE 0 MAX_PEEK 1", "MAX_PEEK"),
        ("NAME a COMMAND true MAX_LIVE 0 MAX_PEAK", "without a value"),
    ],
)
def test_the_budget_helper_refuses_wrong_calls(moved, tmp_path, arguments, message):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(wrong NONE)\n"
        f"find_package(heaptally REQUIRED)\nheaptally_add_budget_test({arguments})\n"
    )
    result = run(tool("cmake"), f"-DCMAKE_PREFIX_PATH={moved}", ".", cwd=tmp_path, status=1)
    assert message in " ".join(result.stderr.split())


def test_the_deb_depends_on_the_owner_of_each_library_it_loads(packages, from_deb):
    def field(name):
        return run(tool("dpkg-deb"), "--field", packages["deb"], name).stdout.strip()

    binaries = [from_deb / "bin/heaptally", *from_deb.glob("lib/**/*.so")]
    binaries += from_deb.glob("lib/**/heaptally-serve")
    needed = re.findall(r"NEEDED +(?!libheaptally)(\S+)", run("objdump", "-p", *binaries).stdout)
    assert "libmicrohttpd.so.12" in needed
    folder = f"*/{run('cc', '-print-multiarch').stdout.strip()}"
    owners = run("dpkg-query", "--search", *{f"{folder}/{name}" for name in needed}).stdout
    depends = {entry.split()[0] for entry in field("Depends").split(", ")}
    assert depends == {line.split(":")[0] for line in owners.splitlines()}
    assert {"libc6", "libdw1"} <= depends
    assert "libdebuginfod1" in field("Suggests")
    assert (field("Package"), field("Version")) == ("heaptally", VERSION)


def test_the_deb_is_laid_out_for_debian(packages, from_deb, clone):
    listing = run(tool("dpkg-deb"), "--contents", packages["deb"]).stdout
    assert {tuple(line.split()[:2]) for line in listing.splitlines()} == {
        (mode, "root/root") for mode in ["drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"]
    }
    assert (from_deb / "share/zsh/vendor-completions/_heaptally").exists()
    assert (from_deb / "share/doc/heaptally/copyright").exists()
    files = [path for path in from_deb.glob("**/*") if path.is_file()]
    assert [path for path in files if bytes(clone) in path.read_bytes()] == []


def test_the_tarball_holds_the_sources_and_nothing_else(packages, tmp_path):
    with tarfile.open(packages["tarball"]) as archive:
        assert set(archive.getnames()) == {f"heaptally-{VERSION}/{n}" for n in sources_of(ROOT)}
    run("tar", "-xf", packages["tarball"], "--strip-components=1", "-C", tmp_path)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/product").touch()
    assert sources_of(tmp_path) == sources_of(ROOT)
