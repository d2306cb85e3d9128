"""An allocator inside the program or a library is patched, and tracked like glibc's."""

import shutil

import pytest
from builtin import SITES, assert_known, jemalloc, known, own_malloc, tcmalloc
from hazards import FIGURES, SETUPS, assert_sound, figures_at, track
from support import HEAPTALLY, MODES, PRELOAD, build, heaptally, record, report, run, tool

LINKED = {
    "jemalloc": lambda: jemalloc(""),
    "je": lambda: jemalloc("je_"),
    "any-prefix-no-pie": lambda: [*jemalloc("duckdb_je_"), "-no-pie"],
    "rjem-lld": lambda: [*jemalloc("_rjem_"), "-fuse-ld=lld"],
    "tcmalloc": tcmalloc,
    "own": own_malloc,
    "own-unoptimized": lambda: own_malloc("-O0", "-fcf-protection"),
    "own-small": lambda: own_malloc("-Os"),
    "own-on-libc": lambda: own_malloc("-DON_LIBC"),
}
LIBRARIES = {
    "jemalloc": lambda: jemalloc("je_"),
    "hidden-malloc": lambda: [*jemalloc(""), "-Wl,--exclude-libs,ALL"],
    "mimalloc": lambda: ["-DPREFIX=mi_", "-lmimalloc"],
    "tbb": lambda: ["-DPREFIX=scalable_", "-ltbbmalloc"],
}


def quietly(directory, *command, **options):
    """The report of a run that had nothing to warn about."""
    profile = directory / "out.tally"
    flags = ["--mode", options.pop("mode", "exact"), *options.pop("flags", [])]
    assert heaptally("run", "-q", "-o", profile, *flags, "--", *command, **options).stderr == ""
    document = report(profile)
    assert_sound(document)
    return document


def warning_of(directory, *command, flags=()):
    profile = record(directory, *command, flags=flags)
    heaptally("check", "--max-peak", "1GiB", profile, status=2)
    return " ".join(heaptally("report", profile).stdout.split())


def library(name):
    return known("-shared", "-fPIC", "-DWORKS_WHEN_LOADED", *LIBRARIES[name]())


@pytest.mark.parametrize("allocator", LINKED)
def test_the_same_answers_as_with_glibc(tmp_path, allocator):
    program = known(*LINKED[allocator]())
    exact = quietly(tmp_path, program)
    assert_known(exact)
    if allocator != "tcmalloc":  # That one allocates for itself, and so does its C++ library.
        with_glibc = quietly(tmp_path, known())["totals"]
        assert all(exact["totals"][name] == with_glibc[name] for name in FIGURES)
    counted = quietly(tmp_path, program, mode="count")
    assert all(counted["totals"][name] == exact["totals"][name] for name in FIGURES)
    assert_known(quietly(tmp_path, program, mode="sample", flags=["--interval", "1"]))


@pytest.mark.parametrize("allocator", ["je", "own", "own-on-libc"])
def test_sampling_is_unbiased_where_entry_points_call_each_other(tmp_path, allocator):
    program = build("builtin/many_blocks.c", *LINKED[allocator]())
    totals = quietly(tmp_path, program, mode="sample", flags=["--interval=16KiB", "--seed=1"])[
        "totals"
    ]
    assert totals["allocated_bytes"] == pytest.approx(200_000_000, rel=0.04)
    assert totals["live_bytes"] < 100_000


@pytest.mark.parametrize("flags", [lambda: [*jemalloc(""), "-lstdc++"], tcmalloc], ids=["je", "tc"])
def test_their_new_and_delete(tmp_path, flags):
    program = build("hazards/operators.cpp", *flags())
    document = quietly(tmp_path, program, "forms")
    assert figures_at(document, "each_new_kept")["live_bytes"] == sum(range(101, 109))
    assert figures_at(document, "each_delete", ["live_blocks", "allocated_blocks"]) == {
        "live_blocks": 0,
        "allocated_blocks": 12,
    }
    quiet = {"TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD": (1 << 63) - 1}
    document = quietly(tmp_path, program, "failures", env=quiet)
    assert figures_at(document, "after_failures")["live_bytes"] == 300


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_that_is_opened_twice(tmp_path, name):
    # jemalloc's thread-local data does not fit into what glibc usually keeps for late libraries.
    room = {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}
    document = quietly(tmp_path, known(), "open", library(name), env=room)
    assert_known(document, times=2)
    assert figures_at(document, "constructed")["live_bytes"] in (555, 2 * 555)


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_library_that_came_with_the_program(tmp_path, name):
    program = build("hazards/empty.c", "-Wl,--no-as-needed", library(name))
    assert_known(quietly(tmp_path, program))


def test_children_that_fork_and_exec(tmp_path):
    program = known(*jemalloc("je_"))
    record(tmp_path, "sh", "-c", f"{program} fork; {program}; true")
    documents = [report(path) for path in tmp_path.glob("out.known.*.tally")]
    assert len(documents) == 3
    for document in documents:
        assert_sound(document)
        assert_known(document)


def test_a_file_that_gains_an_allocator_during_the_run(tmp_path):
    plain, program, copy = tool("true"), known(*jemalloc("je_")), tmp_path / "app"
    script = f"cp {plain} {copy}; {copy}; {copy}; cp {program} {copy}; {copy}; true"
    record(tmp_path, "sh", "-c", script)
    documents = [report(path) for path in tmp_path.glob("out.app.*.tally")]
    assert len(documents) == 3
    assert_known(max(documents, key=lambda document: document["totals"]["allocated_blocks"]))


def test_the_loader_as_the_command(tmp_path):
    assert_known(quietly(tmp_path, "/lib64/ld-linux-x86-64.so.2", known(*jemalloc("je_"))))


def test_lost_blocks_are_found(tmp_path):
    profile = record(tmp_path, known(*jemalloc("je_")), flags=["--find-lost"])
    document = report("--view", "lost", profile)
    assert figures_at(document, "kept", ["lost_bytes"])["lost_bytes"] >= 9000


def stripped(directory, *flags):
    """A copy of the program without symbols, and the directory of its debug file."""
    program, debug = directory / "stripped", directory / "debug"
    debug.mkdir()
    original = known("-Wl,--build-id", *flags)
    run(tool("objcopy"), "--only-keep-debug", original, debug / "program.debug")
    run(tool("objcopy"), "--strip-all", original, program)
    return program, debug


@pytest.mark.parametrize("prefix", ["je_", ""])
def test_a_stripped_program_needs_its_debug_file(tmp_path, prefix):
    program, debug = stripped(tmp_path, *jemalloc(prefix))
    warning = warning_of(tmp_path, program)
    assert "jemalloc" in warning and "--symbols" in warning
    assert_known(quietly(tmp_path, program, flags=["--symbols", debug]))
    run(tool("objcopy"), f"--add-gnu-debuglink={debug}/program.debug", program)
    shutil.copy(debug / "program.debug", tmp_path)
    assert_known(quietly(tmp_path, program))


def test_no_patch_leaves_the_code_alone(tmp_path):
    assert "jemalloc" in warning_of(tmp_path, known(*jemalloc("je_")), flags=["--no-patch"])


def test_a_plain_preload_follows_a_plan(tmp_path):
    program, plan = known(*jemalloc("je_")), tmp_path / "plan"
    assert "will be patched" in heaptally("plan", "-o", plan, library("jemalloc"), program).stderr
    for setup in SETUPS[:3]:
        recording = track(tmp_path, setup, program, env={"HEAPTALLY_PLAN": plan})
        assert recording.result.stderr == ""
        assert_sound(recording.document)
        assert_known(recording.document)


def test_a_plan_that_does_not_fit_is_not_followed(tmp_path):
    program, plan = known(*jemalloc("je_")), tmp_path / "plan"
    heaptally("plan", "-o", plan, program)
    good = plan.read_bytes()

    def outcome(contents):
        plan.write_bytes(contents)
        profile = tmp_path / "out.tally"
        profile.unlink(missing_ok=True)
        variables = {"LD_PRELOAD": PRELOAD, "HEAPTALLY_PLAN": plan, "HEAPTALLY_OUTPUT": profile}
        said = run(program, env=variables).stderr
        assert report(profile)["totals"]["allocated_blocks"] < 100
        return " ".join((said + heaptally("report", profile).stdout).split())

    assert "did not write" in outcome(b"")
    assert "did not write" in outcome(good[:-1])
    for offset in range(300, len(good), 211):
        damaged = good[:offset] + bytes([good[offset] ^ 0x40]) + good[offset + 1 :]
        assert "not what the plan expects" in outcome(damaged)


def test_wrong_calls_of_plan(tmp_path):
    plan = tmp_path / "plan"
    assert "no allocator" in heaptally("plan", "-o", plan, known(), status=2).stderr
    assert "not a program" in heaptally("plan", "-o", plan, __file__, status=2).stderr
    assert "No such file" in heaptally("plan", "-o", plan, tmp_path / "absent", status=2).stderr
    assert "-o FILE" in heaptally("plan", HEAPTALLY, status=2).stderr
    assert not plan.exists()


def prologue(start, *flags):
    return build("builtin/prologues.c", f"-DSTART={start}", "-mno-red-zone", *flags)


@pytest.mark.parametrize(
    "start",
    "PLAIN LANDING RELATIVE_WITH_CONSTANT SHORT_BRANCH SHORT_JUMP DIRECT_CALL".split(),
)
def test_moved_instructions_work_and_registers_are_kept(tmp_path, start):
    document = quietly(tmp_path, prologue(start))
    assert tuple(figures_at(document, "kept_registers").values()) == (1000, 1, 3000, 2)
    for mode in MODES[1:]:
        quietly(tmp_path, prologue(start), mode=mode)


def test_a_moved_call_through_memory(tmp_path):
    document = quietly(tmp_path, prologue("CALL_THROUGH_MEMORY", "-DCHANGES_REGISTERS"))
    assert document["totals"]["allocated_blocks"] == 2


@pytest.mark.parametrize(
    "start",
    "LOOP_INTO_START LOOP_TO_START FAR_JUMP_INTO_START TABLE_INTO_START COUNTED_LOOP".split(),
)
def test_unsafe_code_is_left_alone(tmp_path, start):
    assert "no safe place for a jump" in warning_of(tmp_path, prologue(start))
    refusal = heaptally("plan", "-o", tmp_path / "plan", prologue(start), status=2).stderr
    assert "The function is malloc" in refusal


def test_a_process_that_may_not_change_its_code(tmp_path):
    record(tmp_path, build("builtin/deny_code.c"), known(*jemalloc("je_")))
    text = " ".join(heaptally("report", tmp_path / "out.tally").stdout.split())
    assert "may not change its code" in text


RUST_SITES = {f"pool::{name}": SITES[name] for name in ["kept", "zeroed", "grown", "churned"]}


@pytest.mark.parametrize("flags", [[], ["-Copt-level=0"], ["--cfg=on_system"]], ids=str)
def test_a_rust_global_allocator(tmp_path, flags):
    source = "builtin/pool.rs"
    program = build(source, *flags)
    assert_known(quietly(tmp_path, program), sites=RUST_SITES)
    counted = quietly(tmp_path, program, mode="count")["totals"]
    assert counted["allocated_blocks"] == pytest.approx(1013, abs=10)


def test_an_inlined_rust_allocator_is_not_taken_for_whole(tmp_path):
    program = build("builtin/pool.rs", "--cfg=inlined")
    calls = run("objdump", "--disassemble", program).stdout.count("<mmap@")
    if calls > 8:  # Before Rust 1.71, the compiler did not inline across the allocator's shims.
        assert "inlined" in warning_of(tmp_path, program)
    else:
        assert_known(quietly(tmp_path, program), sites=RUST_SITES)


def test_mold_is_tracked(tmp_path):
    source = tmp_path / "main.c"
    source.write_text("int main(void) { return 0; }")
    flags = ["-fuse-ld=mold", "-static", "-Wl,--no-fork"]
    record(tmp_path, "gcc", *flags, source, "-o", tmp_path / "main")
    run(tmp_path / "main")
    (profile,) = tmp_path.glob("out.*mold*.tally")
    document = report(profile)
    assert document["process"]["complete"]
    assert document["totals"]["allocated_blocks"] > 10_000
