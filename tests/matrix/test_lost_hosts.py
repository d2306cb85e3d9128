"""The scan for lost blocks, in programs that are newer than Debian's."""

from conda import conda
from support import record, report


def test_sqlite_loses_nothing(tmp_path):
    script = "create table t(a); insert into t values (1); select * from t"
    command = [conda("sqlite") / "bin/sqlite3", ":memory:", script]
    totals = report("--view", "lost", record(tmp_path, *command, flags=["--find-lost"]))["totals"]
    assert totals["allocated_blocks"] > 100
    assert totals["lost_blocks"] == 0
