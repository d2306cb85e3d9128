/* Tells memory that keeps growing from a cache that has filled, and from a sawtooth. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct growth_point {
    double seconds; /* Since the process started; ascending. */
    double bytes;
    double floor; /* The least from here on. The functions below fill this in. */
};

struct growth {
    double rate;        /* In bytes a second, or 0. */
    size_t first, last; /* The points between which it was sustained. */
};

/* If the process has exited, the frees of its shutdown are ignored. */
struct growth growth_find(struct growth_point *points, size_t count, bool has_exited);

/* Fills in the floors, and returns the index of the last point that counts. */
size_t growth_find_floors(struct growth_point *points, size_t count, bool has_exited);

static inline double growth_rate(struct growth_point *points, size_t count, bool has_exited)
{
    return growth_find(points, count, has_exited).rate;
}
