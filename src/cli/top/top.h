/* cli/top takes the readings of `heaptally top`, called frames, and shows them on a screen, as text
 * or as JSON. It may use cli/reporting and the analyzer. */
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
    size_t row_limit; /* For text and JSON; 0 shows all rows. */
};

/* Reads the next frame and sorts it. */
int top_advance(struct top *top, struct error *error);

void top_write_text(FILE *out, const struct top *top);
void top_write_json(FILE *out, const struct top *top);

/* Shows frames until the user quits. Returns false if the terminal cannot move its cursor. */
bool top_interact(struct top *top);
