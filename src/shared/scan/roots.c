#include "shared/scan/roots.h"

#include <string.h>

static void exclude(const struct root_survey *survey, uintptr_t start, uintptr_t end)
{
    if (start < end)
        survey->exclude(survey->context, (struct scan_range){start, end});
}

/* Where the live part of a stack begins, or 0 if its thread has ended. A thread that now runs on
 * another stack, such as a coroutine's, may come back to any part of its own. */
static uintptr_t live_part_of(const struct root_survey *survey, struct scan_range stack,
                              uint32_t tid)
{
    bool is_alive = false;
    for (const struct scan_thread *thread = survey->threads; thread; thread = thread->next) {
        if (scan_range_holds(stack, thread->live_start))
            return thread->live_start;
        is_alive |= thread->tid == tid;
    }
    return is_alive ? stack.start : 0;
}

static void exclude_thread(void *context, const struct glibc_thread *thread)
{
    const struct root_survey *survey = context;
    const struct address_space *space = survey->space;
    uintptr_t own_state = thread->descriptor + space->thread_state_offset;
    exclude(survey, own_state, own_state + space->thread_state_bytes);
    if (!thread->stack_end)
        return;
    struct scan_range stack = {thread->stack_start, thread->stack_end};
    uintptr_t live_start = live_part_of(survey, stack, thread->tid);
    if (live_start) {
        exclude(survey, stack.start, live_start);
    } else if (thread->list == GLIBC_THREADS_CACHED) {
        exclude(survey, stack.start, stack.end);
    } else {
        /* The thread has ended, but until it is joined its descriptor holds its result. */
        exclude(survey, stack.start, thread->descriptor);
        exclude(survey, thread->descriptor + space->glibc.descriptor_bytes, stack.end);
    }
}

/* The lists of glibc's first arena point to the headers of chunks, and each header lies within the
 * block before it. The arena's state ends in 127 bins. The last bin is never used, so both of its
 * links lead to itself, which is how the state is found among libc's variables. */
static void exclude_first_arena(const struct root_survey *survey, struct scan_range libc_data)
{
    enum { FAST_BINS = 10, TOP_AND_REMAINDER = 2, BIN_WORDS = 2 * 127, CHUNK_HEADER_WORDS = 2 };
    uint64_t links[2];
    const size_t bytes = (FAST_BINS + TOP_AND_REMAINDER + BIN_WORDS) * sizeof *links;
    for (uintptr_t end = libc_data.end; end >= libc_data.start + bytes; end -= sizeof *links) {
        uintptr_t itself = end - sizeof links - CHUNK_HEADER_WORDS * sizeof *links;
        if (survey->reader.read(survey->reader.context, end - sizeof links, links, 2) &&
            links[0] == itself && links[1] == itself) {
            exclude(survey, end - bytes, end);
            return;
        }
    }
}

static void exclude_arena_heaps(const struct root_survey *survey, struct scan_range range)
{
    for (uintptr_t start = range.start + -range.start % GLIBC_HEAP_ALIGNMENT; start < range.end;
         start += GLIBC_HEAP_ALIGNMENT)
        exclude(survey, start, start + glibc_heap_bytes(&survey->reader, start));
}

void roots_exclude_within(const struct root_survey *survey, const struct root_mapping *mapping)
{
    struct scan_range range = mapping->range;
    if (strncmp(mapping->permissions, "rw-p", 4) != 0)
        return;
    if (scan_range_holds(range, survey->first_stack_base)) {
        uintptr_t live_start = live_part_of(survey, range, survey->pid);
        exclude(survey, range.start, live_start ? live_start : survey->first_stack_base);
    } else if (mapping->path) {
        if (scan_range_holds(survey->libc, range.start))
            exclude_first_arena(survey, range);
    } else if (survey->knows_every_block && mapping->is_break) {
        exclude(survey, range.start > survey->first_break ? range.start : survey->first_break,
                range.end);
    } else if (survey->knows_every_block) {
        exclude_arena_heaps(survey, range);
    }
}

static void exclude_mapping(void *context, const struct mapping *mapping)
{
    const struct root_survey *survey = context;
    if (mapping->owner == MAPPING_OF_HEAPTALLY ||
        (mapping->owner == MAPPING_OF_ALLOCATOR && survey->knows_every_block))
        exclude(survey, mapping->start, mapping->end);
}

void roots_exclude_known(const struct root_survey *survey)
{
    glibc_visit_threads(&survey->reader, &survey->space->glibc, exclude_thread, (void *)survey);
    address_space_visit(&survey->reader, survey->space, exclude_mapping, (void *)survey);
}

/* Reading the memory of a device may have effects. */
bool roots_may_lie_in(const struct root_mapping *mapping)
{
    const char *path = mapping->path;
    bool is_device = path && strncmp(path, "/dev/", 5) == 0 && strncmp(path, "/dev/zero", 9) != 0 &&
                     strncmp(path, "/dev/shm/", 9) != 0;
    return mapping->permissions[0] == 'r' && !is_device &&
           (mapping->permissions[1] == 'w' || mapping->permissions[3] == 'p');
}
