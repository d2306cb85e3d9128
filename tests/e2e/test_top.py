"""`top`, in a real terminal and through a pipe."""

import json
import re
from contextlib import contextmanager

import pytest
from support import HEAPTALLY, heaptally, started
from terminal import terminal
from tracked import CACHE_BYTES, end, leak_entries, service

pytestmark = pytest.mark.sanitized

COLOUR = re.compile(r"\x1b\[[0-9;]*3[1-6]m")


def site(reading, function):
    [found] = [each for each in reading["sites"] if each["function"] == function]
    return found


def allocates(reading, function):
    sites = reading["sites"]
    return any(
        each["function"] == function and each["allocated_bytes_per_second"] for each in sites
    )


def test_a_pipe_gets_one_plain_reading(tmp_path):
    with service(tmp_path / "a.tally") as process:
        leak_entries(process, 3)
        text = heaptally("top", "--pid", process.host_pid).stdout
    assert "\x1b" not in text and text.count("SITE") == 1
    assert re.search(r"8\.00 MiB +1 .* fill_cache +service\.c:\d+", text)
    assert re.search(r"2\.93 KiB +3 .* ingest +\d+", text)


def test_rates_are_those_between_two_readings(tmp_path):
    with service(tmp_path / "a.tally", "churn") as process:
        flags = ["--pid", process.host_pid, "--format", "json", "--every", "100ms"]
        with started(HEAPTALLY, "top", *flags, "--sort", "change") as top:
            readings = (json.loads(line) for line in top.stdout)
            next(readings)
            leak_entries(process, 5)
            growing = next(each for each in readings if allocates(each, "leak_entry"))
            busy = next(each for each in readings if allocates(each, "churn"))
            end(process)
            *_, last = readings
            assert top.wait(60) == 0
    leak = site(growing, "leak_entry")
    assert leak["allocated_bytes_per_second"] > 0 and leak["live_bytes_per_second"] > 0
    churn = site(busy, "churn")
    assert (
        abs(churn["allocated_bytes_per_second"] / 5000 - churn["allocated_blocks_per_second"]) < 25
    )
    changes = [each["live_bytes_per_second"] for each in growing["sites"]]
    assert changes == sorted(changes, reverse=True)
    assert site(busy, "fill_cache")["allocated_bytes_per_second"] == 0
    assert (last["process"]["state"], last["rates"]) == ("exited", "average")
    assert site(last, "leak_entry")["live_bytes"] == 5000
    assert site(last, "fill_cache")["live_bytes"] == CACHE_BYTES


def test_estimates_say_so(tmp_path):
    with service(
        tmp_path / "a.tally", flags=["-q", "--mode", "count", "--interval", 1000]
    ) as process:
        leak_entries(process, 100)
        end(process)
    result = heaptally("top", tmp_path / "a.tally", "--format", "json")
    reading = json.loads(result.stdout)
    assert "estimate" in result.stderr and "live_bytes_error" not in reading["totals"]
    assert 3000 < site(reading, "leak_entry")["live_bytes_error"] < 15000


@contextmanager
def watching(directory, **options):
    with service(directory / "a.tally", "churn") as process, terminal(
        directory, **options
    ) as window:
        leak_entries(process, 3)
        window.enter(HEAPTALLY, "top", "--pid", process.host_pid, "--every", "100ms")
        window.wait_for(lambda screen: "fill_cache" in screen and "churn " in screen)
        yield process, window


def first_site(screen):
    found = re.search(r"SITES.*\n.* (\w+) +service\.c", screen)
    return found and found[1]


def quit_cleanly(window, key="q"):
    window.press(key)
    window.wait_for(lambda screen: "ready>" in screen and "THREADS" not in screen)
    window.type("echo status=$?\n")
    window.wait_for("status=0")


def test_sorting_filtering_and_the_stack(tmp_path):
    with watching(tmp_path) as (process, window):
        screen = window.wait_for(lambda screen: first_site(screen) == "fill_cache")
        assert "ingest" in screen and "█" in screen and COLOUR.search(window.screen("-e"))
        window.press("Left")
        window.wait_for(lambda screen: first_site(screen) == "churn")

        window.type("/LEAKq")
        window.wait_for("SITES (0)")
        window.press("BSpace", "Enter")
        window.wait_for(lambda screen: "SITES (1)" in screen and "2.93 KiB" in screen)
        leak_entries(process, 1)
        window.wait_for(lambda screen: re.search(r"3\.91 KiB.*leak_entry", screen))

        window.press("Enter")
        window.wait_for(lambda screen: re.search(r"> leak_entry.*\n +ingest +service\.c", screen))
        window.press("Enter", "Escape")
        window.wait_for("fill_cache")
        window.press("Tab", "End", "Enter")
        window.wait_for("> fill_cache")
        quit_cleanly(window)


def test_it_survives_resizing_and_the_end_of_the_process(tmp_path):
    with watching(tmp_path) as (process, window):
        for columns, lines in [(2, 2), (30, 6), (600, 100), (80, 24)]:
            window.resize(columns, lines)
            window.press("Down", "Enter", "NPage", "Enter")
        window.wait_for(lambda screen: "fill_cache" in screen and "quit" in screen.splitlines()[23])
        window.press("p")
        window.wait_for("PAUSED")
        assert end(process) == (0, "")
        window.press("p")
        window.wait_for(lambda screen: "exited" in screen.splitlines()[0] and "8.00 MiB" in screen)
        quit_cleanly(window, "C-c")


def test_without_colour_or_unicode(tmp_path):
    with watching(tmp_path, env={"NO_COLOR": "1", "LC_ALL": "C"}) as (_, window):
        screen = window.screen("-e")
        assert screen.isascii() and "###" in screen and not COLOUR.search(screen)
        quit_cleanly(window)
