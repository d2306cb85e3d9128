/* Tells memory that keeps growing from a cache that has filled, and from a sawtooth. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct growth_point {
    double seconds; /* Since the process started; ascending. */
    double bytes;
    double floor; /* growth_rate() fills this in. */
};

/* The sustained rate in bytes a second, or 0. If the process has exited, the frees of its shutdown
 * are ignored. */
double growth_rate(struct growth_point *points, size_t count, bool has_exited);
