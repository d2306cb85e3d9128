"""The true answers about tests/programs/time/service.c, from its log of every block."""

import json
import struct
from collections import Counter

from support import ROOT, build, heaptally, record

SITES = "cache leak ring scratch session phase vector busy_paths quiet_paths".split()
STEP_SECONDS = 10
NEVER = 2**31 - 1
RATE = "growth_bytes_per_second"


def skipping(source):
    """Builds a program that includes time/clock.h."""
    return build(source, f"-I{ROOT}/src")


def record_service(directory, steps, mode, seed, *log):
    flags = ["--seed", seed, *([] if mode == "exact" else ["--interval", "4k"])]
    return record(directory, skipping("time/service.c"), steps, *log, mode=mode, flags=flags)


def after(step):
    """The time halfway between this step and the next."""
    return f"{(step + 0.5) * STEP_SECONDS}s"


def flags_of(question):
    """A question is one step for a moment, or two for a window."""
    if len(question) == 1:
        return ["--at", after(*question)]
    return ["--view", "growth", "--from", after(question[0]), "--to", after(question[1])]


def read_log(path):
    return list(struct.iter_unpack("4i", path.read_bytes()))


def true_answers(log, question):
    """By site and JSON field. The site None is the whole process."""
    sums = Counter()
    first, last = question[0], question[-1]
    for site, size, birth, death in log:
        if len(question) == 1:
            parts = {"live_bytes": size, "live_blocks": 1} if birth <= last < death else {}
        else:
            change = size * ((birth <= last < death) - (birth <= first < death))
            parts = {RATE: change / (last - first) / STEP_SECONDS} if change else {}
            if first < birth <= last:
                parts |= {"allocated_bytes": size, "allocated_blocks": 1}
                parts |= {"live_bytes": size, "live_blocks": 1} if death == NEVER else {}
        for field, amount in parts.items():
            sums[SITES[site], field] += amount
            sums[None, field] += amount
    return sums


def answers(profile, question):
    """The estimates in the same form, each with its standard error."""
    arguments = ["--format", "json", "--by", "function", "-n", len(SITES), *flags_of(question)]
    document = json.loads(heaptally("report", *arguments, profile).stdout)
    rows = {group["name"]: group for group in document["groups"]} | {None: document["totals"]}
    return {
        (site, field): (row[field], row[f"{field}_error"])
        for site, row in rows.items()
        for field in row
        if f"{field}_error" in row
    }
