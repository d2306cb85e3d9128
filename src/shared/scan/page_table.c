#include "shared/scan/page_table.h"

#include "shared/base/pagemap.h"

#include <sys/ioctl.h>

/* The kernel's PAGEMAP_SCAN request, which older headers lack. */
struct pagemap_scan {
    uint64_t size, flags, start, end, walk_end;
    uint64_t regions, region_count, max_pages;
    uint64_t inverted, required, any_of, returned;
};

#define PAGEMAP_SCAN_REQUEST _IOWR('f', 16, struct pagemap_scan)

enum { PAGE_IS_PRESENT_OR_SWAPPED = 1 << 3 | 1 << 4 };

/* Since Linux 6.7, the kernel can jump over address space that has no page tables. Returns the
 * first address that may be in use; on an older kernel, that is the start. */
static uintptr_t skip_untouched(const struct page_table *table, struct scan_range range)
{
    struct {
        uint64_t start, end, categories;
    } region = {0};
    struct pagemap_scan request = {.size = sizeof request,
                                   .start = range.start,
                                   .end = range.end + -range.end % table->page_bytes,
                                   .regions = (uintptr_t)&region,
                                   .region_count = 1,
                                   .max_pages = 1,
                                   .any_of = PAGE_IS_PRESENT_OR_SWAPPED};
    long count = table->control(table->fd, PAGEMAP_SCAN_REQUEST, &request);
    return count < 0 ? range.start : count ? region.start : range.end;
}

static bool may_hold_pointers(struct page_table *table, uintptr_t page, enum page_use use)
{
    if (table->fd < 0)
        return true;
    if (page - table->first_page >= table->page_count) {
        long bytes = table->read(table->fd, table->window, sizeof table->window,
                                 page * sizeof *table->window);
        if (bytes <= 0)
            return true;
        table->first_page = page;
        table->page_count = (size_t)bytes / sizeof *table->window;
    }
    uint64_t entry = table->window[page - table->first_page];
    return entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) &&
           !(use == PAGE_PRIVATE && entry & PAGEMAP_FILE_OR_SHARED);
}

uintptr_t page_table_skip(struct page_table *table, struct scan_range range, enum page_use use)
{
    const int shift = __builtin_ctzl(table->page_bytes);
    uintptr_t start = range.start;
    for (size_t misses = 1; start < range.end && !may_hold_pointers(table, start >> shift, use);
         misses++) {
        start = ((start >> shift) + 1) << shift;
        if (misses % PAGE_TABLE_WINDOW == 0 && start < range.end)
            start = skip_untouched(table, (struct scan_range){start, range.end});
    }
    return start < range.end ? start : range.end;
}

struct scan_range page_table_next(struct page_table *table, struct scan_range range,
                                  enum page_use use)
{
    const int shift = __builtin_ctzl(table->page_bytes);
    uintptr_t start = page_table_skip(table, range, use), end = start;
    while (end < range.end && may_hold_pointers(table, end >> shift, use))
        end = ((end >> shift) + 1) << shift;
    return (struct scan_range){start, end < range.end ? end : range.end};
}
