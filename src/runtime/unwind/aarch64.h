#pragma once

#include "runtime/os/sys.h"

#include <signal.h>
#include <stddef.h>
#include <sys/ucontext.h>

enum { DWARF_FP = 29, DWARF_SP = 31, ARCH_RECORD_ENDS_FRAME = false };

/* XPACLRI, which a processor without pointer authentication takes for a no-op. */
static inline uintptr_t arch_code_address(uintptr_t return_address)
{
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(link));
    return link;
}

/* The kernel's trampoline has no unwind data that leads to the context. It is `mov x8, #139`, the
 * number of rt_sigreturn, and `svc 0`. */
static inline bool arch_is_signal_return(uintptr_t pc)
{
    const uint32_t *code = (const uint32_t *)pc;
    return pc % sizeof *code == 0 && sys_is_readable(pc) && code[0] == 0xd2801168 &&
           code[1] == 0xd4000001;
}

/* GCC bases the CFA on the frame pointer only where the frame does vary. */
static inline bool arch_epilogue_only_pops(uintptr_t function, uintptr_t end)
{
    (void)function, (void)end;
    return false;
}

static inline struct signal_context arch_signal_context(uintptr_t sp)
{
    uintptr_t context = sp + sizeof(siginfo_t);
    return (struct signal_context){
        .pc = context + offsetof(ucontext_t, uc_mcontext.pc),
        .sp = context + offsetof(ucontext_t, uc_mcontext.sp),
        .fp = context + offsetof(ucontext_t, uc_mcontext.regs[29]),
        .link = context + offsetof(ucontext_t, uc_mcontext.regs[30]),
    };
}
