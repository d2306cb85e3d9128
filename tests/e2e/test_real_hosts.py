"""Real programs give the same output and status in every mode as without heaptally."""

import os
import shutil
import signal
import socket
import urllib.request

import pytest
from redis_server import redis_server
from support import (
    HEAPTALLY,
    MODES,
    PROGRAMS,
    free_port,
    heaptally,
    report,
    run,
    started,
    tool,
    wait_until,
)
from tracked import end, is_finished

PYTHON = """
import json, multiprocessing, concurrent.futures as futures
def work(n):
    return len(json.dumps([{"key": str(i) * 200} for i in range(n)]))
with futures.ThreadPoolExecutor(4) as threads, multiprocessing.Pool(2) as pool:
    print(list(threads.map(work, range(1000, 1008))), pool.map(work, range(2000, 2004)))
raise SystemExit(3)
"""
NODE = """
const hot = (n) => Buffer.alloc(10000 + n, n).reduce((sum, byte) => sum + byte, 0);
let total = 0;
for (let n = 0; n < 500; n++) total += hot(n);
require("zlib").gzip(Buffer.alloc(1 << 20), (_, packed) => console.log(total, packed.length));
process.exitCode = 3;
"""
GIT = """
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_DATE="@0 +0000" GIT_COMMITTER_DATE="@0 +0000"
git init -q -b main . && seq 200000 >numbers && git add numbers
git -c user.name=test -c user.email=test@localhost commit -qm first
git repack -adq && git log --stat && git diff --exit-code --shortstat $(git mktree </dev/null) HEAD
"""
MAKEFILE = f"""
VPATH = {PROGRAMS}/cli
CFLAGS = -O1 -D_GNU_SOURCE -I{PROGRAMS}
all: hold service prefork
\t@cksum $^
"""
RUSTC = """
echo 'fn main() { println!("{:?}", (1..5).collect::<Vec<u8>>()); }' >main.rs
rustc -C codegen-units=2 main.rs && ./main
"""
# The command, and a program of its tree that must have been seen to allocate a megabyte.
BATCH_HOSTS = {
    "python": (["/usr/bin/python3", "-c", PYTHON], "python3"),
    "node": (["node", "-e", NODE], "node"),
    "git": (["sh", "-c", GIT], "git"),
    "gcc": (["make", "-s", "-j3"], "cc1"),
    "rustc": (["sh", "-c", RUSTC], "rustc"),
}


def tracked(directory, mode):
    return [HEAPTALLY, "run", "-q", "--mode", mode, "--interval", "16k", "-o", directory, "--"]


def headers_in(directory, program):
    """The reports of one program's profiles, without their stacks."""
    assert all(is_finished(path) for path in directory.glob("*.tally"))
    return [report(path, "-n", "1") for path in directory.glob(f"{program}*.tally")]


@pytest.mark.parametrize("host", BATCH_HOSTS)
def test_a_batch_program(tmp_path, host):
    command, program = BATCH_HOSTS[host]
    work = tmp_path / "work"

    def outcome(*launcher):
        work.mkdir()
        (work / "Makefile").write_text(MAKEFILE)
        result = run(*launcher, *command, cwd=work, status=None, timeout=300)
        shutil.rmtree(work)
        return result.returncode, result.stdout, result.stderr

    bare = outcome()
    assert bare[1] and not bare[2]
    for mode in MODES:
        (tmp_path / mode).mkdir()
        assert outcome(*tracked(tmp_path / mode, mode)) == bare
        documents = headers_in(tmp_path / mode, program)
        assert all(each["process"]["complete"] for each in documents)
        assert max(each["totals"]["allocated_bytes"] for each in documents) > 1 << 20


@pytest.mark.parametrize("mode", MODES)
def test_redis_under_load_with_bgsave(tmp_path, mode):
    with redis_server(tmp_path, *tracked(tmp_path, mode)) as redis:
        redis.benchmark("-t", "set,lpush,incr", "-n", 10000, "-r", 100000, "-d", 500, "-P", 50)
        assert redis.call("BGSAVE") == "Background saving started"
        redis.benchmark("-t", "lpush", "-n", 2000, "-d", 500, "-P", 50)
        wait_until(lambda: redis.info()["rdb_bgsave_in_progress"] == "0")
        info = redis.info()
        assert info["rdb_last_bgsave_status"] == "ok" and redis.call("LLEN", "mylist") == "12000"
        # redis counts its blocks as jemalloc rounds them up.
        live_bytes = report("--pid", redis.pid)["totals"]["live_bytes"]
        assert 0.7 < live_bytes / int(info["used_memory"]) < 1.2
        assert "jemalloc" in info["mem_allocator"]
        assert redis.shut_down() == (0, "")
    assert "RDB looks OK" in run(tool("redis-check-rdb"), tmp_path / "dump.rdb").stdout
    assert [each["process"]["complete"] for each in headers_in(tmp_path, "redis")] == [True] * 2


NGINX = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp;  proxy_temp_path temp;  fastcgi_temp_path temp;
    uwsgi_temp_path temp;  scgi_temp_path temp;
    server { listen 127.0.0.1:PORT; return 200 "$pid $uri"; }
}
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("mode", MODES)
def test_nginx_with_workers_that_drop_their_rights(tmp_path, mode):
    port = free_port()
    profiles = tmp_path / "profiles"
    profiles.mkdir(mode=0o700)
    (tmp_path / "nginx.conf").write_text(NGINX.replace("PORT", str(port)))
    nginx = [tool("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    client = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    # Only root can drop its rights. Anyone else becomes root among their subordinate user IDs.
    as_root = [] if os.getuid() == 0 else [tool("unshare"), "--map-auto", "--map-root-user"]
    with started(*as_root, *tracked(profiles, mode), *nginx) as process:
        wait_until(lambda: is_listening(port))
        for number in range(50):
            with client.open(f"http://127.0.0.1:{port}/{number}", timeout=30) as response:
                worker, path = response.read().decode().split()
            assert path == f"/{number}"
        assert f"Uid:\t{os.getuid()}\t" not in open(f"/proc/{worker}/status").read()
        wait_until(lambda: len(os.listdir(profiles)) == 3)
        heaptally("top", profiles / f"nginx.{worker}.tally", "--every", "1ms", "--count", 1)
        process.send_signal(signal.SIGQUIT)
        assert end(process) == (0, "")
    documents = headers_in(profiles, "nginx")
    assert [each["process"]["state"] for each in documents] == ["exited"] * 3
    assert all(each["totals"]["allocated_bytes"] > 100_000 for each in documents)
