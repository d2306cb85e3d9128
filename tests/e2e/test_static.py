"""Static programs, linked with heaptally-wrap as a user would do it."""

import pytest
from support import BUILD, PROGRAMS, build, heaptally, record, report, run, sum_at, tool
from systems import assert_known_answers, assert_known_in_every_mode, record_known, reports_of_known


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("installed")
    run(tool("cmake"), "--install", BUILD, "--prefix", directory)
    return directory


@pytest.fixture(scope="module")
def link(prefix, tmp_path_factory):
    (description,) = prefix.glob("lib*/**/heaptally-wrap.pc")
    search = {"PKG_CONFIG_PATH": description.parent}
    wrap = run("pkg-config", "--cflags", "--libs", "heaptally-wrap", env=search).stdout.split()

    def linked(source, compiler, *flags):
        source = PROGRAMS / source
        program = tmp_path_factory.mktemp("static") / source.stem
        common = ["-g", "-O2", "-D_GNU_SOURCE", f"-I{PROGRAMS}"]
        result = run(tool(compiler), *common, source, *flags, *wrap, "-o", program)
        assert "heaptally" not in result.stderr
        assert "INTERP" not in run("readelf", "--segments", program).stdout
        return program

    return linked


@pytest.mark.parametrize(
    "how",
    [
        "gcc -static",
        "gcc -static-pie",
        "gcc -static -fuse-ld=mold -Wl,--gc-sections",
        "clang -static -fuse-ld=lld",
        "musl-gcc -static",
    ],
)
def test_known_answers(tmp_path, link, how):
    assert_known_in_every_mode(tmp_path, link("systems/known.c", *how.split()))


def test_known_answers_with_musl_at_any_address(tmp_path, link):
    """Debian's musl-gcc does not know -static-pie, so the start files are named."""
    specs = run(tool("musl-gcc"), "-###", "-xc", "/dev/null").stderr.split()
    folder = next(word for word in specs if word.endswith("/crti.o")).removesuffix("/crti.o")
    flags = ["-fPIE", "-nostartfiles", f"{folder}/rcrt1.o", f"{folder}/crti.o", f"{folder}/crtn.o"]
    program = link("systems/known.c", "musl-gcc", *flags, "-Wl,-static,-pie,--no-dynamic-linker")
    assert "DYN" in run("readelf", "--file-header", program).stdout
    assert_known_answers(*record_known(tmp_path, program))


def test_without_run_it_records_where_the_variable_says(tmp_path, link):
    program = link("systems/known.c", "gcc", "-static")
    assert run(program, cwd=tmp_path, status=3).stderr == ""
    assert list(tmp_path.iterdir()) == []
    run(program, env={"HEAPTALLY_OUTPUT": f"{tmp_path}/", "HEAPTALLY_MODE": "exact"}, status=3)
    parent, child = reports_of_known(tmp_path)
    assert_known_answers(parent, child)
    assert parent["process"]["exit_code"] == 3


def test_cxx_gives_the_same_sites_and_verdicts_as_when_dynamic(tmp_path, link):
    def verdict(program, *arguments):
        profile = record(tmp_path, program, *arguments)
        return heaptally("check", "--max-live", "0", profile, status=None).returncode

    static = link("systems/tidy.cpp", "g++", "-static")
    for program in [build("systems/tidy.cpp"), static]:
        assert (verdict(program), verdict(program, "leak")) == (0, 1)
        document = report(tmp_path / "out.tally")
        assert sum_at(document, "fill", "allocated_bytes") == 4000
        assert sum_at(document, "forget", "live_bytes") == 64


def test_a_scan_for_lost_blocks_says_why_it_cannot_run(tmp_path, link):
    program = link("systems/known.c", "gcc", "-static")
    result = heaptally("run", "-q", "--find-lost", program, cwd=tmp_path, status=3)
    assert "linked dynamically with glibc" in result.stderr


def test_cmake(tmp_path, prefix):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.22)
        project(user C)
        find_package(heaptally REQUIRED)
        add_executable(known "{PROGRAMS}/systems/known.c")
        target_compile_options(known PRIVATE -g -D_GNU_SOURCE)
        target_link_libraries(known PRIVATE heaptally::heaptally-wrap -static)"""
    )
    run(tool("cmake"), f"-DCMAKE_PREFIX_PATH={prefix}", "-GNinja", ".", cwd=tmp_path)
    run(tool("cmake"), "--build", tmp_path)
    assert_known_answers(*record_known(tmp_path, tmp_path / "known"))
