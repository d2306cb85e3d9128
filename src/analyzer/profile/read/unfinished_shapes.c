/* Turns the counters of an unfinished file into those of the model. See shared/format/shapes.h. */
#include "analyzer/profile/read/unfinished.h"

#include <stdlib.h>

static int compare_counters(const void *left_pointer, const void *right_pointer)
{
    const struct format_counter *left = left_pointer, *right = right_pointer;
    if (left->account != right->account)
        return left->account < right->account ? -1 : 1;
    return left->kind - right->kind;
}

static int subtract_baselines(struct unfinished *load, struct file_table *table,
                              struct format_counter_baseline **baselines)
{
    int result = table_open(table, load->source, FORMAT_CHUNK_COUNTER_BASELINES);
    if (result)
        return result;
    if (!(*baselines = calloc(table->count, sizeof **baselines)))
        return error_no_memory(load->source->error);
    result = table_copy(table, 0, table->count, *baselines);
    if (!result)
        result = table_load(load->source, FORMAT_CHUNK_COUNTERS, &load->shapes.counters);
    struct format_counter *counters = load->shapes.counters.records;
    for (uint32_t id = 1; !result && id < table->count && id < load->shapes.counters.count; id++) {
        counters[id].count = figure_subtract(counters[id].count, (*baselines)[id].count);
        counters[id].bytes = figure_subtract(counters[id].bytes, (*baselines)[id].bytes);
    }
    return result;
}

int unfinished_copy_counters(struct unfinished *load)
{
    struct table_copy *counters = &load->shapes.counters;
    free(counters->records);
    *counters = (struct table_copy){0};
    load->shapes.next_counter = 0;
    struct file_table table;
    struct format_counter_baseline *baselines = NULL;
    int result = subtract_baselines(load, &table, &baselines);
    table_close(&table);
    free(baselines);
    if (!result && counters->records)
        qsort(counters->records, counters->count, sizeof(struct format_counter), compare_counters);
    return result;
}

/* Accounts must be asked for in the order of their IDs. NULL if the account has no head. */
static const struct format_counter *find_head(struct unfinished_shapes *shapes, uint32_t account)
{
    const struct format_counter *counters = shapes->counters.records;
    while (shapes->next_counter < shapes->counters.count &&
           counters[shapes->next_counter].account < account)
        shapes->next_counter++;
    const struct format_counter *found = &counters[shapes->next_counter];
    bool is_head = shapes->next_counter < shapes->counters.count && found->account == account &&
                   found->kind == FORMAT_COUNTER_HEAD;
    return is_head ? found : NULL;
}

bool unfinished_has_reallocs(struct unfinished *load, uint32_t account)
{
    const struct format_counter *head = find_head(&load->shapes, account);
    return head && load->shapes.next_counter + 1 < load->shapes.counters.count &&
           head[1].account == account && head[1].kind == FORMAT_COUNTER_REALLOCS && head[1].count;
}

/* The size of an account without counters, or 0 if it needs no telling. It does where the sums were
 * caught between the bytes and the blocks of one allocation, or where nothing has been allocated
 * since a reset or a change of owner. */
static int64_t size_to_tell(const struct unfinished *load, const struct format_sums *sums)
{
    int64_t blocks = sums->allocated_blocks / FORMAT_ONE_BLOCK, bytes = sums->allocated_bytes;
    if (blocks <= 0)
        return sums->live_blocks >= FORMAT_ONE_BLOCK
                   ? sums->live_bytes / (sums->live_blocks / FORMAT_ONE_BLOCK)
                   : 0;
    if (bytes % blocks == 0)
        return load->process.flags & FORMAT_WAS_RESET ? bytes / blocks : 0;
    if (load->process.state != FORMAT_STATE_RUNNING || load->process.mode != FORMAT_MODE_EXACT)
        return 0;
    if (bytes % (blocks + 1) == 0)
        return bytes / (blocks + 1);
    return blocks > 1 && bytes % (blocks - 1) == 0 ? bytes / (blocks - 1) : 0;
}

int unfinished_note_shape(struct unfinished *load, uint32_t account, const struct format_sums *sums,
                          const struct format_releases *releases)
{
    struct unfinished_shape shape = {.account = account};
    if (!(load->process.flags & FORMAT_HAS_SHAPES) ||
        (!find_head(&load->shapes, account) && (shape.only_size = size_to_tell(load, sums)) <= 0))
        return 0;
    shape.is_saved = sums->peak_number >= load->process.peak_number;
    shape.releases_are_saved = releases && releases->peak_number >= load->process.peak_number;
    shape.unsaved_blocks =
        figure_add(shape.is_saved ? 0 : sums->live_blocks,
                   !releases || shape.releases_are_saved ? 0 : releases->live_blocks);
    return ARRAY_APPEND(&load->shapes.noted, shape) ? 0 : error_no_memory(load->source->error);
}

typedef ARRAY(struct profile_counter) counter_array;

static bool add_row(counter_array *rows, struct profile_counter row)
{
    row.count = figure_clamp(row.count);
    row.bytes = figure_clamp(row.bytes);
    row.variance = row.variance < 0 ? 0 : row.variance;
    bool is_empty = row.kind == FORMAT_COUNTER_MOVED_VARIANCE ? row.variance == 0 : !row.count;
    return (is_empty && row.kind != FORMAT_COUNTER_HEAD) || ARRAY_APPEND(rows, row);
}

static bool add_only_size(counter_array *rows, uint32_t id, const struct profile_figures *figures,
                          int64_t size)
{
    int64_t blocks = figures->allocated_blocks / FORMAT_ONE_BLOCK, bytes;
    if (__builtin_mul_overflow(blocks, size, &bytes))
        bytes = figures->allocated_bytes;
    if (blocks && bytes == figures->allocated_bytes)
        return true;
    int64_t at_peak = figure_of_blocks(figures->bytes_at_peak / size);
    return add_row(rows, (struct profile_counter){id, FORMAT_COUNTER_HEAD, at_peak, 0, 0}) &&
           add_row(rows,
                   (struct profile_counter){id, FORMAT_COUNTER_SIZES + format_size_class(size),
                                            figures->allocated_blocks, bytes, 0});
}

static struct profile_counter blocks_at_peak(const struct unfinished *load, uint32_t id,
                                             const struct unfinished_shape *shape,
                                             const struct format_counter *head)
{
    const struct profile *profile = load->profile;
    const struct format_variances *variances = profile->account_variances;
    struct profile_counter row = {id, FORMAT_COUNTER_HEAD,
                                  profile->accounts[id].figures.live_blocks, 0,
                                  variances ? variances[id].live_blocks : 0};
    if (load->peak_is_now)
        return row;
    row.count = figure_add(shape->is_saved ? head->count : 0, shape->unsaved_blocks);
    row.count = figure_add(row.count, shape->releases_are_saved ? head->bytes : 0);
    row.variance = !row.count ? 0 : shape->is_saved ? head->variance : row.variance;
    return row;
}

/* The home class gets what the other classes leave. */
static bool add_counters(const struct unfinished *load, counter_array *rows, uint32_t id,
                         const struct format_counter *head)
{
    const struct profile *profile = load->profile;
    const struct profile_figures *figures = &profile->accounts[id].figures;
    const struct format_counter *end =
        (const struct format_counter *)load->shapes.counters.records + load->shapes.counters.count;
    struct profile_counter home = {
        id, FORMAT_COUNTER_SIZES + head->home_class, figures->allocated_blocks,
        figures->allocated_bytes,
        profile->account_variances ? profile->account_variances[id].allocated_blocks : 0};
    for (const struct format_counter *next = head + 1; next < end && next->account == head->account;
         next++) {
        struct profile_counter row = {id, next->kind,
                                      (int64_t)((uint64_t)next->count >> load->count_shift),
                                      next->bytes, next->variance};
        if (next->kind >= FORMAT_COUNTER_KINDS)
            break;
        if (next->kind >= FORMAT_COUNTER_GROWTH) {
            home.count = figure_subtract(home.count, row.count);
            home.bytes = figure_subtract(home.bytes, row.bytes);
            home.variance -= row.variance;
        }
        if (next->kind != FORMAT_COUNTER_GROWTH && !add_row(rows, row))
            return false;
    }
    return add_row(rows, home);
}

int unfinished_make_shapes(struct unfinished *load)
{
    struct profile *profile = load->profile;
    struct unfinished_shapes *shapes = &load->shapes;
    counter_array rows = {0};
    bool ok = ARRAY_PUSH(&rows);
    shapes->next_counter = 0;
    uint32_t id = 1;
    for (size_t i = 0; ok && i < shapes->noted.count; i++) {
        const struct unfinished_shape *shape = &shapes->noted.items[i];
        while (id < profile->account_count && profile->accounts[id].runtime_id < shape->account)
            id++;
        if (id == profile->account_count || profile->accounts[id].runtime_id != shape->account ||
            profile->accounts[id].kind != FORMAT_ACCOUNT_HEAP)
            continue;
        const struct format_counter *head = find_head(shapes, shape->account);
        if (shape->only_size)
            ok = add_only_size(&rows, id, &profile->accounts[id].figures, shape->only_size);
        else if (head)
            ok = add_row(&rows, blocks_at_peak(load, id, shape, head)) &&
                 add_counters(load, &rows, id, head);
    }
    profile->counters = rows.items;
    profile->counter_count = rows.count;
    return ok ? 0 : error_no_memory(load->source->error);
}
