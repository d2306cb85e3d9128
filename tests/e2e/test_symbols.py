"""Frames get the right names from every form of debug information, or none and a warning."""

import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from support import PRELOAD, PROGRAMS, build, heaptally, record, report, run, started, tool

pytestmark = pytest.mark.sanitized

SOURCE = PROGRAMS / "symbols/inlined.c"


def line_of(marker, source=SOURCE):
    lines = source.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"@{marker}"))


FULL = [
    (name, str(SOURCE), line_of(name), name in ("inner", "middle"))
    for name in ("inner", "middle", "outer", "main")
]
SYMBOLS_ONLY = [("outer", None, None, False), ("main", None, None, False)]
NAMELESS = [(None, None, None, False)] * 2


def frames_of(document, size=1001):
    (stack,) = [stack for stack in document["stacks"] if stack["allocated_bytes"] == size]
    return stack["frames"]


def described(frames):
    return [(f["function"], f["file"], f["line"], f["inlined"]) for f in frames]


def assert_names(expected, *arguments, warning=None, **options):
    """Reports on a profile of inlined.c, which must give one warning or none."""
    result = heaptally("report", "--format", "json", *arguments, **options)
    document = json.loads(result.stdout)
    assert described(frames_of(document))[: len(expected)] == expected
    warnings = [line for line in result.stderr.splitlines() if "warning" in line]
    assert len(warnings) == (1 if warning else 0), warnings
    assert not warning or warning in warnings[0]
    return document


def preloading(profile):
    return {"LD_PRELOAD": PRELOAD, "HEAPTALLY_MODE": "exact", "HEAPTALLY_OUTPUT": profile}


def record_unfinished(directory, *command):
    profile = directory / "unfinished.tally"
    run(*command, env=preloading(profile))
    return profile


def copy_of(program, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(program, path))


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def split_off(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)
    return debug_file


@pytest.fixture
def app(tmp_path):
    return copy_of(build(SOURCE), tmp_path / "bin/app")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        *[
            (compiler, flags)
            for compiler in ("gcc", "clang")
            for flags in ("-gdwarf-4", "-gdwarf-5 -O0", "-gdwarf-5 -gz", "-gdwarf-5 -gdwarf64")
        ],
        ("gcc", "-gz=zlib-gnu"),
        ("gcc", "-Wl,--compress-debug-sections=zstd"),
        ("gcc", "-flto"),
        ("gcc", "-no-pie"),
        ("gcc", "-fuse-ld=mold -Wl,--build-id=none"),
        ("gcc", "-fuse-ld=lld -no-pie"),
        ("clang", "-flto=thin -fuse-ld=lld"),
    ],
)
def test_compilers_and_linkers(tmp_path, compiler, flags):
    assert_names(FULL, record(tmp_path, build(SOURCE, *flags.split(), compiler=compiler)))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(tmp_path, compiler, version):
    flags = ["-O2", f"-gdwarf-{version}", "-gsplit-dwarf", f"-I{PROGRAMS}"]
    run(compiler, *flags, "-c", SOURCE, "-o", "app.o", cwd=tmp_path)
    run(compiler, "app.o", "-o", "app", cwd=tmp_path)
    profile = record_unfinished(tmp_path, tmp_path / "app")
    assert_names(FULL, profile)
    (tmp_path / "app.dwo").unlink()
    assert_names(SYMBOLS_ONLY, profile, warning=".dwo")
    os.mkfifo(tmp_path / "app.dwo")
    assert_names(SYMBOLS_ONLY, profile, warning=".dwo")


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_discarded_code_lends_no_lines(tmp_path, linker):
    """The dropped function's debug information stays, and covers the addresses of the rest."""
    source = tmp_path / "app.c"
    dead = "void dead(volatile int *p) {\n" + "*p += 1;\n" * 2000 + "}\n"
    source.write_text(f'#include "{SOURCE}"\n{dead}')
    flags = ["-g", "-O0", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    run("gcc", *flags, f"-I{PROGRAMS}", source, "-o", tmp_path / "app")
    assert_names(FULL, record(tmp_path, tmp_path / "app"))


def test_any_way_of_starting(tmp_path, app):
    loader = re.search(r"interpreter: (.*)]", run("readelf", "-l", app).stdout)[1]
    (tmp_path / "link").symlink_to(app)
    for command in (["./app"], ["../link"], [loader, "./app"], ["env", "-C", "/", app]):
        document = assert_names(FULL, record(tmp_path, *command, cwd=app.parent))
        assert os.path.samefile(frames_of(document)[0]["module"], app)


def test_odd_bytes_in_paths(tmp_path):
    directory = tmp_path / os.fsdecode(b'a b"\n\xff')
    source = copy_of(SOURCE, directory / "it's.c")
    run("gcc", "-g", "-O2", f"-I{PROGRAMS}", source.name, "-o", "my app", cwd=directory)
    frame = frames_of(report(record(tmp_path, "./my app", cwd=directory)))[0]
    assert (frame["function"], frame["line"]) == ("inner", line_of("inner"))
    assert frame["file"].startswith(f'{tmp_path}/a b"\n') and frame["file"].endswith("/it's.c")


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debug_link(tmp_path, place, identity):
    flag = f"-Wl,--build-id={identity}"
    app = copy_of(build(SOURCE, flag), tmp_path / "app")
    debug_file = split_off(app, tmp_path / place)
    run("objcopy", f"--add-gnu-debuglink={debug_file}", app)
    profile = record_unfinished(tmp_path, app)
    assert_names(FULL, profile)
    split_off(copy_of(build(SOURCE, flag, "-DOUTER=other"), tmp_path / "other"), debug_file)
    assert_names(NAMELESS, profile, warning="stripped")


@pytest.mark.parametrize("place", [".build-id/{0:.2}/{1}.debug", "app", "deep/down/any-name"])
def test_symbols_directory_fills_in_a_finished_profile(tmp_path, app, place):
    identity = build_id(app)
    split_off(app, tmp_path / "symbols" / place.format(identity, identity[2:]))
    profile = record(tmp_path, app)
    app.unlink()
    assert_names(NAMELESS, profile, warning="stripped")
    assert_names(FULL, profile, "--symbols", tmp_path / "symbols")


def test_libc_has_functions_and_lines_on_request(tmp_path, app):
    def above_main(*options):
        frames = frames_of(report(profile, *options))
        return next(frame for frame in frames if "libc.so" in frame["module"])

    profile = record(tmp_path, app)
    assert described([above_main()]) == [("__libc_start_call_main", None, None, False)]
    frame = above_main("--symbols", "/usr/lib/debug")
    assert frame["file"].endswith("libc_start_call_main.h") and frame["line"]


def test_damaged_debug_information_is_survived(tmp_path, app):
    profile = record_unfinished(tmp_path, app)
    original, seeded = app.read_bytes(), random.Random(1)
    table = run("readelf", "-SW", app).stdout
    sections = re.findall(r"\.(?:debug_\w+|symtab) +\w+ +\w+ (\w+) (\w+)", table)
    assert len(sections) > 5
    for offset, size in sections * 4:
        damaged = bytearray(original)
        for _ in range(8):
            damaged[int(offset, 16) + seeded.randrange(int(size, 16))] = seeded.randrange(256)
        app.write_bytes(damaged)
        assert frames_of(report(profile))[0]["module"] == str(app)


def test_a_missing_symbols_directory_is_an_error(tmp_path, app):
    result = heaptally("report", record(tmp_path, app), "--symbols", "/no/such", status=2)
    assert "/no/such" in result.stderr


def test_mini_debug_info(tmp_path, app):
    embedded = split_off(app, tmp_path / "embedded")
    run("strip", "--strip-debug", embedded)
    run("xz", embedded)
    run("objcopy", "--add-section", f".gnu_debugdata={embedded}.xz", app)
    assert_names(SYMBOLS_ONLY, record(tmp_path, app))


def test_dwarf_shared_by_dwz(tmp_path, app):
    other = copy_of(build(SOURCE, "-DOUTER=other"), tmp_path / "other")
    run(tool("dwz"), "-m", tmp_path / "shared.debug", app, other)
    profile = record_unfinished(tmp_path, app)
    assert_names(FULL, profile)
    shutil.copy(other, tmp_path / "shared.debug")
    assert_names(SYMBOLS_ONLY, profile, warning="shared.debug was not found")


def test_stripped_code_gets_no_neighbours_name(tmp_path):
    app = copy_of(build(SOURCE, "-rdynamic", "-fno-toplevel-reorder"), tmp_path / "app")
    run("strip", app)
    profile = record(tmp_path, app)
    document = assert_names([NAMELESS[0], SYMBOLS_ONLY[1]], profile, warning="--symbols DIR")
    assert frames_of(document, 1002)[0]["function"] == "exported_neighbour"
    assert f"app+{frames_of(document)[0]['address']}" in heaptally("report", profile).stdout


def test_debuginfod_only_when_configured(tmp_path, app):
    server = tmp_path / "server"
    split_off(app, server / "buildid" / build_id(app) / "debuginfo")
    profile = record_unfinished(tmp_path, app)
    cache = {"DEBUGINFOD_CACHE_PATH": tmp_path / "cache"}
    assert_names(NAMELESS, profile, env=cache, warning="DEBUGINFOD_URLS")
    assert not (tmp_path / "cache").exists()
    assert_names(FULL, profile, env={**cache, "DEBUGINFOD_URLS": f"file://{server}"})


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_rebuilt_and_deleted_binaries(tmp_path, identity):
    flag = f"-Wl,--build-id={identity}"
    app = copy_of(build(SOURCE, flag), tmp_path / "app")
    finished, unfinished = record(tmp_path, app), record_unfinished(tmp_path, app)
    shutil.copy2(app, copy_of(app, tmp_path / "kept/app"))
    copy_of(app, tmp_path / "copied/app")

    shutil.copy(build(SOURCE, flag, "-DOUTER=other"), app)
    assert_names(FULL, finished)
    assert_names(NAMELESS, unfinished, warning=f"{app} was rebuilt")
    assert_names(FULL, unfinished, "--symbols", tmp_path / "kept")
    doubt = "no build ID" if identity == "none" else None
    assert_names(FULL, unfinished, "--symbols", tmp_path / "copied", warning=doubt)

    app.unlink()
    assert_names(NAMELESS, unfinished, warning=f"{app} was deleted")
    os.mkfifo(app)
    assert_names(NAMELESS, unfinished, warning=f"{app} cannot be read")


def test_a_running_process_lends_its_deleted_binary(tmp_path, app):
    with started(app, "wait", env=preloading(tmp_path / "out.tally")) as process:
        assert process.stdout.readline() == "ready\n"
        app.unlink()
        shutil.copy(build(SOURCE, "-DOUTER=other"), app)
        assert_names(FULL, "--pid", process.pid)
        assert_names(FULL, tmp_path / "out.tally")


def test_another_mount_namespace(tmp_path, app):
    """The library's path leads to another library outside the namespace."""
    flags = ["-shared", "-fPIC", "-Wno-missing-prototypes"]
    inside = copy_of(build(SOURCE, *flags), tmp_path / "inside/libapp.so").parent
    outside = copy_of(build(SOURCE, *flags, "-DOUTER=other"), tmp_path / "lib/libapp.so").parent
    run("gcc", f"-L{inside}", "-lapp", f"-Wl,-rpath,{outside}", "-o", app)
    variables = [f"{name}={value}" for name, value in preloading(tmp_path / "out.tally").items()]
    script = 'mount --bind "$1" "$2" && shift 2 && exec env "$@" wait'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", inside, outside, *variables, app]
    with started(*command) as process:
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        assert_names(FULL, "--pid", process.pid)


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_clones_keep_their_functions_name(tmp_path, debug):
    program = build("symbols/clones.c", "-O3", debug)
    symbols = run("nm", program).stdout
    assert "specialized.constprop" in symbols and "with_cold_part.cold" in symbols
    document = report(record(tmp_path, program))
    for size, name in (1001, "specialized"), (1002, "with_cold_part"):
        assert [frame["function"] for frame in frames_of(document, size)[:2]] == [name, "main"]


@pytest.mark.parametrize("build_with", ["g++", "g++ -flto", "g++ -gsplit-dwarf", "clang++"])
def test_cpp_functions_have_their_scopes(tmp_path, build_with):
    source = PROGRAMS / "symbols/scopes.cpp"
    run(*build_with.split(), "-g", "-O2", f"-I{PROGRAMS}", source, "-o", "app", cwd=tmp_path)
    document = report(record(tmp_path, tmp_path / "app"))
    names = {size: frames_of(document, size)[0]["function"] for size in range(1001, 1006)}
    assert names[1001].split("(")[0] == "shop::Shelf<char>::stock"
    assert names[1002].startswith("shop::(anonymous namespace)::Clerk::note")
    assert names[1003] == names[1004] == "shop::both_ways(unsigned long)"
    assert re.match(r"shop::open\(int\)::.*::operator\(\)", names[1005])
    assert frames_of(document, 1002)[1]["function"] == "shop::open(int)"


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_functions_have_their_paths(tmp_path, flags):
    source = PROGRAMS / "symbols/scopes.rs"
    frames = frames_of(report(record(tmp_path, build(source, *flags))))
    own = described(frame for frame in frames if frame["file"] == str(source))
    assert own[0][0] in ("scopes::shop::Shelf::stock", "<scopes::shop::Shelf>::stock")
    assert own[0][2:] == (line_of("stock", source), True)
    assert own[1] == ("scopes::shop::open", str(source), line_of("open", source), False)
    for frame in frames:
        assert not re.search(r"^_[RZ]|::h[0-9a-f]{16}|\[[0-9a-f]+\]", frame["function"] or "")


@pytest.mark.parametrize("prefix", ["", "0x"])
def test_perf_map(tmp_path, prefix):
    profile = tmp_path / "out.tally"
    result = run(build("symbols/jit.c"), "/tmp", prefix, env=preloading(profile))
    perf_map = Path(result.stdout.strip())
    try:
        assert frames_of(report(profile))[0]["function"] == "JS:*render app.js:3"
        assert "was replaced" in report(profile)["warnings"][0]
        os.utime(perf_map, (1e9, 1e9))  # As if an earlier process with this PID had left it.
        assert frames_of(report(profile))[0]["function"] is None
        shutil.copy2(perf_map, tmp_path)
        named = report(profile, "--symbols", tmp_path)
        assert frames_of(named)[0]["function"] == "JS:*render app.js:3"
    finally:
        perf_map.unlink()


def test_mini_debug_info_in_a_symbols_directory(tmp_path, app):
    embedded = split_off(app, tmp_path / "embedded")
    run("strip", "--strip-debug", embedded)
    run("xz", embedded)
    (tmp_path / "symbols").mkdir()
    run("objcopy", "--add-section", f".gnu_debugdata={embedded}.xz", app, tmp_path / "symbols/any")
    profile = record(tmp_path, app)
    assert_names(SYMBOLS_ONLY, profile, "--symbols", tmp_path / "symbols")
    app.unlink()
    assert_names(SYMBOLS_ONLY, profile, "--symbols", tmp_path / "symbols")


@pytest.mark.parametrize(
    "strip, is_stripped",
    [(None, False), ("--strip-debug", False), ("--discard-all", True), ("--strip-all", True)],
)
def test_only_a_stripped_binary_is_called_stripped(tmp_path, strip, is_stripped):
    app = copy_of(build("symbols/stub.c"), tmp_path / "app")
    if strip:
        run("strip", strip, app)
    document = report(record(tmp_path, app))
    assert frames_of(document)[0]["function"] is None
    assert ["is stripped" in warning for warning in document["warnings"]] == [True] * is_stripped


def test_advice_that_was_followed_is_not_repeated(tmp_path, app):
    run("strip", app)
    (tmp_path / "empty").mkdir()
    profile = record(tmp_path, app)
    assert_names(NAMELESS, profile, "--symbols", tmp_path / "empty", warning="of the same build")
    server = {"DEBUGINFOD_URLS": f"file://{tmp_path}/empty", "DEBUGINFOD_CACHE_PATH": tmp_path}
    assert_names(NAMELESS, profile, env=server, warning="add a server")
