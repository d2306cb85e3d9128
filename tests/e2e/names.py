"""Checks that the names which a report prints work as patterns."""

import json
import re

from support import heaptally, site_of


def printed_stacks(profile):
    """For each stack, the names that the text prints: the site, its callee and its callers."""
    text = heaptally("report", "--by", "stack", "--view", "allocations", "-n", "0", profile).stdout
    names = []
    for line in text.split("\n\n", 1)[1].splitlines()[2:]:
        cells = re.split(r"  +", line.strip())
        if cells[0].startswith(("← ", "calls ")):
            names.append(cells[0].partition(" ")[2])
        elif len(cells) > 3:
            names.append(cells[3])
    return names


def printed_callers(profile):
    """The names under each site, which are cut much shorter."""
    text = heaptally("report", "--view", "allocations", "-n", "0", profile).stdout
    lines = [line.strip().split("  ")[0] for line in text.splitlines() if "←" in line]
    return [name.strip() for line in lines for name in line.split("←")[1:]]


def assert_printed_names_are_patterns(profile, least_count):
    names = sorted(set(printed_stacks(profile) + printed_callers(profile)))
    assert len(names) >= least_count
    patterns = profile.with_name("patterns.txt")
    patterns.write_text("\n".join(names))
    result = heaptally("report", "--format", "json", "-n", "0", "--ignore-file", patterns, profile)
    assert "no frame matches" not in result.stderr, result.stderr
    # Every site was printed, so none is left.
    assert not any(map(site_of, json.loads(result.stdout)["stacks"]))
