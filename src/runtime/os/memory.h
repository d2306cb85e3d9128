/* The runtime's private memory. It comes from mmap, zeroed, and goes back only as a whole.
 * Nothing here takes a lock, so it may be called from a signal handler. */
#pragma once

#include "shared/heap/memory_list.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum memory_inheritance {
    MEMORY_COPIED_ON_FORK,
    /* A child sees zeros, and fork does not pay for the pages. */
    MEMORY_WIPED_ON_FORK,
};

/* Set once the kernel has refused to wipe a mapping on fork, as gVisor does. A child then keeps the
 * contents, and only a fork handler can tell it that they are its parent's. */
extern bool memory_survives_fork;

/* The lists of every struct memory, for shared/heap/address_space.h. */
extern struct memory_list *memory_all_lists;

/* A set of mappings, kept so that they can be measured and told from the host's. Starts zeroed. */
struct memory {
    struct memory_list *lists;
    int64_t used_bytes; /* What has been handed out or populated. */
};

/* NULL if there is no memory. */
void *memory_map(struct memory *memory, size_t bytes, enum memory_inheritance inheritance);

/* The same for a mapping that fills slowly. The caller counts what it uses with memory_note_used.
 */
void *memory_reserve(struct memory *memory, size_t bytes, enum memory_inheritance inheritance);
void memory_note_used(struct memory *memory, int64_t bytes);

/* Unmaps everything. Nobody may use any of it, or add to it, meanwhile. */
void memory_release(struct memory memory);

/* Suspends MEMORY_WIPED_ON_FORK, or restores it. */
void memory_keep_on_fork(const struct memory *memory, bool is_kept);

typedef void memory_visitor(void *context, uintptr_t start, size_t bytes);
void memory_visit(const struct memory *memory, memory_visitor *visit, void *context);

/* Of two sets together. Where the kernel does not tell, this is the count of bytes used, which may
 * be higher. */
uint64_t memory_resident_bytes(const struct memory *one, const struct memory *other);

enum { MEMORY_BATCH_PAGES = 128 };

/* Returns a descriptor for memory_find_resident, or a negative number. */
int memory_open_page_map(void);
/* For up to MEMORY_BATCH_PAGES pages. Returns false if the kernel does not tell. */
bool memory_find_resident(int page_map, uintptr_t start, size_t pages, bool *is_resident);

/* The start of one of an arena's mappings. */
struct arena_window {
    size_t used_bytes; /* May exceed bytes. */
    size_t bytes;
    struct arena_window *older;
};

/* Hands out pieces of larger mappings. */
struct arena {
    struct memory *memory;
    enum memory_inheritance inheritance;
    size_t alignment; /* A power of two, from 16 to 4096. */
    struct arena_window *window;
};

void *arena_allocate(struct arena *arena, size_t bytes);
