/* Goes down the tree of stacks by one frame, and adds what is new to the file. Each function
 * returns NULL if there is no room. */
#pragma once

#include "runtime/tracker/branch.h"

/* After a search that found nothing. */
struct branch *stack_tree_add_site(struct tracker *tracker, struct branch *parent,
                                   struct branch_search search, const struct call_site *site);
struct branch *stack_tree_add_frame(struct tracker *tracker, struct branch *parent,
                                    struct branch_search search, uint32_t frame);

/* The same for the first of several frames, and for as many of the others as it can. path[0] is the
 * parent, and the frames' branches go after it. Returns their number, or 0 if there is no room. */
uint32_t stack_tree_add_chain(struct tracker *tracker, struct branch **path,
                              struct branch_search search, const struct unwind_frame *frames,
                              uint32_t count);

static ALWAYS_INLINE uint32_t stack_tree_key(const struct call_site *site)
{
    return branch_key(BRANCH_FRAME, site->number);
}

static ALWAYS_INLINE struct branch *stack_tree_root(struct tracker *tracker, enum unwind_end end)
{
    static const enum format_root roots[] = {[UNWIND_COMPLETE] = FORMAT_ROOT_COMPLETE,
                                             [UNWIND_TRUNCATED] = FORMAT_ROOT_TRUNCATED,
                                             [UNWIND_BROKEN] = FORMAT_ROOT_BROKEN};
    return &tracker->roots[roots[end]];
}

static ALWAYS_INLINE struct branch *stack_tree_enter(struct tracker *tracker, struct branch *parent,
                                                     const struct call_site *site)
{
    struct branch_search search = branch_search(parent, stack_tree_key(site));
    struct branch *found = branch_find(tracker, &search);
    return LIKELY(found) ? found : stack_tree_add_site(tracker, parent, search, site);
}

/* For a frame that is in the file already, and has no call site. Its key is in the upper half of
 * the range, which the numbers of call sites do not reach. */
static ALWAYS_INLINE struct branch *stack_tree_enter_named(struct tracker *tracker,
                                                           struct branch *parent, uint32_t frame)
{
    struct branch_search search =
        branch_search(parent, branch_key(BRANCH_FRAME, TABLE_MAX_RECORDS / 2 + frame));
    struct branch *found = branch_find(tracker, &search);
    return LIKELY(found) ? found : stack_tree_add_frame(tracker, parent, search, frame);
}
