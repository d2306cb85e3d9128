"""`serve` does no work for clients that have gone, and nothing that it watches can hold it up."""

import os
import re
import signal
import socket

from attaching import proc
from serving import reply_on, serve, worker
from support import ROOT, record, wait_until

HEAP = "/debug/pprof/heap"


def bytes_read_by(server):
    return int(re.search(r"rchar: (\d+)", proc(server.process.pid, "io"))[1])


def test_requests_of_clients_that_have_gone_are_dropped(tmp_path):
    program = ["/usr/bin/python3", "-c", "import asyncio, unittest"]
    profile = record(tmp_path, "env", "PYTHONMALLOC=malloc", *program)
    with serve(profile) as server:
        before = bytes_read_by(server)
        server.request("/report")
        one_request = bytes_read_by(server) - before
        server.process.send_signal(signal.SIGSTOP)
        for _ in range(40):
            server.begin("/report").close()
        server.process.send_signal(signal.SIGCONT)
        assert server.request("/report").status == 200
        wait_until(lambda: len(os.listdir(f"/proc/{server.process.pid}/task")) == 2)
        assert bytes_read_by(server) - before < 15 * one_request


def test_a_client_that_only_stops_sending_is_answered():
    with serve(ROOT / "tests/samples/v1-finished.tally") as server:
        for path in "/metrics", HEAP:
            client = server.begin(path)
            client.shutdown(socket.SHUT_WR)
            assert reply_on(client).status == 200


def test_it_ends_while_a_request_is_at_work(tmp_path):
    with serve(tmp_path) as server:
        # Nobody reads the warnings about these, so the request blocks on the full pipe.
        for number in range(400):
            (tmp_path / f"{number:0200}.tally").write_text("no profile")
        with server.begin("/metrics"):
            server.process.stderr.buffer.peek(1)
            server.process.terminate()
            assert server.process.wait(timeout=20) == 0


def test_files_are_truncated_replaced_and_deleted_under_it(tmp_path):
    whole = (ROOT / "tests/samples/v1-unfinished.tally").read_bytes()
    other, victim = tmp_path / "other", tmp_path / "victim.tally"

    def replace():
        other.write_bytes(whole)
        other.rename(victim)

    changes = [replace, lambda: os.truncate(victim, 5000), lambda: os.truncate(victim, 0)]
    with worker(tmp_path) as steady, serve(tmp_path) as server:
        for change in [*changes, victim.unlink] * 10:
            clients = [server.begin(path) for path in ("/metrics", f"{HEAP}?program=sample")]
            change()
            metrics, heap = map(reply_on, clients)
            assert metrics.status == 200 and f'pid="{steady.pid}"'.encode() in metrics.body
            assert heap.status in (200, 404, 500, 503)
