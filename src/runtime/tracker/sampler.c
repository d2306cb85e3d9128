#include "runtime/tracker/sampler.h"

/* A thread takes the general path at least this often, which lets the history tick. */
enum { LONGEST_COUNTDOWN_BYTES = 1 << 20 };
_Static_assert((int)LONGEST_COUNTDOWN_BYTES <= BLOCK_ENTRY_MAX_BYTES, "sizes must fit an entry");

/* ln(x) = 2 atanh((x - 1) / (x + 1)), for x from 1 to 2. */
static double logarithm_near_one(double x)
{
    double z = (x - 1) / (x + 1);
    double sum = 0;
    for (int n = 21; n > 0; n -= 2)
        sum = sum * z * z + 1.0 / n;
    return 2 * z * sum;
}

static COMPUTES void draw_distance(struct thread *thread, uint64_t *bytes)
{
    const double ln2 = 0.6931471805599453;
    uint64_t uniform = sampler_random(&thread->random) | 1;
    int zeros = __builtin_clzll(uniform);
    double mantissa = (double)(int64_t)(uniform << zeros >> 11) * 0x1p-52;
    double exponential = (zeros + 1) * ln2 - logarithm_near_one(mantissa);
    *bytes = (uint64_t)(int64_t)(exponential * (double)(int64_t)thread->interval);
}

/* 1 - exp(-x), accurate for tiny x too: by its series for x / 2^n, then doubled n times. */
static double probability(double x)
{
    if (x > 40)
        return 1;
    int halvings = 0;
    for (; x > 0x1p-6; halvings++)
        x *= 0.5;
    double p = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5 * (1 - x / 6)))));
    for (; halvings > 0; halvings--)
        p *= 2 - p;
    return p;
}

double sampler_chance(uint64_t drawn_bytes, uint64_t interval)
{
    return probability((double)drawn_bytes / (double)interval);
}

static int64_t round_weight(double weight)
{
    return (int64_t)(weight < 0x1p60 ? weight + 0.5 : 0x1p60);
}

static COMPUTES void weigh(uint64_t interval, const struct block *block, struct weight *weight)
{
    double p = sampler_chance(block_drawn_bytes(block), interval);
    double blocks = 1 / p;
    double bytes = (double)block->bytes * blocks;
    *weight = (struct weight){.bytes = round_weight(bytes),
                              .blocks = round_weight(blocks * FORMAT_ONE_BLOCK),
                              .is_estimate = true,
                              .bytes_variance = (1 - p) * bytes * bytes,
                              .blocks_variance = (1 - p) * blocks * blocks};
}

struct weight sampler_weigh(const struct tracker *tracker, const struct block *block)
{
    struct weight weight = weight_of_one(block->bytes);
    if (block_drawn_bytes(block)) {
        uint64_t host_state = arch_float_enter();
        weigh(tracker->options.interval, block, &weight);
        arch_float_leave(host_state);
    }
    return weight;
}

COMPUTES void sampler_add_variance(double *sum, double amount)
{
    double seen;
    double changed;
    __atomic_load(sum, &seen, __ATOMIC_RELAXED);
    do {
        changed = seen + amount;
    } while (!__atomic_compare_exchange(sum, &seen, &changed, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
}

static uint64_t next_distance(struct thread *thread)
{
    uint64_t bytes;
    uint64_t host_state = arch_float_enter();
    draw_distance(thread, &bytes);
    arch_float_leave(host_state);
    return bytes;
}

static uint64_t longest_countdown(const struct thread *thread)
{
    const heaptally_options *options = &thread->tracker->options;
    if (this_thread.untracked || (thread->label && options->mode != HEAPTALLY_MODE_SAMPLE))
        return 0;
    if (options->mode == HEAPTALLY_MODE_EXACT)
        return LONGEST_COUNTDOWN_BYTES / 4;
    if (options->always_above && options->always_above < LONGEST_COUNTDOWN_BYTES)
        return options->always_above;
    return LONGEST_COUNTDOWN_BYTES;
}

static void set_distance(struct thread *thread, uint64_t bytes)
{
    uint64_t longest = longest_countdown(thread);
    this_thread.countdown = bytes < longest ? bytes : longest;
    thread->countdown_at_set = this_thread.countdown;
    thread->deferred_bytes = bytes - this_thread.countdown;
}

/* A signal handler may find a countdown that the interrupted code has yet to restore. */
static uint64_t distance_of(const struct thread *thread)
{
    uint64_t countdown = this_thread.countdown;
    return thread->deferred_bytes + (countdown <= LONGEST_COUNTDOWN_BYTES ? countdown : 0);
}

void sampler_init(struct thread *thread, uint64_t seed)
{
    thread->random = sampler_random(&seed);
    set_distance(thread, next_distance(thread));
}

bool sampler_draw(struct thread *thread, uint64_t bytes)
{
    uint64_t distance = distance_of(thread);
    bool is_sampled = bytes >= distance;
    set_distance(thread, is_sampled ? next_distance(thread) : distance - bytes - 1);
    return is_sampled;
}

/* The distance has no memory, so it may be drawn anew at any time. */
void sampler_set_interval(struct thread *thread, uint64_t interval)
{
    if (interval == thread->interval)
        return;
    thread->interval = interval;
    set_distance(thread, next_distance(thread));
}

void sampler_rearm(struct thread *thread)
{
    if (thread->tracker->options.mode == HEAPTALLY_MODE_SAMPLE &&
        this_thread.countdown != thread->countdown_at_set)
        this_thread.last_block = 0;
    set_distance(thread, distance_of(thread));
}
