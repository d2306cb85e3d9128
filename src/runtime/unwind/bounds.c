#include "runtime/unwind/bounds.h"

#include "runtime/os/sys.h"

#include <pthread.h>
#include <sys/auxv.h>

/* No frame is larger; a longer step is taken for a jump to another stack, or for garbage. */
enum { LONGEST_STEP_BYTES = 64 << 20, LONGEST_PROBE_BYTES = 8 << 20 };

void bounds_init(struct stack_bounds *bounds, bool is_first_thread)
{
    /* Both lie above the outermost frame: the kernel's random bytes, and libc's thread record. */
    uintptr_t top = is_first_thread ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
    top -= top % sizeof(uintptr_t);
    *bounds = (struct stack_bounds){.own = {top, top}};
}

/* Probes upward, because a read below the first thread's stack would grow it. */
static bool joins_own_stack(struct stack_bounds *bounds, uintptr_t sp)
{
    if (sp <= bounds->unreadable || bounds->own.start - sp > LONGEST_PROBE_BYTES)
        return false;
    for (uintptr_t page = sys_page_of(sp); page < bounds->own.start; page += sys_page_bytes()) {
        if (!sys_is_readable(page)) {
            bounds->unreadable = page;
            return false;
        }
    }
    bounds->own.start = sys_page_of(sp);
    return true;
}

uintptr_t bounds_search(struct stack_bounds *bounds, uintptr_t sp)
{
    return joins_own_stack(bounds, sp) ? bounds->own.end : sp;
}

bool bounds_allow(const struct stack_bounds *bounds, uintptr_t sp, uintptr_t *end,
                  uintptr_t address)
{
    if (address < sp || address - sp > LONGEST_STEP_BYTES || address % sizeof(uintptr_t) != 0)
        return false;
    if (address + sizeof(uintptr_t) <= *end)
        return true;
    if (*end == bounds->own.end || !sys_is_readable(address))
        return false;
    *end = sys_page_of(address) + sys_page_bytes();
    return true;
}
