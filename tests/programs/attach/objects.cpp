// For each line of stdin, keeps 40 blocks of 250 bytes and survives a failed new.
#include "testing.h"

#include <new>

// mimalloc aborts where others throw.
extern "C" __attribute__((weak)) int mi_version();

SITE static void make_objects()
{
    for (int i = 0; i < 40; i++) {
        keep(new char[250]);
        delete static_cast<long *>(keep(new long));
    }
}

SITE static bool is_refused(size_t bytes)
{
    try {
        keep(new char[bytes]);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

int main()
{
    for (;;) {
        checkpoint();
        REQUIRE(mi_version || is_refused(1ULL << 60));
        make_objects();
    }
}
