"""Links test programs against the built libraries."""

from support import BUILD, build, run

LIB = BUILD / "lib"


def shared(*names):
    return [*(LIB / f"lib{name}.so" for name in names), f"-Wl,-rpath,{LIB}"]


def static(name):
    return [LIB / f"lib{name}.a"]


def linked(source, name="heaptally"):
    return build(f"library/{source}", *shared(name))


def install(directory):
    """Installs the product, moves the tree, and returns the variables that find it there."""
    run("cmake", "--install", BUILD, "--prefix", directory / "before")
    prefix = (directory / "before").rename(directory / "after")
    (package,) = prefix.glob("**/heaptally.pc")
    return {"PKG_CONFIG_PATH": package.parent, "LD_LIBRARY_PATH": package.parents[1]}
