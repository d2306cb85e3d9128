/* What unwinding needs from an architecture:
 *
 * - DWARF_SP and DWARF_FP are the DWARF numbers of the stack and frame pointers.
 * - ARCH_RECORD_ENDS_FRAME says whether the saved frame pointer and return address adjoin the
 *   caller's frame.
 * - arch_code_address takes any signature off a saved return address.
 * - arch_is_signal_return says whether a return address is the kernel's signal trampoline.
 * - arch_epilogue_only_pops says whether the epilogue that ends at an address certainly does
 * without setting the stack pointer from another register.
 * - arch_signal_context finds the interrupted registers from the trampoline's stack pointer. */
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
