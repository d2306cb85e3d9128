/* Lost and held blocks of every shape and under every kind of root. argv[1] says how to end, and
 * argv[2] names the library built from plugin.c. */
#include "scan/lost.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Enough for a mapping of its own. A stray number would now and then point into a far larger one.
 */
#ifndef LARGE_BYTES
#define LARGE_BYTES 200000
#endif

static void *volatile held[16];
static int barriers;
static __thread void *volatile thread_local;
static pthread_key_t keys[40];
static void (*plugin_store)(void *);
static sem_t is_ready;

#define LIST(name, count)                                                                          \
    static SITE struct node *name(void)                                                            \
    {                                                                                              \
        struct node *first = NULL;                                                                 \
        for (int i = 0; i < (count); i++) {                                                        \
            struct node *node = NEW(sizeof *node);                                                 \
            node->next = first;                                                                    \
            first = node;                                                                          \
        }                                                                                          \
        return first;                                                                              \
    }
#define BLOCK(name, bytes)                                                                         \
    static SITE void *name(void)                                                                   \
    {                                                                                              \
        return NEW(bytes);                                                                         \
    }

LIST(lose_list, 100)
LIST(lose_cycle, 7)
LIST(hold_list, 100)
LIST(hold_cycle, 7)
BLOCK(lose_behind_freed, 1001)
BLOCK(lose_past_the_end, 1000)
BLOCK(lose_large, LARGE_BYTES)
BLOCK(lose_empty, 0)
BLOCK(lose_in_gone_thread, 1003)
BLOCK(lose_in_gone_plugin_storage, 1004)
BLOCK(lose_in_unmapped, 1005)
BLOCK(lose_before_free_chunk, 3000)
BLOCK(lose_last, 1006)
BLOCK(hold_interior, 2000)
BLOCK(hold_last_byte, 2001)
BLOCK(hold_empty, 0)
BLOCK(hold_in_large, 2002)
BLOCK(hold_thread_local, 2003)
BLOCK(hold_in_plugin_storage, 2004)
BLOCK(hold_in_key, 2005)
BLOCK(hold_on_stack, 2006)
BLOCK(hold_in_mapping, 2007)
BLOCK(hold_as_result, 2008)
BLOCK(hold_at_exit_call, 2009)

static SITE void *close_cycle(struct node *first)
{
    struct node *last = first;
    while (last->next)
        last = last->next;
    return last->next = first;
}

static SITE void make_graphs(void)
{
    lose_list();
    close_cycle(lose_cycle());
    lose_large();
    lose_empty();
    held[0] = hold_list();
    held[1] = close_cycle(hold_cycle());
    held[2] = (char *)hold_interior() + 777;
    held[3] = (char *)hold_last_byte() + 2000;
    held[4] = (char *)lose_past_the_end() + 1000;
    held[5] = hold_empty();
    void **large = held[6] = NEW(32 << 20);
    large[3000000] = hold_in_large();
}

/* The allocator's free memory and its lists must not count. */
static SITE void free_the_holder(void)
{
    void *volatile *holder = NEW(512);
    holder[40] = lose_behind_freed();
    lose_before_free_chunk();
    void *neighbour = NEW(3000);
    held[7 + barriers++] = NEW(3000);
    free(neighbour);
    free((void *)holder);
}

static SITE void fill_mappings(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS, writable = PROT_READ | PROT_WRITE;
    void **plain = mmap(NULL, 8192, writable, flags, -1, 0);
    void **raw = (void **)syscall(SYS_mmap, NULL, 4096, writable, flags, -1, 0);
    void **shared = mmap(NULL, 4096, writable, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    plain[1] = hold_in_mapping();
    raw[1] = hold_in_mapping();
    shared[1] = hold_in_mapping();
    plain[600] = lose_in_unmapped();
    REQUIRE(munmap(&plain[512], 4096) == 0);
}

static SITE void fill_thread_storage(void)
{
    thread_local = hold_thread_local();
    plugin_store(hold_in_plugin_storage());
    REQUIRE(pthread_setspecific(keys[0], hold_in_key()) == 0);
    REQUIRE(pthread_setspecific(keys[39], hold_in_key()) == 0);
}

static void *stay(void *unused)
{
    void *local = hold_on_stack();
    fill_thread_storage();
    scrub_stack();
    sem_post(&is_ready);
    for (;;) {
        pause();
        keep(local);
    }
    return unused;
}

static void *go(void *unused)
{
    thread_local = lose_in_gone_thread();
    plugin_store(lose_in_gone_plugin_storage());
    free_the_holder();
    return unused;
}

static void *give_result(void *unused)
{
    (void)unused;
    void *result = hold_as_result();
    sem_post(&is_ready);
    return result;
}

static SITE void use_threads(void)
{
    start(stay, NULL);
    start(give_result, NULL);
    sem_wait(&is_ready);
    sem_wait(&is_ready);
    finish(start(go, NULL));
}

/* The only pointer is in a register that exit saves, or in this frame. */
static SITE void end_by(void (*end)(int))
{
    void *local = hold_at_exit_call();
    lose_last();
    end(0);
    keep(local);
}

int main(int count, char **arguments)
{
    REQUIRE(count == 3 && sem_init(&is_ready, 0, 0) == 0);
    plugin_store = dlsym(dlopen(arguments[2], RTLD_NOW), "plugin_store");
    REQUIRE(plugin_store);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        REQUIRE(pthread_key_create(&keys[i], NULL) == 0);
    use_threads();
    make_graphs();
    fill_mappings();
    fill_thread_storage();
    free_the_holder();
    if (strcmp(arguments[1], "return") != 0)
        end_by(strcmp(arguments[1], "exit") == 0 ? exit : _exit);
    lose_last();
    return 0;
}
