/* All tests look at the *floor*: for each point, the least memory that was live between that point
 * and the end. Memory that is freed again never raises the floor, whereas a leak keeps raising it.
 */
#include "analyzer/analysis/build/growth.h"

#include <math.h>

enum { PARTS = 4 };

/* Growth must have lasted for this share of the run, or for this long. */
#define LEAST_SHARE_OF_RUN 0.125
#define LONG_ENOUGH_SECONDS 60.0
#define WINDOW_SHRINKS_BY 0.75
#define TEARDOWN_SHARE_OF_RUN 0.1

struct history {
    const struct growth_point *points;
    size_t last;
    double least_seconds;
};

static size_t last_before_teardown(const struct growth_point *points, size_t last)
{
    double teardown_from = points[last].seconds * (1 - TEARDOWN_SHARE_OF_RUN);
    size_t highest = last;
    for (size_t i = last; i > 0 && points[i].seconds >= teardown_from; i--)
        if (points[i - 1].bytes > points[highest].bytes)
            highest = i - 1;
    return highest;
}

/* The latest point that is not after the time, or else the first. */
static size_t point_at(const struct history *history, double seconds)
{
    size_t low = 0, high = history->last + 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(history->points[middle].seconds <= seconds ? &low : &high) = middle;
    }
    return low;
}

/* The median rate of the window's parts, or 0 if any part grew by less than a quarter of that. */
static double steady_rate(const struct history *history, size_t first)
{
    const struct growth_point *from = &history->points[first];
    double start = from->seconds;
    double span = history->points[history->last].seconds - start;
    double sum = 0, slowest = INFINITY, fastest = 0;
    for (int part = 1; part <= PARTS; part++) {
        size_t end = part == PARTS ? history->last : point_at(history, start + span * part / PARTS);
        const struct growth_point *to = &history->points[end];
        if (to->seconds <= from->seconds)
            return 0;
        double rate = (to->floor - from->floor) / (to->seconds - from->seconds);
        sum += rate;
        slowest = fmin(slowest, rate);
        fastest = fmax(fastest, rate);
        from = to;
    }
    double median = (sum - slowest - fastest) / (PARTS - 2);
    return slowest >= median / 4 ? median : 0;
}

/* Whether the floor has now been flat for much longer than it ever was within the window. */
static bool has_stopped(const struct history *history, size_t first)
{
    const struct growth_point *points = history->points;
    double longest_pause = 0;
    double last_rise = points[first].seconds;
    for (size_t i = first + 1; i <= history->last; i++) {
        if (points[i].floor > points[i - 1].floor) {
            longest_pause = fmax(longest_pause, points[i].seconds - last_rise);
            last_rise = points[i].seconds;
        }
    }
    double now = points[history->last].seconds;
    return now - last_rise > fmax(3 * longest_pause, (now - points[first].seconds) / 10);
}

/* Whether the figure merely climbs back to where it has been before. What happened during the first
 * third of the run counts as start-up. */
static bool regains_earlier_level(const struct history *history, size_t first, double rise)
{
    const struct growth_point *points = history->points;
    double earlier_high = 0, high = 0;
    for (size_t i = 0; i <= history->last; i++) {
        if (i >= first)
            high = fmax(high, points[i].bytes);
        else if (points[i].seconds >= points[history->last].seconds / 3)
            earlier_high = fmax(earlier_high, points[i].bytes);
    }
    return high - earlier_high < rise / 2;
}

/* Whether the figure swings so much that it may have wandered up by chance. Short swings that keep
 * returning to the floor need a smaller rise to count as growth than long swings do. */
static bool is_wandering(const struct history *history, size_t first, double rise)
{
    const struct growth_point *points = history->points;
    double deepest_fall = 0, longest_swing = 0;
    double last_on_floor = points[first].seconds;
    for (size_t i = first; i <= history->last; i++) {
        deepest_fall = fmax(deepest_fall, points[i].bytes - points[i].floor);
        if (points[i].bytes > points[i].floor)
            longest_swing = fmax(longest_swing, points[i].seconds - last_on_floor);
        else
            last_on_floor = points[i].seconds;
    }
    bool swings_fast = longest_swing < (points[history->last].seconds - points[first].seconds) / 8;
    return rise < deepest_fall * (swings_fast ? 0.75 : 4);
}

static bool is_swing(const struct history *history, size_t first, double rate)
{
    double rise = rate * (history->points[history->last].seconds - history->points[first].seconds);
    return regains_earlier_level(history, first, rise) || is_wandering(history, first, rise);
}

/* Takes the longest window up to the present in which growth is steady. */
static struct growth linear_growth(const struct history *history)
{
    double now = history->points[history->last].seconds;
    double span = now - history->points[0].seconds;
    while (span >= history->least_seconds) {
        size_t first = point_at(history, now - span);
        double rate = steady_rate(history, first);
        if (rate > 0 && !has_stopped(history, first) && !is_swing(history, first, rate))
            return (struct growth){rate, first, history->last};
        span *= WINDOW_SHRINKS_BY;
    }
    return (struct growth){0};
}

static bool is_about_double(double later, double earlier)
{
    return later >= 1.3 * earlier && later <= 3 * earlier;
}

/* A vector that keeps growing shows as ever larger steps after ever longer pauses. It is still
 * growing if the next step is not overdue. */
static struct growth doubling_growth(const struct history *history)
{
    enum { STEPS = 4 };
    const struct growth_point *points = history->points;
    double seconds[STEPS], bytes[STEPS]; /* The latest first. */
    size_t count = 0;
    for (size_t i = history->last; i > 0 && count < STEPS; i--) {
        if (points[i].floor > points[i - 1].floor) {
            seconds[count] = points[i].seconds;
            bytes[count++] = points[i].floor - points[i - 1].floor;
        }
    }
    if (count < STEPS)
        return (struct growth){0};
    for (size_t i = 0; i + 2 < STEPS; i++)
        if (!is_about_double(bytes[i], bytes[i + 1]) ||
            !is_about_double(seconds[i] - seconds[i + 1], seconds[i + 1] - seconds[i + 2]))
            return (struct growth){0};
    double pause = seconds[0] - seconds[1];
    double waited = points[history->last].seconds - seconds[0];
    double rate = bytes[1] / pause; /* The capacity of the previous step was filled in this time. */
    bool is_due_later = waited <= pause * bytes[0] / bytes[1];
    size_t first = point_at(history, seconds[STEPS - 1]);
    bool grows = pause >= history->least_seconds && is_due_later && !is_swing(history, first, rate);
    return (struct growth){grows ? rate : 0, first, history->last};
}

size_t growth_find_floors(struct growth_point *points, size_t count, bool has_exited)
{
    size_t last = has_exited ? last_before_teardown(points, count - 1) : count - 1;
    points[last].floor = points[last].bytes;
    for (size_t i = last; i > 0; i--)
        points[i - 1].floor = fmin(points[i - 1].bytes, points[i].floor);
    return last;
}

struct growth growth_find(struct growth_point *points, size_t count, bool has_exited)
{
    if (count <= PARTS)
        return (struct growth){0};
    size_t last = growth_find_floors(points, count, has_exited);
    double least_seconds = fmin(points[last].seconds * LEAST_SHARE_OF_RUN, LONG_ENOUGH_SECONDS);
    if (!last || least_seconds <= 0 || points[last].floor == points[0].floor)
        return (struct growth){0};
    struct history history = {points, last, least_seconds};
    struct growth growth = linear_growth(&history);
    return growth.rate > 0 ? growth : doubling_growth(&history);
}
