/* What the test programs share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A function that keeps its own frame and name. */
#ifdef __clang__
#define SITE __attribute__((noinline, disable_tail_calls))
#else
#define SITE __attribute__((noipa))
#endif

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            dprintf(2, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                             \
            _exit(42);                                                                             \
        }                                                                                          \
    } while (0)

/* Keeps the compiler from removing an allocation, or turning the call before it into a jump. */
static inline __attribute__((always_inline)) void *keep(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

/* Tells the test that this point was reached, and waits for a line or the end of stdin. */
static inline void checkpoint(void)
{
    char byte;
    REQUIRE(write(1, "ready\n", 6) == 6);
    while (read(0, &byte, 1) == 1 && byte != '\n') {
    }
}
