/* Bars made of characters, for `top`. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "shared/base/text.h"

struct chart {
    const int64_t *values;
    size_t count;
    int64_t floor, ceiling;
    int height;
    bool has_unicode;
};

/* Line 0 is the lowest. */
void chart_add_line(struct text *text, const struct chart *chart, int line);

/* A chart of one line, from the least of the values to the greatest. */
void chart_add_sparkline(struct text *text, const int64_t *values, size_t count, bool has_unicode);

/* Cuts the time since the start into `count` equal parts, and gives the most that was live in
 * each. Returns the most of all. */
int64_t chart_sample_history(const struct profile *profile, int64_t *values, size_t count);
