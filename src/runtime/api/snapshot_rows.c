/* Groups an image's figures into rows. At first a row's index is
 * its thread's, label's or pool's ID; then the rows that are present are moved up and sorted. */
#include "runtime/api/address_map.h"
#include "runtime/api/scratch.h"
#include "runtime/api/snapshot.h"
#include "shared/base/sort.h"

struct summing {
    heaptally_snapshot *snapshot;
    const struct image *image;
    struct address_map row_of_node;
    bool peak_is_now; /* See figures_clamp_totals. */
};

static bool allocate_rows(heaptally_snapshot *snapshot)
{
    const struct image *image = &snapshot->image;
    size_t *counts = snapshot->counts;
    counts[HEAPTALLY_TABLE_PROCESS] = 1;
    counts[HEAPTALLY_TABLE_STACKS] = IMAGE_COUNT(image, ACCOUNTS); /* Untouched pages are free. */
    counts[HEAPTALLY_TABLE_THREADS] = IMAGE_COUNT(image, THREADS);
    counts[HEAPTALLY_TABLE_LABELS] = IMAGE_COUNT(image, LABELS);
    counts[HEAPTALLY_TABLE_POOLS] = IMAGE_COUNT(image, POOLS);
    for (size_t table = 0; table < HEAPTALLY_TABLE_BLOCKS; table++) {
        snapshot->rows[table] = scratch_allocate(counts[table] * sizeof(struct snapshot_row));
        if (!snapshot->rows[table])
            return false;
    }
    counts[HEAPTALLY_TABLE_STACKS] = 0;
    return true;
}

static void sum_threads(struct summing *summing)
{
    const struct image *image = summing->image;
    const struct format_thread *records = IMAGE_TABLE(image, THREADS, struct format_thread);
    struct snapshot_row *process = summing->snapshot->rows[HEAPTALLY_TABLE_PROCESS];
    process->is_present = true;
    process->figures.max_bytes = image->process.peak_bytes;
    for (uint32_t id = 1; id < IMAGE_COUNT(image, THREADS); id++) {
        if (records[id].state == FORMAT_THREAD_UNUSED)
            continue;
        struct snapshot_row *row = &summing->snapshot->rows[HEAPTALLY_TABLE_THREADS][id];
        *row = (struct snapshot_row){.is_present = true,
                                     .name = records[id].name,
                                     .tid = records[id].tid,
                                     .figures = figures_of_thread(&records[id])};
        profile_add_figures(&process->figures, &row->figures);
    }
    summing->peak_is_now = figures_clamp_totals(&process->figures);
}

static void list_labels_and_pools(heaptally_snapshot *snapshot)
{
    const struct image *image = &snapshot->image;
    const char *text = IMAGE_TABLE(image, TEXT, char);
    for (uint32_t id = 1; id < IMAGE_COUNT(image, LABELS); id++) {
        uint32_t name = IMAGE_TABLE(image, LABELS, struct format_label)[id].name;
        snapshot->rows[HEAPTALLY_TABLE_LABELS][id] =
            (struct snapshot_row){.is_present = name != 0, .name = text + name};
    }
    for (uint32_t id = 1; id < IMAGE_COUNT(image, POOLS); id++) {
        const struct format_pool *pool = &IMAGE_TABLE(image, POOLS, struct format_pool)[id];
        snapshot->rows[HEAPTALLY_TABLE_POOLS][id] =
            (struct snapshot_row){.is_present = pool->name != 0,
                                  .name = text + pool->name,
                                  .node = pool->node,
                                  .figures = figures_of_pool(pool)};
    }
}

/* NULL if there is no memory. */
static struct snapshot_row *stack_row(struct summing *summing, uint32_t node)
{
    struct snapshot_row *rows = summing->snapshot->rows[HEAPTALLY_TABLE_STACKS];
    size_t *count = &summing->snapshot->counts[HEAPTALLY_TABLE_STACKS];
    const struct address_entry *known = address_map_find(&summing->row_of_node, node);
    if (known)
        return &rows[known->tag];
    if (address_map_add(&summing->row_of_node, node, 0, (uint32_t)*count) < 0)
        return NULL;
    rows[*count] = (struct snapshot_row){.is_present = true, .node = node};
    return &rows[(*count)++];
}

static bool add_account(struct summing *summing, const struct format_account *key,
                        struct profile_figures figures)
{
    struct snapshot_row *const *rows = summing->snapshot->rows;
    if (summing->peak_is_now)
        figures.bytes_at_peak = figures.live_bytes;
    struct snapshot_row *row = NULL;
    if (key->kind == FORMAT_ACCOUNT_LABEL) {
        row = &rows[HEAPTALLY_TABLE_LABELS][key->label];
    } else if (key->kind == FORMAT_ACCOUNT_HEAP) {
        rows[HEAPTALLY_TABLE_THREADS][key->thread].figures.bytes_at_peak += figures.bytes_at_peak;
        if (key->node != FORMAT_NO_STACK && !(row = stack_row(summing, key->node)))
            return false;
    }
    if (row)
        profile_add_figures(&row->figures, &figures);
    return true;
}

static bool sum_accounts(struct summing *summing)
{
    const struct image *image = summing->image;
    for (uint32_t id = 1; id < IMAGE_COUNT(image, ACCOUNTS); id++) {
        const struct format_account *key = &IMAGE_TABLE(image, ACCOUNTS, struct format_account)[id];
        struct format_sums sums = IMAGE_TABLE(image, SUMS, struct format_sums)[id];
        if (id < IMAGE_COUNT(image, RELEASES))
            format_add_releases(&sums, &IMAGE_TABLE(image, RELEASES, struct format_releases)[id],
                                image->process.peak_number);
        if (id < IMAGE_COUNT(image, BASELINES))
            format_subtract_baseline(&sums,
                                     &IMAGE_TABLE(image, BASELINES, struct format_baseline)[id]);
        struct profile_figures figures = figures_of_account(&sums, image->process.peak_number);
        if (key->thread && !figures_are_empty(&figures) && !add_account(summing, key, figures))
            return false;
    }
    return true;
}

/* Accounts that share a stack or a label may have been highest at different times. */
static void apply_totals(struct summing *summing)
{
    struct snapshot_row *const *rows = summing->snapshot->rows;
    const struct format_total *totals = IMAGE_TABLE(summing->image, TOTALS, struct format_total);
    for (uint32_t id = 1; id < IMAGE_COUNT(summing->image, TOTALS); id++) {
        int64_t highest = totals[id].max_bytes;
        const struct address_entry *stack =
            address_map_find(&summing->row_of_node, totals[id].subject);
        if (totals[id].subject && totals[id].kind == FORMAT_ACCOUNT_LABEL)
            figure_raise(&rows[HEAPTALLY_TABLE_LABELS][totals[id].subject].figures.max_bytes,
                         highest);
        else if (stack && totals[id].kind == FORMAT_ACCOUNT_HEAP)
            figure_raise(&rows[HEAPTALLY_TABLE_STACKS][stack->tag].figures.max_bytes, highest);
    }
}

static void order_rows(heaptally_snapshot *snapshot, heaptally_table table, heaptally_order order)
{
    struct snapshot_row *rows = snapshot->rows[table];
    size_t present = 0;
    for (const struct snapshot_row *row = rows; row < rows + snapshot->counts[table]; row++) {
        if (!row->is_present)
            continue;
        struct snapshot_row kept = *row;
        /* A thread's own peak is exact where its bytes at the process's peak are sampled. */
        if (table != HEAPTALLY_TABLE_THREADS)
            figure_raise(&kept.figures.max_bytes, kept.figures.bytes_at_peak);
        const int64_t ranks[] = {
            [HEAPTALLY_ORDER_LIVE] = kept.figures.live_bytes,
            [HEAPTALLY_ORDER_AT_PEAK] = kept.figures.bytes_at_peak,
            [HEAPTALLY_ORDER_PEAK] = (int64_t)usage_from(kept.figures).peak_bytes,
            [HEAPTALLY_ORDER_ALLOCATED] = kept.figures.allocated_bytes,
        };
        kept.sort_key = (uint64_t)INT64_MAX - (uint64_t)ranks[order];
        rows[present++] = kept;
    }
    sort_by_first_word(rows, present, sizeof *rows);
    snapshot->counts[table] = present;
}

bool snapshot_make_rows(heaptally_snapshot *snapshot, heaptally_order order)
{
    struct summing summing = {.snapshot = snapshot, .image = &snapshot->image};
    if (!allocate_rows(snapshot))
        return false;
    sum_threads(&summing);
    list_labels_and_pools(snapshot);
    bool is_whole = sum_accounts(&summing);
    apply_totals(&summing);
    address_map_free(&summing.row_of_node);

    for (heaptally_table table = 0; table < HEAPTALLY_TABLE_BLOCKS; table++)
        order_rows(snapshot, table, order);
    sort_by_first_word(snapshot->blocks, snapshot->counts[HEAPTALLY_TABLE_BLOCKS],
                       sizeof *snapshot->blocks);
    return is_whole;
}
