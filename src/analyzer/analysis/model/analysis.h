/* An analysis is one profile, several profiles merged by symbol, or the difference of two, in the
 * form that every report reads. This folder holds its types and reads its figures. It may use
 * analyzer/profile/model and analyzer/analysis/patterns; analyzer/analysis/build fills it in.
 *
 * As in a profile, each array is indexed by ID, and its count includes a zeroed element 0 that
 * stands for "none". The figures of stacks are not copied but summed on demand, so the profiles
 * must outlive the analysis. Strings are the user's bytes: see analyzer/report/common/escape.h. */
#pragma once

#include "analyzer/analysis/model/figures.h"
#include "analyzer/profile/model/profile.h"
#include "analyzer/util/error.h"

struct patterns; /* analyzer/analysis/patterns/patterns.h */

/* Which frames stacks keep. Python's and those of JIT code are a script's. */
enum frames_choice { FRAMES_MIXED, FRAMES_NATIVE, FRAMES_SCRIPT };

/* Zero is the default for every field. Nothing here has to outlive analysis_create(). */
struct analysis_options {
    const struct patterns *ignore; /* More frames that are never a site. */
    const struct patterns *focus;  /* Keep the stacks that have such a frame. */
    const char *thread;            /* Keep the blocks of this thread: a TID, a name or a glob. */
    bool strip_home;               /* Paths in home directories start with "~". */
    bool diff;                     /* Figures are those of the new profiles minus the old. */
    uint32_t old_count;  /* In a diff, how many profiles come first as the old ones. 0 means 1. */
    bool without_stacks; /* Leaves out stacks and growth, for queries/site_sums.h. */
    enum frames_choice frames;
};

struct analysis_module {
    const char *path;
    const char *original_path; /* Keeps the home directory. Only for matching patterns. */
    const char *build;         /* Equal pointers mean the same binary, whatever its path. */
    const struct profile_module *original; /* For the build ID and the addresses. */
};

/* One function at one line. Equal strings are the same pointer. */
struct analysis_location {
    const char *function;    /* NULL: unknown. */
    const char *file;        /* NULL: unknown. */
    const char *source_path; /* Keeps the home directory. Only for opening and matching. */
    uint64_t address;        /* The frame's return address in its module. 0 in Python. */
    uint32_t code_hash;      /* Of a Python function. It differs once its lines have moved. */
    enum format_language language;
    uint32_t module;
    uint32_t line; /* 0: unknown. */
    uint32_t site; /* The first location of the same function, file and line; often this one. */
    /* The first location of the same function. Functions of one name differ by their file. */
    uint32_t definition;
    bool inlined;
    bool guessed;     /* See FORMAT_FRAME_GUESSED. */
    bool is_edited;   /* It stands for several lines, which cannot be matched between the builds. */
    bool is_outdated; /* Its file and line are those of a diff's old build. */
    bool is_interpreter; /* Native code of CPython itself. */
    bool library;        /* Part of an allocator or a standard library, by the built-in rules. */
    bool keeps_memory;   /* A library's, which keeps what is allocated below it. */
    bool plumbing;       /* A library's, a Cargo dependency's or an ignored frame. Never a site. */
};

/* Locations run innermost first. Where profiles are merged, each location is a frame of its own,
 * so that stacks match however they were inlined. */
struct analysis_frame {
    uint32_t first_location;
    uint32_t location_count; /* At least 1. */
};

/* What one thread allocated under one label at one stack, in one profile. */
struct analysis_share {
    uint32_t source;
    uint32_t account; /* In the source's profile. */
    uint32_t next;    /* The stack's next share, or 0. */
};

struct analysis_stack {
    uint32_t node;     /* A bare root if every frame was skipped. */
    uint32_t location; /* The innermost that is not plumbing, or 0. */
    /* The site that the stack is listed under. If all its frames are plumbing, the site comes from
     * plumbing_stand_in(). It is 0 for a stack without frames. */
    uint32_t site;
    uint32_t first_share;
    bool is_mapping;   /* It holds anonymous mappings, not heap blocks. */
    bool max_is_bound; /* Its maximum is a sum of maxima, which need not have coincided. */
};

/* A diff matches threads by name. MEASURE_MAX_BYTES is the thread's own peak. */
struct analysis_thread {
    const char *name;
    uint32_t pid;
    uint32_t tid; /* 0: it stands for several threads. */
    enum format_thread_state state;
    uint64_t thread_count;
    uint32_t group; /* With several profiles, the first thread of this name; else this one. */
    bool selected;  /* By options.thread. */
    struct figures figures;
    struct figures before; /* In a diff. */
};

/* Label 0 has no name. It holds the figures of the blocks without a label. */
struct analysis_label {
    const char *name;
    struct figures figures;
    struct figures before;
};

struct analysis_pool {
    const char *name;
    uint32_t node; /* Where it was made. */
    struct figures figures;
    struct figures before;
};

/* A profile, and how it enters the analysis. */
struct analysis_source {
    const struct profile *profile;
    const char **arguments; /* The command, as many as the profile has; see strip_home. */
    int sign;               /* -1 for the old side of a diff, else 1. */
    struct figures totals, stackless;

    /* From the profile's IDs to those of the analysis. nodes is NULL if they are equal. */
    uint32_t *nodes, *threads, *labels;
    /* Indexed by the profile's account IDs, or NULL if every value would be 0. */
    int64_t *max_corrections, *lost_bytes, *lost_blocks, *growth;
    uint32_t *first_counters; /* Indexed likewise. NULL unless the analysis has_shapes. */
    /* Lists of the freed lives of each account: the first by account, and the next by life. Each is
     * an index plus one. NULL without lives. */
    uint32_t *first_lives, *next_lives;
};

/* A profile's process, as the owner of a row. Its ID is its source's index plus one. A group is the
 * ID of the process that stands for the row. */
struct analysis_process {
    const char *program;
    uint32_t process_group; /* Its own ID, except in a diff: see build/processes.c. */
    uint32_t program_group;
    /* If it stands for a group, the number of its members, without a diff's old ones. */
    uint32_t alike_count, program_count;
    struct figures figures;
    struct figures before;
};

struct analysis {
    struct analysis_source *sources; /* From 0, in the order given. */
    uint32_t source_count;
    uint32_t old_count; /* The first sources, which are the old side of a diff. */
    bool is_diff;
    bool is_filtered;        /* By focus or thread: the stacks cover only part of the totals. */
    bool is_focused;         /* By --focus: the threads also cover only part of the totals. */
    enum window_kind window; /* What part of the run the figures cover. */
    bool is_complete;        /* No profile has a gap. */
    bool has_shapes;         /* Every profile has sizes, reallocs and blocks at the peak. */
    bool stacks_estimated;   /* Some profile is not exact, or there is a window. */
    bool totals_estimated; /* Some profile is in sample mode. Applies to threads and labels too. */

    /* The totals cover whole processes, whatever the filters. MAX_BYTES and BYTES_AT_PEAK are both
     * the peak. */
    struct figures totals;
    struct figures totals_before; /* In a diff. */
    /* Blocks that got no stack, as under --min-size, and growth that no stack explains. */
    struct figures stackless;
    int64_t own_bytes;

    struct analysis_module *modules;
    struct analysis_location *locations;
    struct analysis_frame *frames;
    /* As in a profile: a parent's ID is lower, and the first FORMAT_FIRST_NODE are roots. Nodes
     * that no stack passes through may remain. */
    const struct format_node *nodes;
    struct analysis_stack *stacks; /* Those that pass the filters, in no order. */
    struct analysis_share *shares;
    struct analysis_thread *threads;
    struct analysis_label *labels;
    struct analysis_pool *pools;
    struct analysis_process *processes;
    uint32_t module_count, location_count, frame_count, node_count, stack_count, share_count,
        thread_count, label_count, pool_count;

    /* The profiles' warnings about names, each once. From 0. */
    const char **warnings;
    uint32_t warning_count;

    struct format_node *merged_nodes; /* Owned; nodes points here after a merge. */
    struct string_pool *strings;
};

/* Profiles without names are shown by address. options may be NULL. */
int analysis_create(const struct profile *const *profiles, uint32_t profile_count,
                    const struct analysis_options *options, struct analysis **analysis,
                    struct error *error);
void analysis_destroy(struct analysis *analysis);

/* Whether the profiles hold what a view needs. If not, the error, which may be NULL, says why. */
bool analysis_has_view(const struct analysis *analysis, enum view_id view, struct error *error);

/* The measure in the second column of a view's table. Older profiles lack the peak's blocks. */
static inline enum measure analysis_companion(const struct analysis *analysis, enum view_id view)
{
    enum measure companion = views[view].companion;
    return companion == MEASURE_BLOCKS_AT_PEAK && !analysis->has_shapes ? MEASURE_ALLOCATED_BLOCKS
                                                                        : companion;
}

static inline bool analysis_is_merge(const struct analysis *analysis)
{
    return analysis->source_count > 1 && !analysis->is_diff;
}

/* Whether peaks of several processes are added up, in a merge or on one side of a diff. */
static inline bool analysis_adds_peaks(const struct analysis *analysis)
{
    return analysis->source_count > 1U + analysis->is_diff;
}

/* The first source that is not on the old side of a diff. */
static inline const struct analysis_source *analysis_new_side(const struct analysis *analysis)
{
    return &analysis->sources[analysis->old_count];
}

/* Which profiles of a diff to sum. Without a diff, SIDE_BEFORE gives 0 and the other two agree. */
enum side { SIDE_NET, SIDE_BEFORE, SIDE_AFTER };

/* Use this instead of analysis_stack_figures() when one measure is enough: it is much faster. */
int64_t analysis_stack_value(const struct analysis *analysis, uint32_t stack, enum measure measure,
                             enum side side);
void analysis_stack_figures(const struct analysis *analysis, uint32_t stack, enum side side,
                            struct figures *figures);

/* Except for maxima, a stack's shares add up to the stack. Shares of a diff's old side are
 * negative. */
int64_t analysis_share_value(const struct analysis *analysis, uint32_t share, enum measure measure);
void analysis_share_figures(const struct analysis *analysis, uint32_t share,
                            struct figures *figures);
uint32_t analysis_share_thread(const struct analysis *analysis, uint32_t share);
uint32_t analysis_share_label(const struct analysis *analysis, uint32_t share);

static inline bool analysis_stack_is_mapping(const struct analysis *analysis, uint32_t stack)
{
    return analysis->stacks[stack].is_mapping;
}

/* Visits the locations of a stack from the innermost outward:
 *     struct stack_walk walk = stack_walk_from(analysis, node);
 *     for (uint32_t location; (location = stack_walk_next(&walk));) ...
 * Afterwards walk.node is the stack's enum format_root. */
struct stack_walk {
    const struct analysis *analysis;
    uint32_t node;
    uint32_t offset;
};

static inline struct stack_walk stack_walk_from(const struct analysis *analysis, uint32_t node)
{
    return (struct stack_walk){.analysis = analysis, .node = node};
}

static inline uint32_t stack_walk_next(struct stack_walk *walk)
{
    if (walk->node < FORMAT_FIRST_NODE)
        return 0;
    const struct format_node *node = &walk->analysis->nodes[walk->node];
    const struct analysis_frame *frame = &walk->analysis->frames[node->frame];
    uint32_t location = frame->first_location + walk->offset++;
    if (walk->offset == frame->location_count)
        *walk = stack_walk_from(walk->analysis, node->parent);
    return location;
}
