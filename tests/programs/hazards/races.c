/* Compiled together with the tracker under ThreadSanitizer. Threads come and go, share stacks and
 * table words, and free each other's blocks, while another reads. The blocks are only addresses. */
#include "hazards.h"

#include "runtime/tracker/fast.h"
#include "runtime/tracker/history.h"
#include "runtime/tracker/lifecycle.h"
#include "runtime/tracker/threads.h"

enum { THREADS = 4, ROUNDS = 45, EVENTS = 100, FIRST_ADDRESS = 1 << 30 };

static uintptr_t next_address = FIRST_ADDRESS;
static void *slots[64];
static bool has_fast_paths, is_over;

/* Now and then a new region begins. */
static void *new_address(void)
{
    uintptr_t address = __atomic_add_fetch(&next_address, 8, __ATOMIC_RELAXED);
    return (void *)(address + (address >> 16 << BLOCK_REGION_BITS));
}

static SITE void *allocate(size_t bytes)
{
    void *block = new_address();
    if (!has_fast_paths || !fast_try_allocation(block, bytes, &CALLER()))
        tracker_allocated(block, bytes, &CALLER(), KNOWN_IS_STALE);
    return keep(block);
}

static SITE void *resize(void *old, size_t bytes)
{
    struct move move;
    void *block = new_address();
    tracker_move_begin(old, &move);
    tracker_move_end(&move, block, bytes, &CALLER(), KNOWN_IS_STALE);
    return keep(block);
}

static void release(void *block)
{
    if (block && (!has_fast_paths || !fast_try_free(block)))
        tracker_freeing(block);
}

static SITE void *allocate_at_depth(unsigned depth, size_t bytes)
{
    return keep(depth ? allocate_at_depth(depth - 1, bytes) : allocate(bytes));
}

static void *swap(uint64_t *random, void *block)
{
    return EXCHANGE(slots[next_random(random) % COUNT_OF(slots)], block);
}

/* So many threads leave a block that most later ones are folded with theirs still live. The blocks
 * are so large that freeing them makes the table shrink. */
static void *left_behind[1600];
static size_t left_count, released_count;

static void *leave_block(void *unused)
{
    (void)unused;
    PUBLISH(left_behind[FETCH_ADD(left_count, 1)], allocate(400 << 10));
    return NULL;
}

static void release_one_left_behind(void)
{
    size_t count = FETCH_ADD(released_count, 1);
    if (count < COUNT_OF(left_behind))
        release(EXCHANGE(left_behind[COUNT_OF(left_behind) - 1 - count], NULL));
}

static void *work(void *unused)
{
    (void)unused;
    uint64_t random = (uintptr_t)new_address();
    for (int i = 0; i < EVENTS; i++) {
        size_t bytes = next_random(&random) % (i % 100 ? 5000 : 20 << 20);
        void *block = swap(&random, allocate_at_depth(next_random(&random) % 20, bytes));
        release(swap(&random, resize(block, bytes + 1)));
        if (i % 10 == 0)
            release_one_left_behind();
    }
    threads_rename(tracker_current(), (uintptr_t)pthread_self(), "worker");
    return NULL;
}

static bool ignore_block(void *context, uintptr_t address, const struct block *block)
{
    (void)context;
    (void)address;
    (void)block;
    return true;
}

static void *read_all(void *context)
{
    struct tracker *tracker = context;
    while (!LOAD(is_over)) {
        REQUIRE(threads_sum_all(tracker).allocated_blocks >= 0);
        history_tick(tracker);
        block_table_visit((uintptr_t)tracker->blocks,
                          &(struct block_visitor){.visit = ignore_block});
        usleep(100000);
    }
    return NULL;
}

int main(void)
{
    REQUIRE(tracker_start(&(struct tracker_start){0}) == 0);
    struct tracker *tracker = tracker_current();
    has_fast_paths = tracker->options.mode == HEAPTALLY_MODE_COUNT;
    pthread_t reader = start_thread(read_all, tracker);
    while (LOAD(left_count) < COUNT_OF(left_behind))
        run_threads(THREADS, leave_block);
    for (int round = 0; round < ROUNDS; round++)
        run_threads(THREADS, work);
    STORE(is_over, true);
    join(reader);

    for (size_t i = 0; i < COUNT_OF(slots); i++)
        release(slots[i]);
    struct profile_figures sums = threads_sum_all(tracker);
    REQUIRE(sums.allocated_bytes > 0 && sums.live_bytes == 0 && sums.live_blocks == 0);
    REQUIRE(tracker->process->unknown_frees == 0 && tracker->process->gaps == 0);
}
