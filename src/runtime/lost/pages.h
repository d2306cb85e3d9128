/* Reads the process's own memory safely, while its other threads are stopped. */
#pragma once

#include "shared/scan/page_table.h"

void pages_open(struct page_table *pages);
void pages_close(struct page_table *pages);

/* Visits the parts of a range that may hold pointers, and that can be read without a fault. */
void pages_visit(struct page_table *pages, struct scan_range range, enum page_use use,
                 scan_range_visitor *visit, void *context);

/* Whether all of a range is such a part. */
bool pages_are_readable(struct page_table *pages, struct scan_range range);

/* The context of pages_read, which is a word_reader. It remembers the last page that was readable.
 */
struct page_reader {
    struct page_table *pages;
    struct scan_range readable;
};

bool pages_read(void *reader, uintptr_t address, uint64_t *words, size_t count);
