/* Peaks at 1,000,000 bytes and leaks 3,000, in two allocations. It fails if it has arguments other
 * than the awkward ones that the budget tests pass. */
#include <stdlib.h>
#include <string.h>

static void *volatile block;

__attribute__((noinline)) static void spike(void)
{
    block = malloc(1000000);
    free(block);
}

__attribute__((noinline)) static void leak(void)
{
    block = malloc(3000);
    block = NULL;
}

int main(int count, char **words)
{
    spike();
    leak();
    if (count == 1)
        return EXIT_SUCCESS;
    return count != 3 || strcmp(words[1], "it's $HOME") != 0 || strcmp(words[2], "a;b") != 0;
}
