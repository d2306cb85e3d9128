/* Finds the pages of a process that may hold pointers, from its /proc/PID/pagemap.
 *
 * A scan reads only those. So it passes over reservations of any size, and it never faults a page
 * in, which would take memory and could wait for a userfaultfd handler that has been stopped. */
#pragma once

#include "shared/scan/scan.h"

enum { PAGE_TABLE_WINDOW = 1024 };

/* Set the first four fields, and zero the rest. */
struct page_table {
    int fd; /* If it is negative, every page counts. */
    size_t page_bytes;
    /* pread and ioctl. Each half makes system calls in its own way. A failure is negative. */
    long (*read)(int fd, void *buffer, size_t bytes, uint64_t offset);
    long (*control)(int fd, unsigned long request, void *argument);

    uintptr_t first_page, page_count; /* Those in the window. */
    uint64_t window[PAGE_TABLE_WINDOW];
};

enum page_use {
    PAGE_PRIVATE, /* In a private mapping, a page that is still the file's was never written. */
    PAGE_ANY,
};

/* The first address of the range that lies on such a page, or else the range's end. */
uintptr_t page_table_skip(struct page_table *table, struct scan_range range, enum page_use use);

/* The first part of the range that lies on such pages, or an empty range if there is none. */
struct scan_range page_table_next(struct page_table *table, struct scan_range range,
                                  enum page_use use);
