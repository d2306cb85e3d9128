"""The commands of the five workloads."""

from support import WORKLOADS, build, tool

NAMES = ["sqlite", "clang", "python", "lua", "churn"]
ENVIRONMENT = {"PYTHONMALLOC": "malloc"}


def command(name):
    if name == "churn":
        return [build(WORKLOADS / "churn.c"), 200000, 2]
    return {
        "sqlite": [tool("sqlite3"), ":memory:", f".read '{WORKLOADS}/orders.sql'"],
        "clang": [tool("clang++"), "-O1", "-c", WORKLOADS / "templates.cpp", "-o", "/dev/null"],
        "python": [tool("python3"), WORKLOADS / "parse_stdlib.py"],
        "lua": [tool("lua5.4"), WORKLOADS / "trees.lua"],
    }[name]
