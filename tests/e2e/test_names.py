"""Which frames are the user's, and how their printed names work as patterns."""

import shutil

import pytest
from names import assert_printed_names_are_patterns
from reports import groups
from support import PROGRAMS, build, heaptally, record, report, run, site_of, tool

pytestmark = pytest.mark.sanitized

V0 = "-Csymbol-mangling-version=v0"


@pytest.fixture(scope="module")
def modern(tmp_path_factory):
    return record(tmp_path_factory.mktemp("modern"), build("names/modern.cpp", "-O0"))


def test_printed_cxx_names_are_patterns(modern):
    assert_printed_names_are_patterns(modern, 40)


@pytest.mark.parametrize("flags", [[], [V0], ["-Copt-level=0", V0]])
def test_printed_rust_names_are_patterns(tmp_path, flags):
    assert_printed_names_are_patterns(record(tmp_path, build("names/events.rs", *flags)), 12)


def test_printed_names_of_a_real_program_are_patterns(tmp_path):
    source = PROGRAMS / "report/wrapped.c"
    assert_printed_names_are_patterns(record(tmp_path, tool("clang-format"), source), 100)


@pytest.mark.parametrize("flags", [[], [V0]])
def test_a_printed_name_selects_just_its_function(tmp_path, flags):
    profile = record(tmp_path, build("names/events.rs", *flags))
    for name, size in [("events::Event::clone", 100_000), ("alloc::string::String::from", 70_000)]:
        if flags or name.startswith("events"):
            stacks = report("--focus", name, profile)["stacks"]
            assert [stack["allocated_bytes"] for stack in stacks] == [size]


def test_patterns_that_match_nothing_are_mentioned(modern):
    flags = ["--focus", "main", "--focus", "mian", "--ignore", "file:gone.c", "--ignore", "std::*"]
    assert heaptally("report", *flags, modern).stderr.splitlines() == [
        f"heaptally: warning: no frame matches {flag}; "
        "a pattern must cover the whole name, as '*parse*' does"
        for flag in ("--focus 'mian'", "--ignore 'file:gone.c'")
    ]
    assert "'gone'" in heaptally("check", "--max-peak=1G", "--ignore", "gone", modern).stderr


@pytest.mark.parametrize("flags", [[], [V0], [V0, "-Cstrip=debuginfo"]])
def test_an_impl_for_a_library_type_is_the_users(tmp_path, flags):
    sizes = groups("allocated_bytes", record(tmp_path, build("names/events.rs", *flags)))
    (name,) = [name for name, size in sizes.items() if size == 70_000]
    assert "From<events::Event>" in name


@pytest.mark.parametrize("debug", ["-g", "-Cdebuginfo=1"])
@pytest.mark.parametrize(
    "dependency, program, site",
    [
        ("cargo/registry/src/index-1/pad-1.0.0", "app", "padded.rs"),
        ("cargo/git/checkouts/pad-2/abc", "app", "padded.rs"),
        ("workspace/pad", "app", "pad.rs"),
        # This is how `cargo install` builds a program.
        ("cargo/registry/src/index-1/pad-1.0.0", "cargo/registry/src/index-1/app-1.0.0", "pad.rs"),
    ],
)
def test_cargo_dependencies_are_plumbing(tmp_path, debug, dependency, program, site):
    for directory, name in (dependency, "pad.rs"), (program, "padded.rs"):
        (tmp_path / directory).mkdir(parents=True)
        shutil.copy(PROGRAMS / "names" / name, tmp_path / directory)
    rustc = ["rustc", "--edition=2021", debug, "-L."]
    run(*rustc, "--crate-type=rlib", tmp_path / dependency / "pad.rs", cwd=tmp_path)
    run(*rustc, tmp_path / program / "padded.rs", cwd=tmp_path)
    largest = report(record(tmp_path, tmp_path / "padded"))["stacks"][0]
    assert largest["allocated_bytes"] == 90_000
    assert site_of(largest)["file"].endswith(f"/{site}")


def test_a_program_without_debug_information_learns_how_to_get_it(tmp_path):
    def remarks(*arguments):
        return " ".join(report(record(tmp_path, build(*arguments)))["remarks"])

    assert "compile it with -g" in remarks("report/wrapped.c", "-g0")
    assert "debug = true" in remarks("names/events.rs", V0, "-Cstrip=debuginfo")
    assert remarks("report/wrapped.c") == remarks("report/wrapped.c", "-s") == ""
