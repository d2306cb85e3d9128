"""One build of the runtime under the glibc of RHEL 7, of RHEL 8 and of Amazon Linux 2023."""

import json
import re
import shutil

import pytest
from attaching import AGENT, assert_one_work, attached, proc, refusal, target, tell, visit
from hazards import as_root_of_namespace
from old_glibc import build_for, compiler_flags, sysroot
from support import (
    BUILD,
    HEAPTALLY,
    ROOT,
    build,
    record,
    report,
    run,
    started,
    sum_at,
    tool,
    wait_until,
)
from systems import assert_known_answers, assert_known_in_every_mode, record_known, reports_of_known

each_version = pytest.mark.parametrize("version", ["2.17", "2.28", "2.34"])


def plugin(version, name, *flags):
    return build_for(version, "systems/plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags)


@each_version
def test_known_answers(tmp_path, version):
    program = build_for(version, "systems/known.c")
    assert_known_in_every_mode(tmp_path, program)
    (profile, _) = sorted((tmp_path / "exact").iterdir(), key=lambda path: -path.stat().st_size)
    modules = {frame["module"] for stack in report(profile)["stacks"] for frame in stack["frames"]}
    assert any(module.startswith(str(sysroot(version))) for module in modules)


@each_version
@pytest.mark.parametrize("flags", [[], ["-DAT_ONCE"]])
def test_libraries_that_come_and_go_keep_their_names(tmp_path, version, flags):
    names = ["first", "other", "third", "forth"]
    opener = build_for(version, "systems/opener.c", "-ldl", *flags)
    document = report(record(tmp_path, opener, 300, *(plugin(version, name) for name in names)))
    assert [sum_at(document, name, "live_bytes") for name in names] == [30_000] * 4


@pytest.mark.parametrize("version", ["2.17", "2.28"])
def test_libpthread_arrives_with_a_library(tmp_path, version):
    opener = build_for(version, "systems/opener.c", "-ldl")
    assert "libpthread" not in run("readelf", "--dynamic", opener).stdout
    document = report(record(tmp_path, opener, 1, plugin(version, "in_thread", "-DIN_THREAD")))
    assert sum_at(document, "in_thread", "live_bytes") == 100
    assert [thread["exited"] for thread in document["threads"]].count(True) == 1


@each_version
def test_a_disk_fills_up(tmp_path, version):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=256k none disk && "$@" && cp disk/out.tally .'
    command = [
        HEAPTALLY,
        "run",
        "-q",
        "-o",
        "disk/out.tally",
        build_for(version, "hazards/growing.c"),
    ]
    result = run(*as_root_of_namespace("--mount"), "sh", "-c", script, "-", *command, cwd=tmp_path)
    assert result.stdout == "done\n" and "No space left" in result.stderr
    assert report(tmp_path / "out.tally")["process"]["complete"] is False


@pytest.mark.parametrize("version", ["2.28", "2.34"])
def test_attach(tmp_path, version):
    with target(build_for(version, "attach/service.c", "-ldl")) as process:
        with attached(process.pid, tmp_path / "out.tally"):
            tell(process, "work")
        assert "/usr/lib/x86_64-linux-gnu" not in proc(process.pid, "maps")
    assert_one_work(report(tmp_path / "out.tally"))


def test_attach_to_threads_that_wait_in_libpthread_of_a_program_without_libdl(tmp_path):
    with target(build_for("2.28", "systems/on_condition.c")) as process:
        assert "libdl" not in proc(process.pid, "maps")
        visit(process.pid, tmp_path / "out.tally")
        assert process.poll() is None


def test_attach_waits_for_the_end_of_a_handler_that_libpthread_installed(tmp_path):
    library = build_for("2.28", "attach/slow_start.c", "-shared", "-fPIC")
    with target(build_for("2.28", "attach/corners.c", "-ldl"), "handler", library) as process:
        switches = re.compile(r"\nvoluntary_ctxt_switches:\s*(\d+)")
        with started(HEAPTALLY, "attach", "--pid", process.pid, cwd=tmp_path) as command:
            # Each look at the thread wakes it.
            wait_until(lambda: int(switches.search(proc(process.pid, "status"))[1]) > 12)
            assert "libpthread" in proc(process.pid, "maps") and AGENT not in proc(
                process.pid, "maps"
            )
            tell(process)
            assert "attached to" in command.stderr.readline()


def test_attach_names_what_an_even_older_glibc_lacks(tmp_path):
    with target(build_for("2.17", "systems/on_condition.c")) as process:
        assert "has no memfd_create; 2.27 or later" in refusal(process.pid, tmp_path)


def test_a_static_program_of_an_older_glibc(tmp_path):
    search = {"PKG_CONFIG_PATH": BUILD / "pkgconfig"}
    libdir = f"--define-variable=libdir={BUILD}/lib"
    wrap = run("pkg-config", libdir, "--libs", "heaptally-wrap", env=search).stdout.split()
    archive = BUILD / "lib/libheaptally-wrap.a"
    # Debian's libgcc expects this of glibc, to throw exceptions.
    flags = [*compiler_flags("2.28"), "-static", "-Wl,--defsym=_dl_find_object=abort"]
    program = build("systems/known.c", *flags, *wrap, archive)
    assert_known_answers(*record_known(tmp_path, program))


@pytest.fixture(scope="module")
def old_root(tmp_path_factory):
    """Nothing but glibc 2.28, the unpacked tarball in /opt, and one program."""
    root = tmp_path_factory.mktemp("root")
    shutil.copytree(sysroot("2.28") / "lib64", root / "lib64", symlinks=True)
    for name in ["proc", "out", "tmp", "opt/heap tally"]:
        (root / name).mkdir(parents=True)
    tarball = tmp_path_factory.mktemp("tarball") / "heaptally.tar.gz"
    run(ROOT / "scripts/portable/make-tarball", BUILD, tarball, timeout=600)
    run("tar", "-xf", tarball, "--strip-components=1", "-C", root / "opt/heap tally")
    shutil.copy(build("systems/known.c", *compiler_flags("2.28")), root)
    return root


def test_the_tarball_profiles_a_program_where_there_is_only_glibc(old_root):
    def inside(*arguments, **options):
        script = 'mount --rbind /proc proc && exec "$0" . "/opt/heap tally/bin/heaptally" "$@"'
        command = [*as_root_of_namespace("--mount"), "sh", "-c", script, tool("chroot")]
        return run(*command, *arguments, cwd=old_root, env={"HOME": "/tmp"}, **options)

    result = inside("run", "-o", "/out/", "/known", status=3)
    assert result.stdout == "ran\n" and "spike  known.c:" in result.stderr
    assert_known_answers(*reports_of_known(old_root / "out"))
    profile = f"/out/{min(path.name for path in (old_root / 'out').iterdir())}"
    assert inside("report", "--format=html", profile).stdout.startswith("<!doctype html>")
    assert "needs a directory" in inside("serve", status=2).stderr


@pytest.mark.parametrize("version, analyzer", [("2.28", "OFF"), ("2.34", "ON")])
def test_the_source_compiles_with_the_headers_of_rhel(tmp_path, version, analyzer):
    """The other libraries' headers are Debian's, but libiberty's lie where RHEL puts them."""
    headers, root, directory = tmp_path / "include", sysroot(version), tmp_path / "build"
    shutil.copytree("/usr/include/libiberty", headers)
    options = [f"-DCMAKE_INCLUDE_PATH={headers}", f"-DHEAPTALLY_ANALYZER={analyzer}"]
    run(tool("cmake"), "-GNinja", "-S", ROOT, "-B", directory, "-DHEAPTALLY_WERROR=ON", *options)
    if analyzer == "ON":
        assert f"IBERTY_HEADERS:PATH={headers}\n" in (directory / "CMakeCache.txt").read_text()
        run(tool("ninja"), "generated/pprof.pb-c.c", "generated/page_shell.c", cwd=directory)
    others = "-idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu"
    for entry in json.loads((directory / "compile_commands.json").read_text()):
        run(
            "sh", "-c", f"{entry['command']} -fsyntax-only --sysroot={root} {others}", cwd=directory
        )
