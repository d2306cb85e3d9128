/* One test of a suite. `suite_case BYTES` loses a block of that size, unless that is 0, and
 * `suite_case crash` aborts. */
#include "testing.h"

#include <string.h>

static void *volatile last;

SITE static void forget(size_t bytes)
{
    last = malloc(bytes);
    last = NULL;
}

int main(int count, char **words)
{
    REQUIRE(count == 2);
    if (strcmp(words[1], "crash") == 0)
        abort();
    size_t bytes = strtoul(words[1], NULL, 10);
    if (bytes)
        forget(bytes);
    return 0;
}
