/* A process to watch. It holds 8 MiB in fill_cache, and its thread "ingest" holds 1,000 bytes more
 * in leak_entry for each line of input. With an argument, that thread also allocates and frees
 * 5,000 bytes in churn every millisecond. Prints its PID, and "ready" after each line. */
#include "testing.h"

#include <poll.h>
#include <pthread.h>

SITE static void fill_cache(void)
{
    keep(malloc(8 << 20));
}

SITE static void leak_entry(void)
{
    keep(malloc(1000));
}

SITE static void churn(void)
{
    free(keep(malloc(5000)));
}

SITE static void *ingest(void *churns)
{
    pthread_setname_np(pthread_self(), "ingest");
    dprintf(1, "%d\n", getpid());
    for (char byte;;) {
        if (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, churns ? 1 : -1) == 0) {
            churn();
        } else if (read(0, &byte, 1) == 1) {
            leak_entry();
            REQUIRE(write(1, "ready\n", 6) == 6);
        } else {
            return NULL;
        }
    }
}

int main(int count, char **words)
{
    pthread_t thread;
    fill_cache();
    REQUIRE(pthread_create(&thread, NULL, ingest, count > 1 ? words : NULL) == 0);
    return pthread_join(thread, NULL);
}
