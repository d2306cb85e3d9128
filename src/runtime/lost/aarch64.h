#pragma once

#include <signal.h>

enum { ARCH_RED_ZONE_BYTES = 0, ARCH_SAVED_WORDS = 18 };

static ALWAYS_INLINE void arch_store_saved(uintptr_t words[ARCH_SAVED_WORDS])
{
    __asm__ volatile("stp x19, x20, [%0]\n\t"
                     "stp x21, x22, [%0, 16]\n\t"
                     "stp x23, x24, [%0, 32]\n\t"
                     "stp x25, x26, [%0, 48]\n\t"
                     "stp x27, x28, [%0, 64]\n\t"
                     "stp d8, d9, [%0, 80]\n\t"
                     "stp d10, d11, [%0, 96]\n\t"
                     "stp d12, d13, [%0, 112]\n\t"
                     "stp d14, d15, [%0, 128]"
                     :
                     : "r"(words)
                     : "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "d8",
                       "d9", "d10", "d11", "d12", "d13", "d14", "d15", "memory");
}

/* Records for the vector registers follow the general ones, and end in an empty header. */
static inline struct scan_range arch_vector_registers(const mcontext_t *state)
{
    const unsigned char *first = state->__reserved;
    size_t bytes = 0;
    while (bytes < sizeof state->__reserved && ((const struct _aarch64_ctx *)&first[bytes])->size)
        bytes += ((const struct _aarch64_ctx *)&first[bytes])->size;
    return (struct scan_range){(uintptr_t)first, (uintptr_t)first + bytes};
}

static inline struct interrupted arch_interrupted(const ucontext_t *context)
{
    const mcontext_t *state = &context->uc_mcontext;
    return (struct interrupted){
        .pc = state->pc,
        .sp = state->sp,
        .general_registers = {(uintptr_t)state->regs, (uintptr_t)&state->pc},
        .vector_registers = arch_vector_registers(state),
        .result = (long)state->regs[0],
    };
}

static inline bool arch_is_at_system_call(uintptr_t pc)
{
    const uint32_t instruction = 0xd4000001, *code = (const uint32_t *)pc;
    return code[0] == instruction || code[-1] == instruction;
}
