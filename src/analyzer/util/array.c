#include "analyzer/util/array.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_CAPACITY = 8, SMALLEST_PREFAULT_BYTES = 32 << 10, SMALLEST_HUGE_BYTES = 16 << 20 };

/* Large arrays are indexed at random, and with small pages nearly every access would miss the TLB.
 */
static void *with_huge_pages(void *items, size_t bytes)
{
    size_t lead = (uintptr_t)items % (size_t)getpagesize();
    if (items && bytes >= SMALLEST_HUGE_BYTES)
        madvise((char *)items - lead, lead + malloc_usable_size(items), MADV_HUGEPAGE);
    return items;
}

void *array_allocate(size_t count, size_t item_bytes)
{
    return with_huge_pages(calloc(count ? count : 1, item_bytes), count * item_bytes);
}

void array_prefault(void *items, size_t bytes)
{
    size_t lead = (uintptr_t)items % (size_t)getpagesize();
    if (bytes >= SMALLEST_PREFAULT_BYTES)
        madvise((char *)items - lead, lead + bytes, MADV_POPULATE_WRITE);
}

bool array_reserve(void *items, size_t *capacity, size_t total, size_t item_bytes)
{
    if (total <= *capacity)
        return true;
    size_t doubled = *capacity ? *capacity * 2 : FIRST_CAPACITY;
    size_t wanted = total > doubled ? total : doubled;
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = with_huge_pages(reallocarray(memory, wanted, item_bytes), wanted * item_bytes);
    if (!memory)
        return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = wanted;
    return true;
}

void *array_extend(void *items, size_t *count, size_t *capacity, size_t added, size_t item_bytes)
{
    size_t total;
    if (__builtin_add_overflow(*count, added, &total) ||
        !array_reserve(items, capacity, total, item_bytes))
        return NULL;
    char *memory;
    memcpy(&memory, items, sizeof memory);
    void *first = memset(memory + *count * item_bytes, 0, added * item_bytes);
    *count = total;
    return first;
}
