"""Sampled sums are unbiased, and their stated errors are honest."""

import math
from statistics import fmean

import pytest
from support import PRELOAD, build, report, run, stacks_at

SEEDS = range(1, 101)
SITES = [
    "one_reused_address",
    "tiny_between_large",
    "large_between_tiny",
    "empty",
    "near_the_interval",
    "growing",
]
FIELDS = ["live_bytes", "live_blocks", "allocated_bytes", "allocated_blocks", "temporary_blocks"]


def figures(path, mode, seed, realloc="caller"):
    """Each sum and its standard error, by site and field. The site None is the whole process."""
    variables = {"MODE": mode, "SEED": seed, "INTERVAL": 1024, "REALLOC": realloc, "OUTPUT": path}
    environment = {f"HEAPTALLY_{name}": value for name, value in variables.items()}
    run(build("figures/mixed_sizes.c"), env={**environment, "LD_PRELOAD": PRELOAD})
    document = report(path)
    path.unlink()
    groups = {site: stacks_at(document, site) for site in SITES} | {None: [document["totals"]]}
    return {
        (site, field): (
            sum(row[field] for row in rows),
            math.hypot(*(row.get(f"{field}_error") or 0 for row in rows)),
        )
        for site, rows in groups.items()
        for field in FIELDS
    }


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    exact = figures(tmp_path_factory.mktemp("exact") / "out.tally", "exact", 1)
    assert exact["one_reused_address", "temporary_blocks"] == (40000, 0)
    assert exact["tiny_between_large", "live_bytes"] == (120000, 0)
    assert exact["empty", "live_blocks"] == (60000, 0)
    return {key: value for key, (value, _) in exact.items()}


@pytest.mark.parametrize("mode", ["count", "sample"])
def test_estimates(tmp_path, truth, mode):
    runs = [figures(tmp_path / "out.tally", mode, seed) for seed in SEEDS]
    deviations = []
    for key, true in truth.items():
        values, errors = zip(*(one[key] for one in runs))
        if true == 0 or (mode == "count" and key[0] is None):
            assert set(values) == {true} and set(errors) == {0}, key
            continue
        stated = math.sqrt(fmean(error**2 for error in errors))
        actual = math.sqrt(fmean((value - true) ** 2 for value in values))
        assert abs(fmean(values) - true) < 4 * stated / math.sqrt(len(runs)), f"{key} is biased"
        assert 0.75 < actual / stated < 1.3, f"the error of {key} is misstated"
        deviations += [abs(value - true) / error for value, error in zip(values, errors)]
    assert 0.63 < fmean(deviation <= 1 for deviation in deviations) < 0.74
    assert 0.93 < fmean(deviation <= 2 for deviation in deviations) < 0.98


def test_reallocs_that_stay_with_their_origin_favour_no_other_block(tmp_path, truth):
    runs = [figures(tmp_path / "out.tally", "sample", seed, "origin") for seed in range(1, 21)]
    for site in set(SITES) - {"growing"}:
        key = site, "allocated_blocks"
        values, errors = zip(*(one[key] for one in runs))
        assert abs(fmean(values) - truth[key]) < 4 * fmean(errors) / math.sqrt(len(runs)), site


def test_a_seed_repeats_its_samples(tmp_path):
    first, again, other = (figures(tmp_path / "out.tally", "sample", seed) for seed in (7, 7, 8))
    assert first == again != other
