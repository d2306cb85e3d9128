/* What the hooks share: the next allocator, and the steps around a call to it. */
#pragma once

#include "runtime/loader/symbols.h"
#include "runtime/tracker/events.h"
#include "runtime/tracker/fast.h"
#include "runtime/tracker/lifecycle.h"
#include "runtime/tracker/sampler.h"

#define EXPORTED __attribute__((visibility("default")))

#define MALLOC_FAMILY(X)                                                                           \
    X(void *, malloc, (size_t))                                                                    \
    X(void, free, (void *))                                                                        \
    X(void *, calloc, (size_t, size_t))                                                            \
    X(void *, realloc, (void *, size_t))                                                           \
    X(int, posix_memalign, (void **, size_t, size_t))                                              \
    X(void *, aligned_alloc, (size_t, size_t))                                                     \
    X(void *, memalign, (size_t, size_t))                                                          \
    X(void *, valloc, (size_t))                                                                    \
    X(void *, pvalloc, (size_t))

struct hooks {
    enum tracker_path path;
    bool is_ready;
    /* The next allocator may call the hooked names itself, so each call to it is marked. */
    bool allocator_reenters;
    bool memalign_reenters; /* The same for the aligned calls alone. */
    const ElfW(Dyn) *allocator;
    struct {
#define DECLARE(result, name, parameters) result(*name) parameters; /* NOLINT(*-parentheses) */
        MALLOC_FAMILY(DECLARE)
#undef DECLARE
    } next;
};

extern __attribute__((visibility("hidden"))) struct hooks hooks;

/* Finds the next allocator and starts the tracker. The first hook to be called does this, which
 * may be before any constructor. */
void hooks_start(void);

static ALWAYS_INLINE void hooks_ensure_started(void)
{
    if (UNLIKELY(!LOAD_ACQUIRE(hooks.is_ready)))
        hooks_start();
}

/* Each file of hooks finds its own next functions, from hooks_start. */
void new_hooks_resolve(void);
void allocator_hooks_resolve(void);
void process_hooks_resolve(void);
void mapping_hooks_resolve(void);
void malloc_hooks_follow(enum tracker_path path);
/* Marks the profile as blind until a call of malloc shows otherwise. */
void malloc_hooks_doubt(void);

static ALWAYS_INLINE bool hooks_count_down(size_t bytes)
{
    if (LIKELY(sampler_skips(bytes)))
        return true;
    sampler_undo_skip(bytes);
    return false;
}

/* Whether an allocation of this size can go straight to the allocator. */
static ALWAYS_INLINE bool hooks_skip_allocation(size_t bytes)
{
    return LOAD(hooks.path) == TRACKER_SAMPLE && hooks_count_down(bytes);
}

static ALWAYS_INLINE bool hooks_skip_free(void *block)
{
    return LOAD(hooks.path) == TRACKER_SAMPLE && LIKELY(!sparse_may_hold((uintptr_t)block));
}

/* Whether the call is the host's, and is to be recorded. */
static ALWAYS_INLINE bool hooks_are_tracking(void)
{
    hooks_ensure_started();
    return LIKELY(!this_thread.is_in_allocator && LOAD(hooks.path) != TRACKER_OFF);
}

/* Evaluates a call to the next allocator, which must not throw. */
#define IN_ALLOCATOR(may_reenter, statement)                                                       \
    do {                                                                                           \
        this_thread.is_in_allocator = (may_reenter);                                               \
        SIGNAL_FENCE();                                                                            \
        statement;                                                                                 \
        SIGNAL_FENCE();                                                                            \
        this_thread.is_in_allocator = false;                                                       \
    } while (0)

void hooks_count_allocation(void *block, size_t bytes, const struct caller *caller);
void hooks_count_free(void *block);

/* Returns the block, which may be NULL. */
static ALWAYS_INLINE void *hooks_allocated(void *block, size_t bytes, struct caller caller)
{
    if (UNLIKELY(!block))
        return NULL;
    if (LOAD(hooks.path) == TRACKER_COUNT)
        hooks_count_allocation(block, bytes, &caller);
    else
        tracker_allocated(block, bytes, &caller, KNOWN_IS_STALE);
    return block;
}

/* For the block of a call that might throw, and so was not marked as the allocator's. */
static ALWAYS_INLINE void *hooks_maybe_counted(void *block, size_t bytes, struct caller caller)
{
    if (block && hooks_are_tracking())
        tracker_allocated(block, bytes, &caller, KNOWN_IS_SAME);
    return block;
}

static ALWAYS_INLINE void hooks_freeing(void *block)
{
    if (LOAD(hooks.path) == TRACKER_COUNT)
        hooks_count_free(block);
    else if (block)
        tracker_freeing(block);
}

/* The bodies of hooks. They are macros because CALLER must be written in the function that the host
 * called. `call` passes the arguments on. */
#define RETURN_ALLOCATION(may_reenter, bytes, call)                                                \
    do {                                                                                           \
        if ((!(may_reenter) && hooks_skip_allocation(bytes)) || !hooks_are_tracking())             \
            return call;                                                                           \
        void *allocated;                                                                           \
        IN_ALLOCATOR(may_reenter, allocated = (call));                                             \
        return hooks_allocated(allocated, bytes, CALLER());                                        \
    } while (0)

#define RETURN_REALLOCATION(may_reenter, block, bytes, call)                                       \
    do {                                                                                           \
        if ((!(may_reenter) && hooks_skip_free(block) && hooks_skip_allocation(bytes)) ||          \
            !hooks_are_tracking())                                                                 \
            return call;                                                                           \
        struct move move;                                                                          \
        void *moved;                                                                               \
        tracker_move_begin(block, &move);                                                          \
        IN_ALLOCATOR(may_reenter, moved = (call));                                                 \
        tracker_move_end(&move, moved, bytes, &CALLER(), KNOWN_IS_STALE);                          \
        return moved;                                                                              \
    } while (0)

#define RETURN_MEMALIGN_STATUS(may_reenter, result, bytes, call)                                   \
    do {                                                                                           \
        if (!hooks_are_tracking())                                                                 \
            return call;                                                                           \
        int status;                                                                                \
        IN_ALLOCATOR(may_reenter, status = (call));                                                \
        if (status == 0)                                                                           \
            hooks_allocated(*(result), bytes, CALLER());                                           \
        return status;                                                                             \
    } while (0)

#define PASS_FREE_ON(may_reenter, block, call)                                                     \
    do {                                                                                           \
        if (hooks_skip_free(block) || !hooks_are_tracking()) {                                     \
            call;                                                                                  \
        } else {                                                                                   \
            hooks_freeing(block);                                                                  \
            IN_ALLOCATOR(may_reenter, call);                                                       \
        }                                                                                          \
    } while (0)

/* No allocator grants SIZE_MAX bytes, so an overflow is a failure that is not recorded. */
static ALWAYS_INLINE size_t hooks_product(size_t count, size_t bytes)
{
    size_t product;
    return __builtin_mul_overflow(count, bytes, &product) ? SIZE_MAX : product;
}

/* What a `new` comes to while there is memory. The alignment is 0 for the plain forms. */
static ALWAYS_INLINE void *hooks_try_new(size_t bytes, size_t alignment)
{
    if (!alignment)
        return hooks.next.malloc(bytes ? bytes : 1);
    void *block = NULL;
    alignment = alignment < sizeof block ? sizeof block : alignment;
    return hooks.next.posix_memalign(&block, alignment, bytes ? bytes : 1) == 0 ? block : NULL;
}

/* free, as the current path does it. */
extern __attribute__((visibility("hidden"))) void (*hooks_free)(void *block);
