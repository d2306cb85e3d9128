"""Runs the examples of the manual as they stand there."""

import os
import re
import tempfile

from support import HEAPTALLY, ROOT, free_port, started

FENCED_BLOCK = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.M | re.S)
FIGURE = re.compile(r"[~≤<±+-]?\d[\d,.]*( ([KMGT]i)?B| [µmn]?s\b|%)?|[▁-█]+")
DEFAULT_PORT = "8255"


def examples_of(page, heading=None, languages=("sh", "console")):
    """The commands of a page or of one section, and the lines of output that it shows."""
    text = (ROOT / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    commands, shown = [], []
    for _, language, body in FENCED_BLOCK.findall(text):
        for line in body.splitlines() if language in languages else []:
            if language != "console" or line.startswith("$ "):
                commands.append(line.removeprefix("$ "))
            elif line.strip():
                shown.append(line)
    return commands, shown


def wording_of(line):
    """What stays the same from run to run."""
    return " ".join(FIGURE.sub("#", line).split())


def never_printed(shown, output):
    """The shown lines that the output lacks, whatever the figures. "..." ends a line early."""
    printed = {wording_of(line) for line in output.splitlines()}

    def is_printed(line):
        start, dots, _ = line.partition("...")
        if dots:
            return any(each.startswith(wording_of(start)) for each in printed)
        return wording_of(line) in printed

    return [line for line in shown if not is_printed(line)]


def follow(page, directory, heading=None, env=None, timeout=120, **which):
    """Runs the examples in order in one shell, and ends what they leave in the background."""
    commands, shown = examples_of(page, heading, **which)
    assert commands
    script = "\n".join(commands).replace(DEFAULT_PORT, str(free_port()))
    environment = {"PATH": f"{HEAPTALLY.parent}:{os.environ['PATH']}", **(env or {})}
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        streams = {"stdout": log, "stderr": log}
        shell = ["bash", "-euxo", "pipefail", "-c", script]
        with started(*shell, cwd=directory, env=environment, **streams) as process:
            status = process.wait(timeout)
        log.seek(0)
        output = log.read()
    assert status == 0, output
    assert never_printed(shown, output) == [], output
