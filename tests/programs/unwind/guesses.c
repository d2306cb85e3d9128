/* Allocates below frames without unwind data, from two callers in turn. */
#include "testing.h"

void bare_descend(void (*function)(void), int depth);

static SITE void allocate(void)
{
    keep(malloc(10));
}

static SITE void one(void)
{
    char *volatile room[20] = {0};
    bare_descend(allocate, 2);
    keep(room[0]);
}

static SITE void two(void)
{
    char *volatile room[20] = {0};
    bare_descend(allocate, 2);
    keep(room[1]);
}

int main(void)
{
    for (int i = 0; i < 3000; i++) {
        one();
        two();
    }
    return 0;
}
