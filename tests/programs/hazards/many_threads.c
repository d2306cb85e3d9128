/* Threads in large numbers, and blocks that outlive or change their thread. */
#include "hazards.h"

#include <semaphore.h>
#include <sys/prctl.h>

DEFINE_SITE(passed_on, 100)
DEFINE_SITE(short_lived, 100)
DEFINE_SITE(left_behind, 200)

static SITE void *resize(void *block, size_t bytes)
{
    return keep(realloc(block, bytes));
}

static void *slots[64];

static void *swap_blocks(void *index)
{
    uint64_t random = (uintptr_t)index;
    for (int i = 0; i < 10000; i++) {
        void **slot = &slots[next_random(&random) % COUNT_OF(slots)];
        void *block = __atomic_exchange_n(slot, passed_on(), __ATOMIC_ACQ_REL);
        block = resize(block, 40 + next_random(&random) % 4000);
        slot = &slots[next_random(&random) % COUNT_OF(slots)];
        free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

static void swapping(void)
{
    run_threads(4, swap_blocks);
    for (size_t i = 0; i < COUNT_OF(slots); i++)
        free(slots[i]);
}

/* Thread IDs wrap around many times in such a run, unless the system has very many. */
static void *live_briefly(void *index)
{
    bool is_keeper = (size_t)index % 1000 == 0;
    pthread_setname_np(pthread_self(), is_keeper ? "keeper" : "brief");
    free(short_lived());
    return is_keeper ? left_behind() : NULL;
}

static size_t thread_count;

static void one_after_another(void)
{
    for (size_t i = 0; i < thread_count; i++)
        join(start_thread(live_briefly, (void *)i));
}

static void *leave_block(void *unused)
{
    (void)unused;
    pthread_setname_np(pthread_self(), "keeper");
    return left_behind();
}

static void each_leaving_a_block(void)
{
    for (size_t i = 0; i < thread_count; i++)
        join(start_thread(leave_block, NULL));
}

static pthread_barrier_t all_there;

static SITE void *hold_own_size(void *index)
{
    char name[32];
    snprintf(name, sizeof name, "holds-%d", 100 + (int)(size_t)index);
    pthread_setname_np(pthread_self(), name);
    keep(malloc(100 + (size_t)index));
    pthread_barrier_wait(&all_there);
    return NULL;
}

static void all_at_once(void)
{
    static pthread_t threads[1000];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_barrier_init(&all_there, NULL, COUNT_OF(threads));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], &attributes, hold_own_size, (void *)i) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join(threads[i]);
}

static SITE void *hold(void *bytes)
{
    return keep(malloc((size_t)bytes));
}

static void *hold_if_reused(void *bytes)
{
    return gettid() == 500 ? hold(bytes) : NULL;
}

/* In a PID namespace of its own, where it may choose the next ID. The kernel releases an ID a
 * moment after the join, so this may take several tries. */
static void reused_id(void)
{
    for (size_t bytes = 1000; bytes <= 3000; bytes += 1000) {
        do {
            FILE *file = fopen("/proc/sys/kernel/ns_last_pid", "w");
            REQUIRE(file && fputs("499", file) >= 0 && fclose(file) == 0);
        } while (!join(start_thread(hold_if_reused, (void *)bytes)));
    }
}

static sem_t has_allocated;

static void *allocate_and_wait(void *bytes)
{
    hold(bytes);
    if ((size_t)bytes == 1001)
        prctl(PR_SET_NAME, "by-prctl");
    if ((size_t)bytes == 1002)
        pthread_setname_np(pthread_self(), "by-itself");
    sem_post(&has_allocated);
    pause();
    return NULL;
}

/* The names come after the threads' last allocations, and the threads never exit. */
static void renamed(void)
{
    sem_init(&has_allocated, 0, 0);
    for (size_t bytes = 1001; bytes <= 1003; bytes++) {
        pthread_t thread = start_thread(allocate_and_wait, (void *)bytes);
        sem_wait(&has_allocated);
        if (bytes == 1003)
            pthread_setname_np(thread, "by-another");
    }
}

static void *outlive(void *first_thread)
{
    join((pthread_t)first_thread);
    return left_behind();
}

static void first_thread_leaves(void)
{
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    thread_count = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    OFFER_SCENARIO(swapping);
    OFFER_SCENARIO(one_after_another);
    OFFER_SCENARIO(each_leaving_a_block);
    OFFER_SCENARIO(all_at_once);
    OFFER_SCENARIO(reused_id);
    OFFER_SCENARIO(renamed);
    OFFER_SCENARIO(first_thread_leaves);
    return 2;
}
