"""Every CPython that heaptally knows, as conda-forge builds it, and some that it does not."""

import pytest
import python_checks
from conda import conda
from support import heaptally, record

KNOWN = [
    *(f"python=3.{minor}" for minor in range(10, 15)),
    *(f"python-freethreading=3.{minor}" for minor in (13, 14)),
]


@pytest.fixture(params=KNOWN)
def python(request):
    return conda(request.param) / "bin/python3"


def test_every_kind_of_code_has_its_line(python, tmp_path):
    has_qualified_names = python.resolve().name != "python3.10"
    python_checks.check_scenes(python_checks.record_scenes(python, tmp_path), has_qualified_names)


@pytest.mark.parametrize(
    "check", ["maze", "reuse", "sampling", "against_tracemalloc", "attach", "daemon_threads"]
)
def test_as_with_debians(python, tmp_path, check):
    getattr(python_checks, f"check_{check}")(python, tmp_path)


def test_an_older_python_is_native_code(tmp_path):
    python, profile = conda("python=3.9") / "bin/python3", tmp_path / "out.tally"
    result = heaptally("run", "-q", "-o", profile, python, "-Sc", "print(len(bytes(9_000_000)))")
    assert result.stdout == "9000000\n" and "does not know" in result.stderr
    stacks = python_checks.largest_stacks(profile, view="peak")["stacks"]
    assert stacks[0]["bytes_at_peak"] > 9_000_000
    assert not any(python_checks.python_frames(stack) for stack in stacks)


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.14"])
def test_a_greenlets_stack_ends_where_it_began(tmp_path, version):
    python = conda("greenlet", f"python={version}") / "bin/python3"
    profile = record(tmp_path, python, python_checks.SOURCES / "greenlets.py")
    document = python_checks.largest_stacks(profile)
    stacks = python_checks.stacks_on(document, "greenlets.py", "kept")
    assert sum(stack["live_bytes"] for stack in stacks) == 2_000_000
    assert len(stacks) <= 2 and not document["warnings"]
    for stack in stacks:
        assert stack["end"] == "complete" and "greenlet::" in stack["frames"][-1]["function"]


@pytest.mark.parametrize("package", ["python=3.14", "python-freethreading=3.14"])
def test_subinterpreters_that_run_at_once(tmp_path, package):
    script = python_checks.SOURCES / "subinterpreters.py"
    profile = record(tmp_path, conda(package) / "bin/python3", script)
    assert python_checks.by_site(profile)["<script>", 3] in range(3_000_000, 3_030_000)
