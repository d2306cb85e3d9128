"""Runs a program under each way of recording, and checks what must hold for every host."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess

import pytest

import support
from support import PRELOAD, report, run, site_of, stacks_at, tool

FIGURES = ["live_bytes", "live_blocks", "allocated_bytes", "allocated_blocks"]


@dataclass(frozen=True)
class Setup:
    mode: str
    option: str = ""  # One that gives each block of 40 bytes or more a stack.

    def __str__(self):
        return f"{self.mode}-{self.option}".rstrip("-")

    @property
    def has_every_stack(self):
        return self.mode == "exact" or bool(self.option)

    @property
    def has_exact_totals(self):
        return self.mode != "sample"

    @property
    def flags(self):
        return [f"--{self.option}", "1"] if self.option else []

    def environment(self, output, **options):
        options = {"mode": self.mode, "output": output, "seed": 1, **options}
        if self.option:
            options[self.option.replace("-", "_")] = 1
        variables = {f"HEAPTALLY_{name.upper()}": value for name, value in options.items()}
        return {"LD_PRELOAD": PRELOAD, **variables}


EXACT, COUNT, SAMPLE = Setup("exact"), Setup("count"), Setup("sample")
WITH_EVERY_STACK = [EXACT, Setup("count", "always-above"), Setup("sample", "interval")]
SETUPS = [*WITH_EVERY_STACK, COUNT, SAMPLE]  # Only the last two take the fast paths.


def each(setups):
    return pytest.mark.parametrize("setup", setups, ids=str)


def build(source, *flags, **options):
    return support.build(f"hazards/{source}", *flags, **options)


def build_library(source, *flags):
    return build(source, "-shared", "-fPIC", *flags)


def as_root_of_namespace(*namespaces):
    """The start of a command that may mount or chroot, and changes nothing outside."""
    return [tool("unshare"), "--map-root-user", *namespaces]


def with_variables(variables):
    """The start of a command that sets these for the next program, and not for those before."""
    return [tool("env"), *(f"{name}={value}" for name, value in variables.items())]


@dataclass
class Recording:
    setup: Setup
    profile: Path
    result: CompletedProcess

    @cached_property
    def document(self):
        return report(self.profile)

    @cached_property
    def others(self):
        """The reports of the other profiles in the directory."""
        paths = sorted(self.profile.parent.glob("*.tally"))
        return [report(path) for path in paths if path != self.profile]


def track(directory, setup, *command, options=None, allocator=None, launcher=(), env=None, **more):
    """Runs a command with a plain LD_PRELOAD, and a directory of its own for the profiles."""
    profile = directory / str(setup) / "out.tally"
    profile.parent.mkdir(exist_ok=True)
    variables = setup.environment(profile, **(options or {}))
    if allocator:
        variables["LD_PRELOAD"] = f"{PRELOAD}:{allocator}"
    if launcher:
        result = run(*launcher, *with_variables(variables), *command, env=env, **more)
    else:
        result = run(*command, env={**(env or {}), **variables}, **more)
    return Recording(setup, profile, result)


def figures_at(document, function, names=FIGURES):
    stacks = stacks_at(document, function)
    return {name: sum(stack[name] for stack in stacks) for name in names}


def assert_site(recordings, function, **expected):
    for recording in recordings:
        if recording.setup.has_every_stack:
            found = figures_at(recording.document, function, expected)
            assert found == expected, f"{function} in {recording.setup}"


def assert_live(recordings, **bytes_by_function):
    for function, live_bytes in bytes_by_function.items():
        assert_site(recordings, function, live_bytes=live_bytes)


def functions_of(stack):
    return [re.split(r"[(.]", frame["function"] or "?")[0] for frame in stack["frames"]]


def live_sites(document):
    return {site_of(stack).get("function") for stack in document["stacks"] if stack["live_blocks"]}


def assert_sound(document, state="exited", unknown_frees=0):
    process = document["process"]
    assert (process["state"], process["complete"]) == (state, True)
    assert process["unknown_frees"] in (unknown_frees, None)
    for stack in document["stacks"]:
        assert not any("libheaptally" in (frame["module"] or "") for frame in stack["frames"])


def observe(directory, *command, same=FIGURES, unknown_frees=0, status=0, **more):
    """Runs a command bare and in every setup, and returns the recordings.

    The host must behave the same each time. Count mode's totals must be exact mode's, for the
    figures in `same`, and no mode may see a block live at a site where exact mode sees none.
    """
    environment = {**more.get("env", {}), "LD_PRELOAD": more.get("allocator") or ""}
    launcher = more.get("launcher", ())
    bare = run(*launcher, *command, env=environment, status=status, cwd=more.get("cwd"))
    recordings = [track(directory, setup, *command, status=status, **more) for setup in SETUPS]
    exact = recordings[0].document
    for recording in recordings:
        document, result = recording.document, recording.result
        assert (result.stdout, result.stderr) == (bare.stdout, bare.stderr), recording.setup
        assert_sound(document, unknown_frees=unknown_frees)
        if same:
            assert live_sites(document) <= live_sites(exact), recording.setup
        for name in same if recording.setup.has_exact_totals else []:
            assert document["totals"][name] == exact["totals"][name], (name, recording.setup)
    return recordings
