#include "runtime/tracker/stacks.h"

#include "runtime/tracker/branch.h"
#include "runtime/tracker/modules.h"

#include <string.h>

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
    unwinder_init(cache->unwinder, frames_to_walk(tracker), is_first_thread);
    cache->unwinder->memo = memo;
    if (memo)
        memo_clear(memo);
}

/* Marks a frame of heaptally's own, which stacks leave out. One appears when a signal has
 * interrupted a hook, or when a callback runs under a hook. */
#define OWN_FRAME UINT32_MAX

static bool is_own_library(const struct module *module)
{
    uintptr_t own_code = (uintptr_t)is_own_library;
    return own_code >= module->start && own_code < module->end &&
           strstr(module->name, "libheaptally");
}

/* 0 if there is no room. */
static __attribute__((noinline)) uint32_t add_frame(struct tracker *tracker,
                                                    const struct call_site *site)
{
    if (!table_reach(&tracker->store, &tracker->frame_of_site, site->number))
        return 0;
    uint32_t *known = TABLE_AT(tracker->frame_of_site, uint32_t, site->number);
    if (is_own_library(site->module))
        return OWN_FRAME;

    uint32_t module = modules_record(tracker, site);
    if (site->module->number && !module)
        return 0;
    uint32_t id = table_append(&tracker->store, &tracker->frames);
    if (!id)
        return 0;
    struct format_frame *frame = TABLE_AT(tracker->frames, struct format_frame, id);
    frame->module = module;
    frame->flags = site->rule.is_guessed ? FORMAT_FRAME_GUESSED : 0;
    PUBLISH(frame->address, site->return_address - site->module->load_bias);
    uint32_t rival = 0;
    return REPLACE(*known, rival, id) ? id : rival;
}

static ALWAYS_INLINE uint32_t frame_of(struct tracker *tracker, const struct call_site *site)
{
    uint32_t id = 0;
    if (LIKELY(site->number < LOAD_ACQUIRE(tracker->frame_of_site.usable)))
        id = LOAD_ACQUIRE(*TABLE_AT(tracker->frame_of_site, uint32_t, site->number));
    return LIKELY(id) ? id : add_frame(tracker, site);
}

/* A thread that loses the race for the branch leaves a node that nothing refers to. */
static __attribute__((noinline)) struct branch *add_node(struct tracker *tracker,
                                                         struct branch *parent,
                                                         struct branch_search search,
                                                         const struct call_site *site)
{
    uint32_t frame = frame_of(tracker, site);
    if (UNLIKELY(frame == OWN_FRAME))
        return parent;
    uint32_t id = LIKELY(frame) ? table_append(&tracker->store, &tracker->nodes) : 0;
    if (!id)
        return NULL;
    union {
        struct format_node node;
        uint64_t word;
    } added = {.node = {.parent = parent->value, .frame = frame}};
    PUBLISH(*TABLE_AT(tracker->nodes, uint64_t, id), added.word);
    return branch_add(tracker, &search, id);
}

struct branch *stacks_capture(struct thread *thread, const struct caller *caller)
{
    static const enum format_root roots[] = {[UNWIND_COMPLETE] = FORMAT_ROOT_COMPLETE,
                                             [UNWIND_TRUNCATED] = FORMAT_ROOT_TRUNCATED,
                                             [UNWIND_BROKEN] = FORMAT_ROOT_BROKEN};
    struct tracker *tracker = thread->tracker;
    struct stack_cache *cache = thread->stacks;
    struct unwind_stack stack = unwind(cache->unwinder, caller);
    uint32_t skipped = tracker->options.skip_frames;
    uint32_t count = stack.count > skipped ? stack.count - skipped : 0;

    uint32_t depth = stack.unchanged < cache->path_length ? stack.unchanged : cache->path_length;
    depth = depth < count ? depth : count;
    cache->path[0] = &tracker->roots[roots[stack.end]];
    struct branch *branch = cache->path[depth];
    for (; depth < count; depth++) {
        const struct call_site *site = stack.frames[depth].site;
        struct branch_search search = branch_search(branch, branch_key(BRANCH_FRAME, site->number));
        struct branch *found = branch_find(tracker, &search);
        branch = LIKELY(found) ? found : add_node(tracker, branch, search, site);
        if (UNLIKELY(!branch))
            break;
        cache->path[depth + 1] = branch;
    }
    cache->path_length = depth;
    return branch;
}

void stacks_remember(struct thread *thread, const struct caller *caller, uint32_t account)
{
    /* Short threads and processes would only pay for the memo's pages. */
    enum { WALKS_BEFORE_MEMO = 1024 };
    struct unwinder *unwinder = thread->stacks->unwinder;
    if (LIKELY(unwinder->memo)) {
        memo_add(unwinder, caller, account);
    } else if (unwinder->walk_count >= WALKS_BEFORE_MEMO) {
        unwinder->walk_count = 0;
        unwinder->memo = arena_allocate(&thread->tracker->lasting, sizeof *unwinder->memo);
    }
}
