/* What unwinding needs from an architecture:
 *
 * DWARF_SP, DWARF_FP      the DWARF numbers of the stack and frame pointers
 * ARCH_RECORD_ENDS_FRAME  whether the saved frame pointer and return address adjoin the caller's
 * frame arch_code_address       a saved return address, without any signature arch_is_signal_return
 * whether a return address is the kernel's signal trampoline arch_signal_context     where the
 * interrupted registers are, given the trampoline's stack pointer
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Addresses of saved registers. */
struct signal_context {
    uintptr_t pc, sp, fp;
    uintptr_t link; /* 0 where a call pushes its return address. */
};

#if defined(__x86_64__)
#include "runtime/unwind/x86_64.h"
#elif defined(__aarch64__)
#include "runtime/unwind/aarch64.h"
#endif
