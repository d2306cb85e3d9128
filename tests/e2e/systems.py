"""The known answers of systems/known.c, which hold with every libc and way of linking."""

from support import HEAPTALLY, report, run, stacks_at, sum_at

LIVE_BYTES = {
    "leak": 3000,
    "every_function": 654_341,
    "through_strdup": 12,
    "through_asprintf": 500,
    "in_callback": 70,
    "in_handler": 80,
    "in_thread": 9000,
}


def functions_of(stack):
    return [frame["function"] for frame in stack["frames"]]


def assert_known_answers(parent, child):
    """Takes the reports of the program and of its child."""
    assert {site: sum_at(parent, site, "live_bytes") for site in LIVE_BYTES} == LIVE_BYTES
    assert sum_at(parent, "spike", "bytes_at_peak") == 10_000_000
    assert sum_at(parent, "through_getline", "live_blocks") == 1
    for site in ["leak", "through_asprintf", "through_getline", "in_callback"]:
        assert all("main" in functions_of(stack) for stack in stacks_at(parent, site))
    (in_callback,) = stacks_at(parent, "in_callback")
    assert "through_qsort" in functions_of(in_callback)
    unfinished = [stack for stack in parent["stacks"] if stack["end"] != "complete"]
    assert all(stack in stacks_at(parent, "in_handler") for stack in unfinished)
    assert "helper" in [thread["name"] for thread in parent["threads"]]
    assert (parent["process"]["state"], parent["process"]["complete"]) == ("exited", True)
    assert sum_at(child, "in_child", "live_bytes") == child["totals"]["live_bytes"] == 600


def reports_of_known(directory):
    """Those of the program and its child, among any others in the directory."""
    found = [report(path) for path in directory.glob("*.tally")]
    known = [each for each in found if each["process"]["command"][0].endswith("known")]
    return sorted(known, key=lambda each: -each["totals"]["allocated_bytes"])


def record_known(directory, *command, mode="exact", heaptally=HEAPTALLY):
    flags = ["-q", "--mode", mode, "-o", f"{directory}/"]
    result = run(heaptally, "run", *flags, "--", *command, status=3)
    assert (result.stdout, result.stderr) == ("ran\n", "")
    return reports_of_known(directory)


def assert_known_in_every_mode(directory, program):
    for mode in ["exact", "count", "sample"]:
        (directory / mode).mkdir()
    exact, child = record_known(directory / "exact", program)
    assert_known_answers(exact, child)
    counted = record_known(directory / "count", program, mode="count")[0]
    for figure in ["live_blocks", "allocated_blocks"]:
        assert counted["totals"][figure] == exact["totals"][figure]
    sampled = record_known(directory / "sample", program, mode="sample")[0]
    assert 10_000_000 <= sum_at(sampled, "spike", "bytes_at_peak") < 10_100_000
