/* cmocka, with the headers that it needs before it, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* A number below `bound`, from a state that starts as the test's seed. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*state ^ *state >> 32) * 0x9e3779b97f4a7c15U;
    return (uint64_t)((unsigned __int128)mixed * bound >> 64);
}
