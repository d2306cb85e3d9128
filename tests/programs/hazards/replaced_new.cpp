/* Replaces the plain new and delete, which the other forms must then reach. It is built as a
 * program, as a library of one, and as the plugin of a C program. */
#include "hazards.h"

#include <new>

enum { HEADER_BYTES = 16 };

static int calls;

SITE void *operator new(size_t bytes)
{
    calls++;
    return static_cast<char *>(keep(malloc(bytes + HEADER_BYTES))) + HEADER_BYTES;
}

SITE void operator delete(void *block) noexcept
{
    calls++;
    free(static_cast<char *>(block) - HEADER_BYTES);
}

SITE void operator delete(void *block, size_t) noexcept
{
    operator delete(block);
}

extern "C" void *plugin_allocate()
{
    calls = 0;
    operator delete(keep(operator new(100)), 100);
    REQUIRE(calls == 2);
    return keep(operator new(1000));
}

int main()
{
    plugin_allocate();
    operator delete[](keep(operator new[](100)));
    operator delete(keep(operator new(100, std::nothrow)), std::nothrow);
    REQUIRE(calls == 7);
}
