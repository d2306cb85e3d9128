"""A program whose stacks pass through a library without unwind data."""

from support import build, stacks_at

WITHOUT_DATA = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer"]


def guessing_program(compiler=None):
    library = build("unwind/bare_library.c", "-c", *WITHOUT_DATA, compiler=compiler)
    return build("unwind/guesses.c", library, compiler=compiler)


def assert_guessed_right(document):
    stacks = stacks_at(document, "allocate")
    found = [[frame["function"] for frame in stack["frames"][:6]] for stack in stacks]
    assert sorted(found) == [
        ["allocate", *["bare_descend"] * 3, caller, "main"] for caller in ("one", "two")
    ]
    for stack in stacks:
        assert (stack["live_blocks"], stack["end"]) == (3000, "complete")
        assert [i for i, frame in enumerate(stack["frames"]) if frame["guessed"]] == [1, 2, 3]
