#include "analyzer/holders/capture/memory.h"

#include "analyzer/process/procfs/procfs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

enum { WINDOW_BYTES = 256 << 10, WORD_BYTES = sizeof(uint64_t) };

void memory_find_uncopied(pid_t tid, struct uncopied_ranges *ranges)
{
    FILE *stream;
    if (procfs_open_stream(tid, "smaps", &stream) < 0)
        return;
    struct procfs_mapping mapping = {0}, next;
    uint64_t resident_bytes = 0;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stream) > 0;) {
        const char *value;
        if ((value = procfs_value_after(line, "Rss:"))) {
            resident_bytes = strtoull(value, NULL, 10) * 1024;
        } else if ((value = procfs_value_after(line, "VmFlags:"))) {
            if (!mapping.shared && (strstr(value, " dc") || strstr(value, " wf")) &&
                ARRAY_PUSH(ranges))
                ranges->items[ranges->count - 1] =
                    (struct uncopied_range){{mapping.start, mapping.end}, resident_bytes};
        } else if (procfs_parse_mapping(line, &next)) {
            mapping = next;
        }
    }
    free(line);
    fclose(stream);
}

static long read_table(int fd, void *buffer, size_t bytes, uint64_t offset)
{
    return pread(fd, buffer, bytes, (off_t)offset);
}

static long control_table(int fd, unsigned long request, void *argument)
{
    return ioctl(fd, request, argument);
}

static int open_source(struct memory_source *source, pid_t tid, struct error *error)
{
    int result = peer_memory_open(&source->peer, tid, error);
    source->pages = (struct page_table){.fd = source->peer.table_descriptor,
                                        .page_bytes = source->peer.page_bytes,
                                        .read = read_table,
                                        .control = control_table};
    return result;
}

int memory_open(struct process_memory *memory, const struct capture *capture, pid_t frozen_tid,
                pid_t live_tid, const struct uncopied_ranges *uncopied, struct error *error)
{
    *memory = (struct process_memory){.capture = capture,
                                      .frozen_tid = frozen_tid,
                                      .uncopied = uncopied,
                                      .window_words = malloc(WINDOW_BYTES)};
    int live_result = open_source(&memory->live, live_tid, error);
    int result = open_source(&memory->frozen, frozen_tid, error);
    if (result < 0 || live_result < 0)
        return MIN(result, live_result);
    return memory->window_words ? 0 : error_no_memory(error);
}

void memory_close(struct process_memory *memory)
{
    peer_memory_close(&memory->frozen.peer);
    peer_memory_close(&memory->live.peer);
    free(memory->window_words);
}

static struct memory_source *source_of(struct process_memory *memory,
                                       const struct capture_area *area)
{
    bool is_copied = area->permissions[3] == 'p';
    for (size_t i = 0; is_copied && i < memory->uncopied->count; i++)
        is_copied = !scan_range_holds(memory->uncopied->items[i].range, area->range.start);
    return is_copied ? &memory->frozen : &memory->live;
}

/* Reads the next pages of the range that may hold pointers, and those that directly follow them.
 * Returns where the search goes on. */
static uintptr_t move_window(struct process_memory *memory, struct scan_range range)
{
    const struct capture_area *area = capture_area_at(memory->capture, range.start);
    if (!area)
        return range.end;
    struct memory_source *source = source_of(memory, area);
    const enum page_use use = area->permissions[3] == 'p' ? PAGE_PRIVATE : PAGE_ANY;
    range.end = MIN(range.end, area->range.end);
    uintptr_t start = page_table_skip(&source->pages, range, use);
    if (start == range.end)
        return start;
    struct scan_range ahead = {start, MIN(start + WINDOW_BYTES, area->range.end)};
    ssize_t bytes = pread(source->peer.memory_descriptor, memory->window_words,
                          page_table_next(&source->pages, ahead, use).end - start, (off_t)start);
    memory->window = (struct scan_range){start, start + (size_t)MAX(bytes, 0)};
    return bytes > 0 ? start : (start | (source->peer.page_bytes - 1)) + 1;
}

void memory_visit_words(struct process_memory *memory, struct scan_range range,
                        words_visitor *visit, void *context)
{
    range.start += -range.start % WORD_BYTES;
    range.end -= range.end % WORD_BYTES;
    while (range.start < range.end) {
        if (!scan_range_holds(memory->window, range.start)) {
            range.start = move_window(memory, range);
            continue;
        }
        uintptr_t end = MIN(range.end, memory->window.end);
        visit(context, range.start,
              &memory->window_words[(range.start - memory->window.start) / WORD_BYTES],
              (end - range.start) / WORD_BYTES);
        range.start = end;
    }
}

bool memory_is_intact(struct process_memory *memory, uintptr_t known_address)
{
    uint64_t word;
    return pread(memory->frozen.peer.memory_descriptor, &word, sizeof word, (off_t)known_address) ==
           sizeof word;
}
