/* Keeps 16 bytes at each of 3^10 = 59,049 stacks, which is more than a page draws. */
#include "testing.h"

static void step(int depth);

#define TURN(name)                                                                                 \
    static SITE void name(int depth)                                                               \
    {                                                                                              \
        step(depth + 1);                                                                           \
        keep(NULL);                                                                                \
    }

TURN(go_left)
TURN(go_ahead)
TURN(go_right)

static SITE void step(int depth)
{
    if (depth == 10) {
        keep(malloc(16));
        return;
    }
    go_left(depth);
    go_ahead(depth);
    go_right(depth);
    keep(NULL);
}

int main(void)
{
    step(0);
    return 0;
}
