#include "../unit.h"

#include "analyzer/analysis/build/growth.h"

#include <math.h>

enum { POINTS = 256, SEEDS = 200, STEP = 16384 };

#define MEGA 1e6

typedef double shape(double seconds, uint64_t *random);

/* Ten seconds, at uneven intervals, in the steps that a profile records. */
static double rate_of(shape *bytes_at, uint64_t seed, bool has_exited)
{
    struct growth_point points[POINTS];
    for (int i = 0; i < POINTS; i++) {
        double seconds = 10 * (i + (double)random_below(&seed, 100) / 100) / POINTS;
        points[i] = (struct growth_point){.seconds = seconds,
                                          .bytes = floor(bytes_at(seconds, &seed) / STEP) * STEP};
    }
    return growth_rate(points, POINTS, has_exited);
}

#define SHAPE(name, ...)                                                                           \
    static double name(double t, uint64_t *random)                                                 \
    {                                                                                              \
        (void)t, (void)random;                                                                     \
        return __VA_ARGS__;                                                                        \
    }

SHAPE(leak, t *MEGA)
SHAPE(leak_on_cache, 500 * MEGA + t * MEGA)
SHAPE(leak_after_spike, (t > 1 && t < 2 ? 900 * MEGA : 0) + t * MEGA)
SHAPE(late_leak, fmax(t - 7, 0) * MEGA)
SHAPE(leak_in_bursts, floor(t * 2) * MEGA / 2)
SHAPE(leak_under_sawtooth, (t + 5 * fmod(t * 2, 1)) * MEGA)
SHAPE(leak_under_noise, t *MEGA + (double)random_below(random, 1000000))
SHAPE(doubling_vector, exp2(ceil(log2(t *MEGA + 1))))
SHAPE(freed_on_the_way_out, t < 9.8 ? t * MEGA : 0)

SHAPE(steady, 32 * MEGA)
SHAPE(filled_early, fmin(t, 1) * 32 * MEGA)
SHAPE(filled_slowly, fmin(t, 8) * 4 * MEGA)
SHAPE(filled_late, fmax(fmin(t - 8, 0.3), 0) * 100 * MEGA)
SHAPE(filling_at_the_last_moment, fmax(t - 9.7, 0) * 100 * MEGA)
SHAPE(filled_by_doubling, exp2(ceil(log2(fmin(t, 3) * MEGA + 1))))
SHAPE(noise, (double)random_below(random, 50000000))
SHAPE(shrinking, (10 - t) * MEGA)

static void leaks_are_found_at_their_rate(void **state)
{
    (void)state;
    shape *const leaks[] = {leak,           leak_on_cache,       leak_after_spike, late_leak,
                            leak_in_bursts, leak_under_sawtooth, leak_under_noise, doubling_vector};
    for (size_t i = 0; i < sizeof leaks / sizeof *leaks; i++)
        for (uint64_t seed = 0; seed < SEEDS; seed++)
            if (fabs(rate_of(leaks[i], seed, seed % 2) / MEGA - 1) > 0.25)
                fail_msg("leak %zu, seed %d: %f", i, (int)seed, rate_of(leaks[i], seed, seed % 2));
}

static void what_has_stopped_growing_is_no_leak(void **state)
{
    (void)state;
    shape *const others[] = {steady,
                             filled_early,
                             filled_slowly,
                             filled_late,
                             filling_at_the_last_moment,
                             filled_by_doubling,
                             noise,
                             shrinking};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        for (uint64_t seed = 0; seed < SEEDS; seed++)
            if (rate_of(others[i], seed, seed % 2) != 0)
                fail_msg("shape %zu, seed %d", i, (int)seed);
}

static double period;
SHAPE(sawtooth, fmod(t / period, 1) * 50 * MEGA)

static void a_sawtooth_of_any_period_is_no_leak(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 2000; seed++) {
        period = 0.01 * pow(800, (double)seed / 2000);
        if (rate_of(sawtooth, seed, seed % 2) != 0)
            fail_msg("period %f", period);
    }
}

/* Twenty samples on average, each freed after a random time of three seconds on average. */
static void a_pool_that_wanders_is_rarely_a_leak(void **state)
{
    (void)state;
    int alarms = 0;
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        struct growth_point points[POINTS];
        int samples = 20;
        for (int i = 0; i < POINTS; i++) {
            for (int live = samples; live > 0; live--)
                samples -= random_below(&seed, 77) == 0;
            for (int chance = 0; chance < 20; chance++)
                samples += random_below(&seed, 77) == 0;
            points[i] =
                (struct growth_point){.seconds = 10.0 * i / POINTS, .bytes = samples * MEGA};
        }
        alarms += growth_rate(points, POINTS, false) > 0;
    }
    assert_in_range(alarms, 0, 15);
}

static void teardown_counts_only_at_an_exit(void **state)
{
    (void)state;
    assert_float_equal(rate_of(freed_on_the_way_out, 1, true), MEGA, MEGA / 20);
    assert_true(rate_of(freed_on_the_way_out, 1, false) == 0);
}

static void an_idle_process_soon_stops_growing(void **state)
{
    (void)state;
    struct growth_point points[101];
    for (int i = 0; i < 100; i++)
        points[i] = (struct growth_point){.seconds = i / 10.0, .bytes = i * MEGA / 10};
    points[100] = (struct growth_point){.seconds = 10.5, .bytes = points[99].bytes};
    assert_float_equal(growth_rate(points, 101, false), MEGA, 1);
    points[100].seconds = 12;
    assert_true(growth_rate(points, 101, false) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaks_are_found_at_their_rate),
        cmocka_unit_test(what_has_stopped_growing_is_no_leak),
        cmocka_unit_test(a_sawtooth_of_any_period_is_no_leak),
        cmocka_unit_test(a_pool_that_wanders_is_rarely_a_leak),
        cmocka_unit_test(teardown_counts_only_at_an_exit),
        cmocka_unit_test(an_idle_process_soon_stops_growing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
