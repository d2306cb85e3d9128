"""A real terminal for tests: tmux, on a socket of the test's own."""

import shlex
import tempfile
from contextlib import contextmanager

from support import run, started, tool, wait_until


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words, status=0):
        return run(tool("tmux"), "-u", "-S", self.socket, *words, status=status).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, *words):
        """Types a command, quoted for the shell, and presses Enter."""
        self.type(shlex.join(str(word) for word in words) + "\n")

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", "-J", *flags)

    def wait_for(self, condition):
        """Returns the screen once it holds this text, or once this function accepts it."""
        holds = condition if callable(condition) else lambda screen: condition in screen
        try:
            return wait_until(lambda: holds(screen := self.screen()) and screen)
        except AssertionError:
            raise AssertionError(f"never saw {condition!r} in:\n{self.screen()}") from None

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)


@contextmanager
def terminal(directory, shell=("bash", "--norc", "--noprofile"), size=(120, 30), env=None):
    """An interactive shell in the directory, at its first prompt, which is "ready>"."""
    variables = {"HOME": directory, "LC_ALL": "C.UTF-8", "NO_COLOR": "", **(env or {})}
    # A socket's path is limited to about a hundred bytes, which pytest's directories may exceed.
    with tempfile.TemporaryDirectory() as socket_directory:
        window = Terminal(f"{socket_directory}/tmux")
        server = [tool("tmux"), "-u", "-D", "-S", window.socket, "-f", "/dev/null"]
        with started(*server, env=variables, cwd=directory):
            wait_until(lambda: window.tmux("-N", "display", "-p", "up", status=None))
            geometry = ["-x", size[0], "-y", size[1], "-c", directory]
            window.tmux("new-session", "-d", *geometry, "env", "PS1=ready> ", *shell)
            window.wait_for("ready>")
            yield window
