#pragma once

#include <stddef.h>
#include <sys/ucontext.h>

enum { DWARF_FP = 6, DWARF_SP = 7, ARCH_RECORD_ENDS_FRAME = true };

static inline uintptr_t arch_code_address(uintptr_t return_address)
{
    return return_address;
}

/* glibc's trampoline has unwind data, which marks it. */
static inline bool arch_is_signal_return(uintptr_t pc)
{
    (void)pc;
    return false;
}

static inline struct signal_context arch_signal_context(uintptr_t sp)
{
    uintptr_t registers = sp + offsetof(ucontext_t, uc_mcontext.gregs);
    return (struct signal_context){
        .pc = registers + REG_RIP * sizeof(greg_t),
        .sp = registers + REG_RSP * sizeof(greg_t),
        .fp = registers + REG_RBP * sizeof(greg_t),
    };
}
