"""A `heaptally serve` on loopback, and processes for it to watch."""

import http.client
import re
import socket
from contextlib import contextmanager

from support import HEAPTALLY, PRELOAD, build, started

CACHE_BYTES = 8 << 20
SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\d+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    def __init__(self, text):
        self.text = text
        self.series = []
        for line in text.splitlines():
            if not line.startswith("#"):
                name, pairs, value = SAMPLE.fullmatch(line).groups()
                labels = {k: re.sub(r"\\(.)", r"\1", v) for k, v in LABEL.findall(pairs or "")}
                self.series.append((name.removeprefix("heaptally_"), labels, int(value)))
        assert len(self.names()) == len(self.series), "a series is repeated"

    def names(self):
        return {(name, *labels.items()) for name, labels, _ in self.series}

    def select(self, metric, **wanted):
        return [
            (labels, value)
            for name, labels, value in self.series
            if name == metric and all(labels.get(k) == str(v) for k, v in wanted.items())
        ]

    def value(self, metric, **wanted):
        [(_, value)] = self.select(metric, **wanted)
        return value

    def by(self, label, metric, **wanted):
        return {labels[label]: value for labels, value in self.select(metric, **wanted)}


class Server:
    def __init__(self, process):
        self.process = process
        self.warnings = ""
        while "serving on" not in (line := process.stderr.readline()):
            assert line, self.warnings
            self.warnings += line
        self.address = re.search(r"http://(.*)/", line)[1]
        self.url = f"http://{self.address}"

    def request(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.address, timeout=60)
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            response.body = response.read()
        return response

    def text(self, path, status=200, **headers):
        response = self.request(path, **headers)
        assert response.status == status, response.body
        return response.body.decode()

    def metrics(self):
        return Metrics(self.text("/metrics"))

    def connect(self, data=b""):
        client = socket.create_connection(self.address.rsplit(":", 1), timeout=60)
        client.sendall(data)
        return client

    def begin(self, path):
        """Sends a request, and returns the socket on which the reply will come."""
        return self.connect(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())


def reply_on(client):
    with client, http.client.HTTPResponse(client) as response:
        response.begin()
        response.body = response.read()
    return response


@contextmanager
def serve(*arguments, listen="127.0.0.1:0"):
    """Afterwards the server must stop cleanly, which under ASan also means without a leak."""
    with started(HEAPTALLY, "serve", "--listen", listen, *arguments) as process:
        server = Server(process)
        yield server
        process.terminate()
        server.warnings += process.stderr.read()
        assert process.wait(timeout=60) == 0, server.warnings


def tell(process, *lines):
    for line in lines:
        process.stdin.write(f"{line}\n")
        process.stdin.flush()
        assert process.stdout.readline()


@contextmanager
def worker(output, mode="exact", program=None, prefix=()):
    """tests/programs/serve/worker.c under a plain LD_PRELOAD, as a unit file would start it."""
    settings = [f"LD_PRELOAD={PRELOAD}", f"HEAPTALLY_OUTPUT={output}", f"HEAPTALLY_MODE={mode}"]
    with started(*prefix, "env", *settings, program or build("serve/worker.c")) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield process


def kill(process):
    process.kill()
    process.wait()


@contextmanager
def master(output, **variables):
    """tests/programs/serve/master.c under a plain LD_PRELOAD, in exact mode."""
    variables.update(LD_PRELOAD=PRELOAD, HEAPTALLY_OUTPUT=output, HEAPTALLY_MODE="exact")
    with started(build("serve/master.c"), env=variables) as process:
        assert process.stdout.readline(), process.stderr.read()
        yield process


def order(process, kind, count, size):
    """Has a master start workers, and returns the PID of the last."""
    process.stdin.write(f"{kind} {count} {size}\n")
    process.stdin.flush()
    return int(process.stdout.readline())
