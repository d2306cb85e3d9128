/* The resident pages of another process at one moment, each with the use that it is put to. */
#pragma once

#include "analyzer/process/procfs/peer_memory.h"
#include "analyzer/util/array.h"

enum page_owner {
    PAGE_ANONYMOUS,
    PAGE_FILE,
    PAGE_STACK,
    PAGE_HEAPTALLY,
    PAGE_ALLOCATOR,  /* The allocator's, with no live block found on it. */
    PAGE_WITH_BLOCK, /* The allocator's, with a live block on it. */
    PAGE_OWNER_COUNT,
};

/* Adjacent resident pages of one mapping. */
struct page_run {
    uintptr_t start, end;
    uintptr_t mapping_end;
    size_t first_page; /* In owners. */
    uint32_t file;     /* An index in files, plus one. 0: none. */
};

struct residency {
    size_t page_bytes;
    ARRAY(struct page_run) runs; /* Sorted. */
    ARRAY(uint8_t) owners;       /* enum page_owner */
    ARRAY(char *) files;         /* A path may occur more than once. */
    int64_t kernel_bytes, swapped_bytes, lazy_free_bytes;
};

/* Each page gets the owner that the kernel's name for its mapping suggests. The file with this
 * inode is heaptally's. Free the result even after a failure. */
int residency_read(struct residency *residency, pid_t pid, const struct peer_memory *peer,
                   uint64_t profile_inode, struct error *error);
void residency_free(struct residency *residency);

/* How much of a range is resident. */
uint64_t residency_bytes_in(const struct residency *residency, uintptr_t start, uintptr_t end);
/* The same, and it gives each of those pages to the owner. */
uint64_t residency_assign(struct residency *residency, uintptr_t start, uintptr_t end,
                          enum page_owner owner);

/* `page` is an index in `owners`, and `bytes` is how much of that page the range covers. */
typedef void page_visitor(void *context, size_t page, size_t bytes);
/* Visits the resident pages of a range. */
void residency_visit(const struct residency *residency, uintptr_t start, uintptr_t end,
                     page_visitor *visit, void *context);

static inline enum page_owner residency_owner(const struct residency *residency,
                                              const struct page_run *run, uintptr_t address)
{
    return residency->owners
        .items[run->first_page + (address - run->start) / residency->page_bytes];
}
