#include "shared/heap/glibc.h"

#include <sys/param.h>

enum {
    LIST_HEAD_BYTES = 2 * sizeof(uint64_t),
    MOST_THREADS = 1 << 20,
    LARGEST_DESCRIPTOR_BYTES = 2560,
    MOST_BYTES_ABOVE_DESCRIPTOR = 1 << 20,
    LARGEST_STACK_BITS = 36,
    LARGEST_HEAP_HEADER_BYTES = 128,
    SMALLEST_PAGE_BYTES = 4096,
    CHUNK_IS_MAPPED = 2,
    CHUNK_HEADER_BYTES = 16,
};

static uint64_t word_or_zero(const struct word_reader *reader, uintptr_t address)
{
    uint64_t word;
    return reader->read(reader->context, address, &word, 1) ? word : 0;
}

/* No symbol tells where a descriptor keeps the start and the size of its stack. They stand side by
 * side, and describe memory that ends just above the descriptor. The last such pair counts, because
 * an earlier list link and thread ID can look the same. */
bool glibc_find_stack(const struct word_reader *reader, uintptr_t descriptor, uintptr_t *start,
                      uintptr_t *end)
{
    enum { PIECE_BYTES = 256 }; /* Pieces are aligned, so that none lies in two pages. */
    uint64_t first = 0, words[PIECE_BYTES / sizeof(uint64_t)];
    *start = *end = 0;
    for (uintptr_t at = descriptor, limit = at + LARGEST_DESCRIPTOR_BYTES; at < limit;) {
        size_t count = MIN(PIECE_BYTES - at % PIECE_BYTES, limit - at) / sizeof *words;
        if (!count || !reader->read(reader->context, at, words, count))
            break;
        at += count * sizeof *words;
        for (size_t i = 0; i < count; first = words[i++]) {
            if (first + words[i] - descriptor - 1 < MOST_BYTES_ABOVE_DESCRIPTOR &&
                first >= SMALLEST_PAGE_BYTES && first < descriptor &&
                words[i] >> LARGEST_STACK_BITS == 0) {
                *start = first;
                *end = first + words[i];
            }
        }
    }
    return *end != 0;
}

static struct glibc_thread read_thread(const struct word_reader *reader,
                                       const struct glibc_layout *layout,
                                       enum glibc_thread_list list, uintptr_t link)
{
    uintptr_t descriptor = link - layout->link_offset;
    struct glibc_thread thread = {
        .list = list,
        .tid = (uint32_t)word_or_zero(reader, descriptor + layout->tid_offset),
        .descriptor = descriptor,
        .tls_vector = word_or_zero(reader, descriptor + layout->tls_vector_offset),
    };
    glibc_find_stack(reader, descriptor, &thread.stack_start, &thread.stack_end);
    return thread;
}

/* The lists are rings. A thread that moves meanwhile leads the walk to the head of another. */
static bool is_list_head(const struct glibc_layout *layout, uintptr_t link)
{
    return link - layout->thread_lists < GLIBC_THREAD_LIST_COUNT * LIST_HEAD_BYTES;
}

void glibc_visit_threads(const struct word_reader *reader, const struct glibc_layout *layout,
                         glibc_thread_visitor *visit, void *context)
{
    for (unsigned list = 0; layout->thread_lists && list < GLIBC_THREAD_LIST_COUNT; list++) {
        uintptr_t link = word_or_zero(reader, layout->thread_lists + list * LIST_HEAD_BYTES);
        for (size_t i = 0; link && !is_list_head(layout, link) && i < MOST_THREADS; i++) {
            struct glibc_thread thread = read_thread(reader, layout, list, link);
            visit(context, &thread);
            link = word_or_zero(reader, link);
        }
    }
}

uint64_t glibc_heap_bytes(const struct word_reader *reader, uintptr_t address)
{
    enum { ARENA, PREVIOUS_HEAP, USED_BYTES, ACCESSIBLE_BYTES, WORD_COUNT };
    uint64_t header[WORD_COUNT];
    if (!reader->read(reader->context, address, header, WORD_COUNT))
        return 0;
    /* An arena's state follows the header of its first heap. */
    uint64_t arena_offset = header[ARENA] % GLIBC_HEAP_ALIGNMENT;
    bool is_heap = arena_offset >= sizeof header && arena_offset <= LARGEST_HEAP_HEADER_BYTES &&
                   header[PREVIOUS_HEAP] % GLIBC_HEAP_ALIGNMENT == 0 &&
                   (header[PREVIOUS_HEAP] || header[ARENA] == address + arena_offset) &&
                   header[USED_BYTES] && header[USED_BYTES] <= header[ACCESSIBLE_BYTES] &&
                   header[ACCESSIBLE_BYTES] <= GLIBC_HEAP_ALIGNMENT &&
                   header[ACCESSIBLE_BYTES] % SMALLEST_PAGE_BYTES == 0;
    return is_heap ? header[ACCESSIBLE_BYTES] : 0;
}

uint64_t glibc_own_mapping_bytes(const uint64_t header[2], size_t page_bytes)
{
    /* Since glibc 2.43, the chunk's size leaves its header out. */
    uint64_t bytes = header[1] - CHUNK_IS_MAPPED;
    bytes += bytes % page_bytes ? CHUNK_HEADER_BYTES : 0;
    return header[0] == 0 && bytes % page_bytes == 0 ? bytes : 0;
}
