#include "runtime/tracker/mappings.h"

#include "runtime/tracker/accounts.h"
#include "runtime/tracker/controls.h"
#include "runtime/tracker/events.h"
#include "runtime/tracker/stacks.h"

static uint64_t latest_serial;

uint64_t mappings_moment(void)
{
    return LOAD_ACQUIRE(latest_serial);
}

static void note_gap(enum format_gap gap)
{
    struct tracker *tracker = tracker_current();
    if (tracker && mappings_are_wanted())
        store_note_gap(&tracker->store, gap, 0);
}

/* Returns NULL if the lock could not be taken. */
static struct lock *lock_table(void)
{
    struct lock *lock = &LOAD_ACQUIRE(this_process)->mappings_lock;
    if (lock_acquire(lock))
        return lock;
    note_gap(FORMAT_GAP_DROPPED);
    return NULL;
}

/* NULL if the mapping has no account, or had it in a parent's profile. */
static struct tracker *tracker_of(const struct mapping *mapping)
{
    struct tracker *tracker = tracker_current();
    bool has_account = tracker && mapping->account && mapping->table == (uintptr_t)tracker->blocks;
    return has_account ? tracker : NULL;
}

static void count_change(const struct mapping *mapping, int64_t bytes, int pieces)
{
    struct tracker *tracker = tracker_of(mapping);
    if (tracker)
        accounts_change_live(tracker, mapping->account, bytes, pieces * FORMAT_ONE_BLOCK);
}

static void cut_node(struct mapping_node *node, uintptr_t start, uintptr_t end)
{
    const struct mapping whole = node->mapping;
    struct mapping tail = whole;
    tail.start = end;
    size_t head_bytes = start > whole.start ? start - whole.start : 0;
    size_t tail_bytes = end < whole.end ? whole.end - end : 0;
    if (head_bytes)
        STORE(node->mapping.end, start);
    else if (tail_bytes)
        STORE(node->mapping.start, end);
    else
        mapping_list_remove(node);
    if (head_bytes && tail_bytes && !mapping_list_insert(&tail, node->serial)) {
        note_gap(FORMAT_GAP_MEMORY);
        tail_bytes = 0;
    }
    count_change(&whole, (int64_t)(head_bytes + tail_bytes - (whole.end - whole.start)),
                 (head_bytes > 0) + (tail_bytes > 0) - 1);
}

static void cut(uintptr_t start, size_t bytes, uint64_t moment)
{
    uintptr_t end = start + sys_round_to_pages(bytes);
    struct mapping_node *node = bytes ? mapping_list_from(start) : NULL;
    while (node && node->mapping.start < end) {
        struct mapping_node *next = node->next[0];
        if (node->serial <= moment)
            cut_node(node, start, end);
        node = next;
    }
}

/* `new_bytes` and `new_pieces` count as allocated. */
static void add(const struct mapping *mapping, size_t new_bytes, int new_pieces)
{
    size_t bytes = mapping->end - mapping->start;
    cut(mapping->start, bytes, UINT64_MAX);
    if (!mapping_list_insert(mapping, FETCH_ADD(latest_serial, 1) + 1)) {
        note_gap(FORMAT_GAP_MEMORY);
        return;
    }
    struct tracker *tracker = tracker_of(mapping);
    if (tracker) {
        struct format_sums *sums = tracker_sums(tracker, mapping->account);
        FETCH_ADD(sums->allocated_bytes, (int64_t)new_bytes);
        FETCH_ADD(sums->allocated_blocks, new_pieces * FORMAT_ONE_BLOCK);
    }
    count_change(mapping, (int64_t)bytes, 1);
}

static void charge_to_caller(struct mapping *mapping, const struct caller *caller)
{
    mapping->account = 0;
    if (mapping->owner != MAPPING_OF_PROGRAM || this_thread.untracked || controls_are_paused())
        return;
    struct thread *thread = tracker_enter();
    if (!thread) {
        note_gap(FORMAT_GAP_DROPPED);
        return;
    }
    struct branch *stack = stacks_capture(thread, caller);
    if (stack)
        mapping->account = accounts_find(thread, stack, 0, FORMAT_ACCOUNT_MAPPED);
    mapping->table = (uintptr_t)thread->tracker->blocks;
    tracker_leave();
}

void mappings_mapped(uintptr_t start, size_t bytes, enum mapping_owner owner,
                     const struct caller *caller)
{
    struct mapping mapping = {.start = start, .end = start + bytes, .owner = owner};
    charge_to_caller(&mapping, caller);
    struct lock *lock = lock_table();
    if (!lock)
        return;
    add(&mapping, bytes, 1);
    lock_release(lock);
}

void mappings_unmapped(uintptr_t start, size_t bytes, uint64_t moment)
{
    struct lock *lock = lock_table();
    if (!lock)
        return;
    cut(start, bytes, moment);
    lock_release(lock);
}

struct remapping mappings_remap_begin(uintptr_t old_start)
{
    struct remapping remapping = {.moment = mappings_moment()};
    struct lock *lock = lock_table();
    if (!lock)
        return remapping;
    const struct mapping_node *node = mapping_list_from(old_start);
    if (node && node->mapping.start <= old_start)
        remapping.old = node->mapping;
    lock_release(lock);
    return remapping;
}

/* mremap counts as realloc does: as one unmapping and one mapping, or with --realloc origin as a
 * change of size. */
void mappings_remap_end(const struct remapping *remapping, uintptr_t old_start, size_t old_bytes,
                        uintptr_t start, size_t bytes, const struct caller *caller)
{
    struct mapping mapping = remapping->old;
    mapping.start = start;
    mapping.end = start + bytes;
    const struct tracker *tracker = tracker_of(&mapping);
    bool is_resize = tracker && old_bytes && tracker->options.realloc == HEAPTALLY_REALLOC_ORIGIN;
    if (!is_resize)
        charge_to_caller(&mapping, caller);

    struct lock *lock = lock_table();
    if (!lock)
        return;
    cut(old_start, old_bytes, remapping->moment);
    if (!mapping.owner)
        cut(start, bytes, UINT64_MAX);
    else if (is_resize)
        add(&mapping, bytes > old_bytes ? bytes - old_bytes : 0, 0);
    else
        add(&mapping, bytes, 1);
    lock_release(lock);
}
