"""What `serve` watches and exports. See also test_serve_http.py and test_prometheus.py."""

import os
import re
import select
import shutil
import time
from contextlib import ExitStack, suppress
from html.parser import HTMLParser
from pathlib import Path

import pytest
from pprof import flat, pprof
from serving import CACHE_BYTES, kill, reply_on, serve, tell, worker
from support import MODES, PRELOAD, build, heaptally, record, report, run, tool, wait_until
from tracked import under_run

pytestmark = pytest.mark.sanitized

UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork"]


def sites(metrics, **wanted):
    return metrics.by("function", "site_live_bytes", **wanted)


@pytest.mark.parametrize("mode", MODES)
def test_metrics_agree_with_the_report(tmp_path, mode):
    with serve(tmp_path) as server, worker(tmp_path, mode) as process:
        tell(process, f"leak {64 << 20}")
        metrics = server.metrics()
        totals = report("--pid", process.pid)["totals"]
    for name in ["live_bytes", "live_blocks", "peak_bytes", "own_bytes"]:
        assert metrics.value(name, program="worker", pid=process.pid) == totals[name] > 0
    for name in ["allocated_bytes", "allocated_blocks"]:
        assert metrics.value(f"{name}_total") == totals[name]
    assert metrics.value("live_error_bytes") == (totals.get("live_bytes_error") or 0)
    assert metrics.value("process_info", mode=mode, state="running") == 1
    assert metrics.value("process_running") == metrics.value("process_complete") == 1
    assert abs(metrics.value("process_start_time_seconds") - time.time()) < 300
    assert (
        metrics.value("site_live_bytes", function="leak_entry", location="worker.c:22") == 64 << 20
    )
    assert metrics.value("site_allocated_bytes_total", function="leak_entry") == 64 << 20


def test_processes_come_and_go_and_their_series_stay(tmp_path):
    (tmp_path / "team").mkdir()
    with serve(tmp_path) as server:
        assert "no profiles yet" in server.text("/")
        with worker(tmp_path) as first, worker(tmp_path / "team") as second:
            tell(first, "leak 1000")
            before = server.metrics()
            tell(first, "leak 2000")
            after = server.metrics()
            assert before.names() == after.names()
            assert sites(after, pid=first.pid) == {"fill_cache": CACHE_BYTES, "leak_entry": 3000}
            assert sites(after, pid=second.pid) == {"fill_cache": CACHE_BYTES}

            tell(first, "leak 4000")
            kill(first)
            ended = server.metrics()
            assert ended.by("pid", "process_running") == {str(first.pid): 0, str(second.pid): 1}
            assert ended.value("process_info", pid=first.pid, state="killed") == 1
            assert sites(ended, pid=first.pid)["leak_entry"] == 7000
            assert "leak_entry" in server.text(f"/report?pid={first.pid}")

            (tmp_path / f"worker.{first.pid}.tally").unlink()
            assert server.metrics().by("pid", "process_running") == {str(second.pid): 1}
    assert server.warnings == ""


def test_series_are_the_same_after_a_restart_and_after_run_finishes_the_profile(tmp_path):
    with under_run(tmp_path / "a.tally", build("serve/worker.c")) as process:
        with serve(tmp_path) as server:
            running = server.metrics()
        with serve(tmp_path, "--pid", process.pid) as server:
            assert server.metrics().names() == running.names()
            process.communicate(timeout=60)
            ended = server.metrics()
    assert ended.by("process", "live_bytes") == running.by("process", "live_bytes")
    assert ended.value("process_info", state="exited") == 1


def test_snapshots_of_a_process_count_once(tmp_path):
    with worker(tmp_path) as process, serve(tmp_path, tmp_path) as server:
        heaptally("snapshot", "--pid", process.pid, "-o", tmp_path / "early.tally")
        tell(process, "leak 1000")
        heaptally("snapshot", "--pid", process.pid, "-o", tmp_path / "late.tally")
        tell(process, "leak 1000")
        assert server.metrics().value("live_bytes") == CACHE_BYTES + 2000
        kill(process)
        assert server.metrics().value("live_bytes") == CACHE_BYTES + 2000
        (tmp_path / f"worker.{process.pid}.tally").unlink()
        assert server.metrics().value("live_bytes") == CACHE_BYTES + 1000
        assert server.metrics().value("process_info", state="snapshot") == 1


def test_counters_never_dip(tmp_path):
    """An earlier snapshot stands in for a reading that missed some counts."""
    early, late = tmp_path / "early.tally", tmp_path / "late.tally"
    with worker(tmp_path) as process:
        for snapshot in [early, late]:
            tell(process, "leak 1000")
            heaptally("snapshot", "--pid", process.pid, "-o", snapshot)
    with serve(late) as server:
        before = server.metrics()
        early.rename(late)
        after = server.metrics()
    assert (sites(before)["leak_entry"], sites(after)["leak_entry"]) == (2000, 1000)
    for name in ["allocated_bytes_total", "allocated_blocks_total", "site_allocated_bytes_total"]:
        assert after.select(name) == before.select(name) != []


def test_labels_and_resets_of_the_api(tmp_path):
    with worker(tmp_path, program=build("serve/tenants.c", PRELOAD)) as process:
        with serve(tmp_path, "--top", 2) as server:
            before = server.metrics()
            tell(process, "reset")
            after = server.metrics()
    assert before.by("label", "label_live_bytes") == {"tenant c": 3000, 'b"\\x0a': 2000}
    assert before.value("allocated_bytes_total") >= 1006000 > after.value("allocated_bytes_total")


def test_instances_of_a_template_that_look_alike_are_one_series(tmp_path):
    with serve(record(tmp_path, build("serve/instances.cpp")), "--top", 1) as server:
        [(labels, value)] = server.metrics().select("site_live_bytes")
    assert labels["function"].startswith("hold<") and value == 8_000_000


def test_a_pid_is_followed_through_exec_and_outlasts_its_file(tmp_path):
    with worker(tmp_path) as process, serve("--pid", process.pid) as server:
        tell(process, "leak 1000")
        before = server.metrics().by("process", "live_bytes")
        tell(process, "exec", "leak 5000")
        after = server.metrics().by("process", "live_bytes")
        assert [*before.values(), *after.values()] == [CACHE_BYTES + 1000, CACHE_BYTES + 5000]
        assert before.keys() != after.keys()
        kill(process)
        for path in tmp_path.iterdir():
            path.unlink()
        assert server.metrics().by("process", "live_bytes") == after


def test_a_profile_in_memory_is_caught_between_requests_and_outlasts_a_kill(tmp_path):
    with worker(tmp_path / "missing/directory") as process, serve("--pid", process.pid) as server:

        def open_files():
            with suppress(FileNotFoundError):
                paths = Path(f"/proc/{server.process.pid}/fd").iterdir()
                return {p.stat().st_ino for p in paths if "memfd" in os.readlink(p)}

        first = wait_until(open_files)
        tell(process, "exec", "leak 1000")
        wait_until(lambda: (open_files() or first) - first)
        kill(process)
        metrics = server.metrics()
    assert metrics.value("process_info", state="killed") == 1
    assert sites(metrics) == {"fill_cache": CACHE_BYTES, "leak_entry": 1000}


def test_names_outlast_the_binary(tmp_path):
    program = shutil.copy(build("serve/worker.c"), tmp_path)
    with worker(tmp_path, program=program) as process, serve(tmp_path) as server:
        server.metrics()
        kill(process)
        os.unlink(program)
        assert sites(server.metrics()) == {"fill_cache": CACHE_BYTES}


def test_containers_with_the_same_pid_stay_apart_and_have_their_own_resident_memory(tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(serve(tmp_path))
        large, _ = [stack.enter_context(worker(tmp_path, prefix=UNSHARE)) for _ in range(2)]
        tell(large, "leak 1000", f"touch {64 << 20}")
        metrics = server.metrics()
    resident = metrics.by("process", "resident_bytes", pid=1)
    live = metrics.by("process", "live_bytes", pid=1)
    found = {live[key] - CACHE_BYTES: resident[key] > 64 << 20 for key in live}
    assert found == {1000: True, 0: False}


def test_a_binary_that_exists_only_in_a_container_gives_names(tmp_path):
    (tmp_path / "private").mkdir()
    script = f'mount -t tmpfs none "$0" && cp {build("serve/worker.c")} "$0" && exec "$@"'
    container = [*UNSHARE, "--mount", "sh", "-c", script, tmp_path / "private"]
    with worker(tmp_path, program=tmp_path / "private/worker", prefix=container):
        with serve(tmp_path) as server:
            assert sites(server.metrics(), pid=1) == {"fill_cache": CACHE_BYTES}


def test_sites_are_bounded_and_keep_their_place_in_a_close_race(tmp_path):
    with worker(tmp_path) as process, serve(tmp_path, "--top", 3) as server:
        tell(process, "hold 0 4000", "hold 1 1000", "hold 2 900", "hold 3 10")
        assert list(sites(server.metrics())) == ["fill_cache", "hold_0", "hold_1"]
        tell(process, "hold 2 200")
        assert list(sites(server.metrics())) == ["fill_cache", "hold_0", "hold_1"]
        tell(process, "hold 2 200")
        assert sites(server.metrics()) == {
            "fill_cache": CACHE_BYTES,
            "hold_0": 4000,
            "hold_2": 1300,
        }


def test_threads_are_summed_by_name(tmp_path):
    with worker(tmp_path) as process, serve(tmp_path, "--top", 2) as server:
        tell(process, "thread lone", "thread pool", "thread pool")
        threads = server.metrics().by("thread", "thread_live_bytes")
    assert threads.keys() == {"worker", "pool"} and threads["pool"] == 1000


def test_ignore_moves_the_blame(tmp_path):
    with worker(tmp_path), serve(tmp_path, "--ignore", "fill_*") as server:
        assert sites(server.metrics()) == {"main": CACHE_BYTES}


def test_processes_are_bounded_and_stay_available(tmp_path):
    with ExitStack() as stack:
        dead, *running = [stack.enter_context(worker(tmp_path)) for _ in range(4)]
        kill(dead)
        server = stack.enter_context(serve(tmp_path, "--max-processes", 2))
        metrics = server.metrics()
        assert list(metrics.by("pid", "live_bytes")) == [str(running[0].pid), str(dead.pid)]
        assert metrics.value("serve_processes") == 4
        assert metrics.value("serve_omitted_processes") == 2
        assert "fill_cache" in server.text(f"/report?pid={running[2].pid}")
        assert "3 processes match" in server.text("/debug/pprof/heap", status=400)


def test_ended_processes_leave_the_metrics_but_stay_available(tmp_path):
    with worker(tmp_path) as process, serve(tmp_path, "--keep-ended", "100ms") as server:
        kill(process)
        wait_until(lambda: not server.metrics().select("live_bytes"))
        assert server.metrics().value("serve_omitted_processes") == 0
        assert "killed" in server.text("/")
        assert "fill_cache" in server.text("/report")


def test_bad_files_are_skipped_counted_and_reported_once(tmp_path):
    good = record(tmp_path, build("serve/worker.c"))
    watched = tmp_path / "watched"
    watched.mkdir()
    content = good.read_bytes()
    bad = {"empty": b"", "text": b"hello" * 100, "cut": content[:100]}
    bad["damaged"] = content[:-200] + bytes(200)
    for name, data in bad.items():
        (watched / f"{name}.tally").write_bytes(data)
    os.mkfifo(watched / "fifo.tally")
    (watched / "folder.tally").mkdir()
    (watched / "link.tally").symlink_to(good)
    (watched / "notes.txt").write_text("not a profile, and not meant as one")
    with worker(watched) as process, serve(watched) as server:
        for _ in range(2):
            metrics = server.metrics()
            assert metrics.by("pid", "live_bytes") == {str(process.pid): CACHE_BYTES}
            assert (metrics.value("serve_skipped_files"), metrics.value("serve_processes")) == (
                7,
                1,
            )
        assert "7 files skipped" in server.text("/")
        (watched / "damaged.tally").write_bytes(content)
        (watched / "empty.tally").unlink()
        metrics = server.metrics()
        assert (metrics.value("serve_skipped_files"), metrics.value("serve_processes")) == (5, 2)
    assert len(server.warnings.splitlines()) == 7


def test_a_directory_may_vanish_and_return(tmp_path):
    with serve(tmp_path) as server:
        tmp_path.rmdir()
        assert server.metrics().value("serve_skipped_files") == 1
        tmp_path.mkdir()
        with worker(tmp_path):
            metrics = server.metrics()
    assert (metrics.value("serve_skipped_files"), metrics.value("serve_processes")) == (0, 1)
    assert f"cannot list {tmp_path}" in server.warnings


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [dict(attributes)["href"]] if tag == "a" else []

    def handle_data(self, data):
        self.text += data


def test_hostile_names_stay_text(tmp_path):
    name = '<img src=x>&lt;"} 1\n\\\udcff'
    shown = '<img src=x>&lt;"} 1?\\\\xff'
    program = shutil.copy(build("exports/hostile.c", compiler="clang"), tmp_path / name)
    record(tmp_path, program)
    (tmp_path / "<script>.tally").touch()
    with serve(tmp_path) as server:
        metrics, page = server.metrics(), Page(server.text("/"))
        assert all(server.request(f"/{link}").status == 200 for link in page.links)
        assert "<img src=x" not in re.sub(
            r"<script.*?</script>", "", server.text("/report"), 0, re.S
        )
    run(tool("promtool"), "check", "metrics", input=metrics.text)
    assert metrics.by("program", "live_bytes") == {shown: 6000}
    assert metrics.by("thread", "thread_live_bytes") == {"<b>a;\\x0a\\xff</b>": 6000}
    assert sorted(sites(metrics).values()) == [1000, 2000, 3000]
    assert not page.tags & {"img", "script", "b", "svg"} and len(page.links) == 4
    assert shown in page.text and "<script>.tally" in page.text


def test_the_page_quotes_no_source(tmp_path):
    with serve(record(tmp_path, build("serve/worker.c"))) as server:
        assert "HOLDER(fill_cache)" not in server.text("/report")
    page = heaptally("report", "--format", "html", tmp_path / "out.tally").stdout
    assert "HOLDER(fill_cache)" in page


def test_go_tool_pprof_fetches_picks_and_merges(tmp_path):
    other = shutil.copy(build("serve/worker.c"), tmp_path / "other")
    with ExitStack() as stack:
        server = stack.enter_context(serve(tmp_path))
        first, second, dead = [stack.enter_context(worker(tmp_path)) for _ in range(3)]
        third = stack.enter_context(worker(tmp_path, program=other))
        for process, leaked in [(first, 1000), (second, 2000), (third, 4000), (dead, 8000)]:
            tell(process, f"leak {leaked}")
        kill(dead)
        [identifier] = server.metrics().by("process", "live_bytes", pid=second.pid)
        heap = f"{server.url}/debug/pprof/heap"
        for query, leaked in [
            ("", 7000),
            ("?program=worker&gc=1", 3000),
            (f"?pid={first.pid}", 1000),
            (f"?process={identifier}", 2000),
            (f"?pid={dead.pid}", 8000),
        ]:
            assert flat(heap + query)["leak_entry"] == leaked
        assert "Type: inuse_space" in pprof(heap, "-top")
        assert "Type: alloc_space" in pprof(f"{server.url}/debug/pprof/allocs", "-top")
        assert "pick one with pid=PID" in pprof(heap, "-top", "-seconds=1", fails=True)


def leak_during_a_second(server, process, path):
    """Leaks and scrapes until the reply comes. Gives the bytes leaked and the reported change."""
    leaked = 0
    with server.begin("/debug/pprof/allocs?seconds=1") as client:
        while not select.select([client], [], [], 0.02)[0]:
            tell(process, "leak 1000")
            leaked += 1000
            server.metrics()
        path.write_bytes(reply_on(client).body)
    change = flat(path)
    return change and (leaked, change)  # A busy machine may let the second pass idle.


def test_seconds_gives_the_change_and_holds_up_nothing(tmp_path):
    with worker(tmp_path) as process, serve(tmp_path) as server:
        tell(process, "leak 1")
        with server.begin("/debug/pprof/heap?seconds=3600") as patient:
            path = tmp_path / "change.pb.gz"
            leaked, change = wait_until(lambda: leak_during_a_second(server, process, path))
            assert "fill_cache" in server.text("/report")
            assert not select.select([patient], [], [], 0)[0]
        assert "accounting for 0," in pprof(f"{server.url}/debug/pprof/heap", "-top", "-seconds=1")
    assert "fill_cache" not in change
    assert 0 < change["leak_entry"] <= leaked and change["leak_entry"] % 1000 == 0
