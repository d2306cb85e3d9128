"""What the built product offers to scripts, as lines. `./dev freeze` runs this file, which adds
the new lines to the lists in tests/frozen; test_compatibility.py fails if one of those goes."""

import functools
import json
import re
import tempfile
from pathlib import Path

from serving import serve
from support import PRELOAD, ROOT, build, heaptally, record
from tracked import service

FROZEN = ROOT / "tests/frozen"
SAMPLE = ROOT / "tests/samples/v1-finished.tally"
HISTORY_SAMPLE = ROOT / "tests/samples/v1-history-finished.tally"
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", type(None): "null"}


def flags(_directory):
    """Such as `run -q`, `run --interval VALUE` and `run --mode exact`."""
    overview = heaptally("--help").stdout.split("Commands:")[1].split("Examples:")[0]
    completion = heaptally("help", "--format", "bash").stdout
    choices = dict(re.findall(r"^ +'(\w+ --[\w-]+)'.* choices='(.*)'", completion, re.M))
    for command in re.findall(r"^  (\w+)  ", overview, re.M):
        text = heaptally(command, "--help").stdout
        for letter, name, value in re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \S)?", text, re.M):
            for spelling in filter(None, [letter, name]):
                yield f"{command} {spelling}{' VALUE' if value else ''}"
            for choice in choices.get(f"{command} {name}", "").split():
                yield f"{command} {name} {choice}"


def variables(_directory):
    page = heaptally("help", "--format", "man").stdout
    return re.findall(r"HEAPTALLY_[A-Z_]+", page)


def members(value, path=""):
    """Such as `.stacks[].site number`."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from members(member, f"{path}.{key}")
    elif isinstance(value, list):
        for element in value:
            yield from members(element, f"{path}[]")
    else:
        yield f"{path} {JSON_TYPES[type(value)]}"


def json_fields(directory):
    """Those of real output, from calls that between them bring out the optional ones."""

    def fields(command, *arguments):
        text = heaptally(command, "--format", "json", *arguments, status=None).stdout
        return [f"{command} {member}" for member in members(json.loads(text))]

    program = build("exports/owners.c", PRELOAD)
    exact = record(directory, program, flags=["--find-lost", "--mmap"])
    exact = exact.rename(directory / "exact.tally")
    sampled = record(directory, program, mode="sample", flags=["--interval=100", "--seed=1"])
    for view in ["peak", "lost", "mapped"]:
        yield from fields("report", "--view", view, "--by", "site", exact)
    for grouping in ["thread", "label"]:
        yield from fields("report", "--by", grouping, exact)
    yield from fields("report", "--by", "site", sampled)
    yield from fields("report", exact, SAMPLE)
    yield from fields("report", "--view", "growth", "--by", "site", SAMPLE)
    yield from fields("diff", "--view", "live", "--by", "site", SAMPLE, exact)
    yield from fields("check", "--max-live", 0, "--baseline", SAMPLE, exact)
    yield from fields("top", exact)
    yield from fields("check", "--max-peak", 0, exact, SAMPLE)
    yield from fields("report", "--by", "process", exact, SAMPLE)
    for question in ["--last=1h", "--at=-0s", "--view=sizes", "--view=growth"]:
        yield from fields("report", question, "--by", "site", HISTORY_SAMPLE)
    scanned = record(directory, build("holders/containers.cpp"), flags=["--holders-at", "12m"])
    yield from (line for line in fields("holders", scanned) if line.count("held[]") < 2)
    with service(directory / "service.tally") as process:
        yield from fields("rss", "--pid", process.host_pid)


def schema_members(_directory):
    """Every member that the schema documents, including those that only rare output has."""
    schema = json.loads((ROOT / "docs/report.schema.json").read_text())

    def below(node, path, entered):
        pointer = node.get("$ref")
        if pointer and pointer not in entered:
            target = functools.reduce(dict.get, pointer.split("/")[1:], schema)
            yield from below(target, path, {*entered, pointer})
        for part in node.get("allOf", []) + node.get("anyOf", []):
            yield from below(part, path, entered)
        if "items" in node:
            yield from below(node["items"], f"{path}[]", entered)
        for key, member in node.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from below(member, f"{path}.{key}", entered)

    used = set(re.findall(r'"\$ref": "#/\$defs/(\w+)"', json.dumps(schema)))
    yield from below(schema, "report ", set())
    for name in sorted(schema["$defs"].keys() - used):
        yield from below(schema["$defs"][name], f"{name} ", set())


def routes(directory):
    """Each route with its content type, and each metric with its type and labels."""
    with service(directory / "service.tally"), serve(directory) as server:
        for path in re.findall(r"(?<= )/[\w/]*", server.text("/no-such-page", status=404)):
            response = server.request(path)
            if response.status == 200:
                yield f"{path} {response.getheader('Content-Type').split(';')[0]}"
        metrics = server.metrics()
    yield from re.findall(r"^# TYPE (.*)", metrics.text, re.M)
    for name, labels, _ in metrics.series:
        yield from (f"heaptally_{name} {{{label}}}" for label in labels)


LISTS = {
    "flags": flags,
    "variables": variables,
    "json": json_fields,
    "schema": schema_members,
    "routes": routes,
}


def frozen(name):
    return set((FROZEN / f"{name}.txt").read_text().splitlines())


def offered(name):
    with tempfile.TemporaryDirectory() as directory:
        return set(LISTS[name](Path(directory)))


def broken(promised, lines):
    """The promised lines that are gone. A JSON member may be null where it was not measured."""

    def is_only_null(line):
        member = line.rpartition(" ")[0]
        return {kind for kind in JSON_TYPES.values() if f"{member} {kind}" in lines} == {"null"}

    return sorted(line for line in promised - lines if not is_only_null(line))


def freeze(name):
    old = frozen(name)
    new = {line for line in offered(name) - old if not line.endswith(" null")}
    (FROZEN / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(old | new)))
    print(f"tests/frozen/{name}.txt: {len(new)} added")


if __name__ == "__main__":
    for list_name in LISTS:
        freeze(list_name)
