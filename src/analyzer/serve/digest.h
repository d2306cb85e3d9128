/* The few figures of a profile that become metrics. A digest outlasts its profile, so a process
 * that has ended is read only once. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/util/array.h"

enum breakdown_id {
    BREAKDOWN_SITE_LIVE,
    BREAKDOWN_SITE_ALLOCATED,
    BREAKDOWN_THREAD_LIVE,
    BREAKDOWN_LABEL_LIVE,
    BREAKDOWN_COUNT,
};

/* A site, a thread name or a label. The strings are short, valid UTF-8 without control characters,
 * and no two parts of a breakdown have the same pair. */
struct part {
    const char *name;
    const char *place; /* Of a site: "parser.c:120". Else empty. */
    int64_t bytes;
    bool was_shown; /* The previous digest had it too. */
};

struct digest {
    struct figures totals;
    int64_t own_bytes;
    int64_t resident_bytes; /* 0: unknown */
    bool knows_headroom;    /* Only for a running process that the server can see. */
    int64_t headroom_bytes;
    struct format_resident resident;
    bool is_complete, has_much_unseen;
    ARRAY(struct part) breakdowns[BREAKDOWN_COUNT];
    struct string_pool *strings; /* NULL while the digest is empty. */
};

/* Replaces the digest, which starts zeroed, or leaves it alone on failure. Each breakdown gets its
 * most_parts largest parts. A part keeps its place until another is clearly larger, so that series
 * do not come and go with every scrape. */
int digest_update(struct digest *digest, const struct profile *profile,
                  const struct analysis_options *options, size_t most_parts, struct error *error);

/* Leaves an empty digest. */
void digest_free(struct digest *digest);

/* The most series that a process with this digest has. */
size_t digest_series_count(const struct digest *digest);
