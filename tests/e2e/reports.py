"""What the tests of report, diff and check share."""

import json

import jsonschema
from support import PROGRAMS, ROOT, heaptally

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
MEBIBYTE = 1 << 20


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def document(command, *arguments, status=0):
    """The command's JSON, checked against the schema, which must also name every member."""
    result = heaptally(command, "--format", "json", *arguments, status=status)
    parsed = json.loads(result.stdout.encode())
    schema = {"$defs": SCHEMA["$defs"], "$ref": "#/$defs/check"} if command == "check" else SCHEMA
    jsonschema.Draft202012Validator(schema).validate(parsed)
    assert {key for key in keys_in(parsed) if not key.endswith("_error")} <= keys_in(SCHEMA)
    return parsed


def groups(field, *arguments, by="function"):
    """One figure of each group, by name. Groups of one name are added up; zeros are left out."""
    sums = {}
    for group in document("report", "--by", by, *arguments)["groups"]:
        sums[group["name"]] = sums.get(group["name"], 0) + group[field]
    return {name: value for name, value in sums.items() if value}


def line_of(source, mark):
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = [
        i + 1
        for i, line in enumerate(lines)
        if f"* {mark} *" in line or line.endswith(f"// {mark}")
    ]
    return number


def rows(text):
    """The lines of a text table that hold figures, split into words."""
    table = text.split("\n\n")[1].splitlines()[2:]
    return [line.split() for line in table if not line.lstrip().startswith(("←", "calls"))]
