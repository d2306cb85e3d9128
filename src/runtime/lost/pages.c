#include "runtime/lost/pages.h"

#include "runtime/os/sys.h"
#include "shared/base/pagemap.h"

#include <fcntl.h>
#include <string.h>

void pages_open(struct pages *pages)
{
    pages->table_fd = sys_open("/proc/thread-self/pagemap", O_RDONLY);
    pages->page_bytes = sys_page_bytes();
    pages->window_start = pages->window_end = 0;
}

void pages_close(struct pages *pages)
{
    if (pages->table_fd >= 0)
        sys_close(pages->table_fd);
}

static uint64_t entry_of(struct pages *pages, uintptr_t address)
{
    uintptr_t page = address / pages->page_bytes;
    if (page < pages->window_start || page >= pages->window_end) {
        long bytes = pages->table_fd < 0
                         ? 0
                         : SYS_CALL(pread64, pages->table_fd, pages->window, sizeof pages->window,
                                    page * sizeof *pages->window);
        if (bytes <= 0)
            return PAGEMAP_PRESENT;
        pages->window_start = page;
        pages->window_end = page + bytes / sizeof *pages->window;
    }
    return pages->window[page - pages->window_start];
}

bool pages_may_hold_pointers(struct pages *pages, uintptr_t address, enum page_use use)
{
    uint64_t entry = entry_of(pages, address);
    return entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) &&
           !(use == PAGE_PRIVATE && entry & PAGEMAP_FILE_OR_SHARED) &&
           sys_is_readable(address - address % sizeof(uint64_t));
}

bool pages_read(void *context, uintptr_t address, uint64_t *words, size_t count)
{
    struct pages *pages = context;
    size_t bytes = count * sizeof *words;
    for (uintptr_t at = address; at < address + bytes; at = (at | (pages->page_bytes - 1)) + 1) {
        if (!pages_may_hold_pointers(pages, at, PAGE_ANY))
            return false;
    }
    if (address + bytes < address)
        return false;
    memcpy(words, (const void *)address, bytes);
    return true;
}
