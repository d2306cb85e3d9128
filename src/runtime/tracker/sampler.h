/* Samples by bytes, never by address.
 *
 * Each thread counts down an exponentially distributed number of bytes, and a block of s bytes
 * takes s + 1 from it, so that empty blocks are seen too. The block is therefore sampled with
 *
 *     p = 1 - exp(-(s + 1) / interval)
 *
 * whatever came before it. A sample stands for w = s / p bytes and 1 / p blocks, which makes every
 * sum unbiased, and (1 - p) w^2 is an unbiased estimate of its share of the sum's variance. */
#pragma once

#include "runtime/tracker/state.h"

/* The functions that compute are not inlined, so that the compiler cannot move arithmetic out from
 * between arch_float_enter and arch_float_leave. libm is not linked. */
#define COMPUTES __attribute__((noinline))

static inline uint64_t sampler_random(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* p, for a block of drawn_bytes - 1. Only for a function that COMPUTES. */
double sampler_chance(uint64_t drawn_bytes, uint64_t interval);

struct weight {
    int64_t bytes;
    int64_t blocks; /* In units of 1/FORMAT_ONE_BLOCK. */
    bool is_estimate;
    double bytes_variance, blocks_variance;
};

static ALWAYS_INLINE struct weight weight_of_one(uint64_t bytes)
{
    return (struct weight){.bytes = (int64_t)bytes, .blocks = FORMAT_ONE_BLOCK};
}

/* The same block always gives the same weight, so a free takes away what the allocation added. */
struct weight sampler_weigh(const struct tracker *tracker, const struct block *block);

/* Adds atomically. Call it between arch_float_enter and arch_float_leave. */
void sampler_add_variance(double *sum, double amount);

void sampler_init(struct thread *thread, uint64_t seed);
void sampler_set_interval(struct thread *thread, uint64_t interval);

/* Counts a block, and says whether it is sampled. */
bool sampler_draw(struct thread *thread, uint64_t bytes);

/* Call this when the thread's label or untracked state has changed. */
void sampler_rearm(struct thread *thread);

/* Runs on every allocation: no lock, no atomic write, no call. If it returns false, the block is
 * for the general path, and sampler_undo_skip must be called first. */
static ALWAYS_INLINE bool sampler_skips(size_t bytes)
{
    return arch_count_down(&this_thread.countdown, bytes);
}

/* A signal handler may have counted blocks off in between, and more than there was left. */
static ALWAYS_INLINE void sampler_undo_skip(size_t bytes)
{
    int64_t countdown = (int64_t)(this_thread.countdown + bytes + 1);
    this_thread.countdown = countdown > 0 ? (uint64_t)countdown : 0;
}

/* Counts the bytes off the countdown, unless that would run out within them. */
static ALWAYS_INLINE bool sampler_try_skip(size_t bytes)
{
    if (LIKELY(sampler_skips(bytes)))
        return true;
    sampler_undo_skip(bytes);
    return false;
}
