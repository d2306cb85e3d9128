/* Small blocks that outlive their neighbours keep 32 MiB resident. A larger table pins nothing. */
#include "testing.h"

#include <malloc.h>
#include <string.h>

enum { REQUESTS = 32 << 10 };

static SITE void *new_token(void)
{
    return memset(keep(malloc(48)), 1, 48);
}

static SITE void load_table(void)
{
    for (int i = 0; i < 4000; i++)
        memset(keep(malloc(1000)), 1, 1000);
}

int main(void)
{
    static void *requests[REQUESTS];
    load_table();
    for (int i = 0; i < REQUESTS; i++) {
        requests[i] = memset(keep(malloc(1000)), 1, 1000);
        if (i % 4 == 0)
            keep(new_token());
    }
    for (int i = 0; i < REQUESTS; i++)
        free(requests[i]);
    malloc_trim(0);
    checkpoint();
}
