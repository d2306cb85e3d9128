#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline void arch_local_add(int64_t *counter, int64_t amount)
{
    __asm__("addq %1, %0" : "+m"(*counter) : "er"(amount) : "cc");
}

static inline void arch_local_subtract(int64_t *counter, int64_t amount)
{
    __asm__("subq %1, %0" : "+m"(*counter) : "er"(amount) : "cc");
}

static inline int64_t arch_local_fetch_add(int64_t *counter, int64_t amount)
{
    __asm__("xaddq %0, %1" : "+r"(amount), "+m"(*counter) : : "cc");
    return amount;
}

static inline bool arch_local_replace(uint64_t *word, uint64_t expected, uint64_t desired)
{
    bool replaced;
    __asm__ volatile("cmpxchgq %3, %1"
                     : "=@ccz"(replaced), "+m"(*word), "+a"(expected)
                     : "r"(desired)
                     : "memory");
    return replaced;
}

static inline bool arch_local_replace_32(uint32_t *word, uint32_t expected, uint32_t desired)
{
    bool replaced;
    __asm__ volatile("cmpxchgl %3, %1"
                     : "=@ccz"(replaced), "+m"(*word), "+a"(expected)
                     : "r"(desired)
                     : "memory");
    return replaced;
}

/* The branch skips only the lock prefix. */
static inline bool arch_shared_replace(uint64_t *word, uint64_t expected, uint64_t desired,
                                       const char *may_be_local)
{
    bool replaced;
    __asm__ volatile("cmpb $0, %4\n\tjne 1f\n\tlock\n1:\tcmpxchgq %3, %1"
                     : "=@ccz"(replaced), "+m"(*word), "+a"(expected)
                     : "r"(desired), "m"(*may_be_local)
                     : "memory");
    return replaced;
}

/* ThreadSanitizer would not see the order that this gives. */
#ifndef __SANITIZE_THREAD__
#define ARCH_ADDS_PAIRS
#endif

static inline int64_t arch_shared_add_pair(int64_t *pair, int64_t first, int64_t second)
{
    int64_t low = __atomic_load_n(&pair[0], __ATOMIC_RELAXED);
    int64_t high = __atomic_load_n(&pair[1], __ATOMIC_RELAXED);
    for (;;) {
        bool replaced;
        __asm__ volatile("lock cmpxchg16b %1"
                         : "=@ccz"(replaced), "+m"(*(int64_t(*)[2])pair), "+a"(low), "+d"(high)
                         : "b"(low + first), "c"(high + second)
                         : "memory");
        if (replaced)
            return low;
    }
}

static inline bool arch_differs(const uintptr_t *word, uintptr_t value)
{
    bool differs;
    __asm__ volatile("cmpq %2, %1" : "=@ccne"(differs) : "m"(*word), "r"(value));
    return differs;
}

static inline bool arch_count_down(uint64_t *counter, uint64_t amount)
{
    bool did_not_wrap;
    __asm__("stc\n\tsbbq %2, %1" : "=@ccnc"(did_not_wrap), "+m"(*counter) : "r"(amount));
    return did_not_wrap;
}

/* For 0, the instruction leaves its target as it is. */
static inline uint64_t arch_highest_bit(uint64_t value)
{
    __asm__("bsrq %0, %0" : "+r"(value) : : "cc");
    return value;
}

static inline bool arch_is_set(const uint8_t *byte)
{
    bool is_set;
    __asm__ volatile("cmpb $0, %1" : "=@ccne"(is_set) : "m"(*byte));
    return is_set;
}

static inline uint64_t arch_float_enter(void)
{
    const uint32_t standard = 0x1f80;
    uint32_t saved;
    __asm__ volatile("stmxcsr %0\n\tldmxcsr %1" : "=m"(saved) : "m"(standard) : "memory");
    return saved;
}

static inline void arch_float_leave(uint64_t state)
{
    const uint32_t saved = (uint32_t)state;
    __asm__ volatile("ldmxcsr %0" : : "m"(saved) : "memory");
}
