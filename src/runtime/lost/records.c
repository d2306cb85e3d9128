#include "runtime/lost/records.h"

#include "runtime/tracker/state.h"
#include "shared/base/sort.h"

#include <errno.h>

enum { ROLE_BITS = 3, ACCOUNT_BITS = 30 };

/* The key has a block's account, its root's account and its role. Equal keys become one record. */
struct lost_block {
    uint64_t key, bytes;
};

struct recorder {
    struct tracker *tracker;
    struct graph *graph;
    struct lost_block *lost;
    size_t count;
    bool is_full;
};

/* In exact mode, a block lacks an account only if the profile had no room for one. */
static uint32_t account_of(const struct scan_block *block)
{
    return block->has_account ? block->owner : 0;
}

static uint64_t rank(void *recorder, uint32_t id)
{
    const struct scan_block *block =
        block_index_at(&((struct recorder *)recorder)->graph->blocks, id);
    return block->has_account ? block->owner : UINT64_MAX;
}

static void add_structure(void *context, const struct lost_structure *structure)
{
    struct recorder *recorder = context;
    const struct block_index *blocks = &recorder->graph->blocks;
    const uint64_t root_account = account_of(block_index_at(blocks, structure->root));
    for (uint32_t i = 0; i < structure->block_count; i++) {
        const struct scan_block *block = block_index_at(blocks, structure->blocks[i]);
        bool is_root = structure->blocks[i] == structure->root;
        uint64_t account = account_of(block);
        recorder->is_full |= !account;
        recorder->lost[recorder->count++] =
            (struct lost_block){(account << ACCOUNT_BITS | root_account) << ROLE_BITS |
                                    format_lost_role(is_root, structure->is_cycle),
                                block->end - block->start};
    }
}

static bool write_record(struct tracker *tracker, uint64_t key, int64_t bytes, int64_t blocks)
{
    uint32_t id = table_append(&tracker->store, &tracker->lost);
    if (!id)
        return false;
    struct format_lost *record = TABLE_AT(tracker->lost, struct format_lost, id);
    *record = (struct format_lost){.root_account = (key >> ROLE_BITS) % (1U << ACCOUNT_BITS),
                                   .bytes = bytes,
                                   .blocks = blocks,
                                   .role = key % (1U << ROLE_BITS)};
    PUBLISH(record->account, (uint32_t)(key >> (ACCOUNT_BITS + ROLE_BITS)));
    return true;
}

int records_write(struct tracker *tracker, struct graph *graph)
{
    const size_t count = graph->walk.block_count - graph->walk.queued_count;
    if (!count)
        return 0;
    struct lost_block *lost =
        memory_map(&graph->memory, count * sizeof *lost, MEMORY_COPIED_ON_FORK);
    if (!lost)
        return -ENOMEM;
    struct recorder recorder = {.tracker = tracker, .graph = graph, .lost = lost};
    walk_split_lost(&graph->walk, &(struct lost_visitor){rank, add_structure, &recorder});
    sort_by_first_word(lost, count, sizeof *lost);
    for (size_t first = 0, end = 0; first < count && !recorder.is_full; first = end) {
        uint64_t bytes = 0;
        for (; end < count && lost[end].key == lost[first].key; end++)
            bytes += lost[end].bytes;
        recorder.is_full =
            !write_record(tracker, lost[first].key, (int64_t)bytes, (int64_t)(end - first));
    }
    return recorder.is_full ? -ENOSPC : 0;
}
