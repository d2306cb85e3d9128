/* What is measured, and the views that rank by it. */
#pragma once

#include "analyzer/profile/model/profile.h"

#include <stdbool.h>
#include <stdint.h>

enum measure {
    MEASURE_LIVE_BYTES,
    MEASURE_LIVE_BLOCKS,
    MEASURE_BYTES_AT_PEAK,
    MEASURE_MAX_BYTES,
    MEASURE_ALLOCATED_BYTES,
    MEASURE_ALLOCATED_BLOCKS,
    MEASURE_TEMPORARY_BLOCKS,
    /* These come from the accounts' counters, where a profile has them. */
    MEASURE_BLOCKS_AT_PEAK,
    MEASURE_REALLOC_CALLS,
    MEASURE_REALLOC_MOVED_BYTES,
    MEASURE_LOST_BYTES,
    MEASURE_LOST_BLOCKS,
    MEASURE_GROWTH,
    /* Anonymous mappings count in these alone, and heap blocks in none of them. */
    MEASURE_MAPPED_BYTES,
    MEASURE_MAPPED_BLOCKS,
    MEASURE_MAPPED_MAX_BYTES,
    MEASURE_MAPPED_ALLOCATED_BYTES,
    MEASURE_MAPPED_ALLOCATED_BLOCKS,
    MEASURE_COUNT,
};

/* The first measures are those that every profile has. */
enum { MEASURE_HEAP_COUNT = MEASURE_TEMPORARY_BLOCKS + 1 };

enum unit {
    UNIT_BYTES,
    UNIT_BLOCKS, /* In units of 1/FORMAT_ONE_BLOCK, so that sums of estimates round only once. */
    UNIT_BYTES_PER_SECOND,
};

struct measure_info {
    const char *name;    /* As in JSON. */
    const char *heading; /* Of a column. */
    enum unit unit;
};

extern const struct measure_info measures[MEASURE_COUNT];

struct figures {
    int64_t value[MEASURE_COUNT];
    double variance[MEASURE_COUNT]; /* In bytes or whole blocks, squared. 0: exact or unknown. */
};

/* Adds sign times `part`, where sign is 1 or -1. Variances add up either way. */
void figures_add(struct figures *sum, const struct figures *part, int sign);
/* Subtracts a part that rests on the same samples, so the variances shrink too. Nothing goes below
 * 0. */
void figures_remove_part(struct figures *whole, const struct figures *part);
/* Zeroes the first MEASURE_HEAP_COUNT measures, and those from counters. */
void figures_clear_heap(struct figures *figures);
/* Maxima do not add up: their sum is only an upper bound. */
static inline bool measure_is_maximum(enum measure measure)
{
    return measure == MEASURE_MAX_BYTES || measure == MEASURE_MAPPED_MAX_BYTES;
}

/* A value as it is shown: blocks are rounded to whole ones. */
int64_t measure_whole(enum measure measure, int64_t value);
/* The square root, limited to what an int64_t can hold. */
double standard_error(double variance);
/* The standard error, in bytes or whole blocks. */
double figures_error(const struct figures *figures, enum measure measure);
/* Whether sampling alone may explain a change: it is at most two standard errors. */
bool figures_within_error(const struct figures *change, enum measure measure);

static inline int64_t larger(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

/* Figures come from files, so sums stop at the type's limits where they would overflow. */
static inline int64_t saturating_add(int64_t left, int64_t right)
{
    int64_t sum;
    if (__builtin_add_overflow(left, right, &sum) || sum == INT64_MIN)
        return right > 0 ? INT64_MAX : -INT64_MAX;
    return sum;
}

/* The figures of a profile's account, thread, label or pool. variances may be NULL. */
struct figures figures_of_heap(const struct profile_figures *heap,
                               const struct format_variances *variances);

enum view_id {
    VIEW_PEAK,
    VIEW_LIVE,
    VIEW_MAX,
    VIEW_ALLOCATED,
    VIEW_ALLOCATIONS,
    VIEW_TEMPORARY,
    VIEW_GROWTH,
    VIEW_LOST,
    VIEW_MAPPED,
    VIEW_SIZES,
    VIEW_LIFETIMES,
    VIEW_REALLOCS,
    VIEW_COUNT,
};

struct view {
    const char *name;
    const char *title;      /* A heading: "Live at the peak". */
    enum measure measure;   /* What it ranks by. */
    enum measure companion; /* The measure in the second column of its table. */
};

extern const struct view views[VIEW_COUNT];

static inline bool view_has_histogram(enum view_id view)
{
    return view == VIEW_SIZES || view == VIEW_LIFETIMES;
}

static inline bool view_shows_shapes(enum view_id view)
{
    return view_has_histogram(view) || view == VIEW_REALLOCS;
}

/* False if there is no such view. */
bool view_find(const char *name, enum view_id *view);
