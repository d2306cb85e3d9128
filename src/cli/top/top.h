/* What the parts of `top` share. */
#pragma once

#include "cli/reporting/reporting.h"
#include "cli/top/top_frame.h"

#include <stdio.h>

struct top {
    struct inputs inputs;
    struct reporting_filters filters;
    struct top_frame frame;
    enum top_column sort;
    uint64_t interval_ns;
    size_t row_limit; /* Of text and JSON. 0: all */
};

/* Reads the next frame and sorts it. */
int top_advance(struct top *top, struct error *error);

void top_write_text(FILE *out, const struct top *top);
void top_write_json(FILE *out, const struct top *top);

/* Shows frames until the user quits. False if the terminal is not up to it. */
bool top_interact(struct top *top);
