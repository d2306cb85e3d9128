/* A walk of the stack is decided by the few words that it reads: return addresses and saved frame
 * pointers. So a list of those words can confirm a stack that was walked before, in a small part of
 * the time of a walk: the loads do not depend on each other, and need no unwind rule.
 *
 * A list is in the order of the walk, and is only followed up to the first word that differs. It
 * therefore reads nothing that a new walk would not read, whatever became of the old stack. */
#pragma once

#include "runtime/os/atomic.h"

struct word_check {
    const uintptr_t *address;
    uintptr_t value;
};

/* Holds 0. A check of this word for another value always fails, as the last of every list does. */
extern __attribute__((visibility("hidden"))) const uintptr_t check_zero;

static ALWAYS_INLINE const struct word_check *check_first_failing(const struct word_check *check)
{
    for (;; check += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            if (UNLIKELY(arch_differs(check[i].address, check[i].value)))
                return check + i;
        }
    }
}
