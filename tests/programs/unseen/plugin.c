/* Leaks 5 MB. It is a program too, and with jemalloc's archive it has that allocator inside. */
#include "testing.h"

#include <string.h>

#ifndef ALLOCATE
#define ALLOCATE malloc
#endif

void *ALLOCATE(size_t bytes);

#ifdef THREAD_LOCAL_BYTES
__thread char room[THREAD_LOCAL_BYTES] __attribute__((tls_model("initial-exec")));

char *own_room(void)
{
    return room;
}
#endif

void take(void)
{
    keep(memset(keep(ALLOCATE(5000000)), 1, 5000000));
}

int main(int count, char **words)
{
    (void)words;
    take();
    if (count > 1)
        checkpoint();
    return 0;
}
