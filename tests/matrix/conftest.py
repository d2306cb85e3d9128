"""Lets the tests here use the helpers of tests/e2e."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "e2e"))
