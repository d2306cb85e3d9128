/* The tracker turns allocations and frees into the running sums of the profile. It may use the
 * unwinder, the store, the output and runtime/os. The hooks and the API enter it through events.h
 * and fast.h, and start it through start.h.
 *
 * This header holds its state: one struct for the process, one for each thread, and a few
 * thread-local words for the fast paths. A child of fork abandons all three and starts anew.
 *
 * Locks, outermost first: the start lock, threads.lock, module_lock or name_lock or mappings_lock
 * or shrinker.lock, store.lock. An event at a known stack takes none of them. */
#pragma once

#include "heaptally.h"
#include "runtime/os/gate.h"
#include "runtime/store/store.h"
#include "runtime/tracker/pace.h"
#include "runtime/unwind/unwind.h"
#include "shared/heap/block_table.h"

/* A node of the private tree that finds stacks, accounts and totals. See branch.h. */
struct branch {
    uint32_t key;
    uint32_t value; /* An ID in the file. */
    uint32_t children[2];
    uint32_t siblings[2];
};

/* A thread's memory for capturing stacks. A later thread reuses it when this one has ended. */
struct stack_cache {
    struct stack_cache *next_free;
    uintptr_t spare_words[3]; /* The next unused words of pages, for splitting the block table. */
    struct unwinder *unwinder;
    struct mixed_cache *mixed; /* See runtime/tracker/mixed.h. */
    uint32_t path_length;
    struct branch *path[]; /* The branches of the latest stack, from its root inward. */
};

/* What becomes of a dead thread that still has live blocks. See runtime/tracker/folding.h. */
enum fold_plan {
    FOLD_NOT_PENDING, /* The thread is not dead, or has been folded. */
    FOLD_WHEN_FREED,  /* It keeps its records until the program frees its blocks. */
    FOLD_BY_WALK,     /* It waits for the walk that hands its blocks over. */
};

/* Each field belongs to the thread itself while it lives, and then to threads.lock. */
struct thread {
    struct tracker *tracker;
    struct format_process *process;
    struct format_thread *record;
    uint32_t id;
    uint32_t label;          /* The current label, or 0. */
    uint32_t newest_account; /* Heads a list of account branches, linked through children[0]. */
    struct stack_cache *stacks;

    int64_t next_tick_bytes; /* At this allocated_bytes, the thread checks if a tick is due. */
    uint64_t random;
    uint64_t interval;         /* The mean distance between samples. Only exact mode varies it. */
    uint64_t credited_blocks;  /* The allocated_blocks that have been taken off lives.debt. */
    uint64_t deferred_bytes;   /* The distance to the next sample, less this_thread.countdown. */
    uint64_t countdown_at_set; /* Tells whether the fast path has allocated since. */

    /* See runtime/tracker/peak.h. A thread's balance is kept_bytes - freed_for_others. */
    int64_t freed_for_others, published_balance, balance_floor, balance_ceiling;
    int64_t recent_peak_bytes; /* Since heaptally_thread_reset_peak. */
    int64_t leading_bytes;     /* So far above kept_floor, the process may be at a new peak. */
    int64_t next_warning_bytes;
    uint32_t eager_events_left, publishes_in_a_row;
    int64_t seen_remote_freed_bytes;
    bool has_remote_frees; /* Other threads have lately freed this one's blocks. */

    struct api_thread *api_state; /* See runtime/api/thread_state.h. */
    bool api_state_is_own;        /* False while api_state is left over from an earlier thread. */

    enum fold_plan fold_plan;
    uint32_t accounts_at_death;

    uintptr_t handle;    /* pthread_self() */
    struct thread *next; /* In the list `present` or `unused`. */
};

/* A position in the block table. Without a region, it is in the sparse part. */
struct relabel_cursor {
    struct block_region *region;
    uint32_t index;
};

struct folding {
    uint32_t record_count;
    uint32_t records[256];               /* One for each name. */
    int64_t kept_threads, kept_accounts; /* Of the threads with FOLD_WHEN_FREED. */
    int64_t waiting_threads;             /* With FOLD_BY_WALK. */
    uint32_t last_checked;
    uint64_t words_to_walk;
    struct relabel_cursor cursor;
    uintptr_t next_mapping;
};

struct thread_list {
    struct lock lock;
    struct table records;   /* struct format_thread */
    struct table states;    /* struct thread *; NULL for a folded record. */
    struct thread *present; /* The threads that are not known to be dead, newest first. */
    struct thread **present_cursor;
    struct thread *unused;
    struct stack_cache *free_caches;
    struct folding folding;
    uint64_t registered;
};

/* See runtime/tracker/history.h. The fields belong to the thread that has set is_ticking. */
struct history {
    struct table readings, levels;
    uint32_t is_ticking;
    /* Since the start: when the next reading is due, and when a large block may ask for it. */
    uint64_t next_tick_ns, earliest_tick_ns;
    int64_t allocated_bytes, allocated_blocks; /* At the latest reading; in whole blocks. */
    uint64_t peak_number_seen;
    uint64_t
        usual_bend; /* In bytes: how far readings are from the line between their neighbours. */
    uint64_t random;
    uint32_t free_level; /* Heads a list of the levels that no reading uses. */
    uint32_t reading_count;
    uint16_t readings_by_time[FORMAT_MOST_READINGS];
};

/* See runtime/tracker/lives.h. */
struct lives {
    struct table records;
    struct table addresses; /* Private, and indexed like the records. */
    int64_t hand;
    int64_t large_count; /* Of the blocks that were large enough to be certain of a life. */
    int32_t bar;         /* The logarithm of the importance that keeps a life for certain. */
    int64_t debt; /* The lives that exact mode has taken but not earned, counted in allocations. */
    uint64_t credited_ns;
};

/* See runtime/tracker/maxima.h. The fields belong to the thread that has set is_busy. */
struct maxima {
    uint32_t is_busy;
    struct pace pace;
    struct table remainders[FORMAT_ACCOUNT_MAPPED + 1]; /* By kind, then by label or node. */
};

/* See runtime/tracker/shrink.h. The fields belong to the thread that has set is_busy. */
struct shrinker {
    uint32_t is_busy;
    struct lock lock; /* Held while any word is sealed. */
    bool is_sweeping, was_refused;
    int64_t checked_live_bytes, swept_live_bytes, sweep_below_bytes;
    int64_t highest_need, lowest_need, eager_need; /* In bytes of the table. */
    uint64_t next_eager_ns;
    struct pace pace;
    /* What is left of the round: a part of one mapping, and two lists of others. */
    char *next, *end;
    struct arena_window *window;
    struct block_region *region;
};

/* See runtime/tracker/shapes.h. */
enum { SHAPE_SPARES = 64 };
struct shapes {
    struct table counters, baselines;
    struct table words, links, indexes; /* Private. The words are indexed by account. */
    uint32_t spares[SHAPE_SPARES]; /* By thread: the unused half of its latest pair of counters. */
};

enum { HEAP_SPAN_WORDS = 8192 }; /* Enough for 128 GiB. See runtime/tracker/heap_span.h. */

enum {
    ROOT_FOLDED = FORMAT_FIRST_NODE,
    ROOT_TOTALS,
    ROOT_NAMES,
    ROOT_PYTHON_NAMES,
    ROOT_PYTHON_PATHS,
    ROOT_COUNT
};

struct tracker {
    heaptally_options options; /* With the defaults filled in. */
    struct format_process *process;
    struct block_table *blocks;
    uint64_t serial; /* From 1. It counts on in a child of fork, and with each attach. */
    uint32_t pid;
    bool sums_are_private; /* See runtime/tracker/accounts.h. */

    struct memory memory;
    struct arena lasting; /* Survives a fork, for code that the fork interrupted. */
    struct arena word_pages, sparse_blocks;
    struct block_region *newest_region;
    struct sparse_block *pinned_node; /* See sparse_pin. */

    struct table text, modules, frames, nodes, labels, accounts, sums, releases, baselines,
        variances, totals, pools, lost;
    uint32_t usable_accounts; /* Lower IDs are usable in every table that all accounts have. */
    struct table branches;
    struct table module_of_number, total_of_account; /* uint32_t; 0 until it is in the file. */
    struct lock module_lock, name_lock;
    struct branch roots[ROOT_COUNT]; /* The first are those of enum format_root. */
    uint32_t python_name_counts[2], python_path_count;
    struct thread_list threads;
    struct history history;
    struct lives lives;
    struct maxima maxima;
    struct shrinker shrinker;
    struct shapes shapes;

    /* See runtime/tracker/resident.h. */
    int64_t earlier_bytes; /* The anonymous memory that a fork or an attach found resident. */
    uintptr_t first_break; /* The program break at the start, plus what sbrk has added since. */
    int64_t allocator_mapped_bytes;
    int64_t mapped_block_bytes; /* What the heap's span holds for blocks with their own mappings. */
    bool is_reading_resident;

    /* For the scan of --find-lost. */
    const struct tracker *parent; /* In a child of fork, the tracker that knows the older blocks. */
    struct gate moves; /* A thread is inside while realloc has a block out of the table. */
    uint32_t scan_state;

    OWN_CACHE_LINE int64_t published_live_bytes;
    uint32_t last_publisher;
    OWN_CACHE_LINE int64_t highest_read_bytes; /* The most that heaptally_process_usage has seen. */
    /* A short process touches only the start of these two. */
    OWN_CACHE_LINE struct store store;
    OWN_CACHE_LINE uint64_t heap_span[HEAP_SPAN_WORDS];
};

/* The fast paths read only this. It stays small, so that a late dlopen finds room for it. */
struct thread_local_state {
    /* Bytes that the fast paths may still allocate, counting one more for each block. */
    uint64_t countdown;
    struct block_region *region; /* The region that was used last. Never NULL. */
    struct block_table *blocks;  /* Where the other regions are. NULL: the fast paths are shut. */
    uint64_t owner;              /* The owner bits for this thread's blocks that have no account. */
    struct format_thread *record;
    uintptr_t last_block; /* The latest allocation, until this thread frees it. */
    /* tracker_settle is due when record->kept_bytes leaves this range. */
    int64_t kept_floor, kept_ceiling;
    int64_t rise_limit; /* Up to this kept_bytes, peak_try_rise may stand in for peak_settle. */
    /* Up to this kept_bytes, it is also all three peaks, as long as there is no second thread. */
    int64_t lone_rise_limit;
    struct thread *thread;
    struct tracker *exact_tracker; /* NULL: runtime/tracker/exact.h refuses every event. */
    struct unwinder *unwinder;
    bool is_busy;         /* In the tracker: an event now comes from a signal handler. */
    bool is_in_allocator; /* An event now is the allocator calling itself. */
    /* A live block is out of the table, in the middle of realloc. Read from outside the process. */
    bool is_moving_block;
    uint16_t untracked; /* While not 0, allocations are heaptally's own. */
};

#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec"), visibility("hidden")))
extern THREAD_LOCAL struct thread_local_state this_thread;

/* This lives in a page that the kernel wipes in a child, however the child was forked. */
struct process_local_state {
    struct tracker *tracker;
    struct lock start_lock, mappings_lock;
    bool start_was_tried;
    uint32_t forked_pid; /* Set by the fork handler. A child of vfork sees its parent's. */
};

extern __attribute__((visibility("hidden"))) struct process_local_state *this_process;

/* NULL before the start, after a stop, and in a child that has not allocated yet. */
static ALWAYS_INLINE struct tracker *tracker_current(void)
{
    return LOAD_ACQUIRE(LOAD_ACQUIRE(this_process)->tracker);
}

static ALWAYS_INLINE struct format_thread *tracker_thread(const struct tracker *tracker,
                                                          uint32_t id)
{
    return TABLE_AT(tracker->threads.records, struct format_thread, id);
}

static ALWAYS_INLINE struct format_account *tracker_account(const struct tracker *tracker,
                                                            uint32_t id)
{
    return TABLE_AT(tracker->accounts, struct format_account, id);
}

static ALWAYS_INLINE struct format_sums *tracker_sums(const struct tracker *tracker, uint32_t id)
{
    return TABLE_AT(tracker->sums, struct format_sums, id);
}

/* Sends the calling thread's next event down the general path, which sets it up again. */
void tracker_leave_fast_paths(void);
