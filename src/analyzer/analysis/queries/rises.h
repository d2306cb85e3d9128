/* What rose and is still held: the sites that grew before a kill, and those that sustained growth
 * leaves out because they began lately or have stopped. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

enum rises_kind { RISES_OF_LAST_MINUTE, RISES_NOT_SUSTAINED };

enum { RISES_MOST = 10 };

struct rise {
    uint32_t source;
    uint32_t site;  /* A location, as in analysis_stack. */
    bool is_spread; /* It is what no listed site explains, and has no site. */
    int64_t bytes;
    double variance;
    uint64_t from_ns, to_ns; /* Nearly all of it came between these times. */
    bool has_stopped;
};

/* The largest, in order. */
struct rises {
    struct rise items[RISES_MOST];
    size_t count;
};

/* Only killed processes have a last minute. A diff and a window have no rises. False if there is no
 * memory. */
bool rises_find(const struct analysis *analysis, enum rises_kind kind, struct rises *rises);

/* Whether RISES_OF_LAST_MINUTE applies to some process of the analysis. */
bool rises_has_last_minute(const struct analysis *analysis);
