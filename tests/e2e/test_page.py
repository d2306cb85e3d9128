"""Makes reports, and has the tests of tests/web/ open them in a browser."""

import json

import pytest
from serving import serve, tell, worker
from support import MODES, PRELOAD, PROGRAMS, ROOT, build, heaptally, record, report, run, tool

WINDOW_FIELDS = {
    "peak": "bytes_at_peak",
    "live": "live_bytes",
    "allocated": "allocated_bytes",
    "allocations": "allocated_blocks",
    "growth": "growth_bytes_per_second",
}
PHASE_SITES = ["allocate", "hold_large", "turn_ring", "keep_last"]


def answers_in(profile, times):
    """By view and by site, the value and the error that the command gives."""
    flags = [word for name, time in times.items() for word in (f"--{name}", time)]
    views = {}
    for view in ["live"] if "at" in times else WINDOW_FIELDS:
        groups = report(*flags, "--view", view, "--by", "site", "-n", "0", profile)["groups"]
        field = WINDOW_FIELDS[view]
        views[view] = {name: [0, 0] for name in PHASE_SITES} | {
            group["name"]: [group[field], group.get(f"{field}_error") or 0]
            for group in groups
            if group["name"] in PHASE_SITES
        }
    return {"times": times, "views": views}


def answers_about_windows(profile):
    """phases.c sleeps for 0.44 s in all, so these times lie within any run of it."""
    windows = [
        {"at": "0.09s"},
        {"at": "0.333s"},
        {"from": "0s", "to": "0.15s"},
        {"from": "0.222s", "to": "0.377s"},
        {"from": "0.25s"},
    ]
    return [answers_in(profile, times) for times in windows]


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reports")

    def profile(name, *command, **options):
        (directory / name).mkdir()
        return record(directory / name, *command, **options)

    def write(name, *arguments, command="report"):
        heaptally(command, "-o", directory / name, *arguments)

    shop = build("exports/shop.c")
    exact = profile("exact", shop)
    write("exact.html", exact)
    write("exact.pb.gz", exact)
    write("exact.folded", exact)
    write("sampled.html", profile("sampled", shop, mode="sample", flags=["--interval", "16k"]))
    coarse = ["--interval", "2M", "--seed", "1"]
    write("counted.html", profile("counted", shop, mode="count", flags=coarse))
    write("killed.html", profile("killed", shop, "1000", "kill", status=-9))
    write("diff.html", exact, profile("larger", shop, "1500"), command="diff")
    write("merged.html", exact, exact)
    write("hostile.html", profile("hostile", build("exports/hostile.c", compiler="clang")))
    owners = profile("owners", build("exports/owners.c", PRELOAD), flags=["--find-lost", "--mmap"])
    write("owners.html", "--by", "label", owners)
    maze = build("exports/maze.c")
    write("maze.html", profile("maze", maze))
    # Too small a file for the maze's stacks.
    write("incomplete.html", profile("incomplete", tool("prlimit"), "--fsize=2000000", maze))
    write("stackless.html", profile("stackless", shop, flags=["--min-size", "2k"]))
    parts = [PROGRAMS / "exports" / name for name in ("first.cpp", "second.cpp")]
    # libstdc++ keeps a large block for itself.
    namesakes = build("exports/namesakes.cpp", *parts, "-Wl,--no-as-needed")
    write("namesakes.html", profile("namesakes", namesakes))
    containers = build("holders/containers.cpp")
    write("holders.html", profile("holders", containers, flags=["--holders-at", "12m"]))
    write("three.html", "--view", "sizes", profile("three", build("shapes/three.c")))
    write("released.html", ROOT / "tests/samples/v1-finished.tally")
    phases, answers = build("shapes/phases.c"), {}
    for mode in MODES:
        flags = [] if mode == "exact" else ["--interval", "4k"]
        recorded = profile(f"phases-{mode}", phases, mode=mode, flags=flags)
        write(f"phases-{mode}.html", recorded)
        answers[f"phases-{mode}.html"] = answers_about_windows(recorded)
    (directory / "windows.json").write_text(json.dumps(answers))
    write("moment.html", "--at", "0.4s", recorded)
    write("window.html", "--from", "0.3s", recorded)
    with worker(directory / "running.tally") as process:
        tell(process, f"touch {64 << 20}")
        write("snapshot.html", directory / "running.tally")
        with serve("--keep-ended", "0s", directory / "running.tally", exact.parent) as server:
            (directory / "index.html").write_text(server.text("/"))
    return directory


@pytest.mark.parametrize("browser", ["chromium", "firefox-esr"])
def test_in_a_browser(reports, browser):
    assert (ROOT / "node_modules").exists(), "node_modules is missing; ./dev test installs it"
    # Browsers reserve more address space than the usual cap allows.
    result = run(
        tool("node"),
        ROOT / "tests/web/main.js",
        env={"REPORTS": reports, "BROWSER": tool(browser)},
        preexec_fn=None,
        status=None,
        timeout=700,
    )
    assert result.returncode == 0, result.stdout + result.stderr
