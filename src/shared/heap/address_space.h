/* What the runtime knows about whose memory lies where. Like the table of blocks it is in the
 * process's private memory, and another process may read it, from block_table.address_space.
 *
 * The allocator's calls of mmap are always noted; the program's only with --mmap. glibc's malloc
 * makes no such call that can be seen, so shared/heap/glibc.h recognizes its memory instead. */
#pragma once

#include "shared/heap/glibc.h"

enum { ADDRESS_SPACE_LAYOUT = 2, MAPPING_LEVELS = 10 };

enum mapping_owner { MAPPING_OF_PROGRAM = 1, MAPPING_OF_ALLOCATOR, MAPPING_OF_HEAPTALLY };

/* An anonymous mapping, or what is left of one. Its end is as requested, not rounded to a page. */
struct mapping {
    uintptr_t start, end;
    uint32_t owner;
    uint32_t account; /* 0: none. */
    uint64_t table;   /* The block table of the tracker that has the account. A fork changes it. */
};

/* Mappings form a skip list, sorted by address. Nodes are reused, but never unmapped. */
struct mapping_node {
    struct mapping mapping;
    struct mapping_node *next[MAPPING_LEVELS];
    uint64_t serial;
};

struct address_space {
    uint64_t layout;       /* ADDRESS_SPACE_LAYOUT */
    uint64_t memory_lists; /* The address of runtime/os/memory.h's memory_all_lists. */
    uintptr_t library_start, library_end; /* Both 0 if the runtime is part of the executable. */
    uint64_t has_foreign_malloc;          /* The allocator is not glibc's. */
    struct glibc_layout glibc;
    struct mapping_node head;

    /* The rest is 0 in layout 1. Offsets count from a thread's pthread_t. */
    uint64_t thread_state_offset, thread_state_bytes; /* Of the runtime's thread-local state. */
    uint64_t moving_flag_offset;       /* Of a bool: realloc has taken a block out of the table. */
    uintptr_t make_copy, collect_copy; /* The functions of runtime/tracker/frozen_copy.h. */
};

/* False if a read failed, or the layout is that of a later release. */
bool address_space_read(const struct word_reader *reader, uintptr_t block_table,
                        struct address_space *space);

typedef void mapping_visitor(void *context, const struct mapping *mapping);

/* Visits heaptally's private memory, and then the list. While the list changes, mappings may be
 * missed. False if a read failed. */
bool address_space_visit(const struct word_reader *reader, const struct address_space *space,
                         mapping_visitor *visit, void *context);
