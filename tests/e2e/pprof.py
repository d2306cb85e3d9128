"""`go tool pprof`, on a file or a URL."""

import re
import tempfile

from support import run, tool


def pprof(source, *flags, fails=False):
    """Its output, or its messages if it is expected to fail."""
    with tempfile.TemporaryDirectory() as home:  # It keeps there what it fetches.
        command = [tool("go"), "tool", "pprof", *flags, source]
        # It cuts source paths at the name of its directory, such as "tests".
        result = run(*command, cwd=home, env={"HOME": home}, status=None)
    assert bool(result.returncode) == fails, result.stderr
    if fails:
        return result.stderr
    assert re.sub(r"(Fetching profile|Saved profile|Please wait).*\n", "", result.stderr) == ""
    return result.stdout


def flat(source, *flags):
    """Each function's own figure, from pprof's table."""
    table = pprof(source, "-top", "-unit=B", "-nodefraction=0", *flags)
    rows = re.findall(r"^ *(-?\d+)B? +\S+% +\S+% +\S+ +\S+% +(.*?)(?: \(inline\))?$", table, re.M)
    return {name: int(value) for value, name in rows}
