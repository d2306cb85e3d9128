"""The manual: the commands of its `sh` blocks run, and its links lead somewhere."""

import os
import re
import shutil
from urllib.parse import unquote

import pytest
from support import HEAPTALLY, ROOT, build, run

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ["*.md", "docs/*.md", "examples/*.md", "bindings/*/*.md"]
    for path in ROOT.glob(pattern)
)
FENCED_BLOCK = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.M | re.S)


def commands_of(page):
    blocks = FENCED_BLOCK.findall((ROOT / page).read_text())
    return "".join(body for _, language, body in blocks if language == "sh")


def prose_of(path):
    return FENCED_BLOCK.sub("", path.read_text())


def anchors_of(path):
    """The headings, spelt as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(path):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(path))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        name, _, anchor = unquote(link).partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", filter(commands_of, PAGES))
def test_commands_run(tmp_path, page):
    """A page's blocks run in order, in a directory that holds only ./demo."""
    shutil.copy(build(ROOT / "examples/demo.c"), tmp_path)
    path = f"{HEAPTALLY.parent}:{os.environ['PATH']}"
    shell = ["bash", "-euxo", "pipefail", "-c", commands_of(page)]
    run(*shell, cwd=tmp_path, env={"PATH": path})


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve_and_blocks_end(page):
    assert list(broken_links(ROOT / page)) == []
    assert not re.search(r"^ *```", prose_of(ROOT / page), re.M)


def test_broken_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Why `run`?\n[a](#why-run) [b](page.md#how) [c](gone.md) `f[0](x)`\n")
    assert list(broken_links(page)) == ["page.md#how", "gone.md"]
