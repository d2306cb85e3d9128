"""Dynamic programs on musl, and process trees that mix C libraries and word sizes."""

import platform
import shutil

import pytest
from hazards import as_root_of_namespace
from support import PRELOAD, build, heaptally, report, run, started, sum_at, tool
from systems import assert_known_answers, assert_known_in_every_mode, record_known, reports_of_known

WAYS_TO_START = ["execv", "execvp", "fexecve", "posix_spawn", "posix_spawnp", "system", "vfork"]


def with_musl(source, *flags):
    return build(source, *flags, compiler=tool("musl-gcc"))


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-Os", "-fno-asynchronous-unwind-tables"]])
def test_known_answers_on_musl(tmp_path, flags):
    """The last is how Alpine's busybox is built."""
    assert_known_in_every_mode(tmp_path, with_musl("systems/known.c", *flags))


def test_a_plain_preload_on_musl(tmp_path):
    variables = {"LD_PRELOAD": PRELOAD, "HEAPTALLY_MODE": "exact"}
    run(with_musl("systems/known.c"), env=variables, cwd=tmp_path, status=3)
    parent, child = reports_of_known(tmp_path)
    assert_known_answers(parent, child)
    assert all(stack["site"] is not None for stack in parent["stacks"]), "none is heaptally's own"


@pytest.mark.parametrize("way", WAYS_TO_START)
@pytest.mark.parametrize("parent, child", [(build, with_musl), (with_musl, build)])
def test_a_child_with_the_other_libc(tmp_path, way, parent, child):
    command = [parent("systems/starter.c"), way, child("systems/known.c")]
    assert_known_answers(*record_known(tmp_path, *command))


def test_a_library_that_is_opened_on_musl(tmp_path):
    library = with_musl("systems/plugin.c", "-shared", "-fPIC", "-DNAME=in_plugin")
    heaptally("run", "-o", tmp_path / "p.tally", with_musl("systems/opener.c"), 3, library)
    assert sum_at(report(tmp_path / "p.tally"), "in_plugin", "live_bytes") == 300


def test_what_musl_cannot_do_is_named(tmp_path):
    known = with_musl("systems/known.c")
    result = heaptally("run", "-q", "--find-lost", known, cwd=tmp_path, status=3)
    assert "linked dynamically with glibc" in result.stderr and result.stdout == "ran\n"
    with started(with_musl("cli/service.c")) as process:
        pid = process.stdout.readline().strip()
        assert "uses musl" in heaptally("attach", "--pid", pid, cwd=tmp_path, status=2).stderr


def preload_seen_by(tmp_path, *command, **options):
    """The command ends in systems/environment.c, whose loader must have nothing to say."""
    result = heaptally("run", "-q", "-o", tmp_path / "out.tally", *command, **options)
    assert all(line.startswith("heaptally: ") for line in result.stderr.splitlines())
    assert "HEAPTALLY_MODE=exact\n" in result.stdout
    return [line for line in result.stdout.splitlines() if line.startswith("LD_PRELOAD")]


def printer(loader, *flags):
    bare = ["-nostdlib", "-pie", "-fPIE", f"-Wl,--dynamic-linker={loader}"]
    return build("systems/environment.c", *bare, *flags)


if platform.machine() == "x86_64":

    @pytest.fixture(scope="module")
    def of_32_bits():
        program = printer("/lib/ld-linux.so.2", "-m32")
        assert "wrong ELF class" in run(program, env={"LD_PRELOAD": PRELOAD}).stderr
        return program

    @pytest.mark.parametrize("way", WAYS_TO_START)
    def test_a_32_bit_child_starts_in_silence(tmp_path, of_32_bits, way):
        assert preload_seen_by(tmp_path, build("systems/starter.c"), way, of_32_bits) == []

    def test_a_script_with_a_32_bit_interpreter(tmp_path, of_32_bits):
        script = tmp_path / "script"
        script.write_text(f"#! {of_32_bits} -x\n")
        script.chmod(0o755)
        assert preload_seen_by(tmp_path, with_musl("systems/starter.c"), "execvp", script) == []

    def test_a_child_of_a_third_libc_keeps_only_the_other_preloads(tmp_path):
        loader = tmp_path / "ld64-uClibc.so.0"
        loader.symlink_to("/lib64/ld-linux-x86-64.so.2")
        command = [build("systems/starter.c"), "posix_spawn", printer(loader)]
        seen = preload_seen_by(tmp_path, *command, env={"LD_PRELOAD": "libm.so.6"})
        assert seen == ["LD_PRELOAD=libm.so.6"]

    def test_a_child_in_a_root_without_the_preload(tmp_path):
        root = tmp_path / "root"
        root.mkdir()
        shutil.copy("/lib64/ld-linux-x86-64.so.2", root / "ld-linux.so")
        shutil.copy(printer("/ld-linux.so"), root / "program")
        assert (
            preload_seen_by(tmp_path, *as_root_of_namespace(), tool("chroot"), root, "/program")
            == []
        )
