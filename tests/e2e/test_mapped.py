"""run --mmap: the program's own anonymous mappings."""

import pytest
from allocators import ALLOCATORS
from support import MODES, build, heaptally, report, site_of, sum_at

PAGE = 4096
# Pages and pieces.
KEPT = {
    "kept": (10, 1),
    "trimmed": (70, 2),
    "overlaid": (10, 3),
    "overlay": (6, 1),
    "before_move": (12, 2),
    "target_of_move": (22, 1),
    "churned": (4, 4),
    "grown": (5000, 1),
    "shrunk": (15, 1),
    "moved": (8, 1),
}


def mapped_by_site(profile):
    document = report("--view", "mapped", profile)
    sites = {site_of(s).get("function") for s in document["stacks"] if s["mapped_bytes"]}
    return {
        site: (sum_at(document, site, "mapped_bytes") / PAGE, sum_at(document, site, "live_blocks"))
        for site in sites
    }


def track(directory, *flags, allocator="glibc"):
    """Gives the profile, and the pages that the program counts for its random mappings."""
    profile = directory / "out.tally"
    program = build("scan/mappings.c", *ALLOCATORS[allocator])
    return profile, int(heaptally("run", "-q", "-o", profile, *flags, "--", program).stdout)


@pytest.mark.parametrize(
    "mode, allocator",
    [(mode, "glibc") for mode in MODES]
    + [("count", name) for name in ALLOCATORS if name != "glibc"],
)
def test_exact_in_every_mode_and_without_the_allocators_own(tmp_path, mode, allocator):
    profile, random_pages = track(tmp_path, "--mmap", "--mode", mode, allocator=allocator)
    mapped = mapped_by_site(profile)
    assert mapped.pop("at_random")[0] == random_pages
    assert mapped == KEPT
    (child,) = tmp_path.glob("out.*.tally")
    assert mapped_by_site(child) == {"in_child": (3, 1)}


def test_realloc_origin_keeps_the_first_stack(tmp_path):
    mapped = mapped_by_site(track(tmp_path, "--mmap", "--realloc", "origin")[0])
    assert not {"grown", "shrunk", "moved"} & set(mapped)
    assert mapped["before_growth"] == (5000, 1)
    assert mapped["before_shrink"] == (15, 1)
    assert mapped["before_move"] == (20, 3)


def test_the_heaps_totals_are_as_without_the_option(tmp_path):
    fields = ["live_bytes", "live_blocks", "allocated_bytes", "allocated_blocks"]
    with_mappings = report(track(tmp_path, "--mmap")[0])["totals"]
    profile, _ = track(tmp_path)
    without = report(profile)["totals"]
    assert [with_mappings[field] for field in fields] == [without[field] for field in fields]
    assert with_mappings["peak_bytes"] == pytest.approx(256 << 20, abs=64 << 10)
    assert "--mmap" in heaptally("report", "--view", "mapped", profile, status=2).stderr
