/* Allocates blocks, fills them and keeps them. Prints the resident bytes at the end, and the most
 * time that 64 allocations in a row took, in nanoseconds.
 *
 * usage: hold BLOCKS BYTES */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BATCH = 64 };

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long resident_bytes(void)
{
    long pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%*d %ld", &pages) != 1)
        abort();
    fclose(statm);
    return pages * getpagesize();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    size_t bytes = (size_t)atol(argv[2]);
    long longest_ns = 0;
    long before_ns = now_ns();
    for (long left = atol(argv[1]); left > 0; left -= BATCH) {
        for (int i = 0; i < BATCH; i++) {
            void *block = memset(malloc(bytes), 1, bytes);
            __asm__ volatile("" : : "r"(block) : "memory");
        }
        long after_ns = now_ns();
        longest_ns = after_ns - before_ns > longest_ns ? after_ns - before_ns : longest_ns;
        before_ns = after_ns;
    }
    printf("%ld %ld\n", resident_bytes(), longest_ns);
    return 0;
}
