/* A creeping buffer, a fixed size, and rare huge blocks, which all give the same totals. */
#include "testing.h"

enum { CALLS = 20000 };

static SITE void grow(void)
{
    char *block = NULL;
    for (int i = 1; i <= CALLS; i++)
        block = keep(realloc(block, (size_t)i * 16));
    free(block);
}

static SITE void churn(void)
{
    for (int i = 1; i <= CALLS; i++)
        free(keep(malloc(160008)));
}

static SITE void skew(void)
{
    for (int i = 1; i <= CALLS; i++)
        free(keep(malloc(i % 200 ? 8 : 32000000)));
}

int main(void)
{
    grow();
    churn();
    skew();
}
