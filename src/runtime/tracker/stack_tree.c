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

static ALWAYS_INLINE void publish_node(struct tracker *tracker, uint32_t id,
                                       struct format_node node)
{
    union {
        struct format_node node;
        uint64_t word;
    } added = {.node = node};
    PUBLISH(*TABLE_AT(tracker->nodes, uint64_t, id), added.word);
}

/* A thread that loses the race for the branch leaves a node that nothing refers to. */
struct branch *stack_tree_add_frame(struct tracker *tracker, struct branch *parent,
                                    struct branch_search search, uint32_t frame)
{
    uint32_t id = LIKELY(frame) ? table_append(&tracker->store, &tracker->nodes) : 0;
    if (!id)
        return NULL;
    publish_node(tracker, id, (struct format_node){.parent = parent->value, .frame = frame});
    return branch_add(tracker, &search, id);
}

struct branch *stack_tree_add_site(struct tracker *tracker, struct branch *parent,
                                   struct branch_search search, const struct call_site *site)
{
    uint32_t frame = frame_of(tracker, site);
    return UNLIKELY(frame == OWN_FRAME) ? parent
                                        : stack_tree_add_frame(tracker, parent, search, frame);
}

/* Below a new frame all frames are new. So their records are taken at once, and joined to each
 * other before any other thread can see them. A frame that gets no node ends the chain, and the
 * records after it stay empty. */
uint32_t stack_tree_add_chain(struct tracker *tracker, struct branch **path,
                              struct branch_search search, const struct unwind_frame *frames,
                              uint32_t count)
{
    uint32_t frame = frame_of(tracker, frames->site);
    if (UNLIKELY(frame == OWN_FRAME)) {
        path[1] = path[0];
        return 1;
    }
    uint32_t node = frame ? table_append_many(&tracker->store, &tracker->nodes, count) : 0;
    uint32_t first_id = node ? table_append_many(&tracker->store, &tracker->branches, count) : 0;
    if (!first_id)
        return 0;
    uint32_t added = 0;
    for (uint32_t key = search.key, parent = path[0]->value;; parent = node++) {
        publish_node(tracker, node, (struct format_node){.parent = parent, .frame = frame});
        struct branch *branch = branch_at(tracker, first_id + added);
        branch->key = key;
        branch->value = node;
        path[++added] = branch;
        frame = added < count ? frame_of(tracker, frames[added].site) : 0;
        if (!frame || frame == OWN_FRAME)
            break;
        key = stack_tree_key(frames[added].site);
        *branch_search(branch, key).link = first_id + added;
    }
    struct branch *rival = branch_link(tracker, &search, first_id);
    if (UNLIKELY(rival)) {
        path[1] = rival;
        return 1;
    }
    return added;
}
