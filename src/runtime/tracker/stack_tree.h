/* Goes down the tree of stacks, and adds what is new to the file. The key of a frame's branch is
 * the frame's ID. */
#pragma once

#include "runtime/tracker/branch.h"

/* Stands for a frame of heaptally's own, which stacks leave out. One appears when a signal has
 * interrupted a hook, or when a callback runs under a hook. */
#define STACK_TREE_OWN_FRAME UINT32_MAX

uint32_t stack_tree_add_frame(struct tracker *tracker, const struct call_site *site);

/* The ID of the site's frame, or 0 if there is no room. A site outlives a tracker, so its note
 * holds the tracker's serial number above that ID. */
static ALWAYS_INLINE uint32_t stack_tree_frame(struct tracker *tracker,
                                               const struct call_site *site)
{
    uint64_t note = LOAD_ACQUIRE(site->note);
    return LIKELY(note >> 32 == tracker->serial) ? (uint32_t)note
                                                 : stack_tree_add_frame(tracker, site);
}

/* After a search that found nothing. NULL if there is no room. */
struct branch *stack_tree_add(struct tracker *tracker, struct branch *parent,
                              struct branch_search search);

/* The same for the first of several frames, and for as many of the others as it can. path[0] is the
 * parent, and the frames' branches go after it. Returns their number, or 0 if there is no room. */
uint32_t stack_tree_add_chain(struct tracker *tracker, struct branch **path,
                              struct branch_search search, const struct unwind_frame *frames,
                              uint32_t count);

static ALWAYS_INLINE struct branch *stack_tree_root(struct tracker *tracker, enum unwind_end end)
{
    static const enum format_root roots[] = {[UNWIND_COMPLETE] = FORMAT_ROOT_COMPLETE,
                                             [UNWIND_TRUNCATED] = FORMAT_ROOT_TRUNCATED,
                                             [UNWIND_BROKEN] = FORMAT_ROOT_BROKEN};
    return &tracker->roots[roots[end]];
}

/* NULL if there is no room. */
static ALWAYS_INLINE struct branch *stack_tree_enter(struct tracker *tracker, struct branch *parent,
                                                     uint32_t frame)
{
    struct branch_search search = branch_search(parent, frame);
    struct branch *found = branch_find(tracker, &search);
    return LIKELY(found) ? found : stack_tree_add(tracker, parent, search);
}
