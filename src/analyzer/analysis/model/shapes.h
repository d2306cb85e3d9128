/* The sizes and lifetimes of blocks, and the figures that come from an account's counters. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

enum { HISTOGRAM_CLASSES = FORMAT_SIZE_CLASSES };

/* Blocks by their bytes or their nanoseconds. Class k has the values above 2^(k-1) up to 2^k. */
struct histogram {
    uint64_t used; /* Has bit k once class k has been cleared and added to. */
    struct histogram_class {
        int64_t blocks;  /* In units of 1/FORMAT_ONE_BLOCK. */
        double total;    /* Of the values. */
        int64_t bytes;   /* Of the blocks. */
        double variance; /* Of the blocks, in whole blocks squared. */
        int64_t lowest,
            highest;   /* Bounds of the sizes, or the extremes of the sampled lifetimes. */
        bool is_loose; /* The bounds are those of the class, and no block need reach them. */
    } classes[HISTOGRAM_CLASSES];
};

/* A histogram is large, and most have one class. This is all that it takes to empty one. */
static inline void histogram_clear(struct histogram *histogram)
{
    histogram->used = 0;
}

/* NULL if the class has no blocks. */
static inline const struct histogram_class *histogram_class(const struct histogram *histogram,
                                                            unsigned index)
{
    const struct histogram_class *found = &histogram->classes[index];
    return histogram->used >> index & 1 && (found->blocks || found->bytes) ? found : NULL;
}

/* What a table says of a histogram. All is 0 for an empty one. */
struct histogram_summary {
    int64_t blocks;
    int64_t usual;           /* The mean of the class that has the median block. */
    int64_t lowest, highest; /* The range, as closely as the classes tell it. */
    bool is_lowest_loose, is_highest_loose;
    unsigned first, last; /* The classes at the ends. */
};

struct histogram_summary histogram_summarize(const struct histogram *histogram);
int64_t histogram_class_mean(const struct histogram_class *found);

struct shape {
    struct histogram sizes, lifetimes;
};

static inline void shape_clear(struct shape *shape)
{
    histogram_clear(&shape->sizes);
    histogram_clear(&shape->lifetimes);
}

/* The histogram that a view shows. That of reallocs is of the sizes. */
static inline const struct histogram *shape_in_view(const struct shape *shape, enum view_id view)
{
    return view == VIEW_LIFETIMES ? &shape->lifetimes : &shape->sizes;
}

/* The old side of a diff is subtracted. */
void shape_add_share(struct shape *shape, const struct analysis *analysis, uint32_t share);
void shape_add_stack(struct shape *shape, const struct analysis *analysis, uint32_t stack);

/* MEASURE_BLOCKS_AT_PEAK, MEASURE_REALLOC_CALLS or MEASURE_REALLOC_MOVED_BYTES of a heap account.
 * `variance` may be NULL. */
int64_t shapes_account_value(const struct analysis_source *source, uint32_t account,
                             enum measure measure, double *variance);
