#include "analyzer/analysis/queries/holder_tree.h"

#include "analyzer/util/map.h"

#include <stdlib.h>

struct tree_builder {
    const struct analysis *analysis;
    struct holder_tree *tree;
    struct map row_of_key;
    bool out_of_memory;

    /* Of the source that is being added. */
    const struct analysis_source *source;
    uint32_t *stacks; /* By account. 0: it has no stack, or the filters leave it out. */
};

bool holder_tree_has_holders(const struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->source_count; i++)
        if (!analysis->sources[i].profile->process.pause_ns)
            return false;
    return true;
}

bool holder_tree_has_lost(const struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct profile *profile = analysis->sources[i].profile;
        if (!(profile->process.flags & FORMAT_LOST_SCANNED) ||
            (profile->lost_count > 1 && !profile->lost[1].role))
            return false;
    }
    return true;
}

static uint32_t site_of(const struct tree_builder *builder, uint32_t account)
{
    return builder->analysis->stacks[builder->stacks[account]].site;
}

static uint32_t find_row(struct tree_builder *builder, struct holder_row row)
{
    struct holder_tree *tree = builder->tree;
    /* Between two scans of a process, the blocks of one type may come from other sites. */
    uint32_t site = row.name && builder->analysis->stacks_estimated ? 0 : row.site;
    uint32_t id =
        MAP_INDEX(&builder->row_of_key, (uint64_t)row.parent << 32 | row.flags << 8 | row.kind,
                  map_hash(map_hash_string(row.name), site), &tree->rows, row);
    builder->out_of_memory |= !id;
    return id;
}

static void add_own(struct tree_builder *builder, uint32_t id, struct holder_amount amount)
{
    struct holder_row *row = &builder->tree->rows.items[id];
    row->own.bytes += builder->source->sign * amount.bytes;
    row->own.blocks += builder->source->sign * amount.blocks;
    row->before.bytes += builder->source->sign < 0 ? amount.bytes : 0;
    row->before.blocks += builder->source->sign < 0 ? amount.blocks : 0;
}

/* What a row of the profile has of the stacks that pass the filters. */
struct matched {
    struct holder_amount amount; /* Its blocks are in units of 1/FORMAT_ONE_BLOCK. */
    int64_t largest_bytes;
    uint32_t site, row;
};

static void add_holders(struct tree_builder *builder)
{
    const struct profile *profile = builder->source->profile;
    struct matched *matches = array_allocate(profile->holder_count, sizeof *matches);
    if ((builder->out_of_memory |= !matches))
        return;
    for (uint32_t id = 1; id < profile->holding_count; id++) {
        const struct profile_holding *holding = &profile->holdings[id];
        struct matched *match = &matches[holding->holder];
        if (!builder->stacks[holding->account])
            continue;
        match->amount.bytes += holding->bytes;
        match->amount.blocks += holding->blocks;
        if (holding->bytes >= match->largest_bytes) {
            match->largest_bytes = holding->bytes;
            match->site = site_of(builder, holding->account);
        }
    }
    for (uint32_t id = 1; id < profile->holder_count && !builder->out_of_memory; id++) {
        const struct profile_holder *holder = &profile->holders[id];
        struct matched *match = &matches[id];
        uint32_t top = holder->flags & HOLDER_IS_LOST ? HOLDER_TREE_LOST : HOLDER_TREE_HELD;
        match->row = find_row(
            builder,
            (struct holder_row){.parent = holder->parent ? matches[holder->parent].row : top,
                                .kind = holder->kind,
                                .flags = holder->flags,
                                .name = holder->name,
                                .path = holder->path,
                                .site = match->site});
        match->amount.blocks = (match->amount.blocks + FORMAT_ONE_BLOCK / 2) / FORMAT_ONE_BLOCK;
        add_own(builder, match->row,
                builder->analysis->is_filtered
                    ? match->amount
                    : (struct holder_amount){holder->bytes, holder->blocks});
        builder->tree->rows.items[match->row].structure_count +=
            builder->source->sign * (int64_t)holder->structure_count;
    }
    free(matches);
}

/* A scan at exit knows no types, so its structures go by the sites of their roots. */
static void add_lost(struct tree_builder *builder)
{
    const struct profile *profile = builder->source->profile;
    for (uint32_t id = 1; id < profile->lost_count && !builder->out_of_memory; id++) {
        const struct profile_lost *lost = &profile->lost[id];
        if (builder->analysis->is_filtered && !builder->stacks[lost->account])
            continue;
        struct holder_amount amount = {lost->bytes, lost->blocks / FORMAT_ONE_BLOCK};
        uint32_t structure = find_row(
            builder,
            (struct holder_row){.parent = HOLDER_TREE_LOST,
                                .kind = HOLDER_BLOCK,
                                .flags = HOLDER_IS_LOST |
                                         (lost->role & FORMAT_LOST_IN_CYCLE ? HOLDER_IS_CYCLE : 0),
                                .site = site_of(builder, lost->root_account)});
        if (lost->role & FORMAT_LOST_ROOT)
            builder->tree->rows.items[structure].structure_count +=
                builder->source->sign * amount.blocks;
        uint32_t group =
            find_row(builder, (struct holder_row){.parent = structure,
                                                  .kind = HOLDER_BLOCK,
                                                  .flags = HOLDER_IS_GROUP,
                                                  .site = site_of(builder, lost->account)});
        add_own(builder, group, amount);
    }
}

static void add_source(struct tree_builder *builder, uint32_t index)
{
    const struct analysis *analysis = builder->analysis;
    builder->source = &analysis->sources[index];
    builder->stacks = array_allocate(builder->source->profile->account_count + 1, sizeof(uint32_t));
    if ((builder->out_of_memory |= !builder->stacks))
        return;
    for (uint32_t id = 1; id < analysis->stack_count; id++)
        for (uint32_t share = analysis->stacks[id].first_share; share;
             share = analysis->shares[share].next)
            if (analysis->shares[share].source == index)
                builder->stacks[analysis->shares[share].account] = id;
    (builder->tree->has_holders ? add_holders : add_lost)(builder);
    free(builder->stacks);
}

static int compare_smallest_first(const void *left, const void *right, void *rows)
{
    const uint32_t ids[] = {*(const uint32_t *)left, *(const uint32_t *)right};
    int64_t first = llabs(((const struct holder_row *)rows)[ids[0]].retained.bytes);
    int64_t second = llabs(((const struct holder_row *)rows)[ids[1]].retained.bytes);
    return first != second ? (first > second) - (first < second)
                           : (ids[0] < ids[1]) - (ids[0] > ids[1]);
}

/* A parent's ID is lower than those of its children. Rows that come to nothing are not linked. */
static bool add_up_and_link(struct holder_tree *tree)
{
    struct holder_row *rows = tree->rows.items;
    ARRAY(uint32_t) order = {0};
    if (!ARRAY_RESERVE(&order, tree->rows.count))
        return false;
    for (uint32_t id = (uint32_t)tree->rows.count - 1; id > 0; id--) {
        struct holder_row *row = &rows[id], *parent = &rows[row->parent];
        row->retained.bytes += row->own.bytes;
        row->retained.blocks += row->own.blocks;
        parent->retained.bytes += row->retained.bytes;
        parent->retained.blocks += row->retained.blocks;
        parent->before.bytes += row->before.bytes;
        parent->before.blocks += row->before.blocks;
        if (row->retained.bytes || row->retained.blocks)
            order.items[order.count++] = id;
    }
    qsort_r(order.items, order.count, sizeof *order.items, compare_smallest_first, rows);
    for (size_t i = 0; i < order.count; i++) {
        struct holder_row *row = &rows[order.items[i]];
        row->next_sibling = rows[row->parent].first_child;
        rows[row->parent].first_child = order.items[i];
    }
    free(order.items);
    return true;
}

bool holder_tree_build(const struct analysis *analysis, struct holder_tree *tree)
{
    *tree = (struct holder_tree){.has_holders = holder_tree_has_holders(analysis)};
    struct tree_builder builder = {.analysis = analysis, .tree = tree};
    builder.out_of_memory = !ARRAY_EXTEND(&tree->rows, HOLDER_TREE_LOST + 1);
    for (uint32_t i = 0; i < analysis->source_count && !builder.out_of_memory; i++)
        add_source(&builder, i);
    map_free(&builder.row_of_key);
    return !builder.out_of_memory && add_up_and_link(tree);
}
