/* Counts the runtime's writes to cache lines that another thread has used too: the writes that
 * would pull a line from another core, however many cores there were.
 *
 * It stands in for ThreadSanitizer's library, whose instrumentation reports every access of a
 * runtime compiled with -fsanitize=thread. It prints the count to stderr at exit. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { LINE_BYTES = 64, TABLE_BITS = 23, SEVERAL_THREADS = -1 };

static struct line {
    uintptr_t number;
    int thread;
} lines[1 << TABLE_BITS];
static int thread_count;
static long shared_writes;
static __thread __attribute__((tls_model("initial-exec"))) int own_number;

static struct line *line_at(const volatile void *address)
{
    uintptr_t number = (uintptr_t)address / LINE_BYTES;
    for (uint64_t i = number * 0x9e3779b97f4a7c15 >> (64 - TABLE_BITS);; i++) {
        struct line *line = &lines[i % (1 << TABLE_BITS)];
        if (line->number == number || __sync_bool_compare_and_swap(&line->number, 0, number) ||
            line->number == number)
            return line;
    }
}

static void note(const volatile void *address, bool is_write)
{
    if (!own_number)
        own_number = __sync_add_and_fetch(&thread_count, 1);
    struct line *line = line_at(address);
    if (line->thread != own_number && line->thread != SEVERAL_THREADS &&
        !__sync_bool_compare_and_swap(&line->thread, 0, own_number))
        line->thread = SEVERAL_THREADS;
    if (is_write && line->thread == SEVERAL_THREADS)
        __sync_add_and_fetch(&shared_writes, 1);
}

__attribute__((destructor)) static void print_count(void)
{
    dprintf(2, "shared writes: %ld\n", shared_writes);
}

/* The compiler passes further arguments to some of these, which they do not need. */
#define NOTHING(name)                                                                              \
    void __tsan_##name(void) {}
#define ACCESS(name, is_write)                                                                     \
    void __tsan_##name(void *address)                                                              \
    {                                                                                              \
        note(address, is_write);                                                                   \
    }
#define ACCESSES(size) ACCESS(read##size, false) ACCESS(write##size, true)
#define CHANGE(bits, name, builtin)                                                                \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t *address, uint##bits##_t value)     \
    {                                                                                              \
        note(address, true);                                                                       \
        return builtin(address, value, __ATOMIC_SEQ_CST);                                          \
    }
#define ATOMICS(bits)                                                                              \
    uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t *address)                       \
    {                                                                                              \
        note(address, false);                                                                      \
        return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                         \
    }                                                                                              \
    bool __tsan_atomic##bits##_compare_exchange_strong(                                            \
        uint##bits##_t *address, uint##bits##_t *expected, uint##bits##_t desired)                 \
    {                                                                                              \
        note(address, true);                                                                       \
        return __atomic_compare_exchange_n(address, expected, desired, false, __ATOMIC_SEQ_CST,    \
                                           __ATOMIC_SEQ_CST);                                      \
    }                                                                                              \
    CHANGE(bits, store, __atomic_exchange_n)                                                       \
    CHANGE(bits, exchange, __atomic_exchange_n)                                                    \
    CHANGE(bits, fetch_add, __atomic_fetch_add)                                                    \
    CHANGE(bits, fetch_sub, __atomic_fetch_sub)                                                    \
    CHANGE(bits, fetch_or, __atomic_fetch_or)                                                      \
    CHANGE(bits, fetch_and, __atomic_fetch_and)

NOTHING(init)
NOTHING(atomic_signal_fence)
NOTHING(atomic_thread_fence)
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
ACCESSES(_range)
ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)
