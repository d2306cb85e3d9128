#include "runtime/lost/roots.h"

#include "runtime/loader/objects.h"
#include "runtime/os/maps.h"
#include "runtime/tracker/mappings.h"
#include "shared/base/stat.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

struct roots {
    struct graph *graph;
    const struct exit_point *exit;
    const struct stopped_thread *threads;
    struct word_reader reader;
    struct address_range libc;
    uintptr_t first_stack_base;
    struct spans excluded; /* They may overlap. */
    /* While the mappings are searched, in the order of their addresses. */
    size_t next_excluded;
    uintptr_t excluded_end;
};

static void exclude(struct roots *roots, uintptr_t start, uintptr_t end)
{
    if (start < end)
        spans_add(&roots->excluded, (struct span){.start = start, .end = end});
}

static bool contains(struct address_range range, uintptr_t address)
{
    return address >= range.start && address < range.end;
}

/* Then the red zone and the vector registers hold only leftovers: no call preserves them, and libc
 * keeps nothing there but the arguments, which are also in the general registers. */
static bool waits_in_libc(const struct roots *roots, const struct interrupted *state)
{
    return contains(roots->libc, state->pc) && arch_is_at_system_call(state->pc);
}

static uintptr_t lowest_live_address(const struct roots *roots, const ucontext_t *context)
{
    struct interrupted state = arch_interrupted(context);
    return state.sp - (waits_in_libc(roots, &state) ? 0 : ARCH_RED_ZONE_BYTES);
}

static void search_registers(struct roots *roots)
{
    struct graph *graph = roots->graph;
    graph_search_words(graph, (uintptr_t)roots->exit, (uintptr_t)(roots->exit + 1));
    for (const struct stopped_thread *thread = roots->threads; thread; thread = thread->next) {
        if (!thread->context)
            continue;
        struct interrupted state = arch_interrupted(thread->context);
        graph_search_words(graph, state.general_registers.start, state.general_registers.end);
        if (!waits_in_libc(roots, &state))
            graph_search_words(graph, state.vector_registers.start, state.vector_registers.end);
    }
}

/* Where the live part of a stack begins; 0 if its thread has ended. A thread that now runs on
 * another stack, such as a coroutine's, may come back to any part of its own. */
static uintptr_t live_part_of(const struct roots *roots, struct address_range stack, uint32_t tid)
{
    if (contains(stack, roots->exit->sp))
        return roots->exit->sp;
    bool is_alive = tid == SYS_CALL(gettid);
    for (const struct stopped_thread *thread = roots->threads; thread; thread = thread->next) {
        if (thread->context && contains(stack, arch_interrupted(thread->context).sp))
            return lowest_live_address(roots, thread->context);
        is_alive |= thread->context && thread->tid == tid;
    }
    return is_alive ? stack.start : 0;
}

/* Until a thread is joined, its descriptor holds its result. */
static void exclude_thread(void *context, const struct glibc_thread *thread)
{
    struct roots *roots = context;
    uintptr_t own_state = thread->descriptor + ((uintptr_t)&this_thread - pthread_self());
    exclude(roots, own_state, own_state + sizeof this_thread);
    if (!thread->stack_end)
        return;
    struct address_range stack = {thread->stack_start, thread->stack_end};
    uintptr_t live_start = live_part_of(roots, stack, thread->tid);
    if (live_start) {
        exclude(roots, stack.start, live_start);
    } else if (thread->list == GLIBC_THREADS_CACHED) {
        exclude(roots, stack.start, stack.end);
    } else {
        exclude(roots, stack.start, thread->descriptor);
        exclude(roots, thread->descriptor + address_space.glibc.descriptor_bytes, stack.end);
    }
}

/* The lists of the first arena point to chunks, whose headers lie within the block before them.
 * Its state ends in 127 bins. The last is never used, so both of its links lead to itself. */
static void exclude_first_arena(struct roots *roots, const struct maps_entry *libc_data)
{
    enum { FAST_BINS = 10, TOP_AND_REMAINDER = 2, BIN_WORDS = 2 * 127, CHUNK_HEADER_WORDS = 2 };
    const size_t count = FAST_BINS + TOP_AND_REMAINDER + BIN_WORDS;
    const uintptr_t *words = (const uintptr_t *)libc_data->start;
    for (size_t end = (libc_data->end - libc_data->start) / sizeof *words; end >= count; end--) {
        uintptr_t itself = (uintptr_t)&words[end - 2 - CHUNK_HEADER_WORDS];
        if (words[end - 2] == itself && words[end - 1] == itself) {
            exclude(roots, (uintptr_t)&words[end - count], (uintptr_t)&words[end]);
            return;
        }
    }
}

static void exclude_arena_heaps(struct roots *roots, const struct maps_entry *entry)
{
    for (uintptr_t start = entry->start + -entry->start % GLIBC_HEAP_ALIGNMENT; start < entry->end;
         start += GLIBC_HEAP_ALIGNMENT)
        exclude(roots, start, start + glibc_heap_bytes(&roots->reader, start));
}

static bool exclude_within(void *context, const struct maps_entry *entry)
{
    struct roots *roots = context;
    struct address_range range = {entry->start, entry->end};
    if (strncmp(entry->details, "rw-p", 4) != 0)
        return true;
    if (contains(range, roots->first_stack_base)) {
        uintptr_t live_start = live_part_of(roots, range, (uint32_t)SYS_CALL(getpid));
        exclude(roots, range.start, live_start ? live_start : roots->first_stack_base);
    } else if (!strchr(entry->details, '/')) {
        exclude_arena_heaps(roots, entry);
    } else if (contains(roots->libc, range.start)) {
        exclude_first_arena(roots, entry);
    }
    return true;
}

static void exclude_mapping(void *roots, const struct mapping *mapping)
{
    if (mapping->owner != MAPPING_OF_PROGRAM)
        exclude(roots, mapping->start, mapping->end);
}

static void exclude_spans(struct roots *roots, const struct spans *spans)
{
    exclude(roots, (uintptr_t)spans->items, (uintptr_t)spans->items + spans->mapped_bytes);
}

static int find_exclusions(struct roots *roots, const struct tracker *tracker)
{
    char stat[STAT_BYTES];
    sys_read_file("/proc/thread-self/stat", stat, sizeof stat);
    roots->first_stack_base = stat_number(stat, STAT_STACK_BASE);
    uintptr_t first_break = stat_number(stat, STAT_FIRST_BREAK);
    uintptr_t last_break = SYS_CALL(brk, 0);
    if (first_break)
        exclude(roots, first_break, sys_round_to_pages(last_break));

    int result = maps_visit(exclude_within, roots);
    glibc_visit_threads(&roots->reader, &address_space.glibc, exclude_thread, roots);
    address_space_visit(&roots->reader, &address_space, exclude_mapping, roots);
    for (uint32_t i = 0; i < tracker->store.mapping_count; i++) {
        uintptr_t start = (uintptr_t)tracker->store.mappings[i].start;
        exclude(roots, start, start + tracker->store.mappings[i].bytes);
    }
    exclude(roots, (uintptr_t)&this_thread, (uintptr_t)(&this_thread + 1));
    exclude_spans(roots, &roots->graph->blocks);
    spans_reserve(&roots->excluded, 1);
    exclude_spans(roots, &roots->excluded);
    spans_sort(&roots->excluded);
    return roots->excluded.has_failed ? -ENOMEM : result;
}

/* Reading a device's memory may have effects. Without the page table, memory that is read-only now
 * is passed over too, or every mapped file would have to be read. */
static bool is_worth_searching(const struct roots *roots, const char *details)
{
    const char *path = strchr(details, '/');
    if (details[0] != 'r' ||
        (path && !strncmp(path, "/dev/", 5) && strncmp(path, "/dev/zero", 9) != 0 &&
         strncmp(path, "/dev/shm/", 9) != 0))
        return false;
    bool is_private = details[3] == 'p';
    return details[1] == 'w' || (is_private && roots->graph->pages->table_fd >= 0);
}

static bool search_within(void *context, const struct maps_entry *entry)
{
    struct roots *roots = context;
    if (!is_worth_searching(roots, entry->details))
        return true;
    enum page_use use = entry->details[3] == 'p' ? PAGE_PRIVATE : PAGE_ANY;
    for (;;) {
        uintptr_t start = roots->excluded_end > entry->start ? roots->excluded_end : entry->start;
        const struct span *next = &roots->excluded.items[roots->next_excluded];
        bool is_last = roots->next_excluded == roots->excluded.count || next->start >= entry->end;
        graph_search_root(roots->graph, start, is_last ? entry->end : next->start, use);
        if (is_last)
            return true;
        roots->excluded_end = next->end > roots->excluded_end ? next->end : roots->excluded_end;
        roots->next_excluded++;
    }
}

/* A child does not count the blocks that it inherited, but they may hold its only pointers. */
static bool search_inherited(void *graph, uintptr_t address, const struct block *block)
{
    graph_search_root(graph, address, address + block->bytes, PAGE_ANY);
    return true;
}

/* libc reuses or frees what a gone thread's data was in. What that data pointed to is lost. */
static void keep_thread_storage(void *graph, const struct glibc_thread *thread)
{
    graph_keep_shallow(graph, thread->tls_vector);
}

static struct address_range range_of_libc(void)
{
    struct loaded_object object;
    if (!loader_find((uintptr_t)loader_get()->glibc->l_ld, &object))
        return (struct address_range){0, 0};
    return (struct address_range){object.start, object.end};
}

int roots_search(struct graph *graph, const struct tracker *tracker, const struct exit_point *exit,
                 const struct stopped_thread *threads)
{
    struct roots roots = {.graph = graph,
                          .exit = exit,
                          .threads = threads,
                          .reader = {pages_read, graph->pages},
                          .libc = range_of_libc()};
    int result = find_exclusions(&roots, tracker);
    if (result == 0)
        result = maps_visit(search_within, &roots);
    spans_free(&roots.excluded);
    if (result < 0)
        return result;
    search_registers(&roots);
    struct block_visitor visitor = {.visit = search_inherited, .context = graph};
    for (const struct tracker *parent = tracker->parent; parent; parent = parent->parent)
        block_table_visit((uintptr_t)parent->blocks, &visitor);
    graph_follow(graph);
    glibc_visit_threads(&roots.reader, &address_space.glibc, keep_thread_storage, graph);
    return 0;
}
