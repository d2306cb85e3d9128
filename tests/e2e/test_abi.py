"""What the libraries import and export, and that nothing released has changed.

tests/abi/released.txt only grows. A new function or field adds the line that the failure shows.
"""

import json
import re
from pathlib import Path

import pytest
from library import LIB
from support import ROOT, run, tool

RUNTIMES = ["heaptally", "heaptally-malloc"]
LIBRARIES = [*RUNTIMES, "heaptally-report"]
HEADER = ROOT / "include/heaptally-report.h"
OTHER_ALLOCATORS = r"mi_\w+|tc_\w+|[mrxd]allocx|sdallocx|reallocf|cfree|free_(aligned_)?sized"


def listed(name):
    lines = (ROOT / "tests/abi" / name).read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


def symbols(path, *options):
    lines = run("nm", "--portability", *options, path).stdout.splitlines()
    return {words[0] for words in map(str.split, lines) if words[1:] and words[1] != "A"}


def exports(name):
    return symbols(LIB / f"lib{name}.so", "--dynamic", "--defined-only")


def unversioned(names):
    return {name.split("@")[0] for name in names}


def declarations():
    """Prototypes as text, and C expressions for everything that has a number."""
    dump = run(tool("clang"), "-xc", "-fsyntax-only", "-Xclang", "-ast-dump=json", HEADER).stdout
    for node in json.loads(dump)["inner"]:
        name = node.get("name", "")
        if node["kind"] == "FunctionDecl" and name.startswith("heaptally_"):
            yield f"{name}: {node['type']['qualType']}", None
        for part in node.get("inner", []):
            if part["kind"] == "FieldDecl" and name.startswith("heaptally_"):
                field = part["name"]
                yield f"{name}.{field}: {part['type']['qualType']} at", f"offsetof({name}, {field})"
            elif part["kind"] == "EnumConstantDecl" and part["name"].startswith("HEAPTALLY_"):
                yield f"{part['name']} =", part["name"]


def describe_interface(directory):
    statements = [
        f'printf("{text} %zu\\n", (size_t){number});' if number else f'puts("{text}");'
        for text, number in declarations()
    ]
    source = f'#include "{HEADER}"\nint main(void) {{ {" ".join(statements)} }}'
    run("cc", "-xc", "-", "-o", directory / "describe", input=source)
    functions = {name for library in LIBRARIES for name in exports(library) if "@" in name}
    return {*run(directory / "describe").stdout.splitlines(), *functions}


def test_the_released_interface_is_unchanged(tmp_path):
    present, released = describe_interface(tmp_path), listed("released.txt")
    assert not released - present, "these were released, and must stay as they are"
    assert not present - released, "add these to tests/abi/released.txt"


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_exports_its_header_and_its_hooks_alone(name):
    declared = {text.split(":")[0] for text, number in declarations() if not number}
    own = {f for f in declared if f.startswith("heaptally_report_") == (name not in RUNTIMES)}
    in_archive = symbols(LIB / f"lib{name}.a", "--extern-only", "--defined-only")
    assert {function for function in exports(name) if "@" in function} == {
        f"{function}@@HEAPTALLY_1" for function in own
    }
    assert own <= in_archive

    others = (unversioned(exports(name)) | in_archive) - own
    if name == "heaptally-malloc":
        for library in ["libc.so.6", "libstdc++.so.6"]:
            path = run("c++", f"-print-file-name={library}").stdout.strip()
            others -= unversioned(symbols(path, "--dynamic", "--defined-only"))
        others -= {other for other in others if re.fullmatch(OTHER_ALLOCATORS, other)}
        others -= {"__gmon_start__", "__asan_default_options"}
    assert not others


@pytest.mark.parametrize("name", RUNTIMES)
def test_the_runtime_imports_only_what_musl_has_too(name):
    lines = run("nm", "--dynamic", "--undefined-only", LIB / f"lib{name}.so").stdout.splitlines()
    required = unversioned(line.split()[1] for line in lines if line.split()[0] == "U")
    (musl,) = Path("/lib").glob("ld-musl-*.so.1")
    assert "memcpy" in required
    assert not required - symbols(musl, "--dynamic", "--defined-only"), "see src/runtime/compat"


@pytest.mark.parametrize("name", RUNTIMES)
def test_the_runtime_needs_only_harmless_parts_of_libc(name):
    path = LIB / f"lib{name}.so"
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", path).stdout)
    assert needed == ["libc.so.6"]
    imports = symbols(path, "--dynamic", "--undefined-only")
    assert not unversioned(imports) - listed("runtime-imports.txt")


@pytest.mark.parametrize("name", [*RUNTIMES, "heaptally-attach"])
def test_the_runtime_imports_nothing_new_from_glibc(name):
    imports = symbols(LIB / f"lib{name}.so", "--dynamic", "--undefined-only")
    too_new = [each for each in imports if re.search(r"GLIBC_2\.(1[89]|[2-9]\d)", each)]
    assert not too_new, "the runtime must load on glibc 2.17; see src/runtime/compat"


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_the_c_headers_need_no_extension(language, standard):
    strict = [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    run("gcc", f"-x{language}", *strict, HEADER)
