/* What the runtime needs from the processor, apart from unwinding. Each architecture defines:
 *
 * - arch_syscall makes a system call, returns -errno and leaves errno alone.
 * - arch_local_* change memory in a step that a signal handler cannot split, though another
 *   thread can.
 * - arch_shared_replace is a compare-and-swap, which may be a local one if a byte says so.
 * - arch_shared_add_pair is shared_add_pair in one locked instruction, where ARCH_ADDS_PAIRS is
 *   defined.
 * - arch_differs compares a word in memory with a value, if possible without loading it.
 * - arch_count_down subtracts amount + 1, and returns false if that wrapped.
 * - arch_highest_bit gives the number of a word's highest set bit, or 0 if it has none.
 * - arch_is_set is a relaxed load of a byte, compared with 0.
 * - arch_float_enter switches to the default floating-point state, and returns the host's.
 * - arch_float_leave puts the host's back, so that it sees no flag and no trap of ours. */
#pragma once

#if defined(__x86_64__)
#include "runtime/os/arch_x86_64.h"
#elif defined(__aarch64__)
#include "runtime/os/arch_aarch64.h"
#else
#error "heaptally does not support this architecture"
#endif
