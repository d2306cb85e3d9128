#include "shared/heap/glibc.h"

enum {
    LIST_HEAD_BYTES = 2 * sizeof(uint64_t),
    MOST_THREADS = 1 << 20,
    DESCRIPTOR_TAIL_WORDS = 192,
    LARGEST_STACK_BITS = 36,
    LARGEST_HEAP_HEADER_BYTES = 128,
    SMALLEST_PAGE_BYTES = 4096,
    CHUNK_IS_MAPPED = 2,
};

static uint64_t word_or_zero(const struct word_reader *reader, uintptr_t address)
{
    uint64_t word;
    return reader->read(reader->context, address, &word, 1) ? word : 0;
}

/* No symbol tells where a descriptor keeps the start and the size of its stack. They stand side by
 * side after the keys, and no other pair of words there describes memory around the descriptor. */
static void find_stack(const struct word_reader *reader, const struct glibc_layout *layout,
                       struct glibc_thread *thread)
{
    uint64_t words[DESCRIPTOR_TAIL_WORDS];
    uintptr_t descriptor_end = thread->descriptor + layout->descriptor_bytes;
    if (layout->descriptor_bytes < sizeof words ||
        !reader->read(reader->context, descriptor_end - sizeof words, words, DESCRIPTOR_TAIL_WORDS))
        return;
    for (size_t i = DESCRIPTOR_TAIL_WORDS - 1; i > 0; i--) {
        uint64_t start = words[i - 1], bytes = words[i];
        if (start && start < thread->descriptor && bytes >> LARGEST_STACK_BITS == 0 &&
            start + bytes >= descriptor_end) {
            thread->stack_start = start;
            thread->stack_end = start + bytes;
            return;
        }
    }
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
    find_stack(reader, layout, &thread);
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
    bool is_mapping = header[0] == 0 && header[1] % page_bytes == CHUNK_IS_MAPPED;
    return is_mapping ? header[1] - CHUNK_IS_MAPPED : 0;
}
