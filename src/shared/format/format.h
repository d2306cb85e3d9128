/* The layout of a profile file. docs/format.md describes it for other readers. This folder holds
 * all that the runtime and the analyzer must agree on, and uses only shared/base.
 *
 * A file is a header and a run of chunks, each an array of one record type. The chunks of one type
 * form a table, in which a record's index is its ID. ID 0 is never used and means "none".
 * Integers are little-endian.
 *
 * The runtime fills a record and then sets its *publishing field*, named below for each type. A
 * record whose publishing field is 0 does not exist yet, and later ones may. A record refers only
 * to records that were published before it. So a reader of a running process copies each table
 * before those that it refers to: history and sums first, text last.
 *
 * A new field takes a reserved word, or goes at the end of its record. In older files it reads as
 * 0, so 0 must mean "not measured". Where 0 is a real value, add a format_process_flag that says
 * that the field was measured. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FORMAT_MAGIC "HEAPTALY"
#define FORMAT_EXTENSION ".tally"
#define FORMAT_MEMFD_NAME "heaptally"

enum {
    FORMAT_VERSION = 1,
    /* Block counts are fixed-point, because a sample stands for a fraction of blocks. */
    FORMAT_ONE_BLOCK = 1 << 16,
    /* An account reports to its total each time it crosses a multiple of this. */
    FORMAT_TOTAL_STEP_BYTES = 16 << 10,
    /* The most that one thread holds back from the process's peak. */
    FORMAT_PEAK_BATCH_BYTES = 32 << 10,
    /* These bound the history to 4.3 MiB. With record 0, each table just fills its last chunk. */
    FORMAT_MOST_READINGS = 511,
    FORMAT_MOST_LEVELS = 256, /* Of one reading. */
    FORMAT_MOST_LIVES = 1 << 15,
    FORMAT_HISTORY_SERIES = 256, /* In the history of the first release. */
    FORMAT_THREAD_NAME_BYTES = 16,
    FORMAT_BUILD_ID_BYTES = 32,
    FORMAT_MAX_FRAMES = 4096,
};

enum format_header_flag {
    FORMAT_FINISHED = 1 << 0, /* Compressed, with names inside. */
};

struct format_header {
#if __has_attribute(nonstring)
    __attribute__((nonstring))
#endif
    char magic[8];
    uint32_t version;
    uint32_t flags;
    uint64_t first_chunk_offset;
    /* Where the last published chunk ends. The file may be longer, but never shorter. */
    uint64_t used_bytes;
    /* Equal in all profiles of one `heaptally run`; 0 outside of it. */
    uint64_t run_id;
    uint64_t reserved[3];
};

enum format_chunk_type {
    FORMAT_CHUNK_PROCESS = 1, /* Always first. Its one record has index 0. */
    FORMAT_CHUNK_TEXT,        /* Bytes. A string ends in NUL and stays within one chunk. */
    FORMAT_CHUNK_MODULES,
    FORMAT_CHUNK_FRAMES,
    FORMAT_CHUNK_NODES,
    FORMAT_CHUNK_THREADS,
    FORMAT_CHUNK_LABELS,
    FORMAT_CHUNK_ACCOUNTS,
    FORMAT_CHUNK_SUMS,      /* Indexed by account. */
    FORMAT_CHUNK_VARIANCES, /* Indexed by account; absent in exact mode. */
    FORMAT_CHUNK_TOTALS,
    FORMAT_CHUNK_SERIES, /* Only the first release wrote these two. */
    FORMAT_CHUNK_POINTS,
    FORMAT_CHUNK_POOLS,
    FORMAT_CHUNK_LOST,
    FORMAT_CHUNK_RELEASES,  /* Indexed by account; may end early, or be absent. */
    FORMAT_CHUNK_BASELINES, /* Indexed by account; may end early, or be absent. */
    FORMAT_CHUNK_READINGS,
    FORMAT_CHUNK_LEVELS,
    FORMAT_CHUNK_LIVES,
    FORMAT_CHUNK_COUNTERS,          /* See shared/format/shapes.h. */
    FORMAT_CHUNK_COUNTER_BASELINES, /* Indexed by counter; may end early, or be absent. */
    FORMAT_CHUNK_LAST_UNFINISHED = FORMAT_CHUNK_COUNTER_BASELINES,
    FORMAT_CHUNK_FILLER = 63, /* Has no records. */
    /* Types from here on belong to finished profiles: see shared/format/finished.h. */
    FORMAT_CHUNK_FIRST_FINISHED = 64,
};

/* The records follow directly. A reader skips unknown types and the unknown end of a longer
 * record, and pads a shorter record with zeroes. */
struct format_chunk {
    uint32_t type;
    uint32_t record_bytes;
    uint64_t chunk_bytes; /* To the next chunk, this header included. */
    uint32_t first_index;
    uint32_t record_count; /* Only grows. Beyond it the chunk is a hole. */
    uint64_t reserved[5];
};

enum format_mode { FORMAT_MODE_EXACT = 1, FORMAT_MODE_COUNT, FORMAT_MODE_SAMPLE };

/* A file that says RUNNING and has no recorder belongs to a killed process: see util/recorder.h. */
enum format_state {
    FORMAT_STATE_RUNNING = 1,
    FORMAT_STATE_EXITED,
    FORMAT_STATE_REPLACED,
    FORMAT_STATE_KILLED,
};

enum format_process_flag {
    FORMAT_FORKED = 1 << 0,         /* Counts start at a fork; earlier blocks are unknown. */
    FORMAT_ATTACHED = 1 << 1,       /* Counts start at an attach; earlier blocks are unknown. */
    FORMAT_REALLOC_ORIGIN = 1 << 2, /* --realloc origin */
    FORMAT_TRACKS_MAPPINGS = 1 << 3,
    FORMAT_LOST_SCANNED = 1 << 4, /* A reachability scan ran to its end. */
    FORMAT_HAS_EXIT_CODE = 1 << 5,
    FORMAT_REPORTED_ONLY = 1 << 6, /* malloc is not hooked: only reported blocks are known. */
    FORMAT_WAS_PAUSED = 1 << 7,
    FORMAT_WAS_RESET = 1 << 8,
    FORMAT_DETACHED = 1 << 9, /* Recording ended while the process went on. */
    /* The program reports blocks itself or leaves some out, so unknown_frees is not kept. */
    FORMAT_EXPECTS_UNKNOWN_FREES = 1 << 10,
    FORMAT_SNAPSHOT = 1 << 11,  /* A copy that the process made of its own profile: never locked. */
    FORMAT_WEAK_LOCK = 1 << 12, /* The file is on overlayfs, where a mapping keeps no flock(). */
    FORMAT_REPORTS_BLOCKS = 1 << 13,    /* Beside the hooks, the program reports blocks itself. */
    FORMAT_FINDS_LOST = 1 << 14,        /* A scan at exit was asked for. */
    FORMAT_HAS_LIVES = 1 << 16,         /* The history has readings, levels and lives. */
    FORMAT_HAS_SHAPES = 1 << 20,        /* Sizes, reallocs and blocks at the peak were recorded. */
    FORMAT_SHAPES_OVERFLOWED = 1 << 21, /* Some account needed a counter, and there was none. */
    FORMAT_DISCARDS_CHILDREN = 1 << 24, /* --discard-under: small children leave no profile. */
    FORMAT_DISCARDED = 1 << 25, /* It is such a child's: whoever finds the file may delete it. */
};

/* Why a profile is incomplete. */
enum format_gap {
    FORMAT_GAP_FILE = 1 << 0,       /* The file could not grow; gap_errno says why. */
    FORMAT_GAP_MEMORY = 1 << 1,     /* The tracker got no memory. */
    FORMAT_GAP_DROPPED = 1 << 2,    /* Some events could not be recorded. */
    FORMAT_GAP_OWN_MALLOC = 1 << 3, /* The program defines malloc, so its calls bypass the hooks. */
    FORMAT_GAP_SECCOMP = 1 << 4,    /* A seccomp filter forbids a call that the runtime needed. */
    /* A module has an allocator inside that was not tracked. Only the analyzer sets this. */
    FORMAT_GAP_INNER_ALLOCATOR = 1 << 5,
    FORMAT_GAP_BOUND_PAST = 1 << 6, /* A module gets its blocks straight from libc. */
    FORMAT_GAP_EXEC = 1 << 7,       /* The process went on as exec_path, which was not tracked. */
    /* With these gaps, what was recorded is whole, but the process allocated elsewhere too. */
    FORMAT_GAPS_OF_BYPASS =
        FORMAT_GAP_OWN_MALLOC | FORMAT_GAP_INNER_ALLOCATOR | FORMAT_GAP_BOUND_PAST,
};

/* The kernel's figures, and how far the heap explains them. They come from readings that are taken
 * now and then. All are 0 if there was none. */
struct format_resident {
    int64_t peak_bytes; /* The kernel's own highest resident size. */
    int64_t last_bytes; /* The resident size at the latest reading, and the time of that. */
    uint64_t last_ns;
    /* The anonymous memory of heaptally itself, and that from before a fork or an attach. */
    int64_t excluded_bytes;
    int64_t heap_span_bytes; /* The address space in which tracked blocks have ever been. */
    int64_t allocator_bytes; /* The most that the allocator has had from brk and from mmap. */
    int64_t
        elsewhere_bytes; /* The executable's size, and all that the program has mapped itself. */
    /* The most anonymous memory that was resident, less excluded_bytes. 0: it was not measured. */
    int64_t anonymous_peak_bytes;
    int64_t unseen_bytes; /* The most anonymous memory that the heap did not explain. */
    int64_t stack_bytes;  /* Roughly how much the threads' stacks could have held at that time. */
};

/* What the heap has done since the latest reading of the history. */
struct format_recent {
    uint64_t active_ns; /* The latest event that changed the heap noticeably. */
    int64_t lowest_bytes, highest_bytes;
    uint64_t highest_ns;
};

struct format_process {
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t mode;
    uint32_t state;
    uint32_t flags;
    uint32_t gaps;
    uint32_t gap_errno;
    int32_t exit_code;
    uint32_t program;       /* Text: the executable's base name. */
    uint32_t command;       /* Text: the arguments, each ending in NUL. */
    uint32_t command_bytes; /* Of all the arguments. */
    uint32_t max_frames;
    uint64_t start_unix_ns;
    uint64_t start_monotonic_ns; /* Other times count from this reading of CLOCK_MONOTONIC. */

    uint64_t last_seen_ns; /* The exit, or else the latest reading of the history. */
    uint64_t interval_bytes;
    uint64_t always_above_bytes; /* 0: off */
    uint64_t min_size_bytes;
    uint64_t own_bytes;
    /* Frees of addresses that were not live. Only meaningful where every block is known. */
    uint64_t unknown_frees;
    uint64_t block_table_address; /* In the process's memory: see shared/heap/block_table.h. */
    uint64_t process_identity;    /* Survives exec, and differs where a PID is reused. */

    /* Read on every event, so on a cache line of its own. See format_sums.peak_number. */
    uint64_t peak_number;
    uint64_t reserved_beside_number[7];

    int64_t peak_bytes;
    uint64_t peak_ns; /* To within one tick of the history. */
    /* The inodes of the PID namespaces in which pid and parent_pid count. */
    uint32_t pid_namespace, parent_namespace;
    uint64_t boot_identity;  /* Equal where readings of CLOCK_MONOTONIC can be compared. */
    uint64_t paths_identity; /* Of the mount namespace and root. See shared/format/identity.h. */
    int64_t clock_offset_ns; /* What the process's time namespace adds to CLOCK_MONOTONIC. */
    uint64_t reserved[2];

    struct format_resident resident;
    uint32_t exec_path;       /* Text: what the latest call of exec named. */
    uint32_t bound_library;   /* Text: the first that was opened with RTLD_DEEPBIND or dlmopen. */
    uint32_t why_not_scanned; /* Text: why the scan at exit gave up. */
    uint32_t reserved_beside_reason;
    struct format_recent recent;
};

/* How every unfinished file begins. */
struct format_start {
    struct format_header header;
    struct format_chunk chunk;
    struct format_process process;
};

enum format_module_flag {
    FORMAT_MODULE_EXECUTABLE = 1 << 0,
    FORMAT_MODULE_DEFINES_MALLOC = 1 << 1,    /* Its malloc comes before heaptally's. */
    FORMAT_MODULE_ALLOCATOR_TRACKED = 1 << 2, /* It has an allocator whose calls are seen. */
    /* Only the analyzer sets this, and only where it finds an allocator that was not tracked. */
    FORMAT_MODULE_STRIPPED = 1 << 3,
    FORMAT_MODULE_CALLS_LIBC = 1 << 4, /* It has called __libc_malloc or one of its kin. */
    /* It is a CPython interpreter: one whose frames are recorded, or else why they are not. */
    FORMAT_MODULE_PYTHON = 1 << 16,
    FORMAT_MODULE_PYTHON_UNKNOWN = 1 << 17,
    FORMAT_MODULE_PYTHON_MISMATCHED = 1 << 18,
    FORMAT_MODULE_PYTHON_SECOND = 1 << 19,
    FORMAT_MODULE_PYTHON_OUT_OF_NAMES = 1 << 20, /* Some of its frames are "<unnamed>". */
    /* In the executable: the runtime was to follow any interpreter in the process. */
    FORMAT_MODULE_PYTHON_WANTED = 1 << 21,
};

/* What came of patching the allocator inside a module. */
enum format_patch_outcome {
    FORMAT_PATCH_NONE, /* No plan named an allocator. */
    FORMAT_PATCH_DONE,
    FORMAT_PATCH_FREES_INLINED,  /* Patched, but some other function frees blocks by itself. */
    FORMAT_PATCH_PARTLY_INLINED, /* Patched, but other code seems to have copies of its functions.
                                  */
    FORMAT_PATCH_NO_SYMBOLS,
    FORMAT_PATCH_UNSAFE_CODE,
    FORMAT_PATCH_ARGUMENTS_UNKNOWN,
    FORMAT_PATCH_OTHER_CODE,
    FORMAT_PATCH_NOT_PERMITTED,
    FORMAT_PATCH_NO_ROOM,
    FORMAT_PATCH_THREAD_IN_THE_WAY,
    FORMAT_PATCH_DECLINED,
};

/* The outcome is the second byte of a module's flags. */
static inline uint32_t format_patch_flags(enum format_patch_outcome outcome)
{
    bool is_tracked = outcome == FORMAT_PATCH_DONE || outcome == FORMAT_PATCH_FREES_INLINED;
    return (uint32_t)outcome << 8 | (is_tracked ? FORMAT_MODULE_ALLOCATOR_TRACKED : 0);
}

static inline enum format_patch_outcome format_patch_outcome_in(uint32_t module_flags)
{
    return (enum format_patch_outcome)(module_flags >> 8 & 0xff);
}

/* Published by path. A library that is loaded at two addresses has two records. */
struct format_module {
    uint32_t path; /* Text: absolute, in the process's mount namespace. */
    uint32_t build_id_bytes;
    uint8_t build_id[FORMAT_BUILD_ID_BYTES];
    uint64_t load_bias; /* Address in the process minus address in the ELF file. */
    uint64_t start;     /* Of the mapped range, in the process. */
    uint64_t end;
    /* These tell a rebuilt file where there is no build ID. 0: unknown. */
    uint64_t file_bytes;
    uint64_t file_mtime_ns;

    uint64_t anonymous_bytes; /* The sum of the anonymous mappings that its code has made. */
    uint32_t flags;           /* enum format_module_flag */
    uint32_t reserved;
};

enum format_frame_flag {
    /* The code has no unwind data, so its caller was looked for by the frame pointer. */
    FORMAT_FRAME_GUESSED = 1 << 0,
};

enum format_language { FORMAT_NATIVE, FORMAT_PYTHON, FORMAT_JIT, FORMAT_LANGUAGE_COUNT };

/* Published by address. For a frame that a signal interrupted it is the instruction's address plus
 * one, so the call is at address - 1 in every frame.
 *
 * A Python frame carries its own names and has no module. Its address is a hash of its function's
 * table of lines, which tells whether two profiles saw the same version of the function. */
struct format_frame {
    uint64_t address; /* A return address in the ELF file; in the process if module is 0. */
    uint32_t module;
    uint32_t flags;          /* enum format_frame_flag */
    uint32_t language;       /* enum format_language. Only the analyzer sets FORMAT_JIT. */
    uint32_t function, file; /* Text, in a Python frame. */
    uint32_t line;
};

/* Stacks form a tree, and a stack's ID is that of its innermost node. The first IDs have no
 * record: they are the roots, and say why unwinding ended. */
enum format_root {
    FORMAT_NO_STACK = 0,
    FORMAT_ROOT_COMPLETE,  /* At the thread's first function. */
    FORMAT_ROOT_TRUNCATED, /* At --max-frames. */
    FORMAT_ROOT_BROKEN,    /* At a frame without usable unwind data. */
    FORMAT_FIRST_NODE,
};

/* Published as one 8-byte store. parent is less than the node's own ID. */
struct format_node {
    uint32_t parent;
    uint32_t frame;
};

enum format_thread_state {
    FORMAT_THREAD_UNUSED = 0,
    FORMAT_THREAD_RUNNING,
    FORMAT_THREAD_EXITED,
    FORMAT_THREAD_FOLDED, /* Exited threads of one name, summed. tid is 0. */
};

/* Published by state. After folding, a record is unused and empty until a new thread takes it; its
 * accounts stay, empty too. The process's totals are the sums over all threads.
 * Live bytes are kept_bytes - remote_freed_bytes, and live blocks likewise. */
struct format_thread {
    uint32_t state;
    uint32_t tid;
    char name[FORMAT_THREAD_NAME_BYTES]; /* Padded with NUL. */
    uint64_t folded_threads;
    /* What the sums of the same names held at the latest reset. A reader takes them off. */
    int64_t reset_allocated_bytes, reset_allocated_blocks, reset_temporary_blocks;
    uint64_t start_ns; /* Earlier history belongs to an earlier user of the record. */

    /* Written by the thread alone. */
    int64_t kept_bytes;   /* Allocated, less what the thread freed itself. */
    int64_t freed_blocks; /* By the thread itself: kept blocks are allocated_blocks less this. */
    int64_t allocated_bytes;
    int64_t allocated_blocks;
    int64_t temporary_blocks;
    int64_t peak_bytes;
    uint64_t reserved_beside_sums[2];

    /* Written by the threads that free this one's blocks. */
    int64_t remote_freed_bytes;
    int64_t remote_freed_blocks;
    /* With --realloc origin, what other threads have added to this one's blocks. It counts towards
     * allocated_bytes. */
    int64_t remote_allocated_bytes;
    uint64_t reserved[5];
};

/* Published by name. */
struct format_label {
    uint32_t name; /* Text */
    uint32_t reserved;
};

enum format_account_kind {
    /* Heap blocks of one stack, thread and label; estimates unless the mode is exact. With
     * FORMAT_NO_STACK: sampled blocks that got no stack, kept for the errors of the totals. */
    FORMAT_ACCOUNT_HEAP = 0,
    /* All heap blocks of one thread and label, a second time; estimates only in sample mode. */
    FORMAT_ACCOUNT_LABEL,
    /* Anonymous mappings of one stack and thread; always exact. */
    FORMAT_ACCOUNT_MAPPED,
};

/* Published by thread. */
struct format_account {
    uint32_t node;
    uint32_t thread;
    uint32_t label;
    uint32_t kind;
};

struct format_sums {
    int64_t live_bytes;
    int64_t live_blocks;
    int64_t max_bytes;
    /* Valid while peak_number equals the process's. Otherwise the account has not changed since
     * the peak, and live_bytes is the answer. */
    int64_t bytes_at_peak;
    uint64_t peak_number;
    int64_t allocated_bytes;
    int64_t allocated_blocks;
    int64_t temporary_blocks;
};

/* What other threads have freed of an account, where its own thread keeps its sums to itself. The
 * figures are negative, and count towards the sums of the same names. Read them before the sums. */
struct format_releases {
    int64_t live_bytes;
    int64_t live_blocks;
    int64_t bytes_at_peak;
    uint64_t peak_number;
};

/* What an account's sums of the same names held at the latest reset. A reader takes them off, and
 * reads them before the sums. */
struct format_baseline {
    int64_t allocated_bytes;
    int64_t allocated_blocks;
    int64_t temporary_blocks;
};

/* Adds an account's releases to a copy of its sums, given the process's peak_number. */
static inline void format_add_releases(struct format_sums *sums,
                                       const struct format_releases *releases, uint64_t peak_number)
{
    /* As unsigned, because a damaged file may overflow. */
    uint64_t own = sums->peak_number >= peak_number ? sums->bytes_at_peak : sums->live_bytes;
    uint64_t released =
        releases->peak_number >= peak_number ? releases->bytes_at_peak : releases->live_bytes;
    sums->bytes_at_peak = (int64_t)(own + released);
    sums->peak_number = peak_number;
    sums->live_bytes = (int64_t)((uint64_t)sums->live_bytes + (uint64_t)releases->live_bytes);
    sums->live_blocks = (int64_t)((uint64_t)sums->live_blocks + (uint64_t)releases->live_blocks);
}

/* The variances of the sums of the same names, in bytes and whole blocks, squared. Those of
 * live figures carry rounding errors: take them as 0 if negative, or if nothing is live. */
struct format_variances {
    double live_bytes;
    double live_blocks;
    double bytes_at_peak; /* Valid when format_sums.bytes_at_peak is. */
    double allocated_bytes;
    double allocated_blocks;
    double temporary_blocks;
};

/* All accounts of one stack or label together; it exists once one of them has reached a step.
 * Published by subject. The true maximum is at least max_bytes and at least each account's. If one
 * thread allocates and frees it is that account's; else it is under three steps higher for each. */
struct format_total {
    uint32_t subject; /* A label if kind is FORMAT_ACCOUNT_LABEL, else a node. */
    uint32_t kind;
    int64_t live_bytes; /* Each account's sums and releases rounded down to a step. */
    int64_t max_bytes;
    uint64_t reserved[5];
};

/* The heap at one time. Published by time_ns, which is 0 while the reading and its levels are
 * rewritten. Readings are in no order. */
struct format_reading {
    uint64_t time_ns;
    uint64_t quiet_since_ns; /* The heap has hardly changed from then until time_ns. */
    int64_t live_bytes, live_blocks;
    int64_t resident_bytes; /* 0: unknown */
    int64_t allocated_bytes, allocated_blocks;
    int64_t lowest_bytes, highest_bytes; /* Since the reading before. */
    uint64_t highest_ns;
    /* An account that held less than this has a level with the chance bytes / step_bytes. */
    int64_t step_bytes;
    uint32_t first_level, level_count;
};

/* What one account held at a reading. It is valid while a published reading leads to it. */
struct format_level {
    uint32_t account;
    uint32_t next; /* Of the same reading, or 0. */
    int64_t bytes;
    float blocks;   /* Whole blocks. */
    float variance; /* Of the bytes. */
};

/* A block of a random sample, which stands for 1 / (sample_chance * keep_chance) blocks. Published
 * by birth_ns, which is 0 while the record is rewritten for another block. */
struct format_life {
    uint64_t birth_ns;
    uint64_t death_ns; /* 0: the block is live. */
    int64_t bytes;
    uint32_t account;
    float sample_chance; /* That the block was counted in its account. */
    float keep_chance;   /* That such a block has a record. It falls as the table is thinned. */
    uint32_t reserved;
};

/* One column of the first release's history. Published by node. Another stack may have taken the
 * column over, so points before since_ns say nothing about this one. */
struct format_series {
    uint32_t node;
    uint32_t reserved;
    uint64_t since_ns;
};

/* A point of the first release's history. Published by time_ns. Points are in no order. */
struct format_point {
    uint64_t time_ns;
    int64_t live_bytes;
    int64_t resident_bytes; /* 0: unknown */
    int64_t allocated_bytes;
    int64_t allocated_blocks;
    /* format_total.live_bytes of each series, in steps. Element 0 is unused. */
    uint32_t series_steps[FORMAT_HISTORY_SERIES];
};

/* Published by name. Always exact, and in whole blocks. */
struct format_pool {
    uint32_t name; /* Text */
    uint32_t node; /* Where the pool was made. */
    int64_t live_bytes;
    int64_t live_blocks;
    int64_t peak_bytes;
    int64_t allocated_bytes;
    int64_t allocated_blocks;
    uint64_t reserved[2];
};

/* Lost blocks form structures. Each has a root, which no other structure points to. */
enum format_lost_role {
    FORMAT_LOST_HAS_ROLE = 1 << 0,
    FORMAT_LOST_ROOT = 1 << 1,     /* Otherwise the block hangs from the root. */
    FORMAT_LOST_IN_CYCLE = 1 << 2, /* The root lies on a cycle. */
};

static inline uint32_t format_lost_role(int is_root, int is_cycle)
{
    return FORMAT_LOST_HAS_ROLE | (is_root ? FORMAT_LOST_ROOT : 0) |
           (is_cycle ? FORMAT_LOST_IN_CYCLE : 0);
}

/* Unreachable blocks of one account, root and role, in whole blocks. Published by account. */
struct format_lost {
    uint32_t account;
    uint32_t root_account;
    int64_t bytes;
    int64_t blocks;
    uint32_t role; /* enum format_lost_role. 0: not measured, and nor is the root. */
    uint32_t reserved;
};

_Static_assert(sizeof(struct format_header) == 64, "released layout");
_Static_assert(sizeof(struct format_chunk) == 64, "released layout");
/* A record grows only at its end. Those that threads write to often fill whole cache lines. */
_Static_assert(offsetof(struct format_process, peak_bytes) == 192, "released layout");
_Static_assert(offsetof(struct format_thread, remote_freed_bytes) == 128, "released layout");
_Static_assert(offsetof(struct format_sums, temporary_blocks) == 56, "released layout");
_Static_assert(offsetof(struct format_total, max_bytes) == 16, "released layout");
_Static_assert(sizeof(struct format_thread) % 64 == 0, "whole cache lines");
_Static_assert(sizeof(struct format_sums) % 64 == 0, "whole cache lines");
_Static_assert(sizeof(struct format_total) % 64 == 0, "whole cache lines");
