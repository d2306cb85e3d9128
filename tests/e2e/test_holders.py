"""What `holders` answers: retained sizes, names, lost structures, and stored scans."""

import gzip
import json
import random
import re

import pytest
from allocators import ALLOCATORS
from attaching import tell
from redis_server import redis_server
from scanning import (
    all_rows,
    assert_rows_add_up,
    count_of,
    holders,
    lost_of,
    row_named,
    running,
    scan,
)
from support import HEAPTALLY, PROGRAMS, build, heaptally, record, report, run, tool

pytestmark = pytest.mark.sanitized

AUDIT = "main's server (Server) . audit"
CYCLE = "Connection -> Timer -> Connection"
CLIENT_BYTES = 48 + 4096


def containers(*flags, **options):
    return build("holders/containers.cpp", *flags, **options)


BUILDS = {
    "gcc": lambda: containers(),
    "gcc-O0-dwarf4": lambda: containers("-O0", "-gdwarf-4"),
    "clang": lambda: containers(compiler="clang++"),
    "jemalloc": lambda: containers(*ALLOCATORS["jemalloc"]),
}


@pytest.mark.parametrize("variant, mode", [*((name, "exact") for name in BUILDS), ("gcc", "count")])
def test_each_container_is_one_row_with_its_name(tmp_path, variant, mode):
    with running(tmp_path, BUILDS[variant](), mode=mode) as process:
        document = scan(process)
        assert (
            document["totals"]["live_bytes"] == report("--pid", process.pid)["totals"]["live_bytes"]
        )
    assert_rows_add_up(document)
    rows = document["holders"]
    assert (rows[0]["name"], rows[0]["kind"]) == (AUDIT, "stack")
    assert (rows[0]["retained_bytes"], rows[0]["retained_blocks"]) == (
        2000 * CLIENT_BYTES + 48000,
        4001,
    )
    expected = {
        AUDIT: ("stack", 2000),
        "main's server (Server) . cache": ("stack", 300),
        "shared by server.active and server.recent": ("shared", 200),
        "Registry . waiting": ("block", 100),
        "scratch": ("thread-local", 50),
    }
    for name, (kind, clients) in expected.items():
        row = row_named(rows, name)
        assert (row["kind"], count_of(row, "Client")) == (kind, clients), name
    assert row_named(rows, "app::registry")["kind"] == "global"
    assert count_of(row_named(rows, "Registry . shapes"), "Circle") == 40
    assert not any("_M_" in row["name"] for row in all_rows(rows))
    assert mode == "count" or rows[0]["held"][0]["site"]["function"] == "make_client(long)"
    cycles = row_named(document["lost"], CYCLE)
    assert cycles["is_cycle"]
    # jemalloc leaves the old contents in a reused block, and there is no gap between blocks.
    if variant != "jemalloc":
        assert (cycles["structure_count"], cycles["retained_blocks"]) == (50, 200)


def test_without_debug_information_symbols_and_offsets_name_the_holders(tmp_path):
    with running(tmp_path, containers("-g0")) as process:
        rows = scan(process)["holders"]
    assert re.fullmatch(r"main's frame\+0x[0-9a-f]+", rows[0]["name"])
    assert count_of(rows[0], "Client") == pytest.approx(2000, abs=2)
    assert count_of(row_named(rows, "app::registry"), "Circle") == 40
    assert count_of(row_named(rows, "scratch"), "Client") == 50


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc", "mimalloc"])
def test_the_end_of_a_vector_does_not_hold_its_neighbour(tmp_path, allocator):
    with running(tmp_path, containers("-g0", *ALLOCATORS[allocator])) as process:
        rows = scan(process)["holders"]
    # Each holder has two blocks for a Client or a Circle. The rest are the containers' own.
    assert row_named(rows, "app::registry")["retained_blocks"] == 2 * 140 + 102
    assert row_named(rows, "scratch")["retained_blocks"] == 2 * 50 + 1


def test_a_stripped_program_still_has_the_types_of_its_vtables(tmp_path):
    with running(tmp_path, containers("-s")) as process:
        rows = scan(process)["holders"]
    (registry,) = [row for row in rows if count_of(row, "Circle")]
    assert re.fullmatch(r"containers\+0x[0-9a-f]+", registry["name"])
    assert (count_of(registry, "Circle"), count_of(registry, "Client")) == (40, 100)


@pytest.mark.parametrize("optimization", ["0", "2"])
def test_rust_members_behind_wrappers(tmp_path, optimization):
    source = build("holders/containers.rs")
    if optimization == "0":
        source = tmp_path / "containers"
        run("rustc", "-g", "--edition=2021", PROGRAMS / "holders/containers.rs", "-o", source)
    with running(tmp_path, source) as process:
        document = scan(process)
    rows = document["holders"]
    assert 4_000_000 < row_named(rows, "containers::State . sessions")["retained_bytes"] < 4_400_000
    assert count_of(row_named(rows, "containers::State . history"), "containers::Session") == 1000
    assert 500_000 < row_named(rows, "containers::State . index")["retained_bytes"] < 600_000
    assert row_named(rows, "containers::NAMES")["retained_blocks"] == 1001
    assert lost_of(document) == (0, 0)


def reachable(edges, starts):
    seen, pending = set(), list(starts)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += [target for source, target in edges if source == node]
    return seen


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_against_brute_force(tmp_path, seed):
    chance = random.Random(seed)
    count = chance.randint(20, 200)
    sizes = [256 + 16 * chance.randrange(100) for _ in range(count)]
    roots = dict(zip(["first", "second", "third"], range(count, count + 3)))
    edges = [
        (chance.randrange(count), chance.randrange(count)) for _ in range(count * (8 + seed) // 10)
    ]
    edges += [(root, chance.randrange(count)) for root in roots.values() for _ in range(4)]
    numbers = [count, *sizes, len(edges), *(node for edge in edges for node in edge)]
    text = "".join(f"{number}\n" for number in numbers)
    with running(tmp_path, build("holders/graph.c"), input=text) as process:
        document = scan(process)
    assert_rows_add_up(document)

    def bytes_of(nodes):
        return sum(sizes[node] for node in nodes if node < count)

    held = reachable(edges, roots.values())
    found = {row["name"]: row["retained_bytes"] for row in document["holders"]}
    for name, root in roots.items():
        assert found.get(name, 0) == bytes_of(held - reachable(edges, set(roots.values()) - {root}))
    lost = set(range(count)) - held
    assert lost_of(document) == (bytes_of(lost), len(lost))
    # A lost structure is a set of blocks that reach each other, and that no other block reaches.
    leads_to = {node: reachable(edges, [node]) for node in lost}
    sources = {frozenset(other for other in lost if node in leads_to[other]) for node in lost}
    structures = [blocks for blocks in sources if all(blocks <= leads_to[node] for node in blocks)]
    expected = [
        sum(len(blocks) > 1 for blocks in structures),
        sum(len(blocks) == 1 for blocks in structures),
    ]
    for rows in [document["lost"], exit_scan(tmp_path, text)]:
        counts = [
            sum(row["structure_count"] for row in rows if row["is_cycle"] == kind)
            for kind in (True, False)
        ]
        assert counts == expected
        assert sum(row["retained_bytes"] for row in rows) == bytes_of(lost)


def exit_scan(directory, text):
    profile = record(directory, build("holders/graph.c"), flags=["--find-lost"], input=text)
    return holders(profile)["lost"]


def test_a_long_list_is_one_row_and_no_data_is_stored(tmp_path):
    stored = tmp_path / "scan.tally"
    with running(tmp_path, build("holders/scenes.c"), "long_list") as process:
        heaptally("holders", "--pid", process.pid, "-o", stored)
    document = holders(stored)
    row = row_named(document["holders"], "list (list) . first")
    assert (row["retained_blocks"], count_of(row, "node")) == (400_000, 200_000)
    assert len(list(all_rows([row]))) == 4
    for name in ["json", "html", "folded"]:
        assert "SECRET" not in heaptally("holders", "--no-source", "--format", name, stored).stdout


@pytest.fixture(scope="module")
def two_scans(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scans")
    paths = directory / "old.tally", directory / "new.tally"
    with running(directory, containers()) as process:
        heaptally("holders", "--pid", process.pid, "-o", paths[0])
        tell(process)
        heaptally("holders", "--pid", process.pid, "-o", paths[1])
    return paths


def test_a_diff_shows_which_holder_grew(two_scans):
    (row,) = json.loads(heaptally("diff", "--format", "json", *two_scans).stdout)["holders"]
    assert (row["name"], row["retained_bytes"]) == (AUDIT, 1000 * CLIENT_BYTES)
    assert row["retained_bytes_before"] == 2000 * CLIENT_BYTES + 48000
    assert re.search(
        rf"\+3.95 MiB  {re.escape(AUDIT)} +\+1,000 Client", heaptally("diff", *two_scans).stdout
    )


def test_focus_keeps_the_holders_of_a_site_and_gives_their_paths(two_scans):
    document = holders(two_scans[0], "--focus", "Circle::Circle")
    assert [(row["name"], row["retained_bytes"]) for row in document["holders"]] == [
        ("app::registry", 40_000)
    ]
    text = heaptally("holders", two_scans[0], "--focus", "Circle::Circle").stdout
    assert re.search(
        r"path: app::registry -> Registry \. shapes -> .* -> Circle \. outline\n", text
    )


def test_a_stored_scan_serves_the_lost_view_and_check(two_scans):
    lost_bytes, _ = lost_of(holders(two_scans[0]))
    assert report("--view", "lost", two_scans[0])["totals"]["lost_bytes"] == lost_bytes > 50 * 512
    assert f"50 cycles of {CYCLE}" in heaptally("report", "--view", "lost", two_scans[0]).stdout
    heaptally("check", "--max-lost", lost_bytes, two_scans[0])
    assert (
        "lose_cycle"
        in heaptally("check", "--max-lost", lost_bytes - 1, two_scans[0], status=1).stdout
    )


def test_in_count_mode_the_lost_total_is_exact(tmp_path):
    with running(tmp_path, build("holders/scenes.c"), "odd_roots", mode="count") as process:
        heaptally("holders", "--pid", process.pid, "-o", tmp_path / "scan.tally")
    assert report("--view", "lost", tmp_path / "scan.tally")["totals"]["lost_bytes"] == 1234
    heaptally("check", "--max-lost", "1233", tmp_path / "scan.tally", status=1)


def test_the_formats_of_stacks_get_the_tree_as_stacks(two_scans, tmp_path):
    lines = heaptally("holders", "--format", "folded", two_scans[0]).stdout.splitlines()
    sizes = {stack: int(size) for stack, size in (line.rsplit(" ", 1) for line in lines)}
    assert (
        sum(size for stack, size in sizes.items() if "audit" in stack)
        == 2000 * CLIENT_BYTES + 48000
    )
    assert sum(sizes.values()) == holders(two_scans[0])["totals"]["live_bytes"]
    heaptally("holders", "-o", tmp_path / "scan.pb.gz", two_scans[0])
    assert b"audit" in gzip.decompress((tmp_path / "scan.pb.gz").read_bytes())
    top = run(
        tool("go"), "tool", "pprof", "-top", "-cum", "-unit=B", tmp_path / "scan.pb.gz"
    ).stdout
    assert re.search(rf" {2000 * CLIENT_BYTES + 48000}B .*audit", top)


@pytest.mark.parametrize("mode", ["exact", "count"])
def test_run_scans_once_when_the_heap_passes_a_size(tmp_path, mode):
    arguments = ["--mode", mode, "--holders-at", "12m", "-o", tmp_path / "out.tally"]
    stderr = heaptally("run", *arguments, "--", "sh", "-c", f"exec {containers()}").stderr
    assert AUDIT in stderr
    (stored,) = tmp_path.glob("holders.*.tally")
    for path in [stored, tmp_path / "out.tally"]:
        document = holders(path)
        assert count_of(row_named(document["holders"], AUDIT), "Client") == 2000
        assert row_named(document["lost"], CYCLE)["structure_count"] == 50
    assert any("ran on" in remark for remark in document["remarks"])


@pytest.mark.parametrize("mode", ["exact", "count"])
@pytest.mark.parametrize("threads", [3, 30, 50])
def test_a_small_block_of_a_new_thread_can_pass_the_size(tmp_path, mode, threads):
    command = [build("hazards/many_threads.c"), "each_leaving_a_block", threads]
    options = ["-q", "--mode", mode, "-o", tmp_path / "out.tally"]
    heaptally("run", *options, "--", *command)
    peak = report(tmp_path / "out.tally")["totals"]["peak_bytes"]
    heaptally("run", *options, "--holders-at", peak - 1, "--", *command)
    assert len(list(tmp_path.glob("holders.*.tally"))) == 1


def test_what_cannot_be_scanned_says_what_to_do(tmp_path):
    with running(tmp_path, containers(), mode="sample") as process:
        assert "--mode count" in heaptally("holders", "--pid", process.pid, status=2).stderr
    assert "holders --pid" in heaptally("holders", tmp_path / "out.tally", status=2).stderr
    sampled = ["run", "--mode", "sample", "--holders-at", "1m", "true"]
    assert "exact or count" in heaptally(*sampled, status=125, cwd=tmp_path).stderr
    assert "no scan" in heaptally("run", "--holders-at", "1g", "true", cwd=tmp_path).stderr


def test_redis_leads_to_its_keyspace(tmp_path):
    with redis_server(tmp_path, HEAPTALLY, "run", "-q", "-o", tmp_path, "--") as redis:
        redis.benchmark("-t", "set", "-n", 20000, "-r", 10**9, "-d", 500, "-P", 50)
        document = holders("--pid", redis.pid)
        assert redis.call("PING") == "PONG" and redis.shut_down()[0] == 0
    first = document["holders"][0]
    assert "server+0x" in first["name"]
    assert first["retained_bytes"] > max(20000 * 500, 0.8 * document["totals"]["live_bytes"])
    assert lost_of(document) == (0, 0)
