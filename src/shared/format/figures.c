#include "shared/format/figures.h"

#define READ(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

struct profile_figures figures_of_thread_ever(const struct format_thread *record)
{
    /* What was freed is read before what was allocated, so that blocks are never negative. */
    int64_t freed_blocks = READ(record->remote_freed_blocks);
    freed_blocks = figure_add(freed_blocks, READ(record->freed_blocks));
    int64_t remote_freed_bytes = READ(record->remote_freed_bytes);
    int64_t temporary_blocks = READ(record->temporary_blocks);
    int64_t allocated_blocks = READ(record->allocated_blocks);
    return (struct profile_figures){
        .live_bytes = figure_subtract(READ(record->kept_bytes), remote_freed_bytes),
        .live_blocks = figure_subtract(allocated_blocks, freed_blocks),
        .max_bytes = READ(record->peak_bytes),
        .allocated_bytes =
            figure_add(READ(record->allocated_bytes), READ(record->remote_allocated_bytes)),
        .allocated_blocks = allocated_blocks,
        .temporary_blocks = temporary_blocks,
    };
}

/* A negative count has overflowed, and is left for the caller to deal with. */
static void subtract_baseline(int64_t *count, int64_t baseline)
{
    if (*count >= 0)
        *count = figure_clamp(figure_subtract(*count, baseline));
}

struct profile_figures figures_of_thread(const struct format_thread *record)
{
    struct profile_figures figures = figures_of_thread_ever(record);
    subtract_baseline(&figures.allocated_bytes, READ(record->reset_allocated_bytes));
    subtract_baseline(&figures.allocated_blocks, READ(record->reset_allocated_blocks));
    subtract_baseline(&figures.temporary_blocks, READ(record->reset_temporary_blocks));
    return figures;
}

void format_subtract_baseline(struct format_sums *sums, const struct format_baseline *baseline)
{
    subtract_baseline(&sums->allocated_bytes, READ(baseline->allocated_bytes));
    subtract_baseline(&sums->allocated_blocks, READ(baseline->allocated_blocks));
    subtract_baseline(&sums->temporary_blocks, READ(baseline->temporary_blocks));
}

struct profile_figures figures_of_account(const struct format_sums *sums, uint64_t peak_number)
{
    /* A running process may have passed further peaks since its number was read. */
    bool was_saved = sums->peak_number >= peak_number;
    struct profile_figures figures = {
        .live_bytes = sums->live_bytes,
        .live_blocks = sums->live_blocks,
        .bytes_at_peak = figure_clamp(was_saved ? sums->bytes_at_peak : sums->live_bytes),
        .max_bytes = sums->max_bytes,
        .allocated_bytes = sums->allocated_bytes,
        .allocated_blocks = sums->allocated_blocks,
        .temporary_blocks = sums->temporary_blocks,
    };
    figures_clamp(&figures);
    return figures;
}

struct profile_figures figures_of_pool(const struct format_pool *record)
{
    struct profile_figures figures = {
        .live_bytes = record->live_bytes,
        .live_blocks = figure_of_blocks(figure_clamp(record->live_blocks)),
        .max_bytes = record->peak_bytes,
        .allocated_bytes = record->allocated_bytes,
        .allocated_blocks = figure_of_blocks(record->allocated_blocks),
    };
    figures_clamp(&figures);
    return figures;
}

void profile_add_figures(struct profile_figures *sum, const struct profile_figures *part)
{
    sum->live_bytes = figure_add(sum->live_bytes, part->live_bytes);
    sum->live_blocks = figure_add(sum->live_blocks, part->live_blocks);
    sum->bytes_at_peak = figure_add(sum->bytes_at_peak, part->bytes_at_peak);
    sum->allocated_bytes = figure_add(sum->allocated_bytes, part->allocated_bytes);
    sum->allocated_blocks = figure_add(sum->allocated_blocks, part->allocated_blocks);
    sum->temporary_blocks = figure_add(sum->temporary_blocks, part->temporary_blocks);
    figure_raise(&sum->max_bytes, part->max_bytes);
}

bool figures_are_empty(const struct profile_figures *figures)
{
    return !(figures->live_bytes | figures->live_blocks | figures->bytes_at_peak |
             figures->max_bytes | figures->allocated_bytes | figures->allocated_blocks |
             figures->temporary_blocks);
}

void figures_clamp(struct profile_figures *figures)
{
    figures->live_bytes = figure_clamp(figures->live_bytes);
    figures->live_blocks = figure_clamp(figures->live_blocks);
    figure_raise(&figures->max_bytes, figures->live_bytes);
}

bool figures_clamp_totals(struct profile_figures *totals)
{
    bool peak_is_now = totals->live_bytes > totals->max_bytes;
    figures_clamp(totals);
    totals->bytes_at_peak = totals->max_bytes;
    return peak_is_now;
}
