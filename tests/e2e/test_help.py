"""The command line: help, mistakes, man pages and completion."""

import re
import shlex

import pytest
from support import BUILD, HEAPTALLY, UNPACKED, heaptally, run, tool
from terminal import terminal

pytestmark = pytest.mark.sanitized

SHARE = BUILD / "share"
OVERVIEW = heaptally("--help").stdout
COMMANDS = re.findall(r"^  (\w+)  ", OVERVIEW.split("Commands:")[1].split("Examples:")[0], re.M)


def flags_of(command):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", heaptally(command, "--help").stdout, re.M)


def test_version_and_overview():
    assert re.fullmatch(r"heaptally \d+\.\d+\.\d+\n", heaptally("--version").stdout)
    assert {"run", "top", "snapshot", "help"} <= set(COMMANDS)
    assert heaptally(status=2).stderr == heaptally("help").stdout == OVERVIEW


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_fits_and_its_examples_parse(command):
    text = heaptally(command, "-h").stdout
    assert text == heaptally("help", command).stdout
    description, examples = text.split("Examples:")
    assert max(map(len, description.splitlines()[1:])) <= 80
    assert len(set(flags_of(command))) == len(flags_of(command))
    lines = re.findall(r"^  heaptally (.*)", examples, re.M)
    assert lines
    for line in lines:
        name, *words = shlex.split(re.split(r" [|>]", line)[0])
        heaptally(name, "--help", *words)


@pytest.mark.parametrize(
    "words, message",
    [
        (["snapshto"], "did you mean 'snapshot'"),
        (["snap"], "did you mean 'snapshot'"),
        (["help", "tpo"], "did you mean 'top'"),
        (["./server"], "heaptally run ./server"),
        (["top", "--evry=1s"], "did you mean '--every'"),
        (["top", "-sort", "live"], "did you mean '--sort'"),
        (["top", "-Z"], "no option '-Z'"),
        (["top", "--sort", "blokcs"], "did you mean 'blocks'"),
        (["top", "--sort"], "--sort needs a value"),
        (["top", "-n-1"], "a whole number"),
        (["top", "--help=yes"], "takes no value"),
        (["top"], "needs a profile"),
        (["top", "--", "--pid"], "--pid"),
    ],
)
def test_mistakes_are_named(words, message):
    result = heaptally(*words, status=2)
    assert result.stdout == "" and message in result.stderr


@pytest.mark.parametrize("words", [[], ["top"], ["top", "--sort"]])
def test_messages_cannot_steer_a_terminal(words):
    stderr = heaptally(*words, "a\x1b[2J\r\x9b\u202e\udcff" + "x" * 20000, status=2).stderr
    assert stderr.replace("\n", "").isprintable()


def test_a_failed_write_is_an_error():
    with open("/dev/full", "w") as full:
        assert "No space left" in heaptally("--help", stdout=full, status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_man_shows_every_flag(command):
    man = [tool("man"), "--warnings", "-M", SHARE / "man", f"heaptally-{command}"]
    result = run(*man, env={"LC_ALL": "C.UTF-8", "MANWIDTH": 80})
    assert result.stderr == ""
    assert all(word in result.stdout for word in ["EXAMPLES", *flags_of(command)])


def test_the_overview_page_has_the_commands_and_variables():
    page = run(tool("man"), "--warnings", "-M", SHARE / "man", "heaptally", env={"LC_ALL": "C"})
    assert page.stderr == "" and "HEAPTALLY_INTERVAL=SIZE" in page.stdout
    assert all(f"heaptally-{command}(1)" in page.stdout for command in COMMANDS)


BASH_FILE = SHARE / "bash-completion/completions/heaptally"
SHELLS = {
    "bash": (["bash", "--norc"], f"source {BASH_FILE}"),
    "bash-completion": (
        ["bash", "--norc"],
        f"source {UNPACKED}/usr/share/bash-completion/bash_completion; source {BASH_FILE}",
    ),
    "zsh": (["zsh", "-f"], f"fpath+={SHARE}/zsh/site-functions; autoload compinit; compinit -uD"),
}
COMPLETIONS = [
    ("snaps", "hot"),
    ("help snaps", "hot"),
    ("run --no-ch", "ildren"),
    ("run --mode sa", "mple"),
    ("run -q --mode=sa", "mple"),
    ("run -o note", "s.txt"),
    ("run --mode exact basena", "me"),
    ("run -- basena", "me"),
    ("run cat note", "s.txt"),
    ("top --sort bl", "ocks"),
    ("top my", "\\ app.tally"),
    ("top --symbols no", "thing/"),
]


@pytest.mark.parametrize("shell", SHELLS)
def test_completion_in_a_real_shell(tmp_path, shell):
    command, setup = SHELLS[shell]
    for name in ["notes.txt", "my app.tally", "my other.txt"]:
        (tmp_path / name).touch()
    (tmp_path / "nothing").mkdir()
    with terminal(tmp_path, shell=command) as window:
        window.type(f"PATH={HEAPTALLY.parent}:/usr/bin; {setup}; echo loaded$?\n")
        window.wait_for("loaded0")
        for typed, added in COMPLETIONS:
            window.type(f"\x15heaptally {typed}\t")
            window.wait_for(f"heaptally {typed}{added}")


def test_the_bash_script_passes_shellcheck():
    run(tool("shellcheck"), "--shell=bash", BASH_FILE)
