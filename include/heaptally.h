/* heaptally: a heap profiler and allocation tracker, as a library inside your program.
 *
 * Link `heaptally` to track the blocks that you report, or `heaptally-malloc` to track malloc and
 * new as well. A process has one tracker, however many copies of either it loads.
 *
 * These hold for every function:
 *
 * - It is thread-safe, never aborts, leaves errno alone, and does not call malloc for memory.
 * - An int result is 0 or a negative errno value. -EINVAL is a bad argument, such as NULL; -ENOMEM
 *   is a lack of memory; -ENODATA means that no tracker runs; -EBUSY is a call from a signal
 *   handler that interrupted the tracker, or a call that needs the thread's state from a thread
 *   that has only ever been untracked. Other values are named below.
 * - A struct starts with its own size, so that it can grow: set `size` to its sizeof, and zero the
 *   rest. A zero field means the default. Results are zeroed on failure. -E2BIG means that a field
 *   is set which this version of the library does not know.
 * - Bytes are bytes requested. In sample mode, figures of the heap are estimates.
 * - The child of a fork has a tracker of its own, which starts with no blocks, labels or scopes. */
#ifndef HEAPTALLY_H
#define HEAPTALLY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Starting and steering ---- */

typedef enum heaptally_mode {
    HEAPTALLY_MODE_DEFAULT = 0,
    HEAPTALLY_MODE_EXACT,  /* Exact totals, and a stack for every block. */
    HEAPTALLY_MODE_COUNT,  /* Exact totals, sampled stacks. The default. */
    HEAPTALLY_MODE_SAMPLE, /* Estimated totals, sampled stacks. */
} heaptally_mode;

typedef enum heaptally_realloc {
    HEAPTALLY_REALLOC_DEFAULT = 0,
    HEAPTALLY_REALLOC_CALLER, /* One free, then one allocation by the caller. The default. */
    HEAPTALLY_REALLOC_ORIGIN, /* The block keeps its stack, thread and label. */
} heaptally_realloc;

/* Each field is also an option of `heaptally run` and a variable: min_size is --min-size and
 * HEAPTALLY_MIN_SIZE. A zero field means the default. */
typedef struct heaptally_options {
    size_t size; /* sizeof(heaptally_options) */
    heaptally_mode mode;
    heaptally_realloc realloc;
    const char *output;    /* The profile's name, or a directory. %p stands for the PID. */
    uint64_t interval;     /* Mean bytes between samples; 512 KiB by default. */
    uint64_t always_above; /* Blocks this large always get a stack. */
    uint64_t min_size;     /* Smaller blocks never get a stack. */
    uint64_t warn_every;   /* Log a thread's stack each time it has grown by this much. */
    uint64_t seed;         /* Makes sampling repeatable. */
    uint32_t skip_frames;  /* Innermost frames to drop. */
    uint32_t max_frames;   /* Frames to keep; 128 by default. */
    uint32_t find_lost;    /* Not 0: scan for unreachable blocks at exit. Needs the hooks. */
    uint32_t mmap;         /* Not 0: track anonymous mappings too. Needs the hooks. */
    uint32_t no_children;  /* Not 0: do not track the children of fork. */
    uint32_t reserved;     /* Must be 0. */
    /* The fields from here on count only if `size` is set. */
    uint64_t no_python;     /* Not 0: treat CPython as any other native program. */
    uint64_t discard_under; /* A child that exits with a lower peak leaves no file. */
} heaptally_options;

/* Starts the tracker, which then runs until the process ends. With NULL, the options come from the
 * HEAPTALLY_ variables. Without an output, no file is made, and `--pid` still reads the process.
 * Returns -EALREADY if it was started before, as heaptally-malloc and `heaptally run` do on
 * loading. Everything then works, with the options of that start. A start that fails for anything
 * but its arguments is final. */
int heaptally_start(const heaptally_options *options);

/* The options in force, with their defaults filled in. `output` is NULL. */
int heaptally_get_options(heaptally_options *options);

/* During a pause no thread's new blocks are recorded, while frees of earlier blocks still count.
 * Pauses do not nest. heaptally_is_paused returns 1 or 0. */
int heaptally_pause(void);
int heaptally_resume(void);
int heaptally_is_paused(void);

/* Restarts the counts: the allocated totals become 0, and every peak becomes what is live now. Live
 * blocks stay tracked, and pools are left alone. Peaks that other threads reach just after this may
 * be up to 32 KiB low for each of them. */
int heaptally_reset(void);

/* Between these two, the calling thread's new blocks are not recorded. They nest. */
void heaptally_untracked_begin(void);
void heaptally_untracked_end(void);

/* ---- Reporting blocks ----
 *
 * For allocators that the library does not hook. A block's stack starts at the function that makes
 * the report. These four never wait for a reader, and may be called from a signal handler.
 *
 * A block at an address that is already tracked counts once. So does one that lies within what the
 * thread last took from a hooked malloc, as behind a header: report it before the next malloc.
 * Sample mode does not know every address, so there a block must not be reported twice. An
 * allocator that carves up larger blocks should use a pool. */

/* Call this after the real allocation. A NULL block is a failed allocation, and is ignored. */
void heaptally_on_alloc(void *block, size_t bytes);

/* Call this before the real free, on any thread. NULL and unknown blocks are ignored. */
void heaptally_on_free(void *block);

/* Carries a block through a realloc. It needs no initializer. */
typedef struct heaptally_move {
    uint64_t opaque[16];
} heaptally_move;

/* Call these before and after the real realloc, on one thread. The old block may be NULL. A NULL
 * result is a failure that changes nothing, unless bytes is 0: then the old block was freed. */
void heaptally_on_realloc_begin(void *block, heaptally_move *move);
void heaptally_on_realloc_end(heaptally_move *move, void *block_or_null, size_t bytes);

/* An allocator as a table of functions, which behave as their counterparts in libc do. */
typedef struct heaptally_allocator {
    size_t size; /* sizeof(heaptally_allocator) */
    void *context;
    void *(*allocate)(void *context, size_t bytes);
    void (*deallocate)(void *context, void *block);
    void *(*reallocate)(void *context, void *block, size_t bytes);            /* May be NULL. */
    void *(*allocate_aligned)(void *context, size_t alignment, size_t bytes); /* May be NULL. */
} heaptally_allocator;

/* Fills `tracked` with functions that call those of `inner` and report the blocks, which get no
 * header. `inner` is not copied: it must be another struct, and stay as it is while `tracked` is in
 * use. Works before the start. */
int heaptally_allocator_wrap(const heaptally_allocator *inner, heaptally_allocator *tracked);

/* ---- Usage ----
 *
 * Reading the usage of the process, a thread or a label takes no lock. While other threads
 * allocate, each figure is read whole, but the figures need not add up. */

typedef struct heaptally_usage {
    size_t size; /* sizeof(heaptally_usage) */
    uint64_t live_bytes;
    uint64_t live_blocks;
    uint64_t peak_bytes; /* The highest live_bytes. */
    uint64_t allocated_bytes;
    uint64_t allocated_blocks;
} heaptally_usage;

/* The peak is exact with one thread, and within 64 KiB for each thread otherwise. */
int heaptally_process_usage(heaptally_usage *usage);

/* A block is charged to the thread that allocated it, whoever frees it. A tid of 0 is the calling
 * thread. An exited one is known at least while it has live blocks. -ESRCH: no such thread. */
int heaptally_thread_usage(pid_t tid, heaptally_usage *usage);

/* Lowers the calling thread's peak_bytes to its live_bytes. Profiles keep the true peak. */
void heaptally_thread_reset_peak(void);

typedef struct heaptally_footprint {
    size_t size;             /* sizeof(heaptally_footprint) */
    uint64_t counted_bytes;  /* The process's live_bytes. */
    uint64_t resident_bytes; /* According to the kernel; 0 without /proc. */
    uint64_t own_bytes;      /* The part of that which is heaptally's. */
} heaptally_footprint;

/* Makes system calls, so it costs more than the usage. */
int heaptally_process_footprint(heaptally_footprint *footprint);

/* ---- Labels ----
 *
 * A new block is charged to its thread's innermost label until it is freed, whoever frees it. */

enum { HEAPTALLY_MAX_NAME_BYTES = 255, HEAPTALLY_MAX_LABEL_DEPTH = 64 };

/* The name is copied, must not be empty, and is kept for good. Only a push that returned 0 is to be
 * popped. -ENAMETOOLONG, -EOVERFLOW: beyond the limits above. -ENOSPC: over a million names. */
int heaptally_label_push(const char *name);

/* -ENOENT: the calling thread has no label. */
int heaptally_label_pop(void);

/* The label's usage, summed over all threads. The peak is exact if one thread used the label, and
 * otherwise up to 16 KiB low for each. -ENOENT: the name was never pushed. */
int heaptally_label_usage(const char *name, heaptally_usage *usage);

/* ---- Pools ----
 *
 * For arenas, and for watching one container. A pool has its own addresses, which may be offsets
 * and may be 0, and its own totals, which are always exact and never enter the heap's. Pools work
 * before the start and during a pause. They take a short lock, so are not for signal handlers. */

typedef struct heaptally_pool heaptally_pool;

/* The name is copied, and limited as a label's. Profiles show the stack of this call, and sum the
 * pools that have the same name and stack. */
int heaptally_pool_create(const char *name, heaptally_pool **pool);

/* Clears the pool and frees it. NULL is ignored. */
void heaptally_pool_destroy(heaptally_pool *pool);

/* -EEXIST: the block is in the pool already. -ENOENT: it is not. Nothing changes then. */
int heaptally_pool_on_alloc(heaptally_pool *pool, const void *block, size_t bytes);
int heaptally_pool_on_free(heaptally_pool *pool, const void *block);

/* Frees all of the pool's blocks at once. */
int heaptally_pool_clear(heaptally_pool *pool);

int heaptally_pool_usage(const heaptally_pool *pool, heaptally_usage *usage);

/* ---- Snapshots ----
 *
 * A snapshot is a copy that never changes, so it stays valid after its blocks are freed. Taking one
 * stops no thread, loses no event and changes no figure. heaptally-report.h adds names to it. */

typedef struct heaptally_snapshot heaptally_snapshot;

/* The figure by which rows are sorted, largest first. */
typedef enum heaptally_order {
    HEAPTALLY_ORDER_LIVE = 0,
    HEAPTALLY_ORDER_AT_PEAK, /* Gives the heap as it was at the process's peak. */
    HEAPTALLY_ORDER_PEAK,
    HEAPTALLY_ORDER_ALLOCATED,
} heaptally_order;

typedef struct heaptally_snapshot_options {
    size_t size; /* sizeof(heaptally_snapshot_options) */
    heaptally_order order;
    uint32_t blocks; /* Not 0: fill the table of blocks, which takes time and memory for each. */
} heaptally_snapshot_options;

typedef enum heaptally_table {
    HEAPTALLY_TABLE_PROCESS = 0, /* One row, with the totals. */
    HEAPTALLY_TABLE_STACKS,      /* Estimates, unless the mode is exact. */
    HEAPTALLY_TABLE_THREADS,
    HEAPTALLY_TABLE_LABELS,
    HEAPTALLY_TABLE_POOLS,
    /* Each live block, largest first; in sample mode, each sampled one. Outside of exact mode most
     * have no stack. A block that comes, goes or moves while the snapshot is taken may be missed.
     */
    HEAPTALLY_TABLE_BLOCKS,
} heaptally_table;

/* What does not apply to a row is 0. */
typedef struct heaptally_row {
    size_t size;      /* sizeof(heaptally_row) */
    const char *name; /* Of the thread, label or pool; a block's label. The snapshot owns it. */
    void *address;    /* Of the block. */
    pid_t tid;        /* Of the thread or block. 0 for exited threads that were summed by name. */
    uint32_t stack;   /* For heaptally_snapshot_frames. A pool's is where it was made. */
    uint64_t live_bytes;
    uint64_t live_blocks;
    /* The row's own highest live_bytes; up to 16 KiB low for each thread that shares the row. */
    uint64_t peak_bytes;
    uint64_t allocated_bytes;
    uint64_t allocated_blocks;
    uint64_t bytes_at_peak; /* Live at the process's peak. Sampled, unless the mode is exact. */
} heaptally_row;

/* NULL options are the defaults. */
int heaptally_snapshot_take(const heaptally_snapshot_options *options,
                            heaptally_snapshot **snapshot);

/* NULL is ignored. */
void heaptally_snapshot_free(heaptally_snapshot *snapshot);

/* The number of rows, or 0 for a bad argument. The count of HEAPTALLY_TABLE_BLOCKS serves as a leak
 * check. */
size_t heaptally_snapshot_count(const heaptally_snapshot *snapshot, heaptally_table table);

/* -ENOENT: the index is beyond the last row. */
int heaptally_snapshot_row(const heaptally_snapshot *snapshot, heaptally_table table, size_t index,
                           heaptally_row *row);

/* Stores up to `capacity` return addresses of a stack, innermost first, as backtrace(3) does.
 * Returns how many the stack has; 0 for an unknown one. */
size_t heaptally_snapshot_frames(const heaptally_snapshot *snapshot, uint32_t stack,
                                 void **addresses, size_t capacity);

/* Writes the first `rows` rows of a table as text for people, or all with 0. Frames appear as
 * module+0xoffset. Fails as write(2) does. */
int heaptally_snapshot_print(const heaptally_snapshot *snapshot, heaptally_table table, size_t rows,
                             int fd);

/* Writes a profile that `heaptally report` reads. Fails as write(2) does. */
int heaptally_snapshot_write(const heaptally_snapshot *snapshot, int fd);

/* ---- Scopes ----
 *
 * For assertions in tests. A scope counts what its thread allocates while it is open, exactly and
 * with every stack, in any mode. Paused and untracked allocations are left out. A realloc is a free
 * and an allocation. A block is live until that thread frees it. Scopes may nest and overlap, and
 * while one is open every thread allocates more slowly.
 *
 * Only the thread that began a scope may use it; others get -EPERM. */

typedef struct heaptally_scope heaptally_scope;

int heaptally_scope_begin(heaptally_scope **scope);

/* What the scope has seen so far. Both give -ENOMEM if it had to miss anything. The snapshot has no
 * labels or pools, and its blocks are those of the scope that are still live. */
int heaptally_scope_usage(const heaptally_scope *scope, heaptally_usage *usage);
int heaptally_scope_snapshot(const heaptally_scope *scope,
                             const heaptally_snapshot_options *options,
                             heaptally_snapshot **snapshot);

/* Closes the scope and frees it. */
int heaptally_scope_end(heaptally_scope *scope);

/* ---- Limits ----
 *
 * A limit is advice, for a program that can drop caches: no allocation fails because of it. */

#define HEAPTALLY_UNLIMITED UINT64_MAX

/* Takes a size such as "16GB" or "512MiB", "unlimited", or a share such as "50%": of the cgroup's
 * limit (v1 or v2) as it is now, or else of RAM. Works before the start. */
int heaptally_limit_set(const char *limit);

typedef struct heaptally_limit_status {
    size_t size;          /* sizeof(heaptally_limit_status) */
    uint64_t limit_bytes; /* HEAPTALLY_UNLIMITED until one is set. */
    uint64_t used_bytes;  /* The process's live_bytes; without a tracker, its resident bytes. */
    uint64_t excess_bytes;
    double fraction_to_free; /* excess_bytes / used_bytes: 0 within the limit, and at most 1. */
} heaptally_limit_status;

/* The first check after a limit was set that finds 75% of it in use warns on standard error. */
int heaptally_limit_check(heaptally_limit_status *status);

/* ---- Hooks ---- */

/* Called on the thread of the event, for each block that is recorded: all of them, or in sample
 * mode the sampled ones. on_alloc comes after the real allocation, and on_free before the real
 * free, also for blocks from before the hooks were set. A realloc is on_free and then on_alloc, of
 * the old block again if it failed.
 *
 * A hook runs untracked, and untracked code calls no hook, so a hook may allocate and may use this
 * API. It must return normally. Either may be NULL. */
typedef struct heaptally_hooks {
    size_t size; /* sizeof(heaptally_hooks) */
    void *context;
    void (*on_alloc)(void *context, void *block, size_t bytes);
    void (*on_free)(void *context, void *block, size_t bytes);
} heaptally_hooks;

/* Copies the hooks, which replace those of the process; NULL removes them. It returns once no
 * thread is in the old ones. Works before the start. -EDEADLK: it was called from a hook. */
int heaptally_hooks_set(const heaptally_hooks *hooks);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
