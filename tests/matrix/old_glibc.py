"""Builds programs that run with the loader and libraries of an older glibc."""

from conda import conda
from support import build


def sysroot(version):
    (directory,) = conda(f"sysroot_linux-64={version}").glob("*/sysroot")
    return directory


def compiler_flags(version):
    root = sysroot(version)
    return [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", f"-L{root}/usr/lib64"]


def build_for(version, source, *flags):
    """Unlike support.build, this links libpthread only into a program that uses it."""
    libraries = sysroot(version) / "lib64"
    loader = f"--dynamic-linker={libraries}/ld-linux-x86-64.so.2"
    search = f"--disable-new-dtags,-rpath,{libraries}"
    return build(source, *compiler_flags(version), f"-Wl,{loader},{search},--as-needed", *flags)
