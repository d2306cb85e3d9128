"""States, trees and names are right on any file system, in namespaces, and under any clock."""

import json
import re
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from attaching import target, tell
from serving import Server
from support import HEAPTALLY, PRELOAD, ROOT, build, heaptally, report, run, started
from support import sum_at, tool, wait_until

MOUNTS = {
    "overlayfs": "mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work top",
    "tmpfs": "mount -t tmpfs none top",
    "disk": "mount --bind upper top",
}
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc"]
AS_ROOT = ["unshare", "--map-root-user"]
PLACES = pytest.mark.parametrize("place", [[], OWN_PIDS], ids=["beside", "own-pids"])
ON_OVERLAY = pytest.mark.parametrize("box", ["overlayfs"], indirect=True)


def tenant():
    return build("containers/tenant.c")


class Box:
    """A mount namespace with a file system at `top`."""

    def __init__(self, pid, directory):
        self.enter = ["nsenter", "-t", pid, "--user", "--mount", "--preserve-credentials"]
        self.top, self.upper = directory / "top", directory / "upper"
        self.profile = self.top / "p.tally"

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def report(self, *place, profile=None):
        command = [HEAPTALLY, "report", "--format", "json", "-n", "0", profile or self.profile]
        return json.loads(self.run(*place, *command).stdout)

    def state(self, *place, **options):
        return self.report(*place, **options)["process"]["state"]

    def states(self):
        """As a reader sees it that sees the process, and one that does not."""
        return {self.state(), self.state(*OWN_PIDS)}

    def tenant(self, *place, profile=None):
        settings = [f"LD_PRELOAD={PRELOAD}", f"HEAPTALLY_OUTPUT={profile or self.profile}"]
        return target(*self.enter, *place, "env", *settings, "HEAPTALLY_MODE=exact", tenant())


@pytest.fixture(params=MOUNTS)
def box(request, tmp_path):
    for name in "lower", "upper", "work", "top":
        (tmp_path / name).mkdir()
    script = f"{MOUNTS[request.param]} && echo ready && cat"
    with target(*AS_ROOT, "--mount", "sh", "-c", script, cwd=tmp_path) as holder:
        yield Box(holder.pid, tmp_path)


def end(process, line=None):
    process.stdin.write(f"{line}\n" if line else "")
    process.stdin.close()
    process.wait(60)


@PLACES
@pytest.mark.parametrize("ending, state", [(None, "exited"), ("die", "killed")])
def test_running_and_ended(box, place, ending, state):
    with box.tenant(*place) as process:
        assert box.states() == {"running"}
        tell(process, "fork")
        end(process, ending)
        wait_until(lambda: box.states() == {state})
        assert sum_at(box.report(), "hold_first", "live_bytes") == 5000


@ON_OVERLAY
@PLACES
def test_a_daemon_that_closes_every_descriptor(box, place):
    with box.tenant(*place) as process:
        tell(process, "close")
        assert box.state() == box.state(profile=box.upper / "p.tally") == "running"
        assert (
            "still running"
            in box.run(HEAPTALLY, "snapshot", box.profile, "-o", box.profile, status=2).stderr
        )
        box.run("cp", box.profile, box.top / "copy.tally")
        assert box.state(profile=box.top / "copy.tally") == "killed"
        wait_until(lambda: tell(process, "churn") or box.states() == {"running"})
        end(process, "die")
        assert box.states() == {box.state(profile=box.upper / "p.tally")} == {"killed"}


def test_a_child_that_inherits_the_lock_is_not_taken_for_its_parent(box):
    with box.tenant() as process:
        for line in "clone", "exec", "clone":
            tell(process, line)
        end(process, "die")
        last = box.report()["process"]
        assert (last["command"], last["state"]) == (["again"], "killed")


def test_the_stored_sample_keeps_its_meaning(box):
    contents = bytearray((ROOT / "tests/samples/v1-unfinished.tally").read_bytes())
    contents[128 + 12] = 1  # Its state: running.
    (box.top.parent / "old").write_bytes(contents)
    box.run("cp", box.top.parent / "old", box.profile)
    assert box.states() == {"killed"}


def test_run_leaves_a_daemon_its_profile(box):
    script = f"exec 3<&0; {tenant()} <&3 & until [ -e {box.top}/go ]; do sleep .02; done"
    command = [*box.enter, HEAPTALLY, "run", "-o", box.top, "--", "sh", "-c", script]
    with target(*command) as process:
        tell(process, "close")
        box.run("touch", box.top / "go")
        assert process.wait(60) == 0
        tell(process, "hold")
        (profile,) = box.run("sh", "-c", f"ls {box.top}/tenant.*").stdout.split()
        document = box.report(profile=profile)
        assert document["process"]["state"] == "running"
        assert sum_at(document, "hold_more", "live_bytes") == 1000


@pytest.mark.parametrize("ending, state", [(None, "exited"), ("die", "killed")])
def test_attach_follows_the_process_to_its_end(box, ending, state):
    with target(*box.enter, tenant()) as process:
        flags = ["--pid", process.pid, "--mode", "exact", "-o", box.profile]
        with started(*box.enter, HEAPTALLY, "attach", *flags) as attach:
            assert "attached to" in attach.stderr.readline()
            assert box.state() == "running"
            tell(process, "hold")
            assert "hold_more" in box.run(HEAPTALLY, "report", "--pid", process.pid).stdout
            assert attach.poll() is None
            end(process, ending)
            assert attach.wait(60) == 0
    assert box.state() == state
    assert sum_at(box.report(), "hold_more", "live_bytes") == 1000


@contextmanager
def serving(box, *flags, place=()):
    command = [HEAPTALLY, "serve", "--listen", "127.0.0.1:0", *flags, box.top]
    with started(*box.enter, *place, *command) as process:
        yield Server(process)


@PLACES
def test_top_and_serve_follow_a_daemon(box, place):
    with box.tenant(*place) as process, serving(box) as server:
        tell(process, "close")
        command = [HEAPTALLY, "top", "--format", "json", "--every", "50ms", box.profile]
        with started(*box.enter, *command) as top:
            for _ in range(3):
                assert '"running"' in top.stdout.readline()
            assert 'state="running"' in server.text("/metrics")
            end(process, "die")
            assert '"killed"' in top.stdout.readlines()[-1]
        assert 'state="killed"' in server.text("/metrics")


@PLACES
def test_keep_files_spares_what_runs(box, place):
    with box.tenant(*place, profile=box.top / "dead.tally") as process:
        end(process, "die")
    with box.tenant(*place) as process:
        tell(process, "close")
        with serving(box, "--keep-files", 0):
            wait_until(lambda: box.run("ls", "-A", box.top).stdout == "p.tally\n")


@ON_OVERLAY
def test_keep_files_spares_what_may_run_out_of_its_sight(box):
    with box.tenant(profile=box.top / "dead.tally") as process:
        end(process)
    with box.tenant() as process:
        tell(process, "close")
        with serving(box, "--keep-files", 0, place=OWN_PIDS) as server:
            wait_until(lambda: server.metrics().value("serve_deleted_files_total"))
            assert box.run("ls", "-A", box.top).stdout == "p.tally\n"


def tree_of(summary):
    """The programs of a summary's process tree, each with its depth."""
    lines = re.findall(r"^ +[\d.]+ \w+  ([│├└ ]*)(\S+)  pid", summary, re.M)
    return sorted((len(indent) // 2, program) for indent, program in lines)


def test_the_tree_crosses_pid_namespaces(tmp_path):
    for name in "first", "second":
        shutil.copy(tool("dash"), tmp_path / name)
    box = " ".join([*AS_ROOT, *OWN_PIDS[1:]])
    script = f"{box} ./first -c 'exec ./second -c :'; {box} ls; :"
    summary = heaptally("run", "-o", ".", "--", "sh", "-c", script, cwd=tmp_path).stderr
    first_box = [(1, "unshare"), (2, "first"), (3, "second")]
    second_box = [(1, "unshare"), (2, "ls")]
    assert tree_of(summary) == sorted([(0, "sh"), *first_box, *second_box])


@pytest.mark.parametrize("place", [[], OWN_PIDS[1:]], ids=["beside", "own-pids"])
@pytest.mark.parametrize("outside", ["another file", "no file"])
def test_names_in_a_mount_namespace(tmp_path, place, outside):
    app, profile = tmp_path / "root/app", tmp_path / "p.tally"
    app.parent.mkdir()
    if outside == "another file":
        shutil.copy(build("cli/hold.c"), app)
    script = f"mount -t tmpfs none {app.parent} && cp {tenant()} {app} && "
    script += f"LD_PRELOAD={PRELOAD} HEAPTALLY_OUTPUT={profile} HEAPTALLY_MODE=exact exec {app}"
    with target(*AS_ROOT, "--mount", *place, "sh", "-c", script) as process:
        assert sum_at(report(profile), "hold_first", "live_bytes") == 5000
        end(process)
    result = heaptally("report", profile)
    text = result.stdout + result.stderr
    assert "as in a container" in text and not re.search("rebuilt|deleted", text)
    assert sum_at(report("--symbols", tenant().parent, profile), "hold_first", "live_bytes") == 5000


def faked(setting):
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    return f"FAKETIME='{setting}' LD_PRELOAD=$LD_PRELOAD:{library} exec"


def shifted(seconds):
    return f"exec {' '.join(AS_ROOT)} --time --monotonic={seconds}"


CLOCKS = [(faked, "-15d"), (faked, "+15d"), (faked, "2001-01-01 00:00:00"), (faked, "+0 x100000")]
CLOCKS += [(shifted, 1_000_000), (shifted, -1)]


@pytest.mark.parametrize("change, amount", CLOCKS)
def test_a_program_with_another_clock(tmp_path, change, amount):
    profile, script = tmp_path / "p.tally", f"{change(amount)} {tenant()}"
    with target(HEAPTALLY, "run", "-o", profile, "--", "sh", "-c", script) as process:
        tell(process, "churn")
        running = report(profile)["process"]
        end(process, "die")
        summary = process.stderr.read()
    assert process.returncode == -signal.SIGKILL and "not tracked" not in summary
    ended = report(profile)["process"]
    assert (ended["command"], ended["state"]) == ([str(tenant())], "killed")
    assert 0 < running["duration_ms"] <= ended["duration_ms"] < 200_000
    assert tree_of(summary)[0] == (0, "sh") and tree_of(summary)[-1][1] == "tenant"


@pytest.mark.parametrize("setting", ["-15d", "+15d"])
def test_run_itself_with_another_clock(tmp_path, setting):
    script = f"{faked(setting)} {HEAPTALLY} run -q -o p.tally -- sh -c 'exec {tenant()}'"
    assert run("sh", "-c", script, input="die\n", cwd=tmp_path, status=-9).stderr == ""
    process = report(tmp_path / "p.tally")["process"]
    assert process["command"] == [str(tenant())] and process["duration_ms"] < 200_000
