/* usage: hold BYTES [STATUS]. Allocates one block, prints its PID, and ends with its input. */
#include "testing.h"

void *block; /* Visible, so that a leak checker finds it reachable. */

SITE static void *hold(size_t bytes)
{
    return keep(malloc(bytes));
}

int main(int count, char **words)
{

    char byte;
    REQUIRE(count > 1);
    block = hold(strtoul(words[1], NULL, 10));
    dprintf(1, "%d\n", getpid());
    while (read(0, &byte, 1) == 1) {
    }
    return count > 2 ? (int)strtol(words[2], NULL, 10) : 0;
}
