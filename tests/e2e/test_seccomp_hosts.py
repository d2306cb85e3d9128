"""Real programs that confine themselves with seccomp filters."""

import shutil
import socket

import pytest
from hazards import as_root_of_namespace
from support import HEAPTALLY, MODES, free_port, heaptally, run, started, tool, wait_until
from tracked import end, reports_in

SSHD = """
ListenAddress 127.0.0.1:{port}
HostKey {directory}/host
AuthorizedKeysFile {directory}/user.pub
PidFile none
StrictModes no
UsePAM no
"""
SSH = "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o BatchMode=yes"
SSH += " -o IdentitiesOnly=yes -o IdentityAgent=none -o LogLevel=error -i user -l guest"


def under_run(directory, mode):
    directory.mkdir()
    return [HEAPTALLY, "run", "-q", "--mode", mode, "-o", directory, "--"]


def as_guest(directory):
    """The start of a command that runs as a user whom only it knows."""
    (directory / "passwd").write_text(f"guest:x:4242:4242::{directory}:/bin/sh\n")
    script = 'mount --bind passwd /etc/passwd && exec unshare --map-user 4242 --map-group 4242 "$@"'
    return [*as_root_of_namespace("--mount"), "sh", "-c", script, "-"]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("mode", MODES)
def test_a_login_to_sshd(tmp_path, mode):
    port = free_port()
    for key in ["host", "user"]:
        run(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    (tmp_path / "config").write_text(SSHD.format(port=port, directory=tmp_path))
    sshd = [tool("sshd"), "-D", "-e", "-o", "LogLevel=DEBUG3", "-f", tmp_path / "config"]
    command = [*as_guest(tmp_path), *under_run(tmp_path / "profiles", mode), *sshd]
    with open(tmp_path / "log", "w") as log, started(*command, cwd=tmp_path, stderr=log) as server:
        wait_until(lambda: is_listening(port))
        login = run(tool("ssh"), *SSH.split(), "-p", port, "127.0.0.1", "echo in", cwd=tmp_path)
        assert login.stdout == "in\n"
        server.terminate()
        end(server)
    log = (tmp_path / "log").read_text()
    assert "attaching seccomp filter" in log and "signal 31" not in log
    documents = reports_in(tmp_path / "profiles")
    # sshd clears the environment of the user's shell, which is therefore not tracked.
    (cut_short,) = [name for name, each in documents.items() if not each["process"]["complete"]]
    warning = heaptally("report", tmp_path / "profiles" / cut_short).stderr
    assert len(documents) >= 4 and "/bin/sh was not tracked" in warning and "filter" not in warning


def test_man_which_hands_its_filter_to_the_formatters(tmp_path):
    page = shutil.copy(HEAPTALLY.parents[1] / "share/man/man1/heaptally.1", tmp_path)
    bare = run(tool("man"), "-l", page)
    tracked = run(*under_run(tmp_path / "profiles", "exact"), tool("man"), "-l", page)
    assert "heaptally" in bare.stdout and tracked.stdout == bare.stdout
    assert "seccomp" in tracked.stderr or "not tracked" in tracked.stderr
