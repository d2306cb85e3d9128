"""The two checks of the layout, which the lint runs, notice what they are there for."""

import json

import pytest
from support import ROOT, run


def check(tmp_path, folder, line, status):
    for name in {
        "shared/base",
        "runtime/tracker",
        "analyzer/profile/model",
        "analyzer/report/common",
        folder,
    }:
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / "file.c").write_text(f"#include <sys/mman.h>\n{line}\n")
    return run(ROOT / "scripts/check-includes", tmp_path, status=status).stderr


@pytest.mark.parametrize(
    "used", ["shared/base", "analyzer/profile/model", "analyzer/report/common"]
)
def test_a_folder_may_include_itself_and_all_below(tmp_path, used):
    assert check(tmp_path, "analyzer/report/common", f'#include "{used}/a.h"', status=0) == ""


@pytest.mark.parametrize(
    "folder, line, message",
    [
        (
            "analyzer/profile/model",
            '#include "analyzer/report/common/a.h"',
            "analyzer/profile/model/file.c:2: analyzer/profile/model may not include "
            "analyzer/report/common/",
        ),
        (
            "runtime/tracker",
            '#include "analyzer/profile/model/a.h"',
            "runtime/tracker may not include analyzer/profile/model/",
        ),
        (
            "analyzer/report/common",
            "#  include <runtime/tracker/a.h>",
            "analyzer/report/common may not include runtime/tracker/",
        ),
        ("shared/base", '#include "../report/a.h"', "shared/base may not include ../"),
        ("novel", "", "src/novel has no layer"),
    ],
)
def test_wrong_directions_are_named(tmp_path, folder, line, message):
    assert message in check(tmp_path, folder, line, status=1)


def check_cycles(tmp_path, sources, status):
    commands = []
    for name, text in sources.items():
        output = f"target.dir/src/analyzer/{name}.c.o"
        (tmp_path / output).parent.mkdir(parents=True, exist_ok=True)
        run("cc", "-c", "-xc", "-", "-o", tmp_path / output, input=text)
        commands.append({"command": f"cc -o {output} -c {name}.c"})
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands, indent=2))
    return run(ROOT / "scripts/check-cycles", tmp_path, status=status).stderr


CHAIN = {
    "first": "int second(void); int first(void) { return second(); }",
    "second": "extern int third; int second(void) { return third; }",
}


def test_a_chain_of_object_files_is_no_cycle(tmp_path):
    assert check_cycles(tmp_path, {**CHAIN, "third": "int third = 1;"}, status=0) == ""


@pytest.mark.parametrize("attribute", ["", "__attribute__((weak))"])
def test_every_file_of_a_cycle_is_named(tmp_path, attribute):
    third = f"{attribute} int first(void); int third = 1; int back(void) {{ return first(); }}"
    message = check_cycles(tmp_path, {**CHAIN, "third": third}, status=1)
    assert all(f"src/analyzer/{name}.c" in message for name in ["first", "second", "third"])
