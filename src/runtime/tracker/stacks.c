#include "runtime/tracker/stacks.h"

#include "runtime/tracker/mixed.h"
#include "runtime/tracker/stack_tree.h"

static uint32_t frames_to_walk(const struct tracker *tracker)
{
    return tracker->options.max_frames + tracker->options.skip_frames;
}

struct stack_cache *stacks_new_cache(struct tracker *tracker)
{
    size_t bytes =
        sizeof(struct stack_cache) + (tracker->options.max_frames + 1) * sizeof(struct branch *);
    struct stack_cache *cache =
        arena_allocate(&tracker->lasting, bytes + unwinder_bytes(frames_to_walk(tracker)));
    if (cache)
        cache->unwinder = (struct unwinder *)((char *)cache + bytes);
    return cache;
}

void stacks_reset_cache(const struct tracker *tracker, struct stack_cache *cache,
                        bool is_first_thread)
{
    cache->path_length = 0;
    struct stack_memo *memo = cache->unwinder->memo;
    uint64_t walk_count = cache->unwinder->walk_count;
    unwinder_init(cache->unwinder, frames_to_walk(tracker), is_first_thread);
    cache->unwinder->memo = memo;
    cache->unwinder->walk_count = walk_count; /* Many short threads earn a memo together. */
    if (memo)
        memo_clear(memo);
    if (cache->mixed)
        mixed_reset(cache->mixed);
}

struct branch *stacks_capture(struct thread *thread, const struct caller *caller)
{
    if (mixed_is_needed())
        return mixed_capture(thread, caller);
    struct tracker *tracker = thread->tracker;
    struct stack_cache *cache = thread->stacks;
    struct unwind_stack stack = unwind(cache->unwinder, caller);
    uint32_t skipped = tracker->options.skip_frames;
    uint32_t count = stack.count > skipped ? stack.count - skipped : 0;

    uint32_t depth = stack.unchanged < cache->path_length ? stack.unchanged : cache->path_length;
    depth = depth < count ? depth : count;
    cache->path[0] = stack_tree_root(tracker, stack.end);
    struct branch *branch = cache->path[depth];
    while (depth < count) {
        struct branch_search search =
            branch_search(branch, stack_tree_frame(tracker, stack.frames[depth].site));
        if (LIKELY(branch = branch_find(tracker, &search))) {
            cache->path[++depth] = branch;
            continue;
        }
        uint32_t added = stack_tree_add_chain(tracker, cache->path + depth, search,
                                              stack.frames + depth, count - depth);
        if (UNLIKELY(!added))
            break;
        depth += added;
        branch = cache->path[depth];
    }
    cache->path_length = depth;
    return branch;
}

void stacks_remember(struct thread *thread, const struct caller *caller, uint32_t account)
{
    /* A short process would only pay for the memo's pages. */
    enum { WALKS_BEFORE_MEMO = 1024 };
    struct unwinder *unwinder = thread->stacks->unwinder;
    if (LIKELY(unwinder->memo)) {
        memo_add(unwinder->memo, unwinder, caller, account);
    } else if (unwinder->walk_count >= WALKS_BEFORE_MEMO) {
        unwinder->walk_count = 0;
        unwinder->memo = arena_allocate(&thread->tracker->lasting, sizeof *unwinder->memo);
    }
}
