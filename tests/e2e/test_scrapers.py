"""The rules by which Parca and Grafana Alloy accept and interpret what `serve` gives them."""

import re
import time
from collections import Counter

import pytest
from pprof import flat
from pprof_wire import decode
from serving import kill, serve, tell, worker
from support import ROOT, build, heaptally, record

pytestmark = pytest.mark.sanitized

MEMORY = "/debug/pprof/memory"
ROUTES = ["/debug/pprof/heap", "/debug/pprof/allocs", MEMORY]
GO_TYPES = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
]


def scrape(server, route):
    response = server.request(route)
    assert response.status == 200, response.body
    return decode(response.body)


def assert_parca_accepts(profile):
    assert profile.strings[0] == "" and profile.samples
    location_ids = [location.id for location in profile.locations]
    for ids in profile.mapping_ids, profile.function_ids, location_ids:
        assert ids == list(range(1, len(ids) + 1))
    for location in profile.locations:
        assert 0 <= location.mapping <= len(profile.mapping_ids)
        assert location.functions and set(location.functions) <= set(profile.function_ids)
    for sample in profile.samples:
        assert len(sample.values) == len(profile.types)
        assert all(1 <= location <= len(location_ids) for location in sample.locations)
        assert all(key for key, _ in sample.labels)


@pytest.mark.parametrize("process_count", [1, 2])
def test_ids_and_times_on_every_route(tmp_path, process_count):
    with serve(tmp_path) as server, worker(tmp_path) as first, worker(tmp_path):
        query = f"?pid={first.pid}" if process_count == 1 else ""
        for route in ROUTES:
            before = time.time_ns()
            profile = scrape(server, route + query)
            assert_parca_accepts(profile)
            assert before <= profile.time_ns <= time.time_ns()
            assert profile.duration_ns == 0, "Parca would take it for a difference"
            assert profile.period_type == [("space", "bytes")]
            assert profile.types == GO_TYPES + [("peak_space", "bytes")] * (route != MEMORY)


@pytest.mark.parametrize("flags", [[], ["--max-frames", "1"], ["--min-size", "2k"]])
def test_ids_in_a_file(tmp_path, flags):
    profile = record(tmp_path, build("exports/shop.c"), flags=flags)
    heaptally("report", "-o", tmp_path / "out.pb.gz", profile)
    assert_parca_accepts(decode((tmp_path / "out.pb.gz").read_bytes()))


def test_only_a_difference_has_a_duration_and_an_ended_process_has_the_scrapes_time(tmp_path):
    with serve(tmp_path) as server, worker(tmp_path) as process:
        assert scrape(server, f"{MEMORY}?seconds=1").duration_ns >= 10**9
        kill(process)
        before = time.time_ns()
        assert scrape(server, MEMORY).time_ns >= before


class Alloy:
    """Remembers alloc_space by each sample's addresses and labels, and gives what is new."""

    def __init__(self, server):
        self.server, self.known = server, Counter()

    def newly_allocated(self):
        profile = scrape(self.server, MEMORY)
        totals, names = Counter(), {}
        for sample in profile.samples:
            stack = [profile.locations[location - 1] for location in sample.locations]
            key = (*(location.address for location in stack), *sorted(sample.labels))
            totals[key] += sample.values[1]
            names[key] = profile.function_names[stack[0].functions[0] - 1]
        changes = Counter()
        for key, total in totals.items():
            assert total >= self.known[key]
            changes[names[key]] += total - self.known[key]
            self.known[key] = total
        own = ("fill_cache", "leak_entry", "greet")
        return {name: change for name, change in changes.items() if change and name in own}


def test_alloy_counts_each_block_once_while_processes_come_and_go(tmp_path):
    with serve(tmp_path) as server, worker(tmp_path) as first:
        alloy = Alloy(server)
        assert alloy.newly_allocated() == {"fill_cache": 8 << 20}
        tell(first, "leak 1000", "thread greeter")
        assert alloy.newly_allocated() == {"leak_entry": 1000, "greet": 500}
        with worker(tmp_path) as second:
            tell(second, "leak 30")
            assert alloy.newly_allocated() == {"fill_cache": 8 << 20, "leak_entry": 30}
            assert flat(server.url + MEMORY)["leak_entry"] == 1030
            kill(first)
            tell(second, "leak 7")
            assert alloy.newly_allocated() == {"leak_entry": 7}


@pytest.mark.parametrize("language", ["yaml", "alloy"])
def test_the_manuals_settings_ask_only_for_what_is_served(language):
    manual = (ROOT / "docs/monitoring.md").read_text()
    (settings,) = re.findall(rf"```{language}\n([^`]*profiling_config[^`]*)```", manual)
    assert re.findall(r"/debug/pprof/\w+", settings) == [MEMORY]
    # Both scrapers ask for these unless they are told not to.
    for kind in "process_cpu", "goroutine", "mutex", "block":
        assert re.search(rf"{kind}:? *{{ *enabled *[:=] false *}}", settings)
