#include "runtime/lost/graph.h"

enum { LARGEST_MARKED_BYTES = 16 << 10 };

static bool add_block(void *context, uintptr_t address, const struct block *block)
{
    struct block_index *blocks = context;
    if (blocks->items)
        blocks->items[blocks->count] = scan_block_from(address, block);
    return ++blocks->count < BLOCK_INDEX_MOST_BLOCKS;
}

/* In the order of addresses, each page is asked about once, however many blocks it holds. */
static void mark_readable_blocks(struct graph *graph)
{
    uintptr_t readable_end = 0;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        struct scan_block *block = &graph->blocks.items[i];
        if (block->end - block->start > LARGEST_MARKED_BYTES)
            continue;
        struct scan_range unknown = {block->start > readable_end ? block->start : readable_end,
                                     sys_round_to_pages(block->end)};
        if (unknown.start < unknown.end && pages_are_readable(&graph->pages, unknown))
            readable_end = unknown.end;
        block->is_marked = block->end <= readable_end;
    }
}

/* A page that is not marked readable has never been written, or else holds no pointer. */
static bool ends_in_zero(void *unused, const struct scan_block *block)
{
    (void)unused;
    return !block->is_marked || !((const uint64_t *)block->end)[-1];
}

static void reach(struct graph *graph, uint64_t word)
{
    uint32_t found[BLOCK_INDEX_MOST_FOUND];
    uintptr_t address = block_index_address(&graph->blocks, word);
    if (block_index_may_hold(&graph->blocks, address))
        for (size_t i = block_index_find(&graph->blocks, address, found); i-- > 0;)
            walk_reach(&graph->walk, found[i]);
}

void graph_search_words(void *graph, struct scan_range range)
{
    const uintptr_t word_bytes = sizeof(uint64_t);
    for (uintptr_t at = range.start + -range.start % word_bytes; at + word_bytes <= range.end;
         at += word_bytes)
        reach(graph, *(const uint64_t *)at);
}

static void search_block(void *context, struct walk *walk, uint32_t id)
{
    (void)walk;
    struct graph *graph = context;
    const struct scan_block *block = block_index_at(&graph->blocks, id);
    struct scan_range range = {block->start, block->end};
    if (block->is_marked)
        graph_search_words(graph, range);
    else
        pages_visit(&graph->pages, range, PAGE_ANY, graph_search_words, graph);
}

/* The first visit of the table only counts. */
bool graph_build(struct graph *graph, const struct tracker *tracker)
{
    *graph = (struct graph){.blocks.ends_in_zero = ends_in_zero};
    pages_open(&graph->pages);
    const struct block_visitor visitor = {.visit = add_block, .context = &graph->blocks};
    if (!block_table_visit((uintptr_t)tracker->blocks, &visitor))
        return false;
    const size_t room = graph->blocks.count + 1;
    uint32_t *links = memory_map(&graph->memory, 2 * room * sizeof *links, MEMORY_COPIED_ON_FORK);
    graph->blocks.items =
        memory_map(&graph->memory, room * sizeof(struct scan_block), MEMORY_COPIED_ON_FORK);
    graph->blocks.count = 0;
    if (!links || !graph->blocks.items || !block_table_visit((uintptr_t)tracker->blocks, &visitor))
        return false;
    block_index_prepare(&graph->blocks);
    mark_readable_blocks(graph);
    graph->walk = (struct walk){.block_count = (uint32_t)graph->blocks.count,
                                .parents = links,
                                .queue = links + room,
                                .follow = search_block,
                                .context = graph};
    return true;
}

void graph_free(struct graph *graph)
{
    memory_release(graph->memory);
    pages_close(&graph->pages);
}

struct root_search {
    struct graph *graph;
    enum page_use use;
};

static void search_gap(void *context, struct scan_range range)
{
    const struct root_search *search = context;
    pages_visit(&search->graph->pages, range, search->use, graph_search_words, search->graph);
}

void graph_search_root(struct graph *graph, struct scan_range range, enum page_use use)
{
    block_index_visit_gaps(&graph->blocks, range, search_gap, &(struct root_search){graph, use});
}

void graph_keep_shallow(struct graph *graph, uintptr_t address)
{
    reach(graph, address);
    walk_step(&graph->walk);
    graph->walk.followed_count = graph->walk.queued_count;
}
