/* Finds the pages that are worth searching, and safe to read while the other threads are stopped.
 *
 * The page table tells which were ever written. So the scan passes over reservations of any size,
 * and never faults a page in, for which a stopped userfaultfd handler would keep it waiting. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PAGES_WINDOW = 128 };

struct pages {
    int table_fd; /* Negative if there is no page table to read: then every page counts. */
    size_t page_bytes;
    uintptr_t window_start, window_end;
    uint64_t window[PAGES_WINDOW];
};

enum page_use {
    PAGE_PRIVATE, /* What is still a file's page has not been written. */
    PAGE_ANY,
};

void pages_open(struct pages *pages);
void pages_close(struct pages *pages);

bool pages_may_hold_pointers(struct pages *pages, uintptr_t address, enum page_use use);
/* A word_reader for this process, whose context is a struct pages. */
bool pages_read(void *pages, uintptr_t address, uint64_t *words, size_t count);
