"""Bad files get status 2 and their cause, quickly and in little memory."""

import gzip
import os
import resource
import struct
from pathlib import Path

import pytest
from support import ROOT, SANITIZED, heaptally

pytestmark = pytest.mark.sanitized

FINISHED = (ROOT / "tests/samples/v1-finished.tally").read_bytes()
UNFINISHED = (ROOT / "tests/samples/v1-unfinished.tally").read_bytes()
TEXT, FRAMES, NODES, THREADS, ACCOUNTS = 2, 4, 5, 6, 8
CHUNK = struct.Struct("<IIQII40x")


def cap_tightly():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))


def assert_refused(path, cause):
    result = heaptally("report", path, status=2, preexec_fn=cap_tightly)
    assert result.stdout == ""
    assert str(path) in result.stderr and cause in result.stderr


def replaced(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


CONTENTS = {
    "empty": (b"", "is empty"),
    "zeroes": (bytes(8192), "not a heaptally profile"),
    "text": (b"hello\n", "not a heaptally profile"),
    "program": (Path("/bin/true").read_bytes(), "it is a program"),
    "gzip": (gzip.compress(b"x"), "gzip"),
    "report": (b'{"schema": 1}', "JSON"),
    "newer": (replaced(FINISHED, 8, b"\2"), "newer heaptally"),
    "cut header": (FINISHED[:20], "cut short"),
    "cut finished": (FINISHED[:-1], "cut short"),
    "cut unfinished": (UNFINISHED[: len(UNFINISHED) // 2], "cut short"),
    "changed finished": (replaced(FINISHED, 150, b"oops"), "is damaged"),
    "zeroed unfinished": (replaced(UNFINISHED, 4096, bytes(len(UNFINISHED) - 4096)), "is damaged"),
}


@pytest.mark.parametrize("kind", CONTENTS)
def test_bad_contents(tmp_path, kind):
    contents, cause = CONTENTS[kind]
    (tmp_path / "bad.tally").write_bytes(contents)
    assert_refused(tmp_path / "bad.tally", cause)


def test_what_is_no_file(tmp_path):
    assert_refused(tmp_path, "is a directory")
    assert_refused(tmp_path / "missing", "No such file")
    assert_refused("/dev/zero", "is a device")
    os.mkfifo(tmp_path / "pipe")
    assert_refused(tmp_path / "pipe", "is a pipe")


@pytest.mark.parametrize(
    "table, record_bytes, count, cause",
    [
        (NODES, 8, 1 << 29, "stack nodes, and the limit is"),
        (ACCOUNTS, 16, 1 << 27, "accounts, and the limit is"),
        (NODES, 8, 1 << 25, "unused records, and the limit is"),
        (NODES, 8, 1 << 27, "is damaged"),
        (NODES, 8, 60_000_000, "is damaged"),
        (ACCOUNTS, 16, 60_000_000, "is damaged"),
        (FRAMES, 16, 15_000_000, "is damaged"),
        (THREADS, 192, 3_000_000, "is damaged"),
        (TEXT, 1, 120_000_000, "is damaged"),
    ],
)
def test_huge_claims_in_a_sparse_file(tmp_path, table, record_bytes, count, cause):
    (used_bytes,) = struct.unpack_from("<Q", UNFINISHED, 24)
    chunk_bytes = CHUNK.size + record_bytes * count
    path = tmp_path / "huge.tally"
    path.write_bytes(
        replaced(UNFINISHED[:used_bytes], 24, struct.pack("<Q", used_bytes + chunk_bytes))
        + CHUNK.pack(table, record_bytes, chunk_bytes, 1 << 20, count)
    )
    os.truncate(path, used_bytes + chunk_bytes)
    assert_refused(path, cause)
