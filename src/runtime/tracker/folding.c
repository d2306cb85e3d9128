#include "runtime/tracker/folding.h"

#include "runtime/tracker/charge.h"
#include "runtime/tracker/mapping_list.h"
#include "runtime/tracker/relabel.h"
#include "runtime/tracker/thread_records.h"

#include <string.h>

enum {
    /* What the dead threads that keep their own records may use, all together. */
    MOST_KEPT_THREADS = 1000,
    MOST_KEPT_ACCOUNTS = 32 << 10,
    MOST_KEPT_SAMPLED_ACCOUNTS = 16 << 10, /* Each also has variances, and a head for its shape. */
    CHECKED_PER_STEP = 4,
    /* The walk advances in proportion to what the waiting threads hold, so that their records stay
     * a small fraction of the block table. */
    WORDS_PER_THREAD = 4096,
    WORDS_PER_ACCOUNT = 64,
    MOST_WORDS_PER_STEP = 256 << 10,
    MAPPINGS_PER_STEP = 64,
};

/* Finds or adds the folded record for a name. When the list is full, all further names share its
 * last record. */
static uint32_t folded_record_for(struct tracker *tracker, const char *name)
{
    struct folding *folding = &tracker->threads.folding;
    const uint32_t capacity = sizeof folding->records / sizeof *folding->records;
    for (uint32_t i = 0; i < folding->record_count; i++) {
        if (i == capacity - 1 || !strcmp(tracker_thread(tracker, folding->records[i])->name, name))
            return folding->records[i];
    }
    uint32_t id = table_append(&tracker->store, &tracker->threads.records);
    if (!id)
        return 0;
    struct format_thread *record = tracker_thread(tracker, id);
    threads_set_name(record, folding->record_count == capacity - 1 ? "(other)" : name);
    PUBLISH(record->state, FORMAT_THREAD_FOLDED);
    folding->records[folding->record_count++] = id;
    return id;
}

/* Nothing of `from` is live. It is left zeroed, for the next thread. */
static void fold_record(struct format_thread *from, struct format_thread *to)
{
    PUBLISH(from->state, FORMAT_THREAD_UNUSED);
    int64_t blocks = EXCHANGE(from->allocated_blocks, 0);
    FETCH_ADD(to->allocated_blocks, blocks);
    FETCH_ADD(to->freed_blocks, blocks);
    FETCH_ADD(to->allocated_bytes, EXCHANGE(from->allocated_bytes, 0));
    FETCH_ADD(to->allocated_bytes, EXCHANGE(from->remote_allocated_bytes, 0));
    FETCH_ADD(to->temporary_blocks, EXCHANGE(from->temporary_blocks, 0));
    FETCH_ADD(to->reset_allocated_bytes, EXCHANGE(from->reset_allocated_bytes, 0));
    FETCH_ADD(to->reset_allocated_blocks, EXCHANGE(from->reset_allocated_blocks, 0));
    FETCH_ADD(to->reset_temporary_blocks, EXCHANGE(from->reset_temporary_blocks, 0));
    FETCH_ADD(to->folded_threads, 1);
    shared_raise(&to->peak_bytes, EXCHANGE(from->peak_bytes, 0));
    STORE(from->kept_bytes, 0);
    STORE(from->freed_blocks, 0);
    STORE(from->remote_freed_bytes, 0);
    STORE(from->remote_freed_blocks, 0);
}

/* Keeps the counts of kept and waiting threads in step. */
static void set_plan(struct thread *thread, enum fold_plan plan)
{
    struct folding *folding = &thread->tracker->threads.folding;
    int kept = (plan == FOLD_WHEN_FREED) - (thread->fold_plan == FOLD_WHEN_FREED);
    folding->kept_threads += kept;
    folding->kept_accounts += kept * (int64_t)thread->accounts_at_death;
    folding->waiting_threads += (plan == FOLD_BY_WALK) - (thread->fold_plan == FOLD_BY_WALK);
    thread->fold_plan = plan;
}

/* A free changes the thread's count of blocks last, so no free is in flight once that is 0. */
static bool fold_if_empty(struct thread *thread)
{
    struct tracker *tracker = thread->tracker;
    struct profile_figures figures = figures_of_thread_ever(thread->record);
    if (figures.live_blocks || figures.live_bytes || !accounts_are_empty(thread))
        return false;
    uint32_t folded = folded_record_for(tracker, thread->record->name);
    if (!folded || !accounts_fold(thread, folded))
        return false;
    fold_record(thread->record, tracker_thread(tracker, folded));
    set_plan(thread, FOLD_NOT_PENDING);
    thread->next = tracker->threads.unused;
    tracker->threads.unused = thread;
    return true;
}

void folding_note_death(struct thread *thread)
{
    struct folding *folding = &thread->tracker->threads.folding;
    if (fold_if_empty(thread))
        return;
    uint32_t accounts = thread->accounts_at_death = accounts_count(thread);
    bool is_exact = thread->tracker->options.mode == HEAPTALLY_MODE_EXACT;
    if (folding->kept_threads < MOST_KEPT_THREADS &&
        folding->kept_accounts + accounts <=
            (is_exact ? MOST_KEPT_ACCOUNTS : MOST_KEPT_SAMPLED_ACCOUNTS)) {
        set_plan(thread, FOLD_WHEN_FREED);
        return;
    }
    set_plan(thread, FOLD_BY_WALK);
    folding->words_to_walk += WORDS_PER_THREAD + (uint64_t)WORDS_PER_ACCOUNT * accounts;
}

static struct thread *thread_of(const struct tracker *tracker, struct block_owner owner)
{
    return threads_state(tracker, owner.account ? tracker_account(tracker, owner.account)->thread
                                                : owner.thread);
}

/* Returns true and changes the owner if that is a waiting thread, or an account of one. */
static bool find_new_owner(struct tracker *tracker, struct block_owner *owner)
{
    const struct thread *thread = thread_of(tracker, *owner);
    if (!thread || thread->fold_plan != FOLD_BY_WALK)
        return false;
    owner->thread = folded_record_for(tracker, thread->record->name);
    if (!owner->thread || !owner->account)
        return owner->thread;
    owner->account = accounts_find_folded(tracker, owner->account, owner->thread);
    return owner->account;
}

static void hand_over_block(struct tracker *tracker, struct block block,
                            struct block_owner new_owner)
{
    struct thread *thread = thread_of(tracker, (struct block_owner){block.account, block.thread});
    charge_transfer(tracker, block, new_owner);
    fold_if_empty(thread);
}

static void hand_over_mapping(struct tracker *tracker, struct mapping *mapping)
{
    struct block_owner new_owner = {.account = mapping->account};
    if (!new_owner.account || mapping->table != (uintptr_t)tracker->blocks ||
        !find_new_owner(tracker, &new_owner))
        return;
    struct weight weight = weight_of_one(mapping->end - mapping->start);
    accounts_transfer(tracker, mapping->account, new_owner.account, &weight);
    STORE(mapping->account, new_owner.account);
}

static void hand_over_some_mappings(struct tracker *tracker)
{
    struct lock *lock = &LOAD_ACQUIRE(this_process)->mappings_lock;
    if (!mappings_are_wanted() || !lock_acquire(lock))
        return;
    uintptr_t *cursor = &tracker->threads.folding.next_mapping;
    struct mapping_node *node = mapping_list_from(*cursor);
    for (int i = 0; node && i < MAPPINGS_PER_STEP; i++, node = node->next[0])
        hand_over_mapping(tracker, &node->mapping);
    *cursor = node ? node->mapping.start : 0;
    lock_release(lock);
}

/* The program may have freed the last blocks of a dead thread since. */
static void check_some_threads(struct tracker *tracker)
{
    uint32_t *cursor = &tracker->threads.folding.last_checked;
    uint32_t end = table_end(&tracker->threads.records);
    for (int i = 0; i < CHECKED_PER_STEP; i++) {
        *cursor = *cursor % (end - 1) + 1;
        struct thread *thread = threads_state(tracker, *cursor);
        if (thread && thread->fold_plan != FOLD_NOT_PENDING)
            fold_if_empty(thread);
    }
}

void folding_continue(struct tracker *tracker)
{
    static const struct relabeler relabeler = {find_new_owner, hand_over_block};
    struct folding *folding = &tracker->threads.folding;
    check_some_threads(tracker);
    if (!folding->waiting_threads || !folding->words_to_walk)
        return;
    uint64_t words =
        folding->words_to_walk < MOST_WORDS_PER_STEP ? folding->words_to_walk : MOST_WORDS_PER_STEP;
    folding->words_to_walk -= words;
    relabel_some(tracker, &relabeler, &folding->cursor, (int64_t)words);
    hand_over_some_mappings(tracker);
}
