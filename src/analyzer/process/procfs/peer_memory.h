/* Reads another process's memory and page table, without stopping it or faulting a page in. */
#pragma once

#include "analyzer/util/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct peer_memory {
    int memory_descriptor, table_descriptor;
    size_t page_bytes;
    uintptr_t *cached_pages; /* Each slot's page number, plus one. */
    char *cache;
};

/* peer_memory_close must follow, even after a failure. */
int peer_memory_open(struct peer_memory *peer, pid_t pid, struct error *error);
void peer_memory_close(struct peer_memory *peer);

/* Entries of shared/base/pagemap.h. Returns how many were read. */
size_t peer_memory_read_table(const struct peer_memory *peer, uintptr_t page, uint64_t *entries,
                              size_t count);

/* A word_reader whose context is a struct peer_memory. Pages that were never touched read as zeros,
 * and recent pages as they were when first read. */
bool peer_memory_read(void *peer, uintptr_t address, uint64_t *words, size_t count);
