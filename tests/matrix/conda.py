"""Installs packages from conda-forge for the tests of `./dev matrix`."""

import fcntl
import hashlib
import os
from pathlib import Path

from support import ROOT, run, tool

ENVIRONMENTS = Path(os.environ.get("TEST_CONDA_DIR", ROOT / "build/conda"))


def conda(*packages):
    """The directory that holds these packages, such as "mimalloc=3". Each set is installed once."""
    digest = hashlib.sha256(repr(packages).encode()).hexdigest()[:8]
    prefix = ENVIRONMENTS / f"{packages[0].partition('=')[0]}-{digest}"
    ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".installed").exists():
            create = [tool("micromamba"), "create", "--yes", "--quiet", "--prefix", prefix]
            channel = ["--override-channels", "--channel", "conda-forge"]
            run(*create, *channel, *packages, timeout=600, preexec_fn=None)
            (prefix / ".installed").touch()
    return prefix
