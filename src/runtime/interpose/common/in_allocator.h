/* Marks a thread while an allocator works for it. */
#pragma once

#include "runtime/tracker/state.h"

/* Runs a call to the allocator, which must not throw. If the allocator may call wrapped functions
 * itself, the thread is marked meanwhile, so that those calls are passed on unrecorded. The fast
 * paths do not look at the mark, so an empty countdown keeps those calls off them. */
#define IN_ALLOCATOR(may_reenter, statement)                                                       \
    do {                                                                                           \
        if (!(may_reenter) || this_thread.is_in_allocator) {                                       \
            statement;                                                                             \
            break;                                                                                 \
        }                                                                                          \
        this_thread.is_in_allocator = true;                                                        \
        SIGNAL_FENCE();                                                                            \
        uint64_t countdown = this_thread.countdown;                                                \
        this_thread.countdown = 0;                                                                 \
        statement;                                                                                 \
        this_thread.countdown = countdown;                                                         \
        SIGNAL_FENCE();                                                                            \
        this_thread.is_in_allocator = false;                                                       \
    } while (0)
