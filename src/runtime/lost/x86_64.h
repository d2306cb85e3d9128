#pragma once

#include <signal.h>
#include <string.h>

enum { ARCH_RED_ZONE_BYTES = 128, ARCH_SAVED_WORDS = 5 };

static ALWAYS_INLINE void arch_store_saved(uintptr_t words[ARCH_SAVED_WORDS])
{
    __asm__ volatile("movq %%rbx, (%0)\n\t"
                     "movq %%r12, 8(%0)\n\t"
                     "movq %%r13, 16(%0)\n\t"
                     "movq %%r14, 24(%0)\n\t"
                     "movq %%r15, 32(%0)"
                     :
                     : "a"(words)
                     : "rbx", "r12", "r13", "r14", "r15", "memory");
}

/* The kernel notes the size of the wider registers at the end of the legacy area. */
static inline struct scan_range arch_vector_registers(const struct _libc_fpstate *state)
{
    if (!state)
        return (struct scan_range){0, 0};
    const struct _fpx_sw_bytes *note = (const struct _fpx_sw_bytes *)(state + 1) - 1;
    size_t bytes = note->magic1 == FP_XSTATE_MAGIC1 ? note->xstate_size : sizeof *state;
    return (struct scan_range){(uintptr_t)state->_xmm, (uintptr_t)state + bytes};
}

static inline struct interrupted arch_interrupted(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return (struct interrupted){
        .pc = registers[REG_RIP],
        .sp = registers[REG_RSP],
        .general_registers = {(uintptr_t)registers, (uintptr_t)&registers[REG_RIP]},
        .vector_registers = arch_vector_registers(context->uc_mcontext.fpregs),
        .result = registers[REG_RAX],
    };
}

static inline bool arch_is_at_system_call(uintptr_t pc)
{
    static const unsigned char instruction[] = {0x0f, 0x05};
    return memcmp((const void *)pc, instruction, sizeof instruction) == 0 ||
           memcmp((const void *)(pc - sizeof instruction), instruction, sizeof instruction) == 0;
}
