/* Recognizes glibc's thread stacks and malloc's mappings, in this process or in another.
 *
 * These layouts are private to glibc. So each is checked as it is read, and memory that does not
 * fit is left unrecognized. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct word_reader {
    /* False if the words cannot be read. */
    bool (*read)(void *context, uintptr_t address, uint64_t *words, size_t count);
    void *context;
};

/* From the symbols that glibc exports for debuggers. */
struct glibc_layout {
    uint64_t thread_lists; /* 0: unknown. */
    uint64_t descriptor_bytes;
    uint64_t link_offset, tid_offset, tls_vector_offset;
};

enum glibc_thread_list {
    GLIBC_THREADS_ON_OWN_STACKS,
    GLIBC_THREADS_ON_GIVEN_STACKS, /* The first thread is among these. */
    GLIBC_THREADS_CACHED,          /* Ended threads, whose stacks are kept for reuse. */
    GLIBC_THREAD_LIST_COUNT,
};

struct glibc_thread {
    enum glibc_thread_list list;
    uint32_t tid;
    uintptr_t descriptor; /* Its pthread_t. */
    uintptr_t tls_vector; /* Points to the thread-local data that was allocated on demand. */
    /* With the descriptor and the static thread-local data. Both 0 for the first thread. */
    uintptr_t stack_start, stack_end;
};

/* The block that holds a thread's stack, guard and descriptor. This works for musl too. False for
 * the first thread, whose stack is the kernel's. */
bool glibc_find_stack(const struct word_reader *reader, uintptr_t descriptor, uintptr_t *start,
                      uintptr_t *end);

typedef void glibc_thread_visitor(void *context, const struct glibc_thread *thread);

/* A thread that is being made or joined may be missed, or seen twice. */
void glibc_visit_threads(const struct word_reader *reader, const struct glibc_layout *layout,
                         glibc_thread_visitor *visit, void *context);

/* Each arena but the first consists of heaps, which start at multiples of this. */
enum { GLIBC_HEAP_ALIGNMENT = 64 << 20 };

/* The accessible size of the heap that starts here; 0 if none does. */
uint64_t glibc_heap_bytes(const struct word_reader *reader, uintptr_t address);

/* A large block has a mapping of its own. Gives its size if a page that starts with these two words
 * is the first of one, and else 0. */
uint64_t glibc_own_mapping_bytes(const uint64_t header[2], size_t page_bytes);
