"""Running programs for `heaptally holders`, and ways to read its tree."""

import json
from contextlib import contextmanager

from attaching import await_ready
from support import HEAPTALLY, heaptally, started


@contextmanager
def running(directory, *command, mode="exact", input="", launcher=()):
    """A program under `run`, once it is ready. It must end well after its input is closed."""
    run = [HEAPTALLY, "run", "-q", "--mode", mode, "-o", directory / "out.tally", "--"]
    with started(*launcher, *run, *command) as process:
        process.stdin.write(input)
        process.stdin.flush()
        await_ready(process)
        yield process
        _, stderr = process.communicate(timeout=60)
        assert process.returncode == 0, stderr


def holders(*arguments, **options):
    result = heaptally("holders", "--format", "json", "-n", "0", *arguments, **options)
    return json.loads(result.stdout)


def scan(process, *flags):
    return holders("--pid", process.pid, *flags)


def all_rows(rows):
    for row in rows:
        yield row
        yield from all_rows(row["held"])


def row_named(rows, name):
    found = [row for row in all_rows(rows) if row["name"] == name]
    assert len(found) == 1, [row["name"] for row in all_rows(rows)]
    return found[0]


def count_of(row, type_name):
    return sum(each["blocks"] for each in all_rows(row["held"]) if each.get("type") == type_name)


def lost_of(document):
    return document["totals"]["lost_bytes"], document["totals"]["lost_blocks"]


def assert_rows_add_up(document):
    totals = document["totals"]
    for rows, total in [(document["holders"], "retained"), (document["lost"], "lost")]:
        for unit in ["bytes", "blocks"]:
            assert sum(row[f"retained_{unit}"] for row in rows) == totals[f"{total}_{unit}"]
            for row in all_rows(rows):
                held = sum(each[f"retained_{unit}"] for each in row["held"])
                assert row[f"retained_{unit}"] == row.get(unit, 0) + held
