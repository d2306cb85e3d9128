#pragma once

#include "runtime/os/sys.h"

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

/* The last instruction must be `pop %rbp`, and not `leave`. Nothing shortly before it may look like
 * a `mov` or an `lea` into rsp. A false alarm only costs a comparison. */
static inline bool arch_epilogue_only_pops(uintptr_t function, uintptr_t end)
{
    enum {
        LONGEST_EPILOGUE_BYTES = 64,
        POP_RBP = 0x5d,
        MOVE_TO_RM = 0x89,
        MOVE = 0x8b,
        LEA = 0x8d
    };
    uintptr_t start =
        end - function > LONGEST_EPILOGUE_BYTES ? end - LONGEST_EPILOGUE_BYTES : function;
    if (!sys_is_readable(sys_page_of(start)) ||
        (sys_page_of(start) != sys_page_of(end - 1) && !sys_is_readable(sys_page_of(end - 1))) ||
        *(const uint8_t *)(end - 1) != POP_RBP)
        return false;
    for (const uint8_t *code = (const uint8_t *)start; (uintptr_t)code + 3 < end; code++) {
        if ((code[0] & 0xf8) != 0x48) /* The prefix of a 64-bit operation. */
            continue;
        bool rm_is_sp = (code[2] & 0xc7) == 0xc4 && !(code[0] & 1);
        bool reg_is_sp = (code[2] & 0x38) == 0x20 && !(code[0] & 4);
        if (code[1] == MOVE_TO_RM ? rm_is_sp : (code[1] == MOVE || code[1] == LEA) && reg_is_sp)
            return false;
    }
    return true;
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
