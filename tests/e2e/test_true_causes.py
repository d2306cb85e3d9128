"""Messages check their cause before they name it, and are safe to print."""

import re
import shutil
import time

import pytest
from attaching import target
from support import HEAPTALLY, build, heaptally, started


def test_the_runtime_escapes_names_as_the_command_does(tmp_path):
    program = shutil.copy(build("unseen/plugin.c"), tmp_path / "a\x1b\u009b\u202eé")
    stderr = heaptally("run", "-q", "-o", "/dev/null", "--warn-every", "1MB", program).stderr
    assert stderr.count("a\\x1b\\xc2\\x9b\\xe2\\x80\\xaeé") >= 2
    assert not set(stderr) & {"\x1b", "\u009b", "\u202e"}


def test_attach_names_a_lack_of_thread_local_room(tmp_path):
    library = build("unseen/plugin.c", "-shared", "-fPIC", "-DTHREAD_LOCAL_BYTES=32")
    copies = [shutil.copy(library, tmp_path / f"{number}.so") for number in range(80)]
    with target(build("unseen/memory.c"), *(f"try={copy}" for copy in copies), "wait") as process:
        result = heaptally("attach", "--pid", process.pid, "--for", "1ms", cwd=tmp_path, status=2)
    assert "optional_static_tls" in result.stderr and "/proc" not in result.stderr


@pytest.mark.parametrize("delay_ms", [0, 2, 5, 10, 20, 40])
def test_attach_to_a_dying_process_blames_nothing_else(tmp_path, delay_ms):
    with target(build("unseen/memory.c"), "map=200", "wait") as process:
        command = [HEAPTALLY, "attach", "-q", "--pid", process.pid, "--for", "1ms"]
        with started(*command, cwd=tmp_path) as attach:
            time.sleep(delay_ms / 1000)
            process.kill()
            stderr = attach.stderr.read()
            assert attach.wait() == 0 or re.search("has ended|no process", stderr), stderr
