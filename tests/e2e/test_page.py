"""Makes reports, and has the tests of tests/web/ open them in Chromium."""

from support import PRELOAD, ROOT, build, heaptally, record, run, tool


def test_in_a_browser(tmp_path):
    def profile(name, *command, **options):
        (tmp_path / name).mkdir()
        return record(tmp_path / name, *command, **options)

    def write(name, *arguments, command="report"):
        heaptally(command, "-o", tmp_path / name, *arguments)

    shop = build("exports/shop.c")
    exact = profile("exact", shop)
    write("exact.html", exact)
    write("exact.pb.gz", exact)
    write("exact.folded", exact)
    write("sampled.html", profile("sampled", shop, mode="sample", flags=["--interval", "16k"]))
    write("killed.html", profile("killed", shop, "1000", "kill", status=-9))
    write("diff.html", exact, profile("larger", shop, "1500"), command="diff")
    write("merged.html", exact, exact)
    write("hostile.html", profile("hostile", build("exports/hostile.c", compiler="clang")))
    owners = profile("owners", build("exports/owners.c", PRELOAD), flags=["--find-lost", "--mmap"])
    write("owners.html", "--by", "label", owners)
    maze = build("exports/maze.c")
    write("maze.html", profile("maze", maze))
    # Too small a file for the maze's stacks.
    write("incomplete.html", profile("incomplete", tool("prlimit"), "--fsize=2000000", maze))

    assert (ROOT / "node_modules").exists(), "node_modules is missing; ./dev test installs it"
    environment = {"REPORTS": tmp_path, "CHROMIUM": tool("chromium")}
    # Chromium reserves more address space than the usual cap allows.
    result = run(
        tool("node"),
        ROOT / "tests/web/main.js",
        env=environment,
        preexec_fn=None,
        status=None,
        timeout=350,
    )
    assert result.returncode == 0, result.stdout + result.stderr
