"""Names from a current clang, many of which libiberty cannot demangle."""

import pytest
from conda import conda
from names import assert_printed_names_are_patterns
from support import build, record, report, site_of


@pytest.mark.parametrize("debug", ["-g0", "-g"])
def test_libcxx_is_plumbing_and_printed_names_are_patterns(tmp_path, debug):
    prefix = conda("clangxx>=21", "libcxx-devel")
    flags = ["-std=c++20", "-O0", debug, "-stdlib=libc++", f"-Wl,-rpath,{prefix}/lib"]
    profile = record(tmp_path, build("names/modern.cpp", *flags, compiler=prefix / "bin/clang++"))
    sites = {site_of(stack)["function"] for stack in report(profile)["stacks"] if site_of(stack)}
    assert len(sites) >= 6
    assert [site for site in sites if "warehouse::inventory::" not in site] == []
    assert_printed_names_are_patterns(profile, 40)
