"""One answer for many processes: a test suite, and a server with its workers."""

import json
import re
import shutil

import jsonschema
import pytest
from serving import master, order
from support import ROOT, build, heaptally, record, report, sum_at, tool, wait_until

pytestmark = pytest.mark.sanitized

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
MB = 1_000_000


def run_suite(directory, *cases):
    """Runs CTest with one test for each case. A shell starts each, and is replaced by it."""
    (directory / "profiles").mkdir(parents=True)
    program = build("cli/suite_case.c")
    tests = [f'add_test(t{i} sh -c "exec {program} {case}")\n' for i, case in enumerate(cases)]
    (directory / "CTestTestfile.cmake").write_text("".join(tests))
    profile = directory / "profiles/all.tally"
    command = ["run", "--find-lost", "-o", profile, "--", tool("ctest"), "-j2"]
    return profile, heaptally(*command, cwd=directory, status=None).stderr


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    return run_suite(tmp_path_factory.mktemp("leaky"), 0, 3000, 0, 2 * MB)


@pytest.fixture(scope="module")
def better(tmp_path_factory):
    return run_suite(tmp_path_factory.mktemp("better"), 0, 3000)


def check(*arguments, status):
    result = heaptally("check", "--format", "json", *arguments, status=status)
    document = json.loads(result.stdout)
    jsonschema.validate(document, {**SCHEMA["$defs"]["check"], "$defs": SCHEMA["$defs"]})
    return document


def groups(*arguments):
    document = report(*arguments, "-n", "10")
    jsonschema.validate(document, SCHEMA)
    return document["groups"]


def test_run_sums_the_losses_of_the_tree(leaky):
    _, summary = leaky
    assert "Unreachable at exit: 1.91 MiB in 2 of 5 processes\n" in summary
    assert re.search(r"1.91 MiB  suite_case 2000000  pid \d+  forget  suite_case.c:\d+", summary)
    assert "report --children --view lost" in summary and summary.count("\n") <= 23


@pytest.mark.parametrize("form", ["children", "directory", "files"])
def test_one_check_names_the_leaking_tests(leaky, form):
    profile, _ = leaky
    operands = {
        "children": ["--children", profile],
        "directory": [profile.parent],
        "files": sorted(profile.parent.iterdir()),
    }[form]
    document = check("--max-lost", "0", *operands, status=1)
    found = [(f["process"]["command"][1], f["budgets"][0]["value"]) for f in document["failures"]]
    assert found == [("2000000", 2 * MB), ("3000", 3000)]
    assert document["process_count"] == 5 and document["missing_evidence"] == []
    assert document["budgets"][0]["sites"][0]["function"] == "forget"
    text = heaptally("check", "--max-lost", "4kB", *operands, status=1).stdout
    assert "suite_case 2000000 (pid" in text and "suite_case 3000" not in text
    assert text.endswith("FAIL  1 of 5 processes over budget\n")
    assert check("--max-lost", "2MB", *operands, status=0)["failures"] == []


def test_a_shell_that_called_exec_is_still_held_to_the_peak(leaky):
    document = check("--max-peak", "0", "--program", "sh", leaky[0].parent, status=1)
    assert [each["process"]["state"] for each in document["failures"]] == ["replaced"] * 4


def test_a_crash_or_a_damaged_file_is_missing_evidence(tmp_path):
    profile, summary = run_suite(tmp_path, 3000, "crash")
    assert "in 1 of 2 processes; 1 more not scanned" in summary
    limit = ["--max-lost", "1MB", profile.parent]
    assert re.search(r"suite_case .* was not scanned", heaptally("check", *limit, status=2).stderr)
    assert len(check("--max-lost", "0", profile.parent, status=1)["missing_evidence"]) == 1
    check("--no-killed", *limit, status=0)
    document = report("--view", "lost", "--children", profile)
    assert document["totals"]["lost_bytes"] == 3000
    assert "losses of suite_case" in document["warnings"][0]
    (profile.parent / "cut.tally").write_bytes(profile.read_bytes()[:20])
    assert "cut.tally" in heaptally("check", "--no-killed", *limit, status=2).stderr
    assert "skipped: " in heaptally("report", profile.parent).stderr


def test_a_filter_does_not_hide_an_untracked_test(tmp_path):
    case, hold = build("cli/suite_case.c"), build("cli/hold.c", "-static")
    record(tmp_path, "sh", "-c", f"{case} 0; {hold} 1 </dev/null; exit")
    limit = ["--max-peak", "1MB", tmp_path, "--program", "suite*"]
    check(*limit, status=0)
    assert "not tracked" in heaptally("check", *limit, "--program", "ho*", status=2).stderr


def test_rows_by_process_and_by_program(leaky):
    directory = leaky[0].parent
    rows = groups("--view", "lost", "--by", "process", "--program", "suite_*", directory)
    assert [row["lost_bytes"] for row in rows] == [2 * MB, 3000, 0, 0]
    assert len({row["pid"] for row in rows}) == 4 and not rows[0]["max_is_upper_bound"]
    rows = {row["name"]: row for row in groups("--view", "lost", "--by", "program", directory)}
    assert (rows["suite_case"]["lost_bytes"], rows["suite_case"]["process_count"]) == (2003000, 4)
    focused = groups("--view", "live", "--by", "program", "--focus", "forget", directory)
    assert [(row["name"], row["live_bytes"]) for row in focused] == [("suite_case", 2003000)]
    folded = ["report", "--view", "lost", "--by", "program", "--format", "folded", directory]
    assert re.fullmatch(r"suite_case;.*;forget 2003000\n", heaptally(*folded).stdout)
    assert "no process" in heaptally("report", "--program", "x", directory, status=2).stderr


def test_two_suites_are_compared(leaky, better):
    old, new = better[0], leaky[0]
    for operands in [old.parent, new.parent], ["--children", old, new]:
        words = ["diff", "--view", "lost", "--by", "process", "--format", "json", "-n9", *operands]
        document = json.loads(heaptally(*words).stdout)
        jsonschema.validate(document, SCHEMA)
        assert document["totals_before"]["lost_bytes"] == 3000
        assert (
            document["totals"]["lost_bytes"] == sum_at(document, "forget", "lost_bytes") == 2 * MB
        )
        changed = [row["command"][1] for row in document["groups"] if row["lost_bytes"]]
        assert changed == ["2000000"]
    check("--baseline", new.parent, new.parent, status=0)
    document = check("--program", "suite*", "--baseline", old.parent, new.parent, status=1)
    assert [each["process"]["command"][1] for each in document["failures"]] == ["2000000"]


def test_children_are_those_of_the_named_process(tmp_path):
    case = build("cli/suite_case.c")
    script = f"{case} 1; sh -c '{case} 20; ({case} 300; :); :' inner; exit"
    record(tmp_path, "sh", "-c", script)
    record(tmp_path, "sh", "-c", script)  # An earlier run in the same directory does not count.
    assert sum_at(report("--children", tmp_path / "out.tally"), "forget", "live_bytes") == 321
    shells = [(path, report(path)["process"]) for path in tmp_path.glob("out.sh.*")]
    inner = [
        p for p, it in shells if it["command"][-1] == "inner" and it["counted_since"] != "fork"
    ]
    assert [sum_at(report("--children", p), "forget", "live_bytes") for p in inner] == [320, 320]


def test_ended_workers_are_set_apart_from_what_is_live(tmp_path):
    with master(tmp_path) as server, master(tmp_path) as other:
        order(other, "stay", 1, 7 * MB)
        order(server, "brief", 20, MB)
        worker = order(server, "stay", 2, 3 * MB)
        heaptally("snapshot", "--pid", worker, "-o", tmp_path / "copy.tally")
        family = ["--view", "live", "--children", "--pid", server.pid]
        document = report(*family)
        assert sum_at(document, "handle", "live_bytes") == 6 * MB
        assert sum_at(document, "handle", "allocated_bytes") == 26 * MB
        assert 6 * MB <= document["totals"]["live_bytes"] < 6.1 * MB
        assert document["totals"]["held_by_ended_bytes"] == 20 * MB
        assert "19.1 MiB that 20 ended processes held" in heaptally("report", *family).stdout
        assert report("--ended", *family)["totals"]["live_bytes"] == 20 * MB
        assert len(report("--running", *family)["processes"]) == 3
        assert sum_at(report(tmp_path), "handle", "live_bytes") == 13 * MB


@pytest.mark.parametrize("together", [1, 3])
def test_only_peaks_that_can_have_met_are_added_up(tmp_path, together):
    with master(tmp_path) as server:
        order(server, "brief", 20, MB)
        order(server, "stay", together, 3 * MB)
        assert report(tmp_path)["totals"]["peak_bytes"] >= (20 + 3 * together) * MB
        assert report(tmp_path)["totals"]["peak_at_once_bytes"] // MB == 3 * together
        assert "at any one time: ≤" in heaptally("report", tmp_path).stdout
        assert report("--pid", server.pid)["totals"]["peak_at_once_bytes"] is None


def test_workers_that_record_to_memory_are_found(tmp_path):
    (tmp_path / "gone").mkdir()
    with master(tmp_path / "gone") as server:
        shutil.move(tmp_path / "gone", tmp_path / "moved")
        order(server, "stay", 2, MB)
        assert sum_at(report("--children", "--pid", server.pid), "handle", "live_bytes") == 2 * MB


def test_a_master_tells_which_workers_grow(tmp_path):
    with master(tmp_path) as server:
        order(server, "stay", 2, MB)
        leaker = order(server, "leak", 1, 50_000)

        def answer():
            text = heaptally("report", "--view", "growth", "--pid", server.pid).stdout
            return "Growing" in text and text

        text = wait_until(answer)
        assert "Nothing keeps growing" not in text and "3 tracked children (3 running)" in text
        assert re.search(rf"Growing: master \(pid {leaker}\) by [^,]*\.\n", text)
