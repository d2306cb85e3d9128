/* The lines under a row of a text table that say how the program got there. */
#pragma once

#include "analyzer/report/text/layout.h"

/* One line with the nearest callers of a site's heaviest stack, if it has any. */
void callers_write_line(const struct layout *layout, const struct row *row, enum measure measure,
                        size_t indent);
/* What the stack's site calls, its callers one a line, and a blank line. */
void callers_write_stack(const struct layout *layout, uint32_t stack, size_t indent);
