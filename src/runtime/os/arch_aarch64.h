#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* No plain instruction changes memory in one step, but relaxed atomics wait for nothing. */
static inline int64_t arch_local_fetch_add(int64_t *counter, int64_t amount)
{
    return __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED);
}

static inline void arch_local_add(int64_t *counter, int64_t amount)
{
    arch_local_fetch_add(counter, amount);
}

static inline void arch_local_subtract(int64_t *counter, int64_t amount)
{
    __atomic_fetch_sub(counter, amount, __ATOMIC_RELAXED);
}

/* The release order is for readers in other processes. On x86-64 every store has it. */
static inline bool arch_local_replace(uint64_t *word, uint64_t expected, uint64_t desired)
{
    return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_RELEASE,
                                       __ATOMIC_RELAXED);
}

static inline bool arch_local_replace_32(uint32_t *word, uint32_t expected, uint32_t desired)
{
    return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_RELEASE,
                                       __ATOMIC_RELAXED);
}

static inline bool arch_shared_replace(uint64_t *word, uint64_t expected, uint64_t desired,
                                       const char *may_be_local)
{
    if (*may_be_local)
        return arch_local_replace(word, expected, desired);
    return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_ACQUIRE);
}

static inline bool arch_differs(const uintptr_t *word, uintptr_t value)
{
    return *word != value;
}

static inline bool arch_count_down(uint64_t *counter, uint64_t amount)
{
    return !__builtin_sub_overflow(*counter, amount + 1, counter);
}

static inline uint64_t arch_highest_bit(uint64_t value)
{
    return 63 ^ (uint64_t)__builtin_clzll(value | 1);
}

static inline bool arch_is_set(const uint8_t *byte)
{
    return __atomic_load_n(byte, __ATOMIC_RELAXED) != 0;
}

static inline uint64_t arch_float_enter(void)
{
    uint64_t control;
    uint64_t status;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr\n\tmsr fpcr, xzr"
                     : "=r"(control), "=r"(status)
                     :
                     : "memory");
    return control << 32 | status;
}

static inline void arch_float_leave(uint64_t state)
{
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1"
                     :
                     : "r"(state >> 32), "r"(state & UINT32_MAX)
                     : "memory");
}
