#include "runtime/interpose/agent/detours.h"

#include "runtime/interpose/agent/door.h"
#include "runtime/interpose/common/entry_points.h"
#include "runtime/interpose/common/hooks.h"
#include "runtime/interpose/common/operators.h"
#include "runtime/tracker/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Rows as in runtime/interpose/common/entry_points.h. glibc's reallocarray calls realloc by its
 * public name. */
#define FUNCTIONS(X)                                                                               \
    STANDARD_ENTRY_POINTS(X, )                                                                     \
    X(ALLOCATE, aligned_alloc, (size_t a, size_t n), (a, n), n, )                                  \
    X(RESIZE, xallocx, (void *p, size_t n, size_t extra, int f), (p, n, extra, f), n, )            \
    X(EXIT, _exit, (int status), (status), , )                                                     \
    X(EXIT, _Exit, (int status), (status), , )                                                     \
    ENTRY_POINTS(X)

enum detour_id {
#define FUNCTION_ID(shape, name, ...) ID_##name,
#define OPERATOR_ID(name, ...) ID_##name,
    FUNCTIONS(FUNCTION_ID) NEW_OPERATORS(OPERATOR_ID) DELETE_OPERATORS(OPERATOR_ID)
};

static ALWAYS_INLINE bool is_tracked(void)
{
    return door_is_open() && !this_thread.is_in_allocator;
}

static ALWAYS_INLINE bool skips_allocation(size_t bytes)
{
    if (!door_is_sampling())
        return false;
    if (LIKELY(sampler_skips(bytes)))
        return true;
    sampler_undo_skip(bytes);
    return false;
}

static ALWAYS_INLINE bool skips_free(void *block)
{
    return !block || (door_is_sampling() && LIKELY(!sparse_may_hold((uintptr_t)block)));
}

static void record_allocation(void *block, size_t bytes, const struct caller *caller,
                              enum known_address known)
{
    if (!door_enter())
        return;
    if (door->mode != HEAPTALLY_MODE_COUNT || !fast_try_allocation(block, bytes, caller))
        tracker_allocated(block, bytes, caller, known);
    door_leave();
}

static void record_free(void *block)
{
    if (!door_enter())
        return;
    if (door->mode != HEAPTALLY_MODE_COUNT || !fast_try_free(block))
        tracker_freeing(block);
    door_leave();
}

/* A thread is outside the door while it is in the allocator, so a move may outlive its tracker. */
struct pending_move {
    struct move move;
    uint64_t door_state; /* 0: the block is not known. */
};

static void begin_move(void *block, struct pending_move *move)
{
    *move = (struct pending_move){.move.address = (uintptr_t)block};
    if (skips_free(block) || !door_enter())
        return;
    tracker_move_begin(block, &move->move);
    move->door_state = door_visitor.state;
    door_leave();
}

static void end_move(struct pending_move *move, void *block, size_t bytes,
                     const struct caller *caller)
{
    if ((!move->move.tracker && skips_allocation(bytes)) || !door_enter())
        return;
    if (move->door_state != door_visitor.state)
        move->move.tracker = NULL;
    tracker_move_end(&move->move, block, bytes, caller, KNOWN_IS_STALE);
    door_leave();
}

static void record_exit(int exit_code)
{
    if (!door_enter())
        return;
    tracker_note_exit(exit_code);
    door_leave();
}

#define RECORD_ALLOCATION(block, bytes, known)                                                     \
    if ((block) && !skips_allocation(bytes))                                                       \
    record_allocation(block, bytes, &CALLER(), known)

#define RESULT_ALLOCATE void *
#define BODY_ALLOCATE(call, bytes)                                                                 \
    void *result;                                                                                  \
    IN_ALLOCATOR(true, result = (call));                                                           \
    RECORD_ALLOCATION(result, bytes, KNOWN_IS_STALE);                                              \
    return result;

/* It may throw, so the call is not marked, and a malloc within it may have been recorded. */
#define RESULT_NEW void *
#define BODY_NEW(call, bytes)                                                                      \
    void *result = (call);                                                                         \
    RECORD_ALLOCATION(result, bytes, KNOWN_IS_SAME);                                               \
    return result;

#define RESULT_STATUS int
#define BODY_STATUS(call, bytes)                                                                   \
    int status;                                                                                    \
    IN_ALLOCATOR(true, status = (call));                                                           \
    RECORD_ALLOCATION(status == 0 ? *r : NULL, bytes, KNOWN_IS_STALE);                             \
    return status;

#define RESULT_MOVE void *
#define BODY_MOVE(call, bytes)                                                                     \
    struct pending_move move;                                                                      \
    void *result;                                                                                  \
    begin_move(p, &move);                                                                          \
    IN_ALLOCATOR(true, result = (call));                                                           \
    end_move(&move, result, bytes, &CALLER());                                                     \
    return result;

#define RESULT_RESIZE size_t
#define BODY_RESIZE(call, bytes)                                                                   \
    struct pending_move move;                                                                      \
    size_t usable_bytes;                                                                           \
    begin_move(p, &move);                                                                          \
    IN_ALLOCATOR(true, usable_bytes = (call));                                                     \
    end_move(&move, usable_bytes < (bytes) ? NULL : p, bytes, &CALLER());                          \
    return usable_bytes;

#define RESULT_FREE void
#define BODY_FREE(call, bytes)                                                                     \
    if (!skips_free(p))                                                                            \
        record_free(p);                                                                            \
    IN_ALLOCATOR(true, call);

#define RESULT_EXIT void
#define BODY_EXIT(call, bytes)                                                                     \
    record_exit(status & 0xff);                                                                    \
    call;

#define DEFINE(shape, name, parameters, arguments, bytes, ...)                                     \
    static RESULT_##shape detour_##name parameters                                                 \
    {                                                                                              \
        __typeof__(detour_##name) *original = detours[ID_##name].original;                         \
        if (!is_tracked())                                                                         \
            return original arguments;                                                             \
        BODY_##shape(original arguments, bytes)                                                    \
    }
#define DEFINE_NEW(name, alignment, parameters, arguments)                                         \
    DEFINE(NEW, name, (size_t n UNPACK parameters), (n UNPACK arguments), n, )
#define DEFINE_DELETE(name, alignment, parameters, arguments)                                      \
    DEFINE(FREE, name, (void *p UNPACK parameters), (p UNPACK arguments), , )

FUNCTIONS(DEFINE)
NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)

struct detour detours[] = {
#define FUNCTION(shape, symbol, ...) {.name = #symbol, .replacement = detour_##symbol},
#define OPERATOR(symbol, ...)                                                                      \
    {.name = #symbol, .replacement = detour_##symbol, .is_only_for_allocator = true},
    FUNCTIONS(FUNCTION) NEW_OPERATORS(OPERATOR) DELETE_OPERATORS(OPERATOR)};

const size_t detour_count = sizeof detours / sizeof *detours;

/* The state that the key holds may be an earlier tracker's. */
void detours_note_thread_exit(void *state)
{
    (void)state;
    if (!door_enter())
        return;
    if (this_thread.thread)
        threads_note_exit(this_thread.thread);
    door_leave();
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    record_exit(status & 0xff);
}

static void note_quick_exit(void)
{
    record_exit(-1);
}

/* Only a signal handler that forks leaves the child inside the door, with an event to end. */
static void after_fork_in_child(void)
{
    if (door_visitor.depth)
        tracker_after_fork_in_child();
}

void detours_install_handlers(void)
{
    static bool is_installed;
    if (EXCHANGE(is_installed, true))
        return;
    pthread_atfork(NULL, NULL, after_fork_in_child);
    on_exit(note_exit, NULL);
    at_quick_exit(note_quick_exit);
}
