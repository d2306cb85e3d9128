/* usage: guarded ROOM
 *
 * Leaves one thread, whose stack is laid out as by glibc 2.42: the guard is a part of the stack's
 * own mapping. The thread waits with about ROOM bytes of stack left. */
#include "testing.h"

#include <alloca.h>
#include <pthread.h>
#include <sys/mman.h>

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 64 << 10, GUARD_INSTALL = 102 };

static char *lowest;

static void *wait_with_room(void *room)
{
    keep(alloca((char *)__builtin_frame_address(0) - lowest - (size_t)room));
    checkpoint();
    checkpoint();
    exit(0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    /* Such stacks merge into one mapping, so this one has a neighbour below it. */
    char *block =
        mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(block != MAP_FAILED);
    block += STACK_BYTES;
    /* Before Linux 6.13 the stack goes without a guard, and starts at the block. */
    lowest = madvise(block, GUARD_BYTES, GUARD_INSTALL) == 0 ? block + GUARD_BYTES : block;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, block, STACK_BYTES);
    REQUIRE(pthread_create(&thread, &attributes, wait_with_room,
                           (void *)strtoul(argv[1], NULL, 10)) == 0);
    pthread_exit(NULL);
}
