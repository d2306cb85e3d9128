#include "analyzer/analysis/model/figures.h"

#include <math.h>
#include <string.h>

const struct measure_info measures[MEASURE_COUNT] = {
    [MEASURE_LIVE_BYTES] = {"live_bytes", "live", UNIT_BYTES},
    [MEASURE_LIVE_BLOCKS] = {"live_blocks", "blocks", UNIT_BLOCKS},
    [MEASURE_BYTES_AT_PEAK] = {"bytes_at_peak", "at peak", UNIT_BYTES},
    [MEASURE_MAX_BYTES] = {"max_bytes", "highest", UNIT_BYTES},
    [MEASURE_ALLOCATED_BYTES] = {"allocated_bytes", "allocated", UNIT_BYTES},
    [MEASURE_ALLOCATED_BLOCKS] = {"allocated_blocks", "allocations", UNIT_BLOCKS},
    [MEASURE_TEMPORARY_BLOCKS] = {"temporary_blocks", "temporary", UNIT_BLOCKS},
    [MEASURE_BLOCKS_AT_PEAK] = {"blocks_at_peak", "blocks", UNIT_BLOCKS},
    [MEASURE_REALLOC_CALLS] = {"realloc_calls", "reallocs", UNIT_BLOCKS},
    [MEASURE_REALLOC_MOVED_BYTES] = {"realloc_moved_bytes", "moved", UNIT_BYTES},
    [MEASURE_LOST_BYTES] = {"lost_bytes", "lost", UNIT_BYTES},
    [MEASURE_LOST_BLOCKS] = {"lost_blocks", "blocks", UNIT_BLOCKS},
    [MEASURE_GROWTH] = {"growth_bytes_per_second", "growth", UNIT_BYTES_PER_SECOND},
    [MEASURE_MAPPED_BYTES] = {"mapped_bytes", "mapped", UNIT_BYTES},
    [MEASURE_MAPPED_BLOCKS] = {"mapped_blocks", "mappings", UNIT_BLOCKS},
    [MEASURE_MAPPED_MAX_BYTES] = {"mapped_max_bytes", "highest", UNIT_BYTES},
    [MEASURE_MAPPED_ALLOCATED_BYTES] = {"mapped_allocated_bytes", "ever mapped", UNIT_BYTES},
    [MEASURE_MAPPED_ALLOCATED_BLOCKS] = {"mapped_allocated_blocks", "calls", UNIT_BLOCKS},
};

const struct view views[VIEW_COUNT] = {
    [VIEW_PEAK] = {"peak", "Live at the peak", MEASURE_BYTES_AT_PEAK, MEASURE_BLOCKS_AT_PEAK},
    [VIEW_LIVE] = {"live", "Still allocated", MEASURE_LIVE_BYTES, MEASURE_LIVE_BLOCKS},
    [VIEW_MAX] = {"max", "Highest at any time", MEASURE_MAX_BYTES, MEASURE_BYTES_AT_PEAK},
    [VIEW_ALLOCATED] = {"allocated", "Bytes allocated", MEASURE_ALLOCATED_BYTES,
                        MEASURE_ALLOCATED_BLOCKS},
    [VIEW_ALLOCATIONS] = {"allocations", "Most allocations", MEASURE_ALLOCATED_BLOCKS,
                          MEASURE_ALLOCATED_BYTES},
    [VIEW_TEMPORARY] = {"temporary", "Temporary allocations", MEASURE_TEMPORARY_BLOCKS,
                        MEASURE_ALLOCATED_BLOCKS},
    [VIEW_GROWTH] = {"growth", "Sustained growth", MEASURE_GROWTH, MEASURE_LIVE_BYTES},
    [VIEW_LOST] = {"lost", "Unreachable at exit", MEASURE_LOST_BYTES, MEASURE_LOST_BLOCKS},
    [VIEW_MAPPED] = {"mapped", "Anonymous mappings", MEASURE_MAPPED_BYTES,
                     MEASURE_MAPPED_MAX_BYTES},
    [VIEW_SIZES] = {"sizes", "Sizes of blocks", MEASURE_ALLOCATED_BYTES, MEASURE_ALLOCATED_BLOCKS},
    [VIEW_LIFETIMES] = {"lifetimes", "Lifetimes of freed blocks", MEASURE_ALLOCATED_BYTES,
                        MEASURE_ALLOCATED_BLOCKS},
    [VIEW_REALLOCS] = {"reallocs", "Calls that resized a block", MEASURE_REALLOC_CALLS,
                       MEASURE_REALLOC_MOVED_BYTES},
};

bool view_find(const char *name, enum view_id *view)
{
    for (enum view_id id = 0; id < VIEW_COUNT; id++) {
        if (strcmp(views[id].name, name) == 0) {
            *view = id;
            return true;
        }
    }
    return false;
}

void figures_add(struct figures *sum, const struct figures *part, int sign)
{
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        int64_t value = saturating_add(0, part->value[measure]);
        sum->value[measure] = saturating_add(sum->value[measure], sign * value);
        sum->variance[measure] += part->variance[measure];
    }
}

int64_t measure_whole(enum measure measure, int64_t value)
{
    if (measures[measure].unit != UNIT_BLOCKS)
        return value;
    return value / FORMAT_ONE_BLOCK + value % FORMAT_ONE_BLOCK / (FORMAT_ONE_BLOCK / 2);
}

double standard_error(double variance)
{
    return variance > 0 ? fmin(sqrt(variance), 0x1p62) : 0;
}

double figures_error(const struct figures *figures, enum measure measure)
{
    return standard_error(figures->variance[measure]);
}

bool figures_within_error(const struct figures *change, enum measure measure)
{
    double error = figures_error(change, measure);
    return error > 0 && fabs((double)measure_whole(measure, change->value[measure])) <= 2 * error;
}

struct figures figures_of_heap(const struct profile_figures *heap,
                               const struct format_variances *variances)
{
    struct figures figures = {.value = {
                                  [MEASURE_LIVE_BYTES] = heap->live_bytes,
                                  [MEASURE_LIVE_BLOCKS] = heap->live_blocks,
                                  [MEASURE_BYTES_AT_PEAK] = heap->bytes_at_peak,
                                  [MEASURE_MAX_BYTES] = heap->max_bytes,
                                  [MEASURE_ALLOCATED_BYTES] = heap->allocated_bytes,
                                  [MEASURE_ALLOCATED_BLOCKS] = heap->allocated_blocks,
                                  [MEASURE_TEMPORARY_BLOCKS] = heap->temporary_blocks,
                              }};
    if (variances) {
        figures.variance[MEASURE_LIVE_BYTES] = variances->live_bytes;
        figures.variance[MEASURE_LIVE_BLOCKS] = variances->live_blocks;
        figures.variance[MEASURE_BYTES_AT_PEAK] = variances->bytes_at_peak;
        figures.variance[MEASURE_ALLOCATED_BYTES] = variances->allocated_bytes;
        figures.variance[MEASURE_ALLOCATED_BLOCKS] = variances->allocated_blocks;
        figures.variance[MEASURE_TEMPORARY_BLOCKS] = variances->temporary_blocks;
        /* The variance of the maximum is not recorded. Assume the same variance for each byte as in
         * the allocated bytes. */
        if (heap->allocated_bytes > 0)
            figures.variance[MEASURE_MAX_BYTES] = variances->allocated_bytes /
                                                  (double)heap->allocated_bytes *
                                                  (double)heap->max_bytes;
    }
    return figures;
}

void figures_remove_part(struct figures *whole, const struct figures *part)
{
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        int64_t rest =
            saturating_add(whole->value[measure], -saturating_add(0, part->value[measure]));
        whole->value[measure] = rest > 0 ? rest : 0;
        whole->variance[measure] = fmax(whole->variance[measure] - part->variance[measure], 0);
    }
}

void figures_clear_heap(struct figures *figures)
{
    const size_t count = MEASURE_REALLOC_MOVED_BYTES + 1;
    memset(figures->value, 0, count * sizeof *figures->value);
    memset(figures->variance, 0, count * sizeof *figures->variance);
}
