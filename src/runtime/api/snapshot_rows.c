/* Sums an image's accounts into rows, as the analyzer does for a file. At first a row's index is
 * its thread's, label's or pool's ID; then the rows that are present are moved up and sorted. */
#include "runtime/api/address_map.h"
#include "runtime/api/scratch.h"
#include "runtime/api/snapshot.h"

#include <string.h>

struct summing {
    heaptally_snapshot *snapshot;
    const struct image *image;
    struct address_map row_of_node;
    bool peak_is_now; /* Threads report to the peak in batches, so the present can be above it. */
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
    process->figures.peak_bytes = image->process.peak_bytes;
    for (uint32_t id = 1; id < IMAGE_COUNT(image, THREADS); id++) {
        if (records[id].state == FORMAT_THREAD_UNUSED)
            continue;
        struct snapshot_row *row = &summing->snapshot->rows[HEAPTALLY_TABLE_THREADS][id];
        *row = (struct snapshot_row){.is_present = true,
                                     .name = records[id].name,
                                     .tid = records[id].tid,
                                     .figures = figures_of_thread(&records[id])};
        figures_add(&process->figures, row->figures);
    }
    summing->peak_is_now = process->figures.live_bytes > process->figures.peak_bytes;
    process->bytes_at_peak = (int64_t)usage_from(process->figures).peak_bytes;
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
        snapshot->rows[HEAPTALLY_TABLE_POOLS][id] = (struct snapshot_row){
            .is_present = pool->name != 0,
            .name = text + pool->name,
            .node = pool->node,
            .figures = {pool->live_bytes, pool->live_blocks * FORMAT_ONE_BLOCK, pool->peak_bytes,
                        pool->allocated_bytes, pool->allocated_blocks * FORMAT_ONE_BLOCK}};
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
                        const struct format_sums *sums)
{
    struct snapshot_row *const *rows = summing->snapshot->rows;
    bool was_saved = sums->peak_number >= summing->image->process.peak_number;
    int64_t at_peak = was_saved && !summing->peak_is_now ? sums->bytes_at_peak : sums->live_bytes;
    struct snapshot_row *row = NULL;
    if (key->kind == FORMAT_ACCOUNT_LABEL) {
        row = &rows[HEAPTALLY_TABLE_LABELS][key->label];
    } else if (key->kind == FORMAT_ACCOUNT_HEAP) {
        rows[HEAPTALLY_TABLE_THREADS][key->thread].bytes_at_peak += at_peak;
        if (key->node != FORMAT_NO_STACK && !(row = stack_row(summing, key->node)))
            return false;
    }
    if (row) {
        figures_add(&row->figures, figures_of_account(sums));
        row->bytes_at_peak += at_peak;
    }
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
        bool is_empty = !(sums.live_blocks | sums.max_bytes | sums.allocated_blocks);
        if (key->thread && !is_empty && !add_account(summing, key, &sums))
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
        struct figures highest = {.peak_bytes = totals[id].max_bytes};
        const struct address_entry *stack =
            address_map_find(&summing->row_of_node, totals[id].subject);
        if (totals[id].subject && totals[id].kind == FORMAT_ACCOUNT_LABEL)
            figures_add(&rows[HEAPTALLY_TABLE_LABELS][totals[id].subject].figures, highest);
        else if (stack && totals[id].kind == FORMAT_ACCOUNT_HEAP)
            figures_add(&rows[HEAPTALLY_TABLE_STACKS][stack->tag].figures, highest);
    }
}

/* Rows and blocks both start with the figure by which they are sorted. */
static ALWAYS_INLINE int64_t rank_at(const char *items, size_t bytes, size_t index)
{
    return *(const int64_t *)(items + index * bytes);
}

static ALWAYS_INLINE void swap(char *items, size_t bytes, size_t one, size_t other)
{
    struct snapshot_row spare;
    memcpy(&spare, items + one * bytes, bytes);
    memcpy(items + one * bytes, items + other * bytes, bytes);
    memcpy(items + other * bytes, &spare, bytes);
}

static ALWAYS_INLINE void sift_down(char *items, size_t bytes, size_t parent, size_t count)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        child +=
            child + 1 < count && rank_at(items, bytes, child + 1) < rank_at(items, bytes, child);
        if (rank_at(items, bytes, parent) <= rank_at(items, bytes, child))
            return;
        swap(items, bytes, parent, child);
    }
}

/* A heapsort, since qsort calls malloc. */
static ALWAYS_INLINE void sort_largest_first(void *items, size_t bytes, size_t count)
{
    for (size_t parent = count / 2; parent > 0; parent--)
        sift_down(items, bytes, parent - 1, count);
    for (; count > 1; count--) {
        swap(items, bytes, 0, count - 1);
        sift_down(items, bytes, 0, count - 1);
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
            figures_add(&kept.figures, (struct figures){.peak_bytes = kept.bytes_at_peak});
        const int64_t ranks[] = {
            [HEAPTALLY_ORDER_LIVE] = kept.figures.live_bytes,
            [HEAPTALLY_ORDER_AT_PEAK] = kept.bytes_at_peak,
            [HEAPTALLY_ORDER_PEAK] = (int64_t)usage_from(kept.figures).peak_bytes,
            [HEAPTALLY_ORDER_ALLOCATED] = kept.figures.allocated_bytes,
        };
        kept.rank = ranks[order];
        rows[present++] = kept;
    }
    sort_largest_first(rows, sizeof *rows, present);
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
    sort_largest_first(snapshot->blocks, sizeof *snapshot->blocks,
                       snapshot->counts[HEAPTALLY_TABLE_BLOCKS]);
    return is_whole;
}
