/* Short names for atomic operations on plain fields, such as those of the mapped file. */
#pragma once

#include "runtime/os/arch.h"

#include <stdbool.h>

#define CACHE_LINE_BYTES 64
#define OWN_CACHE_LINE __attribute__((aligned(CACHE_LINE_BYTES)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define LOAD_FLOAT(field)                                                                          \
    ({                                                                                             \
        float loaded;                                                                              \
        __atomic_load(&(field), &loaded, __ATOMIC_RELAXED);                                        \
        loaded;                                                                                    \
    })
#define STORE_FLOAT(field, value) __atomic_store(&(field), &(float){value}, __ATOMIC_RELAXED)
#define LOAD_ACQUIRE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define PUBLISH(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define FETCH_ADD(field, amount) __atomic_fetch_add(&(field), amount, __ATOMIC_ACQ_REL)
#define SET_BITS(field, bits) __atomic_fetch_or(&(field), bits, __ATOMIC_RELAXED)
#define CLEAR_BITS(field, bits) __atomic_fetch_and(&(field), ~(bits), __ATOMIC_RELAXED)
#define EXCHANGE(field, value) __atomic_exchange_n(&(field), value, __ATOMIC_ACQ_REL)
/* On failure, `expected` receives the field's value. */
#define REPLACE(field, expected, desired)                                                          \
    __atomic_compare_exchange_n(&(field), &(expected), desired, false, __ATOMIC_ACQ_REL,           \
                                __ATOMIC_ACQUIRE)

/* Orders this thread's accesses for its own signal handlers. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Points to glibc's __libc_single_threaded once the runtime has found it, and otherwise to 0. */
extern __attribute__((visibility("hidden"))) const char *single_threaded_flag;

/* False also where libc does not tell: with musl, and glibc before 2.32. */
static ALWAYS_INLINE bool is_single_threaded(void)
{
    return *single_threaded_flag;
}

/* For counters that any thread may change. A locked instruction also drains the store buffer, which
 * stops cache misses from overlapping, so a process with one thread goes without. */
static ALWAYS_INLINE int64_t shared_fetch_add(int64_t *counter, int64_t amount)
{
    if (is_single_threaded())
        return arch_local_fetch_add(counter, amount);
    return FETCH_ADD(*counter, amount);
}

/* Adds to two counters that start at a multiple of 16 bytes, and returns what the first held. The
 * second does not change before the first. */
static ALWAYS_INLINE int64_t shared_add_pair(int64_t *pair, int64_t first, int64_t second)
{
#ifdef ARCH_ADDS_PAIRS
    return arch_shared_add_pair(pair, first, second);
#else
    int64_t before = FETCH_ADD(pair[0], first);
    FETCH_ADD(pair[1], second);
    return before;
#endif
}

static ALWAYS_INLINE bool shared_replace(uint64_t *word, uint64_t expected, uint64_t desired)
{
    return arch_shared_replace(word, expected, desired, single_threaded_flag);
}

static ALWAYS_INLINE bool shared_replace_id(uint32_t *id, uint32_t expected, uint32_t desired)
{
    if (is_single_threaded())
        return arch_local_replace_32(id, expected, desired);
    return REPLACE(*id, expected, desired);
}

/* Returns whether value is a new maximum. */
static ALWAYS_INLINE bool shared_raise(int64_t *maximum, int64_t value)
{
    for (int64_t seen; value > (seen = LOAD(*maximum));) {
        if (shared_replace((uint64_t *)maximum, (uint64_t)seen, (uint64_t)value))
            return true;
    }
    return false;
}
