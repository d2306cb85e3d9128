"""What must hold for every CPython. test_python.py tries Debian's, and tests/matrix the others."""

import collections
import json
import shutil
from pathlib import Path

from attaching import attached, target, tell
from support import HEAPTALLY, PROGRAMS, build, heaptally, record, report, run, site_of

SOURCES = PROGRAMS / "python"


def line_of(name, comment):
    lines = (SOURCES / name).read_text().splitlines()
    ends = (f"# {comment}", f"/* {comment} */")
    (number,) = [index + 1 for index, line in enumerate(lines) if line.endswith(ends)]
    return number


def largest_stacks(profile, *flags, view="live"):
    """The JSON report, without the many thousands of small stacks that an interpreter has."""
    return report(profile, "-n", "200", "--view", view, *flags)


def by_site(profile, view="live", field="live_bytes"):
    sums = collections.Counter()
    for stack in largest_stacks(profile, "--frames", "script", view=view)["stacks"]:
        sums[place_of(site_of(stack))] += stack[field]
    return sums


def python_frames(stack):
    return [frame for frame in stack["frames"] if frame["language"] == "python"]


def stacks_on(document, name, comment):
    """The stacks whose site is the line with this comment."""
    wanted = (name, line_of(name, comment))
    sites = [(site_of(stack), stack) for stack in document["stacks"]]
    return [stack for site, stack in sites if place_of(site) == wanted]


def place_of(frame):
    return Path(frame.get("file") or "").name, frame.get("line")


def live_on(lines, name, comment):
    """Takes the result of by_site."""
    return lines[name, line_of(name, comment)]


def prepare(python, directory):
    """Builds the extension and installs a package. Returns the variables that find them."""
    query = "import sysconfig; print(sysconfig.get_path('include'))"
    include = run(python, "-c", query).stdout.strip()
    library = build("python/extension.c", "-shared", "-fPIC", f"-I{include}")
    shutil.copy(library, directory / "extension.so")
    packages = directory / "site-packages"
    packages.mkdir()
    (packages / "package.py").write_text("def make(size):\n    return bytes(size)\n")
    return {"PYTHONPATH": f"{directory}:{packages}", "PYTHONDONTWRITEBYTECODE": "1"}


def record_scenes(python, directory, **variables):
    environment = {**prepare(python, directory), **variables}
    return record(directory, python, SOURCES / "scenes.py", env=environment, status=None)


def check_scenes(profile, has_qualified_names=True):
    document = largest_stacks(profile)
    assert (document["process"]["state"], document["warnings"]) == ("killed", [])

    def largest(comment):
        return max(stacks_on(document, "scenes.py", comment), key=lambda each: each["live_bytes"])

    def callers(comment):
        names = [frame["function"] for frame in python_frames(largest(comment))]
        return [name.rpartition(".")[2] for name in names]

    lines = by_site(profile)
    for comment in ["method", "generator", "coroutine", "thread"]:
        assert live_on(lines, "scenes.py", comment) in range(400_000, 401_000), comment
    assert live_on(lines, "scenes.py", "large") == 2_000_000
    assert live_on(lines, "scenes.py", "grown") in range(470_000, 560_000)
    for comment in ["standard library", "package"]:
        assert live_on(lines, "scenes.py", comment) in range(1_000_000, 1_010_000), comment

    assert callers("method") == ["fill", "main", "<module>"]
    assert callers("large") == ["inner", "größe_测试", "main", "<module>"]
    assert callers("generator") == ["produce", "consume", "main", "<module>"]
    assert callers("coroutine")[:3] == ["handle", "request", "_run"]
    assert callers("thread")[:2] == ["work", "run"]
    if has_qualified_names:
        assert site_of(largest("large"))["function"] == "Cache.größe_测试.<locals>.inner"
    deep = largest("deep")
    assert (deep["live_bytes"], deep["end"]) == (100_000, "truncated")
    assert set(callers("deep")) == {"recurse"}

    under_python = collections.Counter()
    for stack in stacks_on(document, "extension.c", "the C line"):
        under_python[python_frames(stack)[0]["line"]] += stack["live_bytes"]
    assert under_python == {
        line_of("scenes.py", "extension"): 3_000_000,
        line_of("scenes.py", "without the GIL"): 800_000,
    }

    made = collections.Counter()
    for stack in report(profile, "--focus", "made_*")["stacks"]:
        site = site_of(stack)
        made[site["function"], site["file"], site["line"]] += stack["live_bytes"] // 200
    expected = [(f"made_{n % 7}", f"made_{n % 5}.py", n % 3 + 1) for n in range(300)]
    assert made == collections.Counter(expected)

    (child,) = profile.parent.glob("out.*.tally")
    assert live_on(by_site(child), "scenes.py", "child") == 400_000


def check_maze(python, directory, mode="exact", flags=()):
    profile = directory / "maze.tally"
    command = ["run", "-q", "-o", profile, "--mode", mode, *flags, python, SOURCES / "maze.py"]
    expected = json.loads(heaptally(*command, env=prepare(python, directory)).stdout)
    found = collections.Counter()
    for stack in report(profile, "--focus", "leak_buffer")["stacks"]:
        names = [(frame["function"] or "").rpartition(".")[2] for frame in stack["frames"]]
        way = [
            f"{name}:{frame['line']}"
            for name, frame in zip(names, stack["frames"])
            if frame["language"] == "python"
        ]
        found[" ".join(way)] += stack["live_bytes"]
        own = [
            name
            for name, frame in zip(names, stack["frames"])
            if Path(frame["file"] or "").name in ("maze.py", "extension.c")
        ]
        assert own[:3] == ["leak_buffer", "leak", "go"]
        assert " ".join(own).count("go call_back through_c") == own.count("through_c")
        assert own.count("call_back") == own.count("through_c")
    assert len(expected) > 300 and found == expected


def check_against_tracemalloc(python, directory):
    script = SOURCES / "traced.py"
    expected = json.loads(run(python, script, "trace").stdout)
    found = by_site(record(directory, python, script))
    large = {int(line): size for line, size in expected.items() if size > 300_000}
    assert len(large) >= 7
    for line, size in large.items():
        assert abs(found["traced.py", line] - size) < size * 0.05, (line, size, found)


def check_reuse(python, directory):
    """The stack is too small for the script's nests, unless the interpreter still guards them."""
    profile = directory / "out.tally"
    command = [HEAPTALLY, "run", "-q", "-o", profile, python, "-S", SOURCES / "reuse.py"]
    sizes = run("prlimit", "--stack=1200000", *command).stdout.split()
    lines = by_site(profile)
    for kind, size in zip(["tuple", "list", "dict"], sizes, strict=True):
        assert int(size) * 0.99 < live_on(lines, "reuse.py", kind) <= int(size), kind


def check_sampling(python, directory):
    """Sampled objects keep their contents, and are seen to die, whichever way they were made."""
    flags = ["--interval", "4KiB", "--seed", "1"]
    profile = record(directory, python, "-S", SOURCES / "sampled.py", mode="sample", flags=flags)
    live = by_site(profile)
    allocated = by_site(profile, "allocated", "allocated_bytes")
    assert 3_400_000 < live_on(live, "sampled.py", "kept") < 4_600_000
    for comment in ["malloc", "calloc", "realloc"]:
        assert live_on(live, "sampled.py", comment) < 20_000, comment
        assert 3_400_000 < live_on(allocated, "sampled.py", comment) < 4_600_000, comment


def check_attach(python, directory):
    with target(python, SOURCES / "service.py") as service:
        for mode in ["exact", "sample", "count"]:
            profile = directory / f"{mode}.tally"
            with attached(service.pid, profile, "--interval", "1", mode=mode):
                tell(service)
            # The interpreter may add a cache of its own when the line becomes hot.
            assert 1_000_000 <= live_on(by_site(profile), "service.py", "leak") < 1_005_000
            tell(service, "unhooked?")
            tell(service)


def check_daemon_threads(python, directory):
    """They allocate without the GIL while the interpreter frees their states and its strings. Some
    are held in the middle of an allocation until that is over."""
    start = "threading.Thread(target=extension.churn_for_ever, daemon=True).start()"
    script = (
        "import extension, threading, time\n"
        "dying_at_exit = [compile(str(n), 'code', 'eval') for n in range(20_000)]\n"
        f"for _ in range(12): {start}\n"
        "time.sleep(0.05)\n"
        "extension.stall_until_finalized()\n"
        f"for _ in range(3): {start}\n"
        "time.sleep(0.02)"
    )
    environment = prepare(python, directory)
    profile = record(directory, python, "-X", "dev", "-c", script, env=environment)
    (stack, *_) = report(profile, "--focus", "churn_for_ever", "--view", "allocations")["stacks"]
    assert stack["allocated_blocks"] > 0
