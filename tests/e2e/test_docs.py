"""The manual: its examples run and print what it shows, and its links lead somewhere."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from manual import FENCED_BLOCK, examples_of, follow, never_printed
from support import BUILD, ROOT, build, run, tool
from test_exports import FLAMEGRAPH

PAGES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ["*.md", "docs/*.md", "examples/*.md", "bindings/*/*.md"]
    for path in ROOT.glob(pattern)
)
# test_install.py and test_aarch64.py follow the page on installing.
EXAMPLE_PAGES = [page for page in PAGES if examples_of(page)[0] and page != "docs/install.md"]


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


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The variables under which the manual's tools and heaptally's libraries are found."""
    prefix = tmp_path_factory.mktemp("installed")
    run(tool("cmake"), "--install", BUILD, "--prefix", prefix)
    Path(shutil.copy(FLAMEGRAPH, prefix / "bin")).chmod(0o755)
    return {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
        "LD_LIBRARY_PATH": prefix / "lib",
        "PPROF_TMPDIR": prefix,
    }


@pytest.mark.parametrize("page", EXAMPLE_PAGES)
def test_examples_run(installed, tmp_path, page):
    """The directory holds ./demo with its source, and a CTest suite in which one test leaks."""
    shutil.copy(ROOT / "examples/demo.c", tmp_path)
    shutil.copy(build(ROOT / "examples/demo.c"), tmp_path)
    shutil.copy(tmp_path / "demo", tmp_path / "test_server")
    shutil.copy(tool("true"), tmp_path / "test_parser")
    tests = "add_test(server test_server)\nadd_test(parser test_parser)\n"
    (tmp_path / "CTestTestfile.cmake").write_text(tests)
    follow(page, tmp_path, env=installed)


def test_outdated_output_is_noticed():
    output = "peak 1.5 MiB in 3 calls\n  12 B  <0.1%  load  a.c:7\n"
    shown = ["peak 20 KiB in 1,000 calls", "9 MiB 80% load a.c:8", "peak 1 B ...", "..."]
    stale = ["peak 20 KiB in 1,000 blocks", "9 MiB 80% save a.c:8", "live ..."]
    assert never_printed(shown + stale, output) == stale


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\((docs/[^)#]+)", (ROOT / "README.md").read_text()))
    assert {page for page in PAGES if page.startswith("docs/")} <= linked


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve_and_blocks_end(page):
    assert list(broken_links(ROOT / page)) == []
    assert not re.search(r"^ *```", prose_of(ROOT / page), re.M)


def test_broken_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Why `run`?\n[a](#why-run) [b](page.md#how) [c](gone.md) `f[0](x)`\n")
    assert list(broken_links(page)) == ["page.md#how", "gone.md"]
