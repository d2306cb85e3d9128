"""Dynamic programs on musl, and process trees that mix C libraries and word sizes."""

import pytest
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
