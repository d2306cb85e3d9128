"""The flags that link a test program with each allocator."""

ALLOCATORS = {
    "glibc": [],
    "jemalloc": ["-Wl,--no-as-needed", "-l:libjemalloc.so.2"],
    "tcmalloc": ["-Wl,--no-as-needed", "-l:libtcmalloc_minimal.so.4"],
    "mimalloc": ["-Wl,--no-as-needed", "-l:libmimalloc.so.2"],
}
