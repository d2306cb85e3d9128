"""scripts/check-includes, which the lint runs on src/, notices what it is there for."""

import pytest
from support import ROOT, run


def check(tmp_path, folder, line, status):
    for name in {"base", "tracker", "profile", "report", folder}:
        (tmp_path / name).mkdir()
    (tmp_path / folder / "file.c").write_text(f"#include <sys/mman.h>\n{line}\n")
    return run(ROOT / "scripts/check-includes", tmp_path, status=status).stderr


@pytest.mark.parametrize("used", ["base", "profile", "report"])
def test_a_folder_may_include_itself_and_all_below(tmp_path, used):
    assert check(tmp_path, "report", f'#include "{used}/a.h"', status=0) == ""


@pytest.mark.parametrize(
    "folder, line, message",
    [
        ("profile", '#include "report/a.h"', "profile/file.c:2: profile may not include report/"),
        ("tracker", '#include "profile/a.h"', "tracker may not include profile/"),
        ("report", "#  include <tracker/a.h>", "report may not include tracker/"),
        ("base", '#include "../report/a.h"', "base may not include ../"),
        ("novel", "", "src/novel has no layer"),
    ],
)
def test_wrong_directions_are_named(tmp_path, folder, line, message):
    assert message in check(tmp_path, folder, line, status=1)
