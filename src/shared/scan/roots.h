/* Decides which memory is searched for the program's pointers to blocks: the roots.
 *
 * The roots are everything that is mapped, except what is known to be something else: the
 * allocator's memory, dead parts of stacks, and heaptally's own. So memory of unknown origin, such
 * as the loader's or that of a raw system call, can hide a leak but never makes a block seem lost.
 */
#pragma once

#include "shared/heap/address_space.h"
#include "shared/scan/scan.h"

/* A thread that stands still during the scan. */
struct scan_thread {
    const struct scan_thread *next;
    uint32_t tid;         /* As its own process knows it. */
    uintptr_t live_start; /* The lowest address of its stack that may be in use. */
};

struct root_survey {
    struct word_reader reader;
    const struct address_space *space;
    const struct scan_thread *threads;
    uint32_t pid;
    uintptr_t first_stack_base; /* Where the first thread's frames begin. */
    uintptr_t first_break;      /* Variables may share a mapping with the heap that starts here. */
    struct scan_range libc;
    /* If not, the allocator's memory holds unknown blocks, and so it is not excluded. */
    bool knows_every_block;

    scan_range_visitor *exclude; /* Gets ranges that are not empty, and that may overlap. */
    void *context;
};

struct root_mapping {
    struct scan_range range;
    const char *permissions; /* Four letters, as in /proc/PID/maps. */
    const char *path;        /* Of its file, or else NULL. */
    bool is_break;           /* The kernel calls it [heap]. */
};

/* Together these find what is no root. Call the first for every mapping, and the second once. */
void roots_exclude_within(const struct root_survey *survey, const struct root_mapping *mapping);
void roots_exclude_known(const struct root_survey *survey);

/* Whether a mapping may be searched at all. */
bool roots_may_lie_in(const struct root_mapping *mapping);
