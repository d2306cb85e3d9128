"""What `heaptally attach` records, in programs of every kind."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from attaching import (
    AGENT,
    assert_one_work,
    attached,
    attaching,
    await_ready,
    live_at,
    plugin,
    proc,
    refusal,
    service,
    target,
    tell,
    visit,
)
from redis_server import redis_server
from support import BUILD, HEAPTALLY, build, heaptally, report, started, wait_until
from tracked import is_finished

pytestmark = pytest.mark.sanitized

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
CONTAINER = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--net"]


@pytest.fixture
def profile(tmp_path):
    return tmp_path / "out.tally"


def record_work(process, profile, line="work", pid=None, **options):
    with attached(pid or process.pid, profile, **options):
        tell(process, line)
    return report(profile)


def test_a_profile_covers_the_time_since_attaching(profile):
    with target(service()) as process:
        with attached(process.pid, profile) as command:
            tell(process, "work")  # It frees 100 earlier blocks too.
        tell(process, "work")
    assert "was tracked for" in command.summary and "leak" in command.summary
    assert "Counts start at the attach" in command.summary
    assert is_finished(profile) and profile.stat().st_mode & 0o777 == 0o600
    document = report(profile)
    assert_one_work(document)
    assert document["totals"]["allocated_blocks"] == 110
    process = document["process"]
    assert (process["counted_since"], process["state"]) == ("attach", "running")
    assert process["detached"] and process["complete"]


@pytest.mark.parametrize(
    "flags",
    [
        "-fno-plt",
        "-Wl,-z,relro,-z,now",
        "-Wl,-z,lazy,-z,norelro",
        "-fno-pie -no-pie",
        "-fno-pie -no-pie -fno-plt -Wl,-z,now",
        "-fno-asynchronous-unwind-tables -Wl,--hash-style=sysv,-z,noseparate-code",
    ],
)
def test_every_way_of_linking(profile, flags):
    with target(service(*flags.split())) as process:
        assert_one_work(record_work(process, profile))  # Some calls have yet to be bound.
        assert_one_work(record_work(process, profile))


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_the_programs_allocator_still_serves(profile, allocator):
    with target(service(), env={"LD_PRELOAD": allocator}) as process:
        assert allocator in proc(process.pid, "maps")
        document = record_work(process, profile)
        assert live_at(document, "leak") == (100, 100_000)
        assert live_at(document, "use_the_family") == (7, 2800)
        with attached(process.pid, profile):
            tell(process, f"deepbind {plugin()}")  # It takes libc's malloc and free instead.
        tell(process, "close")


@pytest.mark.parametrize(
    "source, allocator",
    [("boxes.rs", ""), ("objects.cpp", "")] + [("objects.cpp", name) for name in ALLOCATORS],
)
def test_rust_and_cxx(profile, source, allocator):
    with target(build(f"attach/{source}"), env={"LD_PRELOAD": allocator}) as process:
        document = record_work(process, profile)
    function = "boxes::make_objects" if source.endswith(".rs") else "make_objects"
    assert live_at(document, function) == (40, 10_000)


def test_each_round_has_its_own_options(profile):
    with target(service(), env={"HEAPTALLY_MODE": "sample", "HEAPTALLY_MIN_SIZE": "1G"}) as process:
        for _ in range(2):
            visit(process.pid, profile)
            assert report(profile)["process"]["mode"] == "count"
            counted = record_work(process, profile, mode="count")
            assert counted["totals"]["live_bytes"] == 102_810
            with attached(process.pid, profile, "--interval", "2k", "--seed", "1", mode="sample"):
                for _ in range(10):
                    tell(process, "work")
            assert report(profile)["totals"]["live_bytes"] == pytest.approx(1_028_100, rel=0.2)
            assert_one_work(record_work(process, profile))


@pytest.mark.parametrize("flags", [[], ["-fno-plt", "-Wl,-z,now"]])
def test_libraries_that_come_and_go(profile, flags):
    # Only the program's own run path leads to it, so dlopen must see its real caller.
    library = plugin(*flags)
    program = service(f"-Wl,--enable-new-dtags,-rpath,{library.parent}")
    with target(program) as process:
        document = record_work(process, profile, f"open {library.name}")
        assert live_at(document, "plugin_start") == (1, 111)
        assert live_at(document, "plugin_work") == (1, 2222)
        with attached(process.pid, profile):
            tell(process, "close")
            tell(process, f"open {library.name}")
            tell(process, "close")
        assert library.name not in proc(process.pid, "maps")
        assert live_at(report(profile), "plugin_start") == (0, 0)
        assert live_at(report(profile), "plugin_work") == (1, 2222)


def test_other_commands_work_meanwhile(profile, tmp_path):
    with target(service()) as process:
        with attached(process.pid, profile):
            tell(process, "work")
            assert_one_work(report("--pid", process.pid))
            heaptally("snapshot", "--pid", process.pid, "-o", tmp_path / "now.tally")
            assert_one_work(report(tmp_path / "now.tally"))
            with started(HEAPTALLY, "top", "--pid", process.pid) as top:
                assert any("leak" in line for line in top.stdout)
            assert f"top --pid {process.pid}" in refusal(process.pid, tmp_path)
            tell(process, "work")
        assert live_at(report(profile), "leak") == (200, 200_000)
        assert "is not tracked;" in heaptally("report", "--pid", process.pid, status=2).stderr


def test_default_names_keep_earlier_profiles(tmp_path):
    with target(service()) as process:
        for _ in range(2):
            heaptally("attach", "--pid", process.pid, "--for", "1ms", cwd=tmp_path)
        visit(process.pid, tmp_path / "of-%p.tally")
        names = {f"service.{process.pid}{end}.tally" for end in ["", ".2"]}
        assert {path.name for path in tmp_path.iterdir()} == {*names, f"of-{process.pid}.tally"}


@pytest.mark.parametrize(
    "line, state, code",
    [
        ("exit", "exited", 3),
        ("_exit", "exited", 4),
        ("exec", "replaced", None),
        ("", "killed", None),
    ],
)
def test_it_ends_with_the_program(profile, line, state, code):
    with target(service()) as process, attaching(process.pid, profile, "--mode=exact") as command:
        tell(process, "work")
        time.sleep(0.1)  # Idle time counts too.
        if line:
            print(line, file=process.stdin, flush=True)
        else:
            process.kill()
        assert command.wait(timeout=60) == 0
        assert "warning" not in command.stderr.read()
    document = report(profile)
    assert is_finished(profile) and live_at(document, "leak") == (100, 100_000)
    assert (document["process"]["state"], document["process"]["exit_code"]) == (state, code)
    assert document["process"]["duration_ms"] >= 100


def test_children_are_left_out_but_can_be_attached_to(profile, tmp_path):
    with target(service()) as process:
        with attached(process.pid, profile):
            tell(process, "child")
            tell(process, "become-child")
            child = int(proc(process.pid, f"task/{process.pid}/children"))
            assert_one_work(record_work(process, tmp_path / "child.tally", pid=child))
        assert report(profile)["totals"]["allocated_blocks"] == 0
        assert len(list(tmp_path.iterdir())) == 2


def test_a_process_whose_first_thread_has_ended(profile):
    with target(service(), "without-main") as process:
        wait_until(lambda: "State:\tZ" in proc(process.pid, "status"))
        assert record_work(process, profile)["totals"]["live_bytes"] == 102_810


def test_a_process_that_is_only_starting(profile):
    for _ in range(10):
        with started("sh", "-c", f"exec {service()}") as process:
            heaptally("attach", "-q", "--pid", process.pid, "--for", "1ms", "-o", profile)
            await_ready(process)
            tell(process, "work")


def test_a_process_whose_libc_was_upgraded(profile, tmp_path):
    with target(service()) as process:
        libc = next(word for word in proc(process.pid, "maps").split() if "/libc.so" in word)
    shutil.copy(libc, tmp_path)
    with target(service(), env={"LD_LIBRARY_PATH": tmp_path}) as process:
        (tmp_path / "libc.so.6").unlink()
        (tmp_path / "libc.so.6").write_text("the next version")
        for _ in range(2):
            assert record_work(process, profile)["totals"]["live_bytes"] == 102_810


def test_a_container_that_sees_neither_heaptally_nor_the_output(profile, tmp_path):
    script = """mount -t tmpfs none "$1" && cp "$3" "$1/app" && mount -t tmpfs none "$2" &&
        mount -t proc none /proc && exec "$1/app" """
    with target(
        *CONTAINER, "sh", "-c", script, "sh", tmp_path, BUILD / "lib", service()
    ) as process:
        pid = int(proc(process.pid, f"task/{process.pid}/children"))
        for _ in range(2):
            with attached(pid, profile):
                tell(process, "work")
                assert_one_work(report("--pid", pid))
            assert_one_work(report(profile))
        assert f"memfd:{AGENT}" in proc(pid, "maps")
        assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"]

        # Its program goes with it.
        with attaching(pid, profile, "--mode", "exact") as command:
            tell(process, "work")
            command.send_signal(signal.SIGSTOP)
            os.kill(pid, signal.SIGKILL)
            process.wait(timeout=60)
            command.send_signal(signal.SIGCONT)
            assert command.wait(timeout=60) == 0
        assert_one_work(report(profile))


def test_a_root_without_proc_or_the_agent(profile, tmp_path):
    (tmp_path / "jail").mkdir()
    with target("unshare", "--map-root-user", service()) as process:
        tell(process, f"chroot {tmp_path}/jail")
        message = refusal(process.pid, tmp_path)
        assert "cannot load the agent (cannot open shared object" in message
        tell(process, "work")
        # The way out that the message names.
        inside = Path(f"{tmp_path}/jail{BUILD.resolve()}/lib")
        inside.mkdir(parents=True)
        shutil.copy(BUILD / "lib" / AGENT, inside)
        assert record_work(process, profile)["totals"]["live_bytes"] == 102_810


def test_a_daemon_that_has_dropped_its_rights(profile):
    with target(service()) as process:
        tell(process, f"setuid {os.geteuid() or 65534}")
        assert_one_work(record_work(process, profile))


def test_redis_under_load(tmp_path, profile):
    with redis_server(tmp_path) as redis:
        load = redis.benchmark_command("-l", "-c", 10, "-n", 10**9, "INCR", "counter")
        with started(*load) as benchmark:
            wait_until(lambda: redis.call("GET", "counter"))
            for mode in ["exact", "count", "sample"] * 2:
                visit(redis.pid, profile, "--mode", mode, duration="50ms")
            with attached(redis.pid, profile):
                redis.call("BGSAVE")
                redis.benchmark("-n", 2000, "-r", 10**9, "-d", 1000, "-t", "set")
            assert benchmark.poll() is None  # It would end at an error or a lost connection.
        info = redis.info()
        assert (info["total_error_replies"], info["rejected_connections"]) == ("0", "0")
        wait_until(lambda: redis.info()["rdb_bgsave_in_progress"] == "0")
        assert redis.info()["rdb_last_bgsave_status"] == "ok"
        assert redis.shut_down()[0] == 0
    assert 2_000_000 < report(profile)["totals"]["live_bytes"] < 4_000_000
