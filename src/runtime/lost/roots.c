#include "runtime/lost/roots.h"

#include "runtime/loader/objects.h"
#include "runtime/os/maps.h"
#include "runtime/tracker/mapping_list.h"
#include "shared/base/stat.h"

#include <errno.h>
#include <string.h>

/* The mappings that are made between counting the exclusions and listing them. */
enum { SPARE_EXCLUSIONS = 16 };

struct roots {
    struct graph *graph;
    struct root_survey survey;
    struct block_index excluded;
    size_t excluded_room; /* 0 while they are only counted. */
    enum page_use use;    /* In the mapping that is being searched. */
};

static void exclude(void *context, struct scan_range range)
{
    struct roots *roots = context;
    if (roots->excluded.count < roots->excluded_room)
        roots->excluded.items[roots->excluded.count] =
            (struct scan_block){.start = range.start, .end = range.end};
    roots->excluded.count++;
}

static struct scan_range range_of(const void *start, size_t bytes)
{
    return (struct scan_range){(uintptr_t)start, (uintptr_t)start + bytes};
}

/* For a thread that waits in libc, the red zone and the vector registers hold only leftovers. No
 * call preserves them, and libc keeps nothing there but arguments that are in other registers too.
 */
static void search_registers(struct roots *roots, struct stopped_thread *thread)
{
    struct interrupted state = arch_interrupted(thread->context);
    bool waits = scan_range_holds(roots->survey.libc, state.pc) && arch_is_at_system_call(state.pc);
    graph_search_words(roots->graph, state.general_registers);
    if (!waits)
        graph_search_words(roots->graph, state.vector_registers);
    thread->stack = (struct scan_thread){roots->survey.threads, thread->tid,
                                         state.sp - (waits ? 0 : ARCH_RED_ZONE_BYTES)};
    roots->survey.threads = &thread->stack;
}

static struct root_mapping mapping_of(const struct maps_entry *entry)
{
    const char *path = strchr(entry->details, '/');
    return (struct root_mapping){{entry->start, entry->end},
                                 entry->details,
                                 path,
                                 !path && strstr(entry->details, " [heap]")};
}

static bool exclude_within(void *survey, const struct maps_entry *entry)
{
    struct root_mapping mapping = mapping_of(entry);
    roots_exclude_within(survey, &mapping);
    return true;
}

static int list_exclusions(struct roots *roots, const struct tracker *tracker)
{
    roots->excluded.count = 0;
    roots_exclude_known(&roots->survey);
    for (uint32_t i = 0; i < tracker->store.mapping_count; i++)
        exclude(roots,
                range_of(tracker->store.mappings[i].start, tracker->store.mappings[i].bytes));
    exclude(roots, range_of(&this_thread, sizeof this_thread));
    return maps_visit(exclude_within, &roots->survey);
}

static int find_exclusions(struct roots *roots, const struct tracker *tracker)
{
    list_exclusions(roots, tracker);
    const size_t room = roots->excluded.count + SPARE_EXCLUSIONS;
    roots->excluded.items =
        memory_map(&roots->graph->memory, room * sizeof(struct scan_block), MEMORY_COPIED_ON_FORK);
    roots->excluded_room = roots->excluded.items ? room : 0;
    int result = list_exclusions(roots, tracker);
    if (roots->excluded.count > roots->excluded_room)
        return -ENOMEM;
    block_index_prepare(&roots->excluded);
    return result;
}

static void search_range(void *context, struct scan_range range)
{
    struct roots *roots = context;
    graph_search_root(roots->graph, range, roots->use);
}

/* Without the page table, read-only memory is passed over, or every mapped file would be read. */
static bool search_within(void *context, const struct maps_entry *entry)
{
    struct roots *roots = context;
    struct root_mapping mapping = mapping_of(entry);
    roots->use = mapping.permissions[3] == 'p' ? PAGE_PRIVATE : PAGE_ANY;
    if (roots_may_lie_in(&mapping) &&
        (mapping.permissions[1] == 'w' || roots->graph->pages.fd >= 0))
        block_index_visit_gaps(&roots->excluded, mapping.range, search_range, roots);
    return true;
}

/* A child does not count the blocks that it inherited, but they may hold its only pointers. */
static bool search_inherited(void *graph, uintptr_t address, const struct block *block)
{
    graph_search_root(graph, (struct scan_range){address, address + block->bytes}, PAGE_ANY);
    return true;
}

/* libc will reuse or free the blocks that held an ended thread's variables, so those are not lost.
 * What the variables pointed to is. */
static void keep_thread_storage(void *graph, const struct glibc_thread *thread)
{
    graph_keep_shallow(graph, thread->tls_vector);
}

static void describe_process(struct root_survey *survey)
{
    char stat[STAT_BYTES];
    sys_read_file("/proc/thread-self/stat", stat, sizeof stat);
    survey->pid = (uint32_t)SYS_CALL(getpid);
    survey->first_stack_base = stat_number(stat, STAT_STACK_BASE);
    survey->first_break = stat_number(stat, STAT_FIRST_BREAK);
    struct loaded_object libc;
    if (loader_find((uintptr_t)loader_get()->glibc->l_ld, &libc))
        survey->libc = (struct scan_range){libc.start, libc.end};
}

int roots_search(struct graph *graph, const struct tracker *tracker, const struct exit_point *exit,
                 struct stopped_thread *threads)
{
    const struct scan_thread exiting = {.tid = (uint32_t)SYS_CALL(gettid), .live_start = exit->sp};
    struct page_reader reader = {.pages = &graph->pages};
    struct roots roots = {.graph = graph,
                          .survey = {.reader = {pages_read, &reader},
                                     .space = &address_space,
                                     .threads = &exiting,
                                     .knows_every_block = true,
                                     .exclude = exclude,
                                     .context = &roots}};
    describe_process(&roots.survey);
    graph_search_words(graph, range_of(exit, sizeof *exit));
    for (struct stopped_thread *thread = threads; thread; thread = thread->next)
        if (thread->context)
            search_registers(&roots, thread);
    int result = find_exclusions(&roots, tracker);
    if (result < 0 || (result = maps_visit(search_within, &roots)) < 0)
        return result;
    struct block_visitor visitor = {.visit = search_inherited, .context = graph};
    for (const struct tracker *parent = tracker->parent; parent; parent = parent->parent)
        block_table_visit((uintptr_t)parent->blocks, &visitor);
    walk_finish(&graph->walk);
    glibc_visit_threads(&roots.survey.reader, &address_space.glibc, keep_thread_storage, graph);
    return 0;
}
