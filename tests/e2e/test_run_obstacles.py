"""`run` on programs that the preload cannot see: they run, and it says why it saw nothing."""

import os
import platform
import shutil

import pytest
from support import build, heaptally, report, tool

pytestmark = pytest.mark.sanitized

KINDS = {
    "static": (["-static"], "gcc", "statically linked"),
    "static-pie": (["-static-pie"], "gcc", "statically linked"),
    "asan": (["-fsanitize=address"], "gcc", "sanitizer"),
    "lsan": (["-fsanitize=leak"], "gcc", "sanitizer"),
    "tsan": (["-fsanitize=thread"], "gcc", "sanitizer"),
    "clang-asan": (["-fsanitize=address"], "clang", "sanitizer"),
    "static-musl": (["-static"], "musl-gcc", "heaptally-wrap"),
}


def program_of(kind):
    flags, compiler, _ = KINDS[kind]
    return build("cli/hold.c", *flags, compiler=tool(compiler))


def only_warning(directory, *command, status=3):
    result = heaptally("run", "-q", *command, cwd=directory, status=status, preexec_fn=None)
    [warning] = result.stderr.splitlines()
    return warning


@pytest.mark.parametrize("kind", KINDS)
def test_the_cause_is_named(tmp_path, kind):
    assert KINDS[kind][2] in only_warning(tmp_path, program_of(kind), 100, 3)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("line", ["#!{} 100", "#! /usr/bin/env -S {} 100"])
def test_the_cause_is_found_behind_a_script(tmp_path, line):
    script = tmp_path / "script"
    script.write_text(line.format(program_of("static")) + "\n")
    script.chmod(0o755)
    warning = only_warning(tmp_path, script, status=0)
    assert f"its interpreter {program_of('static')} is statically linked" in warning


def test_exec_of_an_unseen_program_is_mentioned(tmp_path):
    warning = only_warning(tmp_path, "sh", "-c", f"exec {program_of('static')} 100 3")
    assert "ended in exec" in warning


@pytest.mark.parametrize("kind", ["asan", "lsan", "tsan", "clang-asan"])
def test_a_sanitized_child_still_runs(tmp_path, kind):
    script = f"{program_of(kind)} 100 3; exit $?"
    heaptally("run", "-q", "sh", "-c", script, cwd=tmp_path, status=3, preexec_fn=None)


def test_a_setuid_program(tmp_path):
    command = ["/usr/bin/mount", "--version"]
    if os.getuid() == 0:
        command = [shutil.copy("/usr/bin/true", tmp_path)]
        os.chown(command[0], 65534, 65534)
        os.chmod(command[0], 0o4755)
    assert "setuid" in only_warning(tmp_path, *command, status=0)


def test_a_program_with_its_own_malloc_that_is_not_patched(tmp_path):
    arguments = ["--no-patch", "-o", "a.tally", build("cli/own_malloc.c")]
    assert "malloc" in only_warning(tmp_path, *arguments, status=0)
    assert report(tmp_path / "a.tally")["process"]["complete"] is False


if platform.machine() == "x86_64":

    def test_a_32_bit_program(tmp_path):
        program = build("cli/bare_32_bit.c", "-m32", "-nostdlib", "-static")
        assert "32-bit" in only_warning(tmp_path, program, status=7)
