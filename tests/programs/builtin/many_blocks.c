/* Allocates 200,000,000 bytes in small blocks, through three entry points, and frees them. */
#include "builtin/prefix.h"
#include "testing.h"

int main(void)
{
    for (int i = 0; i < 100000; i++) {
        OWN(free)(keep(OWN(calloc)(10, 100)));
        OWN(free)(keep(OWN(realloc)(keep(OWN(malloc)(200)), 800)));
    }
    return 0;
}
