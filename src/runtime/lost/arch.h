/* What the scan needs from an architecture:
 *
 * ARCH_RED_ZONE_BYTES       how far below the stack pointer a function may keep data
 * ARCH_SAVED_WORDS          how many words arch_store_saved stores
 * arch_store_saved          stores the registers that a call preserves, but for the frame pointer.
 *                           It names them all as clobbered, so that where it comes first in a
 *                           function, the compiler has put nothing of its own into them.
 * arch_interrupted          what a signal's context says about the thread
 * arch_is_at_system_call    whether readable code makes one here, or has just made one */
#pragma once

#include "runtime/os/atomic.h"
#include "shared/scan/scan.h"

#include <stdbool.h>
#include <sys/ucontext.h>

struct interrupted {
    uintptr_t pc, sp;
    struct scan_range general_registers, vector_registers;
    long result; /* Of the system call, if it was in one. */
};

#if defined(__x86_64__)
#include "runtime/lost/x86_64.h"
#elif defined(__aarch64__)
#include "runtime/lost/aarch64.h"
#endif
