"""`check --suppress` with the files of LeakSanitizer and Valgrind, compared with those tools."""

import json
import re

import pytest
from reports import line_of
from support import build, heaptally, record, run, tool

pytestmark = pytest.mark.sanitized

ADD, CONSTRUCTOR, GROW, STRDUP, CACHE = 400, 30, 5000, 2, 7000
LOST = ADD + CONSTRUCTOR + GROW + STRDUP


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    program = build("report/leaky.cpp")
    return record(tmp_path_factory.mktemp("leaky"), program, flags=["--find-lost"])


@pytest.fixture
def check(leaky, tmp_path):
    """Gives the bytes that a file of this text suppresses, and the lines of its unused entries."""

    def suppressed(text, budget="lost"):
        (tmp_path / "known").write_bytes(text if isinstance(text, bytes) else text.encode())
        flags = ["--format=json", f"--max-{budget}=1G", "--suppress", tmp_path / "known"]
        result = heaptally("check", *flags, leaky)
        unused = re.findall(r"known:(\d+): .* was never used", result.stderr)
        return json.loads(result.stdout)["budgets"][0]["suppressed"], list(map(int, unused))

    return suppressed


def block(*lines, kind="Memcheck:Leak"):
    return "\n".join(["{", "  a name", f"  {kind}", *(f"  {line}" for line in lines), "}\n"])


def valgrind(*flags):
    return run(tool("valgrind"), "--leak-check=full", *flags, build("report/leaky.cpp")).stderr


SANITIZER_CASES = {
    "Cart": ADD + CONSTRUCTOR,
    "Cart<": ADD,
    "load": GROW + STRDUP,
    "^shop::Cart<": ADD,
    "^Cart": 0,
    "shop::*::add(int)$": ADD,
    "::add": ADD,
    "add$": 0,
    "Car?": 0,
    "report/leaky.cpp": LOST,
    "/leaky$": LOST,
}


@pytest.mark.parametrize("text, size", SANITIZER_CASES.items())
def test_leak_sanitizers_rules(check, tmp_path, text, size):
    assert check(f"# known\n\nleak:{text}\n") == (size, [] if size else [3])
    program = build("report/leaky.cpp", "-fsanitize=leak", "-fno-omit-frame-pointer")
    options = {"LSAN_OPTIONS": f"suppressions={tmp_path / 'known'}:fast_unwind_on_malloc=0"}
    log = run(program, env=options, status=None, preexec_fn=None).stderr
    assert sum(map(int, re.findall(r"leak of (\d+) byte", log))) == LOST - size


VALGRIND_CASES = [
    (["fun:_Znam", "fun:_ZN4shop4CartIiE3addEi", "fun:main"], ADD),
    (["fun:_Zna*", "fun:_ZN4shop4CartI*E3add*"], ADD),
    (["...", "fun:_ZN4shop4Cart*"], ADD),
    (["...", "fun:*4shop4Cart*"], ADD),
    (["...", "fun:_ZN4shop12CartographerC*"], CONSTRUCTOR),
    (["...", "fun:_ZN*Cartog*"], CONSTRUCTOR),
    (["...", "fun:*Cart*"], ADD + CONSTRUCTOR),
    (["...", "fun:_ZN4shopL4load*", "...", "fun:main"], GROW + STRDUP),
    (["fun:calloc", "fun:grow", "fun:_ZN4shopL4loadEPKc"], GROW),
    (["fun:*alloc", "obj:*/libc.so*"], STRDUP),
    (["obj:*", "obj:*/leaky", "fun:ma?n"], ADD + CONSTRUCTOR),
    (
        ["fun:malloc", f"src:leaky.cpp:{line_of('report/leaky.cpp', 'the constructor')}"],
        CONSTRUCTOR,
    ),
    (["fun:malloc", "fun:main"], 0),
    (["fun:grow"], 0),
    (["...", "fun:main", "...", "fun:grow"], 0),
    (["match-leak-kinds: reachable", "...", "fun:main"], 0),
    (["match-leak-kinds: indirect, definite", "...", "fun:main"], LOST),
]


@pytest.mark.parametrize("lines, size", VALGRIND_CASES)
def test_valgrinds_rules(check, lines, size):
    assert check(block(*lines)) == (size, [] if size else [1])


def test_valgrind_itself_agrees(tmp_path):
    """Valgrind counts a leak for the first entry that matches, so each gets a run of its own."""
    for lines, size in VALGRIND_CASES[1::2]:
        (tmp_path / "known").write_text(block(*lines))
        log = valgrind(f"--suppressions={tmp_path / 'known'}")
        lost = re.search(r"definitely lost: ([\d,]+)", log)[1]
        assert int(lost.replace(",", "")) == LOST - size, lines


def test_what_valgrind_generates_suppresses_each_of_its_leaks(check):
    log = valgrind("--gen-suppressions=all", "--show-leak-kinds=all")
    blocks = re.findall(r"^{\n.*?^}\n", log, re.M | re.S)
    assert sorted(check(text, "live")[0] for text in blocks) == [
        STRDUP,
        CONSTRUCTOR,
        ADD,
        GROW,
        CACHE,
    ]
    assert check("".join(blocks))[0] == LOST


def test_leak_entries_apply_only_to_leaks_and_patterns_to_all(check):
    assert check("leak:load\n", "peak") == (0, [1])
    assert check("shop::load\n", "peak") == (GROW + STRDUP, [])
    assert check("fill_cache\n") == (0, [1])
    assert check(block("match-leak-kinds: reachable", "...", "fun:main"), "live") == (CACHE, [])
    assert check(block("fun:calloc", "...")) == (0, [1]), "it would hide every leak"


MIXED = "leak:Cart<\n" + block("fun:free", kind="Memcheck:Cond") + block("...", "fun:grow") + "gone"


@pytest.mark.parametrize(
    "content",
    [
        MIXED.encode(),
        MIXED.replace("\n", " \r\n\t").encode("utf-8-sig"),
        MIXED.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_a_file_may_mix_the_kinds_however_it_was_saved(check, content):
    assert check(content) == (ADD + GROW, [13])


@pytest.mark.parametrize(
    "text, message",
    [
        ("leak:\n", "1: 'leak:' needs a name"),
        (block("fun:main")[:-2], "1: this Valgrind suppression never ends"),
        ("main\n}\n", "2: this } ends no block"),
        (block("fn:main"), "4: 'fn:main' is no frame"),
        (block(), "4: this Valgrind suppression has no frames"),
        (block("match-leak-kinds: sure"), "4: 'sure' is no kind of leak"),
        ("{\nMemcheck:Leak\nfun:main\n}\n", "3: a Valgrind suppression needs a name"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_line(leaky, tmp_path, text, message):
    (tmp_path / "known").write_text(text)
    result = heaptally("check", "--max-lost=0", "--suppress", tmp_path / "known", leaky, status=2)
    assert f"known:{message}" in result.stderr
