/* A profile in memory: what every command works on, whichever state the file was in. This
 * folder knows nothing of files, and uses only analyzer/util.
 *
 * Each array is indexed by ID, and its count includes the zeroed element 0 that stands for "none".
 * The reader has checked every ID, so users of the model need not. */
#pragma once

#include "shared/format/figures.h"
#include "shared/format/shapes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a module is to the CPython interpreter whose frames were recorded. */
enum python_role {
    PYTHON_ROLE_NONE,
    PYTHON_ROLE_INTERPRETER, /* The executable or library that is nothing but CPython. */
    PYTHON_ROLE_HOST,        /* A program that has CPython linked into its own file. */
    PYTHON_ROLE_STANDARD,    /* An extension module of the standard library. */
    /* Part of an installed package, or a library that is installed beside a `python` program. */
    PYTHON_ROLE_INSTALLED,
};

struct profile_module {
    const char *path;
    uint8_t build_id[FORMAT_BUILD_ID_BYTES];
    uint32_t build_id_bytes;
    uint64_t load_bias, start, end;
    uint64_t file_bytes, file_mtime_ns;
    uint64_t anonymous_bytes;
    uint32_t flags;        /* enum format_module_flag */
    const char *allocator; /* The name of an allocator inside it that was not tracked, or NULL. */
    enum python_role python_role; /* Not stored: see python.h. */
};

/* One function at one line. Strings are interned: within a profile, equal means the same pointer.
 * They are the user's bytes, and may hold control characters and invalid UTF-8. */
struct profile_location {
    const char *function; /* Demangled, in full, with its scopes. NULL: unknown. */
    const char *file;     /* NULL: unknown. */
    uint32_t line;        /* 0: unknown. */
    bool inlined;         /* Into the next location of the same frame. */
};

/* A return address. Once the profile has names, it has one location or more, innermost first. A
 * Python frame always has one location, and no address: see format_frame. */
struct profile_frame {
    uint64_t address;
    uint32_t module;
    uint32_t first_location;
    uint32_t location_count;
    uint32_t flags; /* enum format_frame_flag */
    enum format_language language;
};

/* One stack's share for one thread and label. Empty accounts are left out. */
struct profile_account {
    uint32_t node; /* May be FORMAT_NO_STACK, or a bare root if every frame was skipped. */
    uint32_t thread;
    uint32_t label;
    enum format_account_kind kind; /* HEAP or MAPPED; those of labels are summed into the labels. */
    struct profile_figures figures;
    uint32_t runtime_id; /* Its ID in the process's block table. 0 in a finished profile. */
};

/* With FORMAT_HAS_SHAPES, all blocks of a heap account without counters have one size, and none
 * was reallocated. Any other has a FORMAT_COUNTER_HEAD, whose count is its blocks at the peak, and
 * a counter for each class of sizes. Counters are sorted by account. */
struct profile_counter {
    uint32_t account;
    uint32_t kind; /* enum format_counter_kind, but never FORMAT_COUNTER_GROWTH */
    int64_t count, bytes;
    double variance;
};

/* A lower bound: see format_total. Only stacks that reached FORMAT_TOTAL_STEP_BYTES have one. */
struct profile_stack_maximum {
    uint32_t node;
    enum format_account_kind kind;
    int64_t max_bytes;
};

/* Variances are 0 for exact figures. bytes_at_peak comes from the accounts. */
struct profile_thread {
    uint32_t tid;
    enum format_thread_state state;
    uint64_t folded_threads;
    const char *name;
    struct profile_figures figures;
    struct format_variances variances;
};

struct profile_label {
    const char *name;
    struct profile_figures figures;
    struct format_variances variances;
};

struct profile_pool {
    const char *name;
    uint32_t node;
    struct profile_figures figures;
};

struct profile_lost {
    uint32_t account; /* 0: the blocks have no stack. */
    int64_t bytes;
    int64_t blocks;              /* In units of 1/FORMAT_ONE_BLOCK, as everywhere in the model. */
    uint32_t root_account, role; /* As in format_lost. */
};

enum holder_kind {
    HOLDER_GLOBAL = 1,
    HOLDER_STACK,
    HOLDER_THREAD_LOCAL,
    HOLDER_BLOCK,
    HOLDER_SHARED,
    HOLDER_OTHER,
    HOLDER_KIND_COUNT,
};

enum holder_flag {
    HOLDER_IS_GROUP = 1 << 0, /* Blocks of one type and site. Any other row is what holds some. */
    HOLDER_IS_LOST = 1 << 1,  /* Lost structures that look alike. Such a row has no parent. */
    HOLDER_IS_CYCLE = 1 << 2,
};

/* A row of the tree that a scan of the running process gave. */
struct profile_holder {
    uint32_t parent; /* Has a lower ID. 0: none. */
    enum holder_kind kind;
    uint32_t flags;
    uint32_t structure_count; /* Of a lost row. */
    const char *name;         /* Of a group: its type, or NULL. */
    const char *path;         /* Of a group: the shortest path from a root, or NULL. */
    int64_t bytes, blocks;    /* Of a group, in whole blocks, without the rows below it. */
};

/* The blocks of one account in a group; estimates unless the mode is exact. */
struct profile_holding {
    uint32_t holder, account;
    int64_t bytes, blocks;
};

/* A block of a random sample, with the times of its allocation and its free. It stands for
 * profile_life_blocks() blocks. A realloc ends one life, and may begin another. */
struct profile_life {
    uint32_t account;
    uint64_t birth_ns;
    uint64_t lifetime_ns; /* 0: the block is still live. */
    int64_t bytes;
    double sample_chance; /* That the block was counted in its account: 1 in exact mode. */
    double keep_chance;   /* That such a block has a life in the profile. */
};

static inline double profile_life_blocks(const struct profile_life *life)
{
    return 1 / (life->sample_chance * life->keep_chance);
}

/* What one account held at a point. analyzer/profile/time/history.h gives its weight. */
struct profile_level {
    uint32_t account;
    int64_t bytes, blocks;
    double variance; /* Of the bytes, where stacks are sampled. */
};

/* The heap at one time. Between two points of one reading, it hardly changed. */
struct profile_point {
    uint64_t time_ns;
    int64_t live_bytes;
    int64_t resident_bytes; /* 0: unknown */
    int64_t allocated_bytes;
    int64_t allocated_blocks;
    /* The rest is measured only with FORMAT_HAS_LIVES, except for the levels of leading stacks. */
    int64_t live_blocks;
    int64_t lowest_bytes, highest_bytes; /* Since the point before. */
    uint64_t highest_ns;
    uint64_t reading_ns; /* When the figures were read. */
    int64_t step_bytes;  /* As in format_reading. */
    uint32_t first_level, level_count;
    bool is_present; /* It has no levels, because the accounts hold the same. */
};

/* Indexed from 0. Points are sorted by time; the last one is the state that the profile holds. */
struct profile_history {
    struct profile_point *points;
    struct profile_level *levels;
    struct profile_life *lives; /* Sorted by birth. Only with FORMAT_HAS_LIVES. */
    uint32_t point_count, level_count, life_count;
};

/* A leading stack in the history of the first release. The reader turns it into levels. */
struct profile_series {
    uint32_t node;
    uint32_t first_point; /* Earlier points say nothing about this stack. */
};

enum window_kind { WINDOW_NONE, WINDOW_MOMENT, WINDOW_SPAN };

/* The part of the run that the figures of a profile describe: see analyzer/profile/time/window.h.
 * A moment is the end of a window that begins at the start. */
struct profile_window {
    enum window_kind kind;
    uint64_t from_ns, to_ns;
    /* By account, the change in bytes a second and its variance. Element 0 is the process's. */
    double *rates, *rate_variances;
};

#define PROFILE_ENVIRONMENT_OBSTACLE                                                               \
    "its environment was cleared or changed; pass LD_PRELOAD and the HEAPTALLY_ variables on"

struct profile_process {
    uint32_t pid, parent_pid;
    uint64_t run_id;
    const char *program;
    const char **arguments;
    uint32_t argument_count;
    enum format_mode mode;
    enum format_state state;
    uint32_t flags; /* enum format_process_flag */
    uint32_t gaps;  /* enum format_gap; 0: the profile is complete. */
    int gap_errno;
    int exit_code;   /* With FORMAT_HAS_EXIT_CODE. */
    int exit_signal; /* 0: none, or unknown. Only `run` learns it. */
    uint64_t start_unix_ns, duration_ns, peak_ns;
    uint64_t interval_bytes, always_above_bytes, min_size_bytes;
    uint32_t max_frames;
    uint64_t own_bytes, unknown_frees;
    uint64_t block_table_address;
    uint64_t start_monotonic_ns; /* On the scale of profile_clock_ns. 0: unknown. */
    /* As in format_process. 0: unknown. */
    uint64_t process_identity, boot_identity, paths_identity;
    uint32_t pid_namespace, parent_namespace;

    /* What was not seen. Each string is NULL unless there is something to say. */
    struct format_resident resident;
    const char *bound_library; /* See FORMAT_GAP_BOUND_PAST. */
    const char *exec_path;     /* The program that the process became. */
    /* Why that was not tracked, and the way out. NULL means PROFILE_ENVIRONMENT_OBSTACLE. */
    const char *exec_obstacle;
    const char *untracked_children; /* A list with their reasons. Only `run`'s command has one. */
    const char *why_not_scanned;    /* At exit, or NULL. */
    const char *children_remark; /* About tracked children that a report leaves out. Not stored. */

    /* About the scan that gave the holders. */
    uint64_t pause_ns;            /* 0: there was none. */
    uint64_t scan_ns;             /* When it was taken. */
    const char *why_not_copied;   /* NULL unless the process stood still for all of it. */
    uint32_t unread_thread_count; /* Threads whose registers could not be read. */
};

struct profile {
    struct profile_process process;
    struct profile_figures totals; /* max_bytes and bytes_at_peak are both the peak. */
    struct format_variances total_variances;
    bool finished;
    bool has_names;
    bool is_set_apart; /* See profile/model/ended.h. */
    int64_t held_at_end_bytes;

    struct profile_module *modules;
    struct profile_frame *frames;
    struct profile_location *locations;
    struct format_node *nodes; /* The first FORMAT_FIRST_NODE are zeroed. A parent's ID is lower. */
    struct profile_thread *threads;
    struct profile_label *labels;
    struct profile_pool *pools;
    struct profile_account *accounts;
    struct format_variances *account_variances; /* Indexed like accounts; NULL if they are exact. */
    struct profile_stack_maximum *stack_maxima;
    struct profile_lost *lost;
    uint32_t module_count, frame_count, location_count, node_count, thread_count, label_count,
        pool_count, account_count, stack_maximum_count, lost_count;
    struct profile_history history;
    struct profile_counter *counters;
    uint32_t counter_count;
    struct profile_window window;
    struct profile_holder *holders;
    struct profile_holding *holdings;
    uint32_t holder_count, holding_count;

    /* What the user should know about the names: a rebuilt binary, missing symbols. From 0. */
    const char **warnings;
    uint32_t warning_count;

    struct string_pool *strings; /* Owns every string above. */
};

/* An empty profile with a string pool and no arrays, or NULL if there is no memory. */
struct profile *profile_create(void);

/* Frees the pool, and each array with free(): also the arguments. */
void profile_free(struct profile *profile);

/* Whether every live block of the process is in its table of blocks. */
bool profile_knows_every_block(const struct profile_process *process);

/* Whether it was asked to scan at exit and has not. After an exec, the next program is scanned. */
static inline bool profile_misses_scan(const struct profile_process *process)
{
    return process->flags & FORMAT_FINDS_LOST && !(process->flags & FORMAT_LOST_SCANNED) &&
           process->state != FORMAT_STATE_REPLACED;
}

/* For a process that was asked to scan at exit and has not: a reason that can follow a colon. */
const char *profile_why_not_scanned(const struct profile_process *process);

/* Adds a warning, unless the profile has it already. False if there is no memory. */
bool profile_add_warning(struct profile *profile, const char *warning);

/* For a process that the caller has just seen end or run: makes its history reach to `now_ns`, a
 * reading of profile_clock_ns. */
void profile_extend_duration(struct profile *profile, uint64_t now_ns);

/* The machine's CLOCK_MONOTONIC, which neither libfaketime nor a time namespace has shifted. */
uint64_t profile_clock_ns(void);

/* Whether so much memory was not seen that the user must be warned. */
bool profile_has_much_unseen(const struct profile_process *process);

/* The resident memory at the latest reading, or else 0. */
int64_t profile_last_resident_bytes(const struct profile *profile);

void profile_add_variances(struct format_variances *sum, const struct format_variances *part);

/* Why an allocator is not tracked, and the way out. It follows "the allocator inside FILE". */
const char *profile_patch_obstacle(enum format_patch_outcome outcome);
