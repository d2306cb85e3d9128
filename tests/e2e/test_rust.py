"""The crate of bindings/rust: its own tests, and a program that uses it under `heaptally run`."""

import pytest
from library import install
from support import BUILD, MODES, ROOT, record, report, run, sum_at

TARGET = BUILD / "cargo"


@pytest.fixture(scope="module")
def cargo_test(tmp_path_factory):
    variables = {"CARGO_TARGET_DIR": TARGET, **install(tmp_path_factory.mktemp("prefix"))}
    command = "cargo test --offline --locked --all-features".split()
    return run(*command, cwd=ROOT / "bindings/rust", env=variables, status=None, timeout=350)


def test_cargo_test_passes(cargo_test):
    assert cargo_test.returncode == 0, cargo_test.stdout + cargo_test.stderr


def test_labels_alone(cargo_test, tmp_path):
    assert run(TARGET / "debug/examples/tenants", cwd=tmp_path).stdout.splitlines() == [
        "large: 20000000 bytes, peak 30000000",
        "small: 2000000 bytes, peak 2000000",
    ]


@pytest.mark.parametrize("mode", MODES)
def test_blocks_count_once_under_run(cargo_test, tmp_path, mode):
    program = TARGET / "debug/examples/tenants"
    document = report(record(tmp_path, program, mode=mode, flags=["--interval=4k", "--seed=1"]))
    expected = 32000 * (400 + 1000 + 24)
    allocated = sum_at(document, "tenants::load_documents", "allocated_bytes")
    assert allocated == (expected if mode == "exact" else pytest.approx(expected, rel=0.05))
    assert document["totals"]["allocated_bytes"] == pytest.approx(expected, rel=0.05)
    assert not document["process"]["unknown_frees"]
