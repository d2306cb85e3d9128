"""On real programs, the totals are those that Valgrind's Memcheck counts."""

import re

import pytest
import workloads
from support import record, report, run, tool

SQL = """
CREATE TABLE t AS SELECT value AS n, hex(value * 7919) AS name FROM generate_series(1, 100000);
CREATE INDEX by_name ON t(name);
SELECT count(DISTINCT lower(name) || n), length(group_concat(name)) FROM t;
"""


@pytest.mark.parametrize("name", ["sqlite", "lua"])
def test_totals(tmp_path, name):
    command = [tool("sqlite3"), ":memory:", SQL] if name == "sqlite" else workloads.command(name)
    quick = ["--undef-value-errors=no", "--keep-stacktraces=none", "--freelist-vol=0"]
    log = run(tool("valgrind"), *quick, "--leak-check=no", *command, timeout=350).stderr
    usage = re.search(r"total heap usage: (\S+) allocs, \S+ frees, (\S+) bytes", log)
    blocks, size = (int(number.replace(",", "")) for number in usage.groups())
    assert blocks > 200_000
    for mode in ["exact", "count"]:
        totals = report(record(tmp_path, *command, mode=mode))["totals"]
        assert totals["allocated_blocks"] == pytest.approx(blocks, rel=0.001)
        assert totals["allocated_bytes"] == pytest.approx(size, rel=0.001)
