#include "runtime/api/snapshot.h"

#include "runtime/api/scratch.h"
#include "runtime/api/thread_state.h"
#include "shared/base/sized.h"

#include <errno.h>

bool snapshot_add_block(heaptally_snapshot *snapshot, uintptr_t address, const struct block *block)
{
    size_t *count = &snapshot->counts[HEAPTALLY_TABLE_BLOCKS];
    if (*count == snapshot->block_capacity) {
        size_t capacity = 2 * *count + 128;
        struct snapshot_block *blocks = scratch_grow(snapshot->blocks, capacity * sizeof *blocks);
        if (!blocks)
            return false;
        snapshot->blocks = blocks;
        snapshot->block_capacity = capacity;
    }
    snapshot->blocks[(*count)++] =
        (struct snapshot_block){~block->bytes, ~address, block->account, block->thread};
    return true;
}

int snapshot_make(const heaptally_snapshot_options *given, snapshot_filler *fill,
                  const void *context, heaptally_snapshot **made)
{
    if (!made)
        return -EINVAL;
    *made = NULL;
    heaptally_snapshot_options options;
    int result = sized_read(&options, sizeof options, given);
    if (result < 0 || (unsigned)options.order > HEAPTALLY_ORDER_ALLOCATED)
        return result < 0 ? result : -EINVAL;
    struct tracker *tracker = api_tracker();
    if (!tracker)
        return -ENODATA;
    heaptally_snapshot *snapshot = scratch_allocate(sizeof *snapshot);
    if (!snapshot || !fill(snapshot, tracker, options.blocks, context) ||
        !snapshot_make_rows(snapshot, options.order)) {
        api_snapshot_free(snapshot);
        return -ENOMEM;
    }
    *made = snapshot;
    return 0;
}

static bool visit_block(void *snapshot, uintptr_t address, const struct block *block)
{
    return snapshot_add_block(snapshot, address, block);
}

static bool fill_from_tracker(heaptally_snapshot *snapshot, struct tracker *tracker,
                              bool wants_blocks, const void *unused)
{
    (void)unused;
    struct block_visitor visitor = {.visit = visit_block, .context = snapshot};
    if (wants_blocks && !block_table_visit((uintptr_t)tracker->blocks, &visitor))
        return false;
    image_copy_process(&snapshot->image, tracker);
    return image_copy_figures(&snapshot->image, tracker) &&
           image_copy_stacks(&snapshot->image, tracker);
}

int api_snapshot_take(const heaptally_snapshot_options *options, heaptally_snapshot **snapshot)
{
    return snapshot_make(options, fill_from_tracker, NULL, snapshot);
}

void api_snapshot_free(heaptally_snapshot *snapshot)
{
    if (!snapshot)
        return;
    image_free(&snapshot->image);
    for (size_t table = 0; table < HEAPTALLY_TABLE_BLOCKS; table++)
        scratch_free(snapshot->rows[table]);
    scratch_free(snapshot->blocks);
    scratch_free(snapshot);
}

size_t api_snapshot_count(const heaptally_snapshot *snapshot, heaptally_table table)
{
    return snapshot && (unsigned)table <= HEAPTALLY_TABLE_BLOCKS ? snapshot->counts[table] : 0;
}

static heaptally_row describe_row(const struct snapshot_row *row)
{
    heaptally_usage usage = usage_from(row->figures);
    return (heaptally_row){
        .name = row->name,
        .tid = (pid_t)row->tid,
        .stack = row->node,
        .live_bytes = usage.live_bytes,
        .live_blocks = usage.live_blocks,
        .peak_bytes = usage.peak_bytes,
        .allocated_bytes = usage.allocated_bytes,
        .allocated_blocks = usage.allocated_blocks,
        .bytes_at_peak = (uint64_t)row->figures.bytes_at_peak,
    };
}

static heaptally_row describe_block(const struct image *image, const struct snapshot_block *block)
{
    struct format_account key = {.thread = block->thread};
    if (block->account)
        key = IMAGE_TABLE(image, ACCOUNTS, struct format_account)[block->account];
    heaptally_row row = {
        .address = (void *)~block->inverted_address,
        .tid = (pid_t)IMAGE_TABLE(image, THREADS, struct format_thread)[key.thread].tid,
        .stack = key.node,
        .live_bytes = ~block->inverted_bytes,
        .live_blocks = 1,
    };
    if (key.label)
        row.name = IMAGE_TABLE(image, TEXT, char) +
                   IMAGE_TABLE(image, LABELS, struct format_label)[key.label].name;
    return row;
}

int api_snapshot_row(const heaptally_snapshot *snapshot, heaptally_table table, size_t index,
                     heaptally_row *row)
{
    heaptally_row ours = {0};
    int result = 0;
    if (!snapshot || (unsigned)table > HEAPTALLY_TABLE_BLOCKS)
        result = -EINVAL;
    else if (index >= snapshot->counts[table])
        result = -ENOENT;
    else if (table == HEAPTALLY_TABLE_BLOCKS)
        ours = describe_block(&snapshot->image, &snapshot->blocks[index]);
    else
        ours = describe_row(&snapshot->rows[table][index]);
    return sized_return(result, row, &ours, sizeof ours);
}

const struct format_frame *snapshot_next_frame(const heaptally_snapshot *snapshot, uint32_t *node)
{
    const struct image *image = &snapshot->image;
    while (*node >= FORMAT_FIRST_NODE && *node < IMAGE_COUNT(image, NODES)) {
        struct format_node record = IMAGE_TABLE(image, NODES, struct format_node)[*node];
        *node = record.parent;
        if (!record.frame)
            break;
        const struct format_frame *frame =
            &IMAGE_TABLE(image, FRAMES, struct format_frame)[record.frame];
        if (frame->language != FORMAT_PYTHON) /* It has no address to give. */
            return frame;
    }
    return NULL;
}

size_t api_snapshot_frames(const heaptally_snapshot *snapshot, uint32_t stack, void **addresses,
                           size_t capacity)
{
    size_t count = 0;
    for (const struct format_frame *frame;
         snapshot && (frame = snapshot_next_frame(snapshot, &stack)); count++) {
        const struct format_module *modules =
            IMAGE_TABLE(&snapshot->image, MODULES, struct format_module);
        uint64_t load_bias = frame->module ? modules[frame->module].load_bias : 0;
        if (addresses && count < capacity)
            addresses[count] = (void *)(frame->address + load_bias);
    }
    return count;
}

int api_snapshot_write(const heaptally_snapshot *snapshot, int fd)
{
    return snapshot ? image_write(&snapshot->image, fd) : -EINVAL;
}
