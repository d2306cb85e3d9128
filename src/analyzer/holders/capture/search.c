#include "analyzer/holders/capture/search.h"

#include "analyzer/process/procfs/procfs.h"
#include "analyzer/util/files.h"
#include "analyzer/util/map.h"
#include "shared/base/sort.h"
#include "shared/base/stat.h"
#include "shared/scan/roots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { WORD_BYTES = sizeof(uint64_t), PROGRESS_STEP_BLOCKS = 1 << 14 };

struct search {
    struct capture *capture;
    const struct capture_request *request;
    struct process_memory *memory;
    struct word_reader reader;
    bool out_of_memory;

    ARRAY(struct scan_block) blocks, exclusions;
    struct block_index excluded;
    /* What is done with each part of the roots, or of memory that unknown blocks may be in. */
    words_visitor *visit_root;
    ARRAY(uint64_t) cuts;
    struct map first_word_ids;
    uint32_t block; /* The one that is being searched. */
};

static bool read_table(void *search, uintptr_t address, uint64_t *words, size_t count)
{
    return peer_memory_read(&((struct search *)search)->memory->frozen.peer, address, words, count);
}

static bool add_block(void *context, uintptr_t address, const struct block *block)
{
    struct search *search = context;
    search->out_of_memory |= search->blocks.count == BLOCK_INDEX_MOST_BLOCKS ||
                             !ARRAY_APPEND(&search->blocks, scan_block_from(address, block));
    return !search->out_of_memory;
}

static bool ends_in_zero(void *target, const struct scan_block *block)
{
    uint64_t word;
    return peer_memory_read(target, block->end - sizeof word, &word, 1) && !word;
}

static void index_blocks(struct search *search)
{
    search->capture->blocks = (struct block_index){.items = search->blocks.items,
                                                   .count = search->blocks.count,
                                                   .ends_in_zero = ends_in_zero,
                                                   .context = &search->memory->frozen.peer};
    block_index_prepare(&search->capture->blocks);
}

static void exclude(void *context, struct scan_range range)
{
    struct search *search = context;
    search->out_of_memory |= !ARRAY_APPEND(
        &search->exclusions, (struct scan_block){.start = range.start, .end = range.end});
}

static struct root_mapping mapping_of(const struct capture_area *area)
{
    return (struct root_mapping){area->range, area->permissions,
                                 area->path[0] == '/' ? area->path : NULL,
                                 strcmp(area->path, "[heap]") == 0};
}

static void find_exclusions(struct search *search, const struct address_space *space)
{
    const struct capture *capture = search->capture;
    struct scan_thread *threads = array_allocate(capture->threads.count, sizeof *threads);
    if ((search->out_of_memory |= !threads))
        return;
    for (size_t i = 0; i < capture->threads.count; i++)
        threads[i] = (struct scan_thread){i + 1 < capture->threads.count ? &threads[i + 1] : NULL,
                                          capture->threads.items[i].own_tid,
                                          threads_live_start(&capture->threads.items[i])};
    char path[32], stat[STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%d/stat", search->memory->frozen_tid);
    files_read_start(path, stat, sizeof stat);
    struct scan_range libc = {0};
    Dwfl *modules = capture->target.modules;
    dwfl_module_info(
        dwfl_addrmodule(modules, target_find_in_glibc(&capture->target, "gnu_get_libc_version")),
        NULL, &libc.start, &libc.end, NULL, NULL, NULL, NULL);
    const struct root_survey survey = {.reader = search->reader,
                                       .space = space,
                                       .threads = threads,
                                       .pid = search->request->own_pid,
                                       .first_stack_base = stat_number(stat, STAT_STACK_BASE),
                                       .first_break = stat_number(stat, STAT_FIRST_BREAK),
                                       .libc = libc,
                                       .knows_every_block = search->request->knows_every_block,
                                       .exclude = exclude,
                                       .context = search};
    for (size_t i = 0; i < capture->areas.count; i++) {
        const struct capture_area *area = &capture->areas.items[i];
        struct root_mapping mapping = mapping_of(area);
        if (area->permissions[3] == 's' && area->inode == search->request->profile_inode)
            exclude(search, area->range);
        roots_exclude_within(&survey, &mapping);
    }
    roots_exclude_known(&survey);
    free(threads);
    search->excluded =
        (struct block_index){.items = search->exclusions.items, .count = search->exclusions.count};
    block_index_prepare(&search->excluded);
}

static void search_root(void *context, struct scan_range range)
{
    struct search *search = context;
    memory_visit_words(search->memory, range, search->visit_root, search);
}

static void search_between_blocks(void *context, struct scan_range range)
{
    struct search *search = context;
    block_index_visit_gaps(&search->capture->blocks, range, search_root, search);
}

static void search_roots(struct search *search, words_visitor *visit)
{
    search->visit_root = visit;
    for (size_t i = 0; i < search->capture->areas.count; i++) {
        struct root_mapping mapping = mapping_of(&search->capture->areas.items[i]);
        if (roots_may_lie_in(&mapping))
            block_index_visit_gaps(&search->excluded, mapping.range, search_between_blocks, search);
    }
}

static void add_roots(void *context, uintptr_t address, const uint64_t *words, size_t count)
{
    struct search *search = context;
    struct capture *capture = search->capture;
    uint32_t found[BLOCK_INDEX_MOST_FOUND];
    for (size_t i = 0; i < count; i++) {
        uintptr_t target = block_index_address(&capture->blocks, words[i]);
        if (block_index_may_hold(&capture->blocks, target) &&
            block_index_find(&capture->blocks, target, found))
            search->out_of_memory |= !ARRAY_APPEND(
                &capture->roots, (struct root_word){address + i * WORD_BYTES, target});
    }
}

/* The storage of a library that was opened later is in a block, but its variables are roots. */
static void add_storage_in_blocks(struct search *search)
{
    struct capture *capture = search->capture;
    uint32_t found[BLOCK_INDEX_MOST_FOUND];
    for (size_t i = 0; i < capture->threads.count; i++) {
        const struct capture_thread *thread = &capture->threads.items[i];
        for (size_t j = 0; j < thread->storage.count; j++) {
            const struct thread_storage *storage = &thread->storage.items[j];
            if (block_index_may_hold(&capture->blocks, storage->start) &&
                block_index_find(&capture->blocks, storage->start, found))
                memory_visit_words(
                    search->memory,
                    (struct scan_range){storage->start, storage->start + storage->bytes}, add_roots,
                    search);
        }
    }
    sort_by_first_word(capture->roots.items, capture->roots.count, sizeof *capture->roots.items);
}

static void note_first_word(struct search *search, uint64_t word)
{
    struct capture *capture = search->capture;
    const struct capture_area *area = word % WORD_BYTES ? NULL : capture_area_at(capture, word);
    if (!area || !area->inode)
        return;
    uint32_t id = MAP_INDEX(&search->first_word_ids, word, 0, &capture->first_words, word);
    search->out_of_memory |= !id;
    capture->first_word_ids[search->block] = id;
}

static void add_edge(struct search *search, struct edge edge, uintptr_t offset,
                     enum edge_strength strength)
{
    struct capture *capture = search->capture;
    graph_add_edge(&capture->graph, edge, strength);
    search->out_of_memory |= !ARRAY_APPEND(&capture->target_offsets, MIN(offset, UINT32_MAX));
}

/* An allocator without headers starts a block where the one before it ends. So the two limits of a
 * full vector, which follow the pointer to its start, seem to point to its neighbour. */
static bool is_limit_of_vector(const struct scan_block *before, const uint64_t *words, size_t count,
                               size_t i)
{
    if (words[i] != before->end)
        return false;
    if (i >= 2 && words[i - 2] == before->start && words[i - 1] >= before->start &&
        words[i - 1] <= before->end)
        return true;
    return i >= 1 && words[i - 1] == before->start && i + 1 < count && words[i + 1] == before->end;
}

static void add_edges(void *context, uintptr_t address, const uint64_t *words, size_t count)
{
    struct search *search = context;
    struct block_index *blocks = &search->capture->blocks;
    const struct scan_block *source = block_index_at(blocks, search->block);
    if (address == source->start)
        note_first_word(search, words[0]);
    for (size_t i = 0; i < count; i++) {
        uintptr_t target = block_index_address(blocks, words[i]);
        if (!block_index_may_hold(blocks, target))
            continue;
        uint32_t found[BLOCK_INDEX_MOST_FOUND];
        uint32_t word_index = MIN((address - source->start) / WORD_BYTES + i, UINT32_MAX);
        for (size_t j = block_index_find(blocks, target, found); j-- > 0;) {
            uintptr_t offset = target - block_index_at(blocks, found[j])->start;
            enum edge_strength strength =
                offset || source->is_marked ? EDGE_INTERIOR : EDGE_CERTAIN;
            if (found[j] > 1 &&
                is_limit_of_vector(block_index_at(blocks, found[j] - 1), words, count, i))
                strength = EDGE_WEAK;
            if (found[j] != search->block)
                add_edge(search, (struct edge){found[j], word_index}, offset, strength);
        }
    }
}

static void search_blocks(struct search *search)
{
    struct capture *capture = search->capture;
    const struct capture_request *request = search->request;
    const size_t count = capture->blocks.count;
    capture->first_word_ids = array_allocate(count + 1, sizeof *capture->first_word_ids);
    search->out_of_memory |= !capture->first_word_ids || !ARRAY_PUSH(&capture->first_words);
    for (uint32_t id = 1; id <= count && !search->out_of_memory; id++) {
        const struct scan_block *block = block_index_at(&capture->blocks, id);
        graph_add_node(&capture->graph);
        search->block = id;
        memory_visit_words(search->memory, (struct scan_range){block->start, block->end}, add_edges,
                           search);
        if (block->is_marked && id < count && block[1].is_marked && block[1].start == block->end)
            add_edge(search, (struct edge){id + 1, 0}, 0, EDGE_WEAK);
        if (id % PROGRESS_STEP_BLOCKS == 0)
            request->progress(request->context, 0.3 + 0.7 * id / (double)count);
    }
    search->out_of_memory |= capture->graph.out_of_memory;
}

/* Variables and stacks are anonymous memory too, but they are roots. */
static bool may_hold_unknown_blocks(const struct capture *capture, const struct capture_area *area)
{
    if (!area || area->inode || strcmp(area->permissions, "rw-p") != 0)
        return false;
    for (size_t i = 0; i < capture->threads.count; i++) {
        const struct position *position = &capture->threads.items[i].tracee.position;
        if (scan_range_holds(area->range, position->sp))
            return false;
    }
    return true;
}

static void add_cuts(void *context, uintptr_t address, const uint64_t *words, size_t count)
{
    (void)address;
    struct search *search = context;
    struct block_index *blocks = &search->capture->blocks;
    for (size_t i = 0; i < count; i++) {
        uint32_t found[BLOCK_INDEX_MOST_FOUND];
        const struct capture_area *area =
            words[i] % WORD_BYTES || !words[i] ? NULL : capture_area_at(search->capture, words[i]);
        if (area && !area->inode &&
            !(block_index_may_hold(blocks, words[i]) && block_index_find(blocks, words[i], found)))
            search->out_of_memory |= !ARRAY_APPEND(&search->cuts, words[i]);
    }
}

struct cutter {
    struct search *search;
    size_t next_cut;
    ARRAY(struct scan_block) pieces;
};

static void cut_gap(void *context, struct scan_range gap)
{
    struct cutter *cutter = context;
    const uint64_t *cuts = cutter->search->cuts.items;
    for (uintptr_t latest = 0;
         cutter->next_cut < cutter->search->cuts.count && cuts[cutter->next_cut] < gap.end;) {
        uintptr_t cut = cuts[cutter->next_cut++];
        if (cut < gap.start || cut == latest || capture_module_at(cutter->search->capture, cut))
            continue;
        if (latest)
            cutter->pieces.items[cutter->pieces.count - 1].end = cut;
        bool is_added = ARRAY_APPEND(
            &cutter->pieces, (struct scan_block){.start = cut, .end = gap.end, .is_marked = true});
        cutter->search->out_of_memory |= !is_added;
        latest = is_added ? cut : 0;
    }
}

static void cut_between_blocks(void *context, struct scan_range range)
{
    struct cutter *cutter = context;
    block_index_visit_gaps(&cutter->search->capture->blocks, range, cut_gap, cutter);
}

static void add_pieces(struct search *search)
{
    const struct capture *capture = search->capture;
    search_roots(search, add_cuts);
    for (size_t i = 0; i < search->blocks.count; i++) {
        const struct scan_block *block = &search->blocks.items[i];
        memory_visit_words(search->memory, (struct scan_range){block->start, block->end}, add_cuts,
                           search);
    }
    sort_by_first_word(search->cuts.items, search->cuts.count, sizeof *search->cuts.items);
    struct cutter cutter = {.search = search};
    for (size_t i = 0; i < capture->areas.count; i++)
        if (may_hold_unknown_blocks(capture, &capture->areas.items[i]))
            block_index_visit_gaps(&search->excluded, capture->areas.items[i].range,
                                   cut_between_blocks, &cutter);
    for (size_t i = 0; i < cutter.pieces.count; i++)
        search->out_of_memory |= !ARRAY_APPEND(&search->blocks, cutter.pieces.items[i]);
    free(cutter.pieces.items);
    index_blocks(search);
}

int search_memory(struct capture *capture, const struct capture_request *request,
                  struct process_memory *memory, const struct address_space *space,
                  struct error *error)
{
    struct search search = {.capture = capture,
                            .request = request,
                            .memory = memory,
                            .reader = {peer_memory_read, &memory->frozen.peer}};
    const struct block_visitor visitor = {
        .read = read_table, .visit = add_block, .context = &search};
    bool is_whole = block_table_visit(request->block_table, &visitor);
    request->progress(request->context, 0.1);
    index_blocks(&search);
    find_exclusions(&search, space);
    if (!request->knows_every_block)
        add_pieces(&search);
    free(search.cuts.items);
    search_roots(&search, add_roots);
    add_storage_in_blocks(&search);
    search_blocks(&search);
    free(search.exclusions.items);
    map_free(&search.first_word_ids);
    if (search.out_of_memory)
        return error_no_memory(error);
    if (!is_whole || !memory_is_intact(memory, request->block_table))
        return error_set(error, ESRCH,
                         "cannot scan %s: its memory, or the copy of it, went away during the scan",
                         request->title);
    return 0;
}
