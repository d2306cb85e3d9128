#include "runtime/api/reports.h"

#include "runtime/api/overlap.h"
#include "runtime/api/watcher.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/fast.h"
#include "runtime/tracker/threads.h"
#include "shared/base/sized.h"

#include <errno.h>

#define OUT_OF_LINE __attribute__((noinline))

enum { LONGEST_NAME_PERIOD_BYTES = 1 << 20 };

/* What a heaptally_move holds. */
struct reported_move {
    struct move own, outer;
    bool overlaps;
} __attribute__((may_alias));
_Static_assert(sizeof(struct reported_move) <= sizeof(heaptally_move), "it must fit");

static enum tracker_path path = TRACKER_GENERAL;

void reports_follow(enum tracker_path new_path)
{
    STORE(path, new_path);
}

/* Neither NULL nor an error value such as MAP_FAILED: the block table has no place for those. */
static ALWAYS_INLINE bool is_address(const void *block)
{
    return (uintptr_t)block - 1 < UINTPTR_MAX - (1 << BLOCK_REGION_BITS);
}

static ALWAYS_INLINE bool is_block(const void *block, size_t bytes)
{
    return is_address(block) && bytes <= API_LARGEST_BLOCK_BYTES;
}

static bool has_hooks(const struct tracker *tracker)
{
    return !(LOAD(tracker->process->flags) & FORMAT_REPORTED_ONLY);
}

/* Without hooks, nothing reports a renamed thread. So the name is read each time that the thread's
 * allocated bytes have doubled: often at first, when threads are named, and rarely later. */
static void refresh_name_if_due(void)
{
    struct thread *thread = api_enter();
    if (!thread)
        return;
    int64_t bytes = LOAD(thread->record->allocated_bytes);
    if (bytes >= thread->api_state->next_name_bytes) {
        thread->api_state->next_name_bytes =
            bytes + 1 + (bytes < LONGEST_NAME_PERIOD_BYTES ? bytes : LONGEST_NAME_PERIOD_BYTES);
        threads_refresh_name(thread);
    }
    tracker_leave();
}

static void allocate_in_general(void *block, size_t bytes, const struct caller *caller)
{
    struct tracker *tracker = api_tracker();
    if (!tracker)
        return;
    if (has_hooks(tracker)) {
        if (!(LOAD(tracker->process->flags) & FORMAT_REPORTS_BLOCKS))
            SET_BITS(tracker->process->flags, FORMAT_REPORTS_BLOCKS);
        watcher_install();
        overlap_allocated(tracker, block, bytes, caller);
    } else if (!LOAD(controls.watcher) || !blocks_contains(tracker, (uintptr_t)block)) {
        tracker_allocated(block, bytes, caller, KNOWN_IS_SAME);
        refresh_name_if_due();
    }
}

/* The slow paths below are reached by tail calls, so that CALLER still finds the user's frame. */
static OUT_OF_LINE void allocate_when_due(void *block, size_t bytes)
{
    sampler_undo_skip(bytes);
    allocate_in_general(block, bytes, &CALLER());
}

static OUT_OF_LINE void settle_after_allocation(void)
{
    tracker_settle(&CALLER());
    refresh_name_if_due();
}

static OUT_OF_LINE void allocate_unusual_block(void *block, size_t bytes, bool is_counting)
{
    struct caller caller = CALLER();
    if (is_counting)
        sampler_undo_skip(bytes);
    if (!is_counting || !fast_try_allocation(block, bytes, &caller))
        allocate_in_general(block, bytes, &caller);
    else
        refresh_name_if_due();
}

void api_on_alloc(void *block, size_t bytes)
{
    enum tracker_path now = LOAD(path);
    if (UNLIKELY(!is_block(block, bytes)))
        return;
    if (now < TRACKER_COUNT)
        return allocate_unusual_block(block, bytes, false);
    if (UNLIKELY(!sampler_skips(bytes)))
        return allocate_when_due(block, bytes);
    if (now == TRACKER_SAMPLE)
        return;
    enum fast_result result = fast_allocate((uintptr_t)block, bytes);
    if (UNLIKELY(result == FAST_REFUSED))
        return allocate_unusual_block(block, bytes, true);
    if (UNLIKELY(result == FAST_UNSETTLED))
        settle_after_allocation();
}

static OUT_OF_LINE void free_unusual_block(void *block)
{
    struct tracker *tracker = tracker_current();
    if (!tracker)
        return;
    api_expect_unknown_frees(tracker);
    tracker_freeing(block);
}

void api_on_free(void *block)
{
    enum tracker_path now = LOAD(path);
    if ((now == TRACKER_SAMPLE && LIKELY(!sparse_may_hold((uintptr_t)block))) ||
        UNLIKELY(!is_address(block)))
        return;
    if (now != TRACKER_COUNT || UNLIKELY(!fast_free((uintptr_t)block)))
        free_unusual_block(block);
    else if (UNLIKELY(peak_is_under_floor(this_thread.record)))
        tracker_settle(NULL);
}

void api_on_realloc_begin(void *block, heaptally_move *opaque)
{
    struct reported_move *move = (struct reported_move *)opaque;
    if (!move)
        return;
    block = is_address(block) ? block : NULL;
    struct tracker *tracker = tracker_current();
    move->own = (struct move){.address = (uintptr_t)block};
    move->overlaps = tracker && has_hooks(tracker);
    if (move->overlaps) {
        watcher_install();
        overlap_move_begin(tracker, block, &move->own, &move->outer);
    } else if (tracker && (LOAD(path) != TRACKER_SAMPLE || sparse_may_hold((uintptr_t)block))) {
        tracker_move_begin(block, &move->own);
    }
}

/* Whether the old block was not sampled, and the new one is not either. */
static bool skips_move(const struct move *move, void *block, size_t bytes)
{
    const struct tracker *tracker = tracker_current();
    if (LOAD(path) != TRACKER_SAMPLE || !tracker || move->tracker || !block)
        return false;
    return (move->address && tracker->options.realloc == HEAPTALLY_REALLOC_ORIGIN) ||
           sampler_try_skip(bytes);
}

static void end_move(struct reported_move *move, void *block, size_t bytes,
                     const struct caller *caller)
{
    if (block && !is_block(block, bytes)) {
        block = NULL;
        bytes = 1; /* A failure. */
    }
    if (move->overlaps)
        overlap_move_end(&move->own, &move->outer, block, bytes, caller);
    else if (!move->own.address && block && LOAD(path) == TRACKER_GENERAL)
        allocate_in_general(block, bytes, caller);
    else if (!skips_move(&move->own, block, bytes))
        tracker_move_end(&move->own, block, bytes, caller, KNOWN_IS_SAME);
    move->own = (struct move){0};
    move->overlaps = false;
}

void api_on_realloc_end(heaptally_move *move, void *block, size_t bytes)
{
    if (move)
        end_move((struct reported_move *)move, block, bytes, &CALLER());
}

/* The context of a wrapped allocator is the inner table. */
static void *report_result(void *block, size_t bytes, struct caller caller)
{
    if (!is_block(block, bytes))
        return block;
    enum tracker_path now = LOAD(path);
    if (now == TRACKER_SAMPLE && sampler_try_skip(bytes))
        return block;
    if (now != TRACKER_COUNT || !fast_try_allocation(block, bytes, &caller))
        allocate_in_general(block, bytes, &caller);
    return block;
}

static void *wrapped_allocate(void *context, size_t bytes)
{
    const heaptally_allocator *inner = context;
    return report_result(inner->allocate(inner->context, bytes), bytes, CALLER());
}

static void *wrapped_allocate_aligned(void *context, size_t alignment, size_t bytes)
{
    const heaptally_allocator *inner = context;
    void *block = inner->allocate_aligned(inner->context, alignment, bytes);
    return report_result(block, bytes, CALLER());
}

static void wrapped_deallocate(void *context, void *block)
{
    const heaptally_allocator *inner = context;
    api_on_free(block);
    inner->deallocate(inner->context, block);
}

static void *wrapped_reallocate(void *context, void *block, size_t bytes)
{
    const heaptally_allocator *inner = context;
    heaptally_move move;
    api_on_realloc_begin(block, &move);
    void *moved = inner->reallocate(inner->context, block, bytes);
    end_move((struct reported_move *)&move, moved, bytes, &CALLER());
    return moved;
}

int api_allocator_wrap(const heaptally_allocator *inner, heaptally_allocator *tracked)
{
    heaptally_allocator table;
    int result = sized_read(&table, sizeof table, inner);
    if (result < 0 || inner == tracked || !table.allocate || !table.deallocate)
        return result < 0 ? result : -EINVAL;
    /* A table that is tracked already stays as it is. */
    if (table.allocate != wrapped_allocate) {
        table.context = (void *)inner;
        table.allocate = wrapped_allocate;
        table.deallocate = wrapped_deallocate;
        table.reallocate = table.reallocate ? wrapped_reallocate : NULL;
        table.allocate_aligned = table.allocate_aligned ? wrapped_allocate_aligned : NULL;
    }
    return sized_write(tracked, &table, sizeof table);
}
