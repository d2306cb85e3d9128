/* The private tree that leads from frames to stacks, and on to their accounts.
 *
 * A branch's children form two binary trees of their own, steered by the bits of the key. Links are
 * set once, by compare-and-swap. So a search takes no lock and writes nothing, nothing is ever
 * rebuilt, and below a new frame there is nothing to search. */
#pragma once

#include "runtime/tracker/state.h"

enum branch_type {
    BRANCH_FRAME,   /* Subject: a frame; under ROOT_FOLDED, a node. */
    BRANCH_LABEL,   /* Subject: a label. */
    BRANCH_ACCOUNT, /* Plus the account's kind. Subject: a thread. */
    BRANCH_TOTAL = BRANCH_ACCOUNT + FORMAT_ACCOUNT_MAPPED + 1, /* Plus the kind. */
};

static ALWAYS_INLINE uint32_t branch_key(unsigned type, uint32_t subject)
{
    return type * TABLE_MAX_RECORDS + subject;
}

static ALWAYS_INLINE struct branch *branch_at(const struct tracker *tracker, uint32_t id)
{
    return TABLE_AT(tracker->branches, struct branch, id);
}

/* The position of a search, so that branch_add can continue where branch_find ended. */
struct branch_search {
    uint32_t key, bits;
    uint32_t *link;
};

static ALWAYS_INLINE struct branch_search branch_search(struct branch *parent, uint32_t key)
{
    return (struct branch_search){.key = key, .bits = key >> 1, .link = &parent->children[key & 1]};
}

static ALWAYS_INLINE struct branch *branch_find(const struct tracker *tracker,
                                                struct branch_search *search)
{
    for (uint32_t id; (id = LOAD_ACQUIRE(*search->link)); search->bits >>= 1) {
        struct branch *branch = branch_at(tracker, id);
        if (branch->key == search->key)
            return branch;
        search->link = &branch->siblings[search->bits & 1];
    }
    return NULL;
}

/* Links a branch that has the key of a search which found nothing. Returns NULL, or else another
 * thread's branch, which came first. */
static ALWAYS_INLINE struct branch *branch_link(const struct tracker *tracker,
                                                struct branch_search *search, uint32_t id)
{
    while (UNLIKELY(!shared_replace_id(search->link, 0, id))) {
        struct branch *rival = branch_find(tracker, search);
        if (rival)
            return rival;
    }
    return NULL;
}

/* After a search that found nothing. Returns another thread's branch if that came first, and NULL
 * if there is no room. On success *search->link is the branch's ID. */
static ALWAYS_INLINE struct branch *branch_add(struct tracker *tracker,
                                               struct branch_search *search, uint32_t value)
{
    uint32_t id = table_append(&tracker->store, &tracker->branches);
    if (!id)
        return NULL;
    struct branch *added = branch_at(tracker, id);
    added->key = search->key;
    added->value = value;
    return branch_link(tracker, search, id) ?: added;
}

static inline struct branch *branch_find_or_add(struct tracker *tracker, struct branch *parent,
                                                uint32_t key, uint32_t value)
{
    struct branch_search search = branch_search(parent, key);
    struct branch *found = branch_find(tracker, &search);
    return found ? found : branch_add(tracker, &search, value);
}
