#include "runtime/unwind/bounds.h"

#include "runtime/os/sys.h"
#include "shared/heap/glibc.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    /* No frame is larger; a longer step is taken for a jump to another stack, or for garbage. */
    LONGEST_STEP_BYTES = 64 << 20,
    LONGEST_GROWTH_BYTES = 8 << 20,
};

/* One bit for each page that has passed a probe. Pages that are 1 GiB apart share a bit. */
static uint64_t probed_pages[4096];

/* The descriptor's first page is readable, and a later one is probed on entering it. No read spans
 * two pages. */
static bool read_descriptor(void *descriptor, uintptr_t address, uint64_t *words, size_t count)
{
    if (address % BOUNDS_PAGE_BYTES == 0 && address != (uintptr_t)descriptor &&
        !sys_is_readable(address))
        return false;
    memcpy(words, (const void *)address, count * sizeof *words);
    return true;
}

/* pthread_getattr_np would tell the same, but it allocates under a lock, which the thread may hold
 * already. If the stack is not found, the range is empty, and it is treated like a fiber's. */
static struct address_range stack_from_libc(void)
{
    uintptr_t descriptor = (uintptr_t)pthread_self(), start, end;
    const struct word_reader reader = {read_descriptor, (void *)descriptor};
    if (!glibc_find_stack(&reader, descriptor, &start, &end))
        return (struct address_range){0};
    return (struct address_range){start, descriptor};
}

void bounds_init(struct stack_bounds *bounds, bool is_first_thread)
{
    if (!is_first_thread) {
        *bounds = (struct stack_bounds){stack_from_libc(), .growth_limit = UINTPTR_MAX};
        return;
    }
    /* The kernel's random bytes lie above the outermost frame. */
    uintptr_t top = getauxval(AT_RANDOM) & -sizeof(uintptr_t);
    *bounds = (struct stack_bounds){{top, top}, .growth_limit = top - LONGEST_GROWTH_BYTES};
}

/* The kernel keeps a gap below the first thread's stack, so all that adjoins the stack is part of
 * it. Probes upward, because a read below the stack would grow it. */
bool bounds_grow(struct stack_bounds *bounds, uintptr_t sp)
{
    for (uintptr_t page = sys_page_of(sp); page < bounds->own.start; page += sys_page_bytes()) {
        if (!sys_is_readable(page)) {
            bounds->growth_limit = page;
            return false;
        }
    }
    bounds->own.start = sys_page_of(sp);
    if (bounds->own.start > LONGEST_GROWTH_BYTES)
        bounds->growth_limit = bounds->own.start - LONGEST_GROWTH_BYTES;
    return true;
}

static bool allow_on_other_stack(struct stack_reach *reach, uintptr_t sp, uintptr_t address)
{
    uintptr_t page = address / BOUNDS_PAGE_BYTES;
    uint64_t *bits = &probed_pages[page / 64 % (sizeof probed_pages / sizeof *probed_pages)];
    uint64_t bit = 1ULL << page % 64;
    if (address - sp < reach->trusted_bytes && LOAD(*bits) & bit)
        return true;
    if (address - sp > LONGEST_STEP_BYTES || !sys_is_readable(address))
        return false;
    reach->has_probed = true;
    SET_BITS(*bits, bit);
    return true;
}

bool bounds_allow(struct stack_reach *reach, uintptr_t sp, uintptr_t *end, uintptr_t address)
{
    const struct address_range *own = &reach->bounds->own;
    if (address < sp || address % sizeof(uintptr_t) != 0)
        return false;
    if (address < *end)
        return true;
    if (*end == own->end || !allow_on_other_stack(reach, sp, address))
        return false;
    *end = (address | (BOUNDS_PAGE_BYTES - 1)) + 1;
    return true;
}
