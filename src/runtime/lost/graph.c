#include "runtime/lost/graph.h"

/* Links between blocks are an index plus one, so that 0 means none. */
#define END_OF_LIST UINT32_MAX
/* In span.enclosing: all of the block's pages are there, and can be read without asking. */
#define IS_PLAIN (1U << 31)

enum { LARGEST_PLAIN_BYTES = 16 << 10 };

static struct span *linked(const struct graph *graph, uint32_t link)
{
    link &= ~IS_PLAIN;
    return link ? &graph->blocks.items[link - 1] : NULL;
}

static bool add_block(void *blocks, uintptr_t address, const struct block *block)
{
    return spans_add(blocks, (struct span){.start = address,
                                           .end = address + block->bytes,
                                           .account = block->account,
                                           .thread = block->thread});
}

/* An allocator that reports its blocks may have carved them out of one that malloc gave it. */
static void link_enclosing(struct graph *graph)
{
    struct span *items = graph->blocks.items;
    for (uint32_t i = 1; i < graph->blocks.count; i++) {
        uint32_t link = i;
        while (link && items[link - 1].end <= items[i].start)
            link = items[link - 1].enclosing;
        items[i].enclosing = link;
    }
}

/* In the order of addresses, each page is asked about once, however many blocks it holds. */
static void find_plain_blocks(struct graph *graph)
{
    const uintptr_t page_bytes = graph->pages->page_bytes;
    uintptr_t plain_end = 0;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        struct span *block = &graph->blocks.items[i];
        if (block->end - block->start > LARGEST_PLAIN_BYTES)
            continue;
        if (plain_end < block->start)
            plain_end = block->start & ~(page_bytes - 1);
        while (plain_end < block->end && pages_may_hold_pointers(graph->pages, plain_end, PAGE_ANY))
            plain_end += page_bytes;
        if (block->end <= plain_end)
            block->enclosing |= IS_PLAIN;
    }
}

bool graph_build(struct graph *graph, const struct tracker *tracker, struct pages *pages)
{
    *graph = (struct graph){.pages = pages, .lowest = UINTPTR_MAX, .pending = END_OF_LIST};
    struct block_visitor visitor = {.visit = add_block, .context = &graph->blocks};
    if (!block_table_visit((uintptr_t)tracker->blocks, &visitor))
        return false;
    spans_sort(&graph->blocks);
    for (size_t i = 0; i < graph->blocks.count; i++) {
        const struct span *block = &graph->blocks.items[i];
        graph->lowest = block->start < graph->lowest ? block->start : graph->lowest;
        graph->highest = block->end > graph->highest ? block->end : graph->highest;
    }
    link_enclosing(graph);
    find_plain_blocks(graph);
    return true;
}

void graph_free(struct graph *graph)
{
    spans_free(&graph->blocks);
}

/* Most pointers lead to a neighbour of the previous one's block. */
static struct span *last_block_up_to(struct graph *graph, uintptr_t address)
{
    struct span *items = graph->blocks.items;
    size_t index = graph->latest ? graph->latest - 1 : 0;
    for (; index <= graph->latest + 1 && index + 1 < graph->blocks.count; index++) {
        if (items[index].start <= address && address < items[index + 1].start)
            return &items[graph->latest = index];
    }
    graph->latest = spans_count_up_to(&graph->blocks, address) - 1;
    return &items[graph->latest];
}

/* A block of no bytes is held by its own address. */
static bool holds(const struct span *block, uintptr_t address)
{
    return address < block->end || address == block->start;
}

static void reach(struct graph *graph, uintptr_t address)
{
    if (address < graph->lowest || address > graph->highest)
        return;
    struct span *block = last_block_up_to(graph, address);
    for (; block; block = linked(graph, block->enclosing)) {
        if (holds(block, address) && !graph_is_reached(block)) {
            block->next_reached = graph->pending;
            graph->pending = (uint32_t)(block - graph->blocks.items) + 1;
        }
    }
}

void graph_search_words(struct graph *graph, uintptr_t start, uintptr_t end)
{
    const uintptr_t word_bytes = sizeof(uintptr_t);
    for (start += -start % word_bytes; start + word_bytes <= end; start += word_bytes)
        reach(graph, *(const uintptr_t *)start);
}

static void search_pages(struct graph *graph, uintptr_t start, uintptr_t end, enum page_use use)
{
    while (start < end) {
        uintptr_t page_end = (start | (graph->pages->page_bytes - 1)) + 1;
        if (pages_may_hold_pointers(graph->pages, start, use))
            graph_search_words(graph, start, page_end < end ? page_end : end);
        start = page_end;
    }
}

void graph_search_root(struct graph *graph, uintptr_t start, uintptr_t end, enum page_use use)
{
    const struct span *items = graph->blocks.items;
    size_t index = spans_count_up_to(&graph->blocks, start);
    for (size_t link = index; link; link = items[link - 1].enclosing & ~IS_PLAIN)
        start = items[link - 1].end > start ? items[link - 1].end : start;
    for (; index < graph->blocks.count && items[index].start < end; index++) {
        search_pages(graph, start, items[index].start, use);
        start = items[index].end > start ? items[index].end : start;
    }
    search_pages(graph, start, end, use);
}

static void search_next_pending(struct graph *graph)
{
    const struct span *block = linked(graph, graph->pending);
    graph->pending = block->next_reached;
    if (block->enclosing & IS_PLAIN)
        graph_search_words(graph, block->start, block->end);
    else
        search_pages(graph, block->start, block->end, PAGE_ANY);
}

void graph_follow(struct graph *graph)
{
    while (graph->pending != END_OF_LIST)
        search_next_pending(graph);
}

void graph_keep_shallow(struct graph *graph, uintptr_t address)
{
    reach(graph, address);
    if (graph->pending != END_OF_LIST)
        search_next_pending(graph);
    graph->pending = END_OF_LIST;
}
