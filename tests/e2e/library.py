"""Links test programs against the built libraries."""

from support import BUILD, build

LIB = BUILD / "lib"


def shared(*names):
    return [*(LIB / f"lib{name}.so" for name in names), f"-Wl,-rpath,{LIB}"]


def static(name):
    return [LIB / f"lib{name}.a"]


def linked(source, name="heaptally"):
    return build(f"library/{source}", *shared(name))
