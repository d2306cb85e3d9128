#include "runtime/api/overlap.h"

#include "runtime/tracker/blocks.h"
#include "runtime/tracker/start.h"

enum { LARGEST_HEADER_BYTES = 4096 };

static bool is_watching;

static void begin_watching(struct tracker *tracker)
{
    api_expect_unknown_frees(tracker);
    if (LOAD_ACQUIRE(is_watching))
        return;
    /* Several threads may get here at once. That is harmless, because the requirement never ends.
     */
    tracker_require_general_path(+1);
    PUBLISH(is_watching, true);
}

bool overlap_note_releasing(struct thread *thread, uintptr_t address)
{
    struct api_thread *state = thread->api_state;
    struct move *move = &state->reported_move;
    if (state->latest_address == address)
        state->latest_address = 0;
    if (move->tracker != thread->tracker || move->address != address)
        return false;
    if (blocks_insert(thread, address, move->block) == BLOCKS_DONE)
        move->tracker = NULL;
    return true;
}

void overlap_note_acquired(struct thread *thread, uintptr_t address, size_t bytes)
{
    struct api_thread *state = thread->api_state;
    state->has_been_watched = LOAD(is_watching);
    state->latest_address = state->has_been_watched ? address : 0;
    state->latest_bytes = bytes;
}

/* Guesses, for a thread whose latest malloc came before the watcher was installed. Sample mode may
 * only know how many bytes were allocated, so one small block of another allocator can be missed.
 */
static bool probably_came_from_hooks(struct thread *thread, uintptr_t address, size_t bytes)
{
    uint64_t skipped_bytes = thread->countdown_at_set - this_thread.countdown;
    if (thread->tracker->options.mode == HEAPTALLY_MODE_SAMPLE && skipped_bytes)
        return skipped_bytes > bytes;
    return this_thread.last_block && address - this_thread.last_block <= LARGEST_HEADER_BYTES;
}

static bool came_from_hooks(struct thread *thread, uintptr_t address, size_t bytes)
{
    struct api_thread *state = thread->api_state;
    if (!state->has_been_watched) {
        state->has_been_watched = true;
        return probably_came_from_hooks(thread, address, bytes);
    }
    uintptr_t offset = address - state->latest_address;
    if (!state->latest_address || offset > state->latest_bytes ||
        bytes > state->latest_bytes - offset)
        return false;
    /* Another thread may report its free, and a cache then hand the address out again. */
    if (offset == 0)
        state->latest_address = 0;
    return true;
}

static bool is_counted(void *block, size_t bytes)
{
    struct thread *thread = api_enter();
    if (!thread)
        return false;
    bool is_known = came_from_hooks(thread, (uintptr_t)block, bytes) ||
                    blocks_contains(thread->tracker, (uintptr_t)block);
    tracker_leave();
    return is_known;
}

/* The watcher has just noted a reported block as if a hook had seen it. This undoes that. */
static void forget_latest(void)
{
    struct thread *thread = api_enter();
    if (thread) {
        thread->api_state->latest_address = 0;
        tracker_leave();
    }
}

void overlap_allocated(struct tracker *tracker, void *block, size_t bytes,
                       const struct caller *caller)
{
    begin_watching(tracker);
    if (is_counted(block, bytes))
        return;
    tracker_allocated(block, bytes, caller, KNOWN_IS_SAME);
    forget_latest();
}

void overlap_move_begin(struct tracker *tracker, void *block, struct move *move, struct move *outer)
{
    begin_watching(tracker);
    tracker_move_begin(block, move);
    *outer = (struct move){0};
    struct thread *thread = api_enter();
    if (thread) {
        *outer = thread->api_state->reported_move;
        thread->api_state->reported_move = *move;
        tracker_leave();
    }
}

/* Returns whether a hook has taken the old block over. */
static bool withdraw(const struct move *move, const struct move *outer)
{
    struct thread *thread = api_enter();
    if (!thread)
        return false;
    struct move *offered = &thread->api_state->reported_move;
    bool was_taken = move->tracker && offered->address == move->address && !offered->tracker;
    *offered = *outer;
    tracker_leave();
    return was_taken;
}

void overlap_move_end(struct move *move, const struct move *outer, void *block, size_t bytes,
                      const struct caller *caller)
{
    if (withdraw(move, outer))
        move->tracker = NULL;
    /* Where all blocks are known, an unknown one that stays in place lies behind a header. */
    const struct tracker *tracker = tracker_current();
    bool is_behind_header = !move->tracker && (uintptr_t)block == move->address && tracker &&
                            tracker->options.mode != HEAPTALLY_MODE_SAMPLE;
    if (block && !is_counted(block, bytes) && !is_behind_header) {
        tracker_move_end(move, block, bytes, caller, KNOWN_IS_SAME);
        forget_latest();
        return;
    }
    /* There is no new block to count: what is left is the old one's free, or a failure. */
    if (!move->tracker && (block || bytes))
        move->address = 0;
    tracker_move_end(move, NULL, block ? 0 : bytes, caller, KNOWN_IS_SAME);
}
