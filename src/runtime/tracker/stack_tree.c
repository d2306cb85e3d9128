#include "runtime/tracker/stack_tree.h"

#include "runtime/tracker/modules.h"

#include <string.h>
#include <sys/param.h>

static bool is_own_library(const struct module *module)
{
    uintptr_t own_code = (uintptr_t)is_own_library;
    return own_code >= module->start && own_code < module->end &&
           strstr(module->name, "libheaptally");
}

static uint32_t add_frame_record(struct tracker *tracker, const struct call_site *site)
{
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
    return id;
}

uint32_t stack_tree_add_frame(struct tracker *tracker, const struct call_site *site)
{
    uint32_t id =
        is_own_library(site->module) ? STACK_TREE_OWN_FRAME : add_frame_record(tracker, site);
    uint64_t *note = &((struct call_site *)site)->note;
    for (uint64_t seen; id && (seen = LOAD_ACQUIRE(*note)) >> 32 <= tracker->serial;) {
        if (seen >> 32 == tracker->serial)
            return (uint32_t)seen;
        shared_replace(note, seen, tracker->serial << 32 | id);
    }
    return id;
}

static ALWAYS_INLINE void publish_node(uint64_t *record, uint32_t parent, uint32_t frame)
{
    union {
        struct format_node node;
        uint64_t word;
    } added = {.node = {.parent = parent, .frame = frame}};
    PUBLISH(*record, added.word);
}

/* A thread that loses the race for the branch leaves a node that nothing refers to. */
struct branch *stack_tree_add(struct tracker *tracker, struct branch *parent,
                              struct branch_search search)
{
    if (UNLIKELY(search.key == STACK_TREE_OWN_FRAME))
        return parent;
    uint32_t id = LIKELY(search.key) ? table_append(&tracker->store, &tracker->nodes) : 0;
    if (!id)
        return NULL;
    publish_node(TABLE_AT(tracker->nodes, uint64_t, id), parent->value, search.key);
    return branch_add(tracker, &search, id);
}

static ALWAYS_INLINE bool is_plain_frame(uint32_t frame)
{
    return frame && frame != STACK_TREE_OWN_FRAME;
}

/* Below a new frame all frames are new. So their records are taken at once, and joined to each
 * other before any other thread can see them. A frame that gets no node ends the chain, as does the
 * end of a chunk, and the records after that stay empty. */
uint32_t stack_tree_add_chain(struct tracker *tracker, struct branch **path,
                              struct branch_search search, const struct unwind_frame *frames,
                              uint32_t count)
{
    uint32_t frame = search.key;
    if (UNLIKELY(!is_plain_frame(frame))) {
        path[1] = path[0];
        return frame != 0;
    }
    uint32_t node = table_append_many(&tracker->store, &tracker->nodes, count);
    uint32_t first_id = node ? table_append_many(&tracker->store, &tracker->branches, count) : 0;
    if (UNLIKELY(!first_id))
        return 0;
    uint32_t end_id = first_id + MIN(count, MIN(table_adjacent(node), table_adjacent(first_id)));
    uint64_t *record = TABLE_AT(tracker->nodes, uint64_t, node);
    struct branch *branch = branch_at(tracker, first_id), **last = path;
    for (uint32_t id = first_id, parent = path[0]->value;; parent = node++, branch++) {
        publish_node(record++, parent, frame);
        branch->key = frame;
        branch->value = node;
        *++last = branch;
        if (++id == end_id || !is_plain_frame(frame = stack_tree_frame(tracker, (++frames)->site)))
            break;
        *branch_search(branch, frame).link = id;
    }
    struct branch *rival = branch_link(tracker, &search, first_id);
    if (UNLIKELY(rival)) {
        path[1] = rival;
        return 1;
    }
    return (uint32_t)(last - path);
}
