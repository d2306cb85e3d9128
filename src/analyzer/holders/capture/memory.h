/* Reads the words of a process that may be pointers, in bulk. */
#pragma once

#include "analyzer/holders/capture/capture.h"
#include "analyzer/process/procfs/peer_memory.h"
#include "shared/scan/page_table.h"

/* The private mappings that fork leaves out or wipes. */
struct uncopied_ranges {
    struct uncopied_range {
        struct scan_range range;
        uint64_t resident_bytes;
    } * items;
    size_t count, capacity;
};

void memory_find_uncopied(pid_t tid, struct uncopied_ranges *ranges);

struct memory_source {
    struct peer_memory peer;
    struct page_table pages;
};

struct process_memory {
    const struct capture *capture; /* For its areas. */
    /* A copy lacks the pages of shared and of uncopied mappings, so those come from the process. */
    struct memory_source frozen, live;
    pid_t frozen_tid;
    const struct uncopied_ranges *uncopied;
    struct scan_range window;
    uint64_t *window_words;
};

/* Without a copy, the two IDs are the same. Call memory_close either way. */
int memory_open(struct process_memory *memory, const struct capture *capture, pid_t frozen_tid,
                pid_t live_tid, const struct uncopied_ranges *uncopied, struct error *error);
void memory_close(struct process_memory *memory);

typedef void words_visitor(void *context, uintptr_t address, const uint64_t *words, size_t count);

/* Visits the aligned words of a range in ascending order, but for pages that were never written. It
 * is fastest if successive ranges ascend too. */
void memory_visit_words(struct process_memory *memory, struct scan_range range,
                        words_visitor *visit, void *context);

/* False if the frozen memory has gone meanwhile, so that words may have been missed. */
bool memory_is_intact(struct process_memory *memory, uintptr_t known_address);
