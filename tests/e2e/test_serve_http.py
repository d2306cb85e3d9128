"""Whom `serve` answers, and its limits. Nothing here listens on any address but loopback."""

import os
import select
import time
from contextlib import ExitStack, suppress

import pytest
from serving import reply_on, serve, worker
from support import HEAPTALLY, build, heaptally, record, run, tool, wait_until

pytestmark = pytest.mark.sanitized

ROUTES = ["/", "/metrics", "/report", "/debug/pprof/heap", "/debug/pprof/allocs"]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return record(tmp_path_factory.mktemp("profiles"), build("serve/worker.c"))


@pytest.fixture(scope="module")
def server(profile):
    with serve(profile.parent) as server:
        yield server


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text("s3cret/+=\r\n")
    return tmp_path / "token"


def refusal(*arguments):
    """Inputs are opened before the socket, so with a missing one nothing can come to listen."""
    return heaptally("serve", *arguments, "/missing/directory", status=2).stderr


@pytest.mark.parametrize("address", [":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "[::ffff:0:0]:0"])
def test_other_addresses_need_a_token_or_a_flag(address, token):
    assert "is not a loopback address" in refusal("--listen", address)
    assert "cannot open /missing" in refusal("--listen", address, "--token-file", token)
    assert "cannot open /missing" in refusal("--listen", address, "--no-auth")


@pytest.mark.parametrize("address", ["0", "localhost:0", "127.1.2.3:0", "[::1]:0"])
def test_loopback_needs_neither(address):
    assert "cannot open /missing" in refusal("--listen", address)


@pytest.mark.parametrize("address", ["1x", "localhost", "name.invalid:1", "::1:1", "[:1", ":65536"])
def test_bad_addresses_are_named(address):
    assert f"not '{address}'" in refusal("--listen", address)


@pytest.mark.parametrize("content", ["", " \n", "two words", "a\0b", "é", "x" * 5000])
def test_a_bad_token_never_means_none(token, content):
    token.write_text(content)
    assert "holds no token" in refusal("--token-file", token)


def test_wrong_calls(server, profile, token):
    assert "cannot read the token" in refusal("--token-file", token.parent)
    assert "contradict" in refusal("--token-file", token, "--no-auth")
    assert "1 or more" in refusal("--max-processes", 0)
    for arguments, message in [
        ([], "needs a directory"),
        ([token], "profile"),
        (["--pid", os.getpid()], "is not tracked"),
        (["--listen", server.address, profile], "Address already in use"),
    ]:
        assert message in heaptally("serve", "--listen", 0, *arguments, status=2).stderr


def test_the_token_guards_every_route(profile, token):
    wrong = ["s3cret/+=", "Basic s3cret/+=", "Bearer", "Bearer s3cret", "Bearer s3cret/+=x"]
    with serve(profile, "--token-file", token) as server:
        for path in [*ROUTES, "/nothing"]:
            response = server.request(path)
            assert response.status == 401 and "Bearer" in response.headers["WWW-Authenticate"]
        for header in [*wrong, "Bearer " + "x" * 5000]:
            server.text("/metrics", status=401, Authorization=header)
        for path in ROUTES:
            assert server.request(path, Authorization="bearer s3cret/+=").status == 200


def test_foreign_hosts_are_refused(server):
    for host in ["localhost", "LocalHost:1", "127.0.0.1", "127.9.9.9:80", "[::1]", "[::1]:80"]:
        server.text("/metrics", Host=host)
    foreign = ["a.invalid", "localhost.a.invalid", "127.0.0.1.a.invalid:80", "localhost:1@a", ""]
    for host in [*foreign, "0.0.0.0", "[", "x" * 1000]:
        assert {server.request(path, Host=host).status for path in ROUTES} == {403}


def test_no_path_is_served(server, profile):
    for path in [
        f"/{profile.name}",
        str(profile),
        "/../out.tally",
        "/%2e%2e/",
        "/metrics/",
        "/%ff",
    ]:
        assert "no such page" in server.text(path, status=404)
    for query in [f"process={profile}", f"program={profile.name}", "pid=1"]:
        assert "no process matches" in server.text(f"/report?{query}", status=404)


@pytest.mark.parametrize(
    "query",
    [
        "seconds=0",
        "seconds=-1",
        "seconds=1.5",
        "seconds=3601",
        "seconds",
        "pid=x",
        "pid=" + "9" * 30,
    ]
    + ["pdi=1", "%1b%ff<b>=1", "program=worker%00x", "gc=1&" * 20],
)
def test_bad_queries_get_plain_text(server, query):
    response = server.request(f"/debug/pprof/heap?{query}")
    assert response.status == 400 and response.headers["Content-Type"].startswith("text/plain")
    assert response.body.decode().strip().isprintable()


def test_methods(server):
    assert {server.request("/", method).status for method in ["POST", "PUT", "DELETE"]} == {405}
    response = server.request("/metrics", "HEAD")
    assert (response.status, response.body) == (200, b"")
    assert response.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"


def test_large_and_broken_requests(server):
    for start in [b"GET /", b"GET / HTTP/1.1\r\nLong: ", b"\xff\0 \r\n"]:
        with suppress(ConnectionError):  # The server need not read the rest.
            assert reply_on(server.connect(start + b"x" * 40000 + b"\r\n\r\n")).status >= 400
    endless = b"GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n"
    assert reply_on(server.connect(endless)).status == 200


def has_closed(client, seconds=0):
    return bool(select.select([client], [], [], seconds)[0])


def is_answered(server, path):
    with suppress(ConnectionError):
        return server.request(path).status == 200


def test_connections_are_bounded_in_number_and_time(profile):
    with serve(profile) as server, ExitStack() as stack:
        clients = [stack.enter_context(server.connect(b"GET /")) for _ in range(128)]
        assert not is_answered(server, "/metrics")
        deadline = time.monotonic() + 60
        with suppress(ConnectionError):
            while not has_closed(clients[0], 0.2):
                assert time.monotonic() < deadline, "a byte now and then keeps it open"
                clients[0].send(b"x")
        wait_until(lambda: all(map(has_closed, clients)))
        wait_until(lambda: is_answered(server, "/metrics"))


def test_waiting_requests_are_bounded_and_end_with_their_client_or_the_server(tmp_path):
    with ExitStack() as stack, worker(tmp_path), serve(tmp_path) as server:
        clients = [stack.enter_context(server.begin("/report?seconds=3600")) for _ in range(33)]
        [refused] = wait_until(lambda: list(filter(has_closed, clients)))
        assert reply_on(refused).status == 503
        server.metrics()
        next(client for client in clients if client is not refused).close()
        wait_until(lambda: is_answered(server, "/report?seconds=1"))


def test_other_commands_do_not_pay_for_the_http_library():
    assert "microhttpd" not in run(tool("readelf"), "--dynamic", HEAPTALLY).stdout
