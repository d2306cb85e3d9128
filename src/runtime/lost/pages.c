#include "runtime/lost/pages.h"

#include "runtime/os/sys.h"

#include <fcntl.h>
#include <string.h>

static long read_table(int fd, void *buffer, size_t bytes, uint64_t offset)
{
    return SYS_CALL(pread64, fd, buffer, bytes, offset);
}

static long control_table(int fd, unsigned long request, void *argument)
{
    return SYS_CALL(ioctl, fd, request, argument);
}

void pages_open(struct page_table *pages)
{
    *pages = (struct page_table){.fd = sys_open("/proc/thread-self/pagemap", O_RDONLY),
                                 .page_bytes = sys_page_bytes(),
                                 .read = read_table,
                                 .control = control_table};
}

void pages_close(struct page_table *pages)
{
    if (pages->fd >= 0)
        sys_close(pages->fd);
}

void pages_visit(struct page_table *pages, struct scan_range range, enum page_use use,
                 scan_range_visitor *visit, void *context)
{
    while ((range.start = page_table_skip(pages, range, use)) < range.end) {
        uintptr_t page = sys_page_of(range.start), next = page + pages->page_bytes;
        if (sys_is_readable(page))
            visit(context, (struct scan_range){range.start, next < range.end ? next : range.end});
        range.start = next;
    }
}

static void add_bytes(void *bytes, struct scan_range range)
{
    *(size_t *)bytes += range.end - range.start;
}

bool pages_are_readable(struct page_table *pages, struct scan_range range)
{
    size_t bytes = 0;
    pages_visit(pages, range, PAGE_ANY, add_bytes, &bytes);
    return bytes == range.end - range.start;
}

bool pages_read(void *context, uintptr_t address, uint64_t *words, size_t count)
{
    struct page_reader *reader = context;
    const uintptr_t end = address + count * sizeof *words;
    if (address < reader->readable.start || end > reader->readable.end || end < address) {
        struct scan_range pages = {sys_page_of(address), sys_round_to_pages(end)};
        if (pages.end <= pages.start || !pages_are_readable(reader->pages, pages))
            return false;
        reader->readable = pages;
    }
    memcpy(words, (const void *)address, end - address);
    return true;
}
