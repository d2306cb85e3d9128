/* A pool keeps its own blocks and figures, and adds each change to a record in the profile, which
 * it shares with the pools of the same name and stack. So a million short-lived containers cost the
 * profile one record. */
#include "runtime/api/address_map.h"
#include "runtime/api/names.h"
#include "runtime/api/thread_state.h"
#include "runtime/api/usage.h"
#include "runtime/tracker/heap_span.h"
#include "runtime/tracker/stacks.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

struct heaptally_pool {
    struct stripe *stripe; /* Its lock guards the rest. */
    struct heaptally_pool *next_free;
    struct profile_figures figures;
    const struct tracker *tracker; /* The owner of `record`. A fork or a late start changes it. */
    struct format_pool *record;
    struct address_map blocks;
    char name[HEAPTALLY_MAX_NAME_BYTES + 1];
};

/* Pools share a fixed set of locks, so that the child of a fork can find and unlock them all. */
static struct stripe {
    OWN_CACHE_LINE pthread_mutex_t lock;
    heaptally_pool *changing;
    heaptally_pool *free_pools;
} stripes[64];

static struct memory memory;
static struct arena arena = {.memory = &memory, .alignment = CACHE_LINE_BYTES};

/* A pool that another thread was changing during the fork is left empty. */
static void unlock_in_child(void)
{
    for (struct stripe *stripe = stripes; stripe < stripes + sizeof stripes / sizeof *stripes;
         stripe++) {
        heaptally_pool *torn = stripe->changing;
        if (torn) {
            torn->blocks = (struct address_map){0};
            torn->figures.live_bytes = torn->figures.live_blocks = 0;
        }
        stripe->changing = NULL;
        stripe->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
}

static void change_record(struct format_pool *record, int64_t bytes, int64_t blocks)
{
    shared_raise(&record->peak_bytes, shared_fetch_add(&record->live_bytes, bytes) + bytes);
    shared_fetch_add(&record->live_blocks, blocks);
}

static void bind_record(heaptally_pool *pool, struct tracker *tracker, uint32_t node)
{
    int id = tracker ? names_add_pool(tracker, pool->name, node) : 0;
    pool->tracker = tracker;
    pool->record = id > 0 ? TABLE_AT(tracker->pools, struct format_pool, (uint32_t)id) : NULL;
    if (pool->record)
        change_record(pool->record, pool->figures.live_bytes, (int64_t)pool->blocks.count);
    else if (tracker)
        store_note_gap(&tracker->store, FORMAT_GAP_DROPPED, -id);
}

static void begin_change(heaptally_pool *pool)
{
    pthread_mutex_lock(&pool->stripe->lock);
    struct tracker *tracker = tracker_current();
    if (UNLIKELY(pool->tracker != tracker))
        bind_record(pool, tracker, FORMAT_NO_STACK);
    PUBLISH(pool->stripe->changing, pool);
    SIGNAL_FENCE();
}

static void end_change(heaptally_pool *pool)
{
    PUBLISH(pool->stripe->changing, NULL);
    pthread_mutex_unlock(&pool->stripe->lock);
}

static void change_live(heaptally_pool *pool, int64_t bytes, int64_t blocks)
{
    struct profile_figures *figures = &pool->figures;
    figures->live_bytes += bytes;
    figures->live_blocks += blocks * FORMAT_ONE_BLOCK;
    if (figures->live_bytes > figures->max_bytes)
        figures->max_bytes = figures->live_bytes;
    if (pool->record)
        change_record(pool->record, bytes, blocks);
}

static void count_allocation(heaptally_pool *pool, int64_t bytes)
{
    pool->figures.allocated_bytes += bytes;
    pool->figures.allocated_blocks += FORMAT_ONE_BLOCK;
    if (pool->record) {
        shared_fetch_add(&pool->record->allocated_bytes, bytes);
        shared_fetch_add(&pool->record->allocated_blocks, 1);
    }
    change_live(pool, bytes, 1);
}

static heaptally_pool *take_pool(void)
{
    static bool handles_forks;
    static uint32_t taken;
    if (!EXCHANGE(handles_forks, true))
        pthread_atfork(NULL, NULL, unlock_in_child);
    struct stripe *stripe = &stripes[FETCH_ADD(taken, 1) % (sizeof stripes / sizeof *stripes)];
    pthread_mutex_lock(&stripe->lock);
    heaptally_pool *pool = stripe->free_pools;
    if (pool)
        stripe->free_pools = pool->next_free;
    pthread_mutex_unlock(&stripe->lock);
    pool = pool ? pool : arena_allocate(&arena, sizeof *pool);
    if (pool)
        *pool = (heaptally_pool){.stripe = stripe};
    return pool;
}

int api_pool_create(const char *name, heaptally_pool **created)
{
    if (!created)
        return -EINVAL;
    int result = names_check(name);
    heaptally_pool *pool = *created = result < 0 ? NULL : take_pool();
    if (!pool)
        return result < 0 ? result : -ENOMEM;
    memcpy(pool->name, name, strlen(name) + 1);
    struct thread *thread = tracker_enter();
    if (thread) {
        const struct branch *stack = stacks_capture(thread, &CALLER());
        bind_record(pool, thread->tracker, stack ? stack->value : FORMAT_NO_STACK);
        tracker_leave();
    }
    return 0;
}

void api_pool_destroy(heaptally_pool *pool)
{
    if (!pool)
        return;
    begin_change(pool);
    change_live(pool, -pool->figures.live_bytes, -(int64_t)pool->blocks.count);
    address_map_free(&pool->blocks);
    pool->next_free = pool->stripe->free_pools;
    PUBLISH(pool->stripe->free_pools, pool);
    end_change(pool);
}

int api_pool_on_alloc(heaptally_pool *pool, const void *block, size_t bytes)
{
    if (!pool || (uintptr_t)block == UINTPTR_MAX || bytes > API_LARGEST_BLOCK_BYTES)
        return -EINVAL;
    begin_change(pool);
    int result = address_map_add(&pool->blocks, (uintptr_t)block, bytes, 0);
    if (result == 0)
        count_allocation(pool, (int64_t)bytes);
    end_change(pool);
    struct tracker *tracker = tracker_current();
    if (tracker && result == 0)
        heap_span_add(tracker, (uintptr_t)block, bytes);
    return result;
}

int api_pool_on_free(heaptally_pool *pool, const void *block)
{
    if (!pool)
        return -EINVAL;
    begin_change(pool);
    struct address_entry removed;
    bool was_there = address_map_remove(&pool->blocks, (uintptr_t)block, &removed);
    if (was_there)
        change_live(pool, -(int64_t)removed.bytes, -1);
    end_change(pool);
    return was_there ? 0 : -ENOENT;
}

int api_pool_clear(heaptally_pool *pool)
{
    if (!pool)
        return -EINVAL;
    begin_change(pool);
    change_live(pool, -pool->figures.live_bytes, -(int64_t)pool->blocks.count);
    address_map_clear(&pool->blocks);
    end_change(pool);
    return 0;
}

int api_pool_usage(const heaptally_pool *pool, heaptally_usage *usage)
{
    if (!pool)
        return usage_return(-EINVAL, usage, (struct profile_figures){0});
    pthread_mutex_lock(&pool->stripe->lock);
    struct profile_figures figures = pool->figures;
    pthread_mutex_unlock(&pool->stripe->lock);
    return usage_return(0, usage, figures);
}
