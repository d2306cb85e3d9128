#include "analyzer/process/inspect/residency.h"

#include "analyzer/process/procfs/procfs.h"
#include "shared/base/pagemap.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { BATCH_PAGES = 4096 };

/* One entry of smaps. */
struct area {
    uintptr_t start, end;
    enum page_owner owner;
    uint32_t file;
    bool is_private_anonymous;
    int64_t resident_bytes, shared_bytes;
};

struct reading {
    struct residency *residency;
    const struct peer_memory *peer;
    uint64_t profile_inode;
    struct area area;
};

/* Shared anonymous memory shows as a file named /dev/zero or /SYSV. */
static const struct {
    const char *pattern;
    enum page_owner owner;
} named_areas[] = {
    {"", PAGE_ANONYMOUS},         {"\\[heap]", PAGE_ALLOCATOR},   {"\\[stack]", PAGE_STACK},
    {"\\[anon*", PAGE_ANONYMOUS}, {"/dev/zero*", PAGE_ANONYMOUS}, {"/SYSV*", PAGE_ANONYMOUS},
};

static enum page_owner owner_by_name(const struct procfs_mapping *mapping, uint64_t profile_inode)
{
    if (mapping->shared && mapping->inode == profile_inode)
        return PAGE_HEAPTALLY;
    for (size_t i = 0; i < sizeof named_areas / sizeof *named_areas; i++) {
        if (fnmatch(named_areas[i].pattern, mapping->path, 0) == 0)
            return named_areas[i].owner;
    }
    return PAGE_FILE;
}

static bool add_page(struct residency *residency, const struct area *area, uintptr_t address)
{
    struct page_run *run =
        residency->runs.count ? &residency->runs.items[residency->runs.count - 1] : NULL;
    if (!run || run->end != address || address == area->start) {
        run = ARRAY_PUSH(&residency->runs);
        if (!run)
            return false;
        *run = (struct page_run){address, address, area->end, residency->owners.count, area->file};
    }
    run->end += residency->page_bytes;
    return ARRAY_APPEND(&residency->owners, area->owner);
}

/* Memory that was only read maps the kernel's page of zeros, which is not resident but looks like a
 * page that is shared with a parent or child. smaps tells how many of those there really are. */
static bool is_resident(struct area *area, uint64_t entry, size_t page_bytes)
{
    if (!(entry & PAGEMAP_PRESENT))
        return false;
    if (entry & PAGEMAP_EXCLUSIVE || !area->is_private_anonymous)
        return true;
    area->shared_bytes -= (int64_t)page_bytes;
    return area->shared_bytes >= 0;
}

static bool add_area(struct reading *reading)
{
    struct area *area = &reading->area;
    size_t page_bytes = reading->residency->page_bytes;
    for (uintptr_t address = area->start; area->resident_bytes && address < area->end;) {
        uint64_t entries[BATCH_PAGES];
        size_t left = (area->end - address) / page_bytes;
        size_t count = peer_memory_read_table(reading->peer, address / page_bytes, entries,
                                              left < BATCH_PAGES ? left : BATCH_PAGES);
        if (!count)
            break;
        for (size_t i = 0; i < count; i++, address += page_bytes) {
            if (is_resident(area, entries[i], page_bytes) &&
                !add_page(reading->residency, area, address))
                return false;
        }
    }
    return true;
}

/* While mappings change, the kernel may list an address twice. */
static bool begin_area(struct reading *reading, const struct procfs_mapping *mapping)
{
    struct residency *residency = reading->residency;
    uintptr_t seen_end = reading->area.end;
    reading->area = (struct area){
        .start = mapping->start > seen_end ? mapping->start : seen_end,
        .end = mapping->end > seen_end ? mapping->end : seen_end,
        .owner = owner_by_name(mapping, reading->profile_inode),
    };
    reading->area.is_private_anonymous = !mapping->shared && reading->area.owner != PAGE_FILE;
    if (reading->area.owner != PAGE_FILE)
        return true;
    char **path = ARRAY_PUSH(&residency->files);
    reading->area.file = (uint32_t)residency->files.count;
    return path && (*path = strdup(mapping->path));
}

/* 0 if the line has another key. */
static int64_t bytes_after(const char *line, const char *key)
{
    const char *value = procfs_value_after(line, key);
    return value ? strtoll(value, NULL, 10) * 1024 : 0;
}

static bool read_line(struct reading *reading, char *line)
{
    struct procfs_mapping mapping;
    line[strcspn(line, "\n")] = '\0';
    if (procfs_parse_mapping(line, &mapping))
        return add_area(reading) && begin_area(reading, &mapping);
    reading->area.resident_bytes += bytes_after(line, "Rss:");
    reading->area.shared_bytes +=
        bytes_after(line, "Shared_Clean:") + bytes_after(line, "Shared_Dirty:");
    reading->residency->swapped_bytes += bytes_after(line, "Swap:");
    reading->residency->lazy_free_bytes += bytes_after(line, "LazyFree:");
    return true;
}

int residency_read(struct residency *residency, pid_t pid, const struct peer_memory *peer,
                   uint64_t profile_inode, struct error *error)
{
    *residency = (struct residency){.page_bytes = peer->page_bytes};
    FILE *stream;
    int result = procfs_open_stream(pid, "smaps", &stream);
    if (result < 0)
        return procfs_explain(pid, -result, error);
    struct reading reading = {residency, peer, profile_inode, {0}};
    char *line = NULL;
    size_t capacity = 0;
    bool has_memory = true;
    while (has_memory && getline(&line, &capacity, stream) > 0)
        has_memory = read_line(&reading, line);
    free(line);
    fclose(stream);
    if (!has_memory || !add_area(&reading))
        return error_no_memory(error);

    struct procfs_status status;
    result = procfs_read_status(pid, &status, error);
    residency->kernel_bytes = (int64_t)status.resident_bytes;
    return result;
}

void residency_free(struct residency *residency)
{
    for (size_t i = 0; i < residency->files.count; i++)
        free(residency->files.items[i]);
    free(residency->files.items);
    free(residency->runs.items);
    free(residency->owners.items);
    *residency = (struct residency){0};
}

static size_t first_run_ending_above(const struct residency *residency, uintptr_t address)
{
    size_t low = 0, high = residency->runs.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (residency->runs.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Changes the pages' owners too, unless `owners` is NULL. */
static uint64_t measure(const struct residency *residency, uintptr_t start, uintptr_t end,
                        uint8_t *owners, enum page_owner owner)
{
    uint64_t bytes = 0;
    for (size_t i = first_run_ending_above(residency, start);
         start < end && i < residency->runs.count && residency->runs.items[i].start < end; i++) {
        const struct page_run *run = &residency->runs.items[i];
        uintptr_t from = (start > run->start ? start : run->start) - run->start;
        uintptr_t to = (end < run->end ? end : run->end) - run->start;
        size_t first = from / residency->page_bytes, last = (to - 1) / residency->page_bytes;
        if (owners)
            memset(&owners[run->first_page + first], owner, last - first + 1);
        bytes += to - from;
    }
    return bytes;
}

uint64_t residency_bytes_in(const struct residency *residency, uintptr_t start, uintptr_t end)
{
    return measure(residency, start, end, NULL, 0);
}

uint64_t residency_assign(struct residency *residency, uintptr_t start, uintptr_t end,
                          enum page_owner owner)
{
    return measure(residency, start, end, residency->owners.items, owner);
}

void residency_visit(const struct residency *residency, uintptr_t start, uintptr_t end,
                     page_visitor *visit, void *context)
{
    for (size_t i = first_run_ending_above(residency, start);
         i < residency->runs.count && residency->runs.items[i].start < end; i++) {
        const struct page_run *run = &residency->runs.items[i];
        for (uintptr_t from = MAX(start, run->start), to; from < MIN(end, run->end); from = to) {
            to = MIN(end, (from | (residency->page_bytes - 1)) + 1);
            visit(context, run->first_page + (from - run->start) / residency->page_bytes,
                  to - from);
        }
    }
}
