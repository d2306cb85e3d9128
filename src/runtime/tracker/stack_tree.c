#include "runtime/tracker/stack_tree.h"

#include "runtime/tracker/modules.h"

#include <string.h>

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
struct branch *stack_tree_add_frame(struct tracker *tracker, struct branch *parent,
                                    struct branch_search search, uint32_t frame)
{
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

struct branch *stack_tree_add_site(struct tracker *tracker, struct branch *parent,
                                   struct branch_search search, const struct call_site *site)
{
    uint32_t frame = frame_of(tracker, site);
    return UNLIKELY(frame == OWN_FRAME) ? parent
                                        : stack_tree_add_frame(tracker, parent, search, frame);
}
