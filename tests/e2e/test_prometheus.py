"""`serve` with a real Prometheus and promtool."""

import json
import os
import re
import socket
import subprocess
import urllib.parse
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection

from serving import CACHE_BYTES, kill, serve, tell, worker
from support import ROOT, run, started, tool, wait_until

RULES = ROOT / "share/alerts.yml"
DASHBOARD = ROOT / "share/grafana-dashboard.json"
RAM_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
QUERIES = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/production.md").read_text(), re.S)


@contextmanager
def prometheus(directory, servers, token):
    """Yields a function that runs a query."""
    job = {
        "job_name": "heaptally",
        "authorization": {"credentials_file": str(token)},
        "static_configs": [{"targets": [server.address for server in servers]}],
    }
    settings = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [job],
    }
    (directory / "prometheus.yml").write_text(json.dumps(settings))
    # Bound and never listening, it keeps the kernel from giving the port to anyone else.
    with socket.socket() as reservation, open(directory / "prometheus.log", "w") as log:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        address = "%s:%d" % reservation.getsockname()
        flags = [f"--web.listen-address={address}", "--config.file=prometheus.yml"]
        flags += ["--storage.tsdb.path=data"]
        with started(tool("prometheus"), *flags, cwd=directory, stderr=log):
            wait_until(lambda: "ready to receive" in (directory / "prometheus.log").read_text(), 90)
            yield lambda expression: query(address, expression)


def query(address, expression):
    connection = HTTPConnection(address, timeout=60)
    connection.request("GET", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
    rows = json.load(connection.getresponse())["data"]["result"]
    connection.close()
    return [(row["metric"], float(row["value"][1])) for row in rows]


def panel_queries(program):
    """The dashboard's queries by the title of their panel, with Grafana's variables filled in."""
    text = DASHBOARD.read_text()
    for name, value in {"instance": ".*", "program": program, "__rate_interval": "1m"}.items():
        text = text.replace(f"${name}", value)
    return {panel["title"]: panel["targets"] for panel in json.loads(text)["panels"]}


def assert_every_panel_has_data(ask):
    """Five of the six workers still run, and one of those leaks."""
    panels = panel_queries("worker")
    for title, targets in panels.items():
        for target in targets:
            labels, _ = wait_until(lambda: ask(target["expr"]))[0]
            assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(labels), title
    sites = {row["function"]: size for row, size in ask(panels["Largest sites"][0]["expr"])}
    rooms = ask(panels["Room under the memory limit"][0]["expr"])
    assert len(rooms) == 5 and all(0 < room < RAM_BYTES for _, room in rooms)
    assert sites["fill_cache"] == 5 * CACHE_BYTES
    assert [row["function"] for row, _ in ask(panels["Growing sites"][0]["expr"])] == ["leak_entry"]
    for targets in panel_queries("another").values():
        assert not any(ask(target["expr"]) for target in targets)


def test_one_query_finds_the_leak_across_two_servers(tmp_path):
    """Every process holds more in fill_cache than it leaks, and one on each server leaks."""
    token = tmp_path / "token"
    token.write_text("secret\n")
    with ExitStack() as stack:
        servers, leakers = [], []
        for name in ["east", "west"]:
            (tmp_path / name).mkdir()
            servers.append(stack.enter_context(serve(tmp_path / name, "--token-file", token)))
            workers = [stack.enter_context(worker(tmp_path / name)) for _ in range(3)]
            leakers.append(workers[1])
        ask = stack.enter_context(prometheus(tmp_path, servers, token))

        def growing_instances():
            for process in leakers:
                tell(process, "leak 1000")
            return len(ask("deriv(heaptally_site_live_bytes[1h]) > 0"))

        wait_until(lambda: growing_instances() == 2, 90)
        labels, rate = max(ask(QUERIES[0]), key=lambda row: row[1])
        assert labels == {"program": "worker", "function": "leak_entry", "location": "worker.c:22"}
        assert rate > 0
        counts = ask("count by (instance) (heaptally_live_bytes)")
        assert {row["instance"]: n for row, n in counts} == {s.address: 3 for s in servers}

        kill(leakers[0])
        wait_until(lambda: all(ask(expression) for expression in QUERIES))
        assert_every_panel_has_data(ask)


def test_promtool_accepts_the_metrics(tmp_path):
    with serve(tmp_path) as server, worker(tmp_path, "sample"), worker(tmp_path) as dead:
        kill(dead)
        text = server.metrics().text
    result = run(tool("promtool"), "check", "metrics", input=text, stderr=subprocess.STDOUT)
    assert result.stdout == ""
    documented = re.findall(
        r"^\| `(heaptally_\w+)`", (ROOT / "docs/production.md").read_text(), re.M
    )
    assert sorted(re.findall(r"^# TYPE (\w+)", text, re.M)) == sorted(documented)
    used = re.findall(r"heaptally_\w+", RULES.read_text() + DASHBOARD.read_text())
    assert set(used) <= set(documented)


def test_each_alert_fires_on_its_cause_and_on_nothing_else():
    run(tool("promtool"), "check", "rules", RULES)
    cases = ROOT / "tests/e2e/alerts_test.yml"
    assert "SUCCESS" in run(tool("promtool"), "test", "rules", cases).stdout
