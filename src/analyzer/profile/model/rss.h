/* What the resident memory of a running process consists of. analyzer/process/inspect/rss.h
 * measures it. */
#pragma once

#include "analyzer/util/array.h"

#include <stdint.h>

enum rss_part {
    RSS_LIVE_HEAP,
    RSS_ALLOCATOR_SLACK,
    RSS_OTHER_ANONYMOUS,
    RSS_THREAD_STACKS,
    RSS_MAPPED_FILES,
    RSS_OWN,
    RSS_PART_COUNT,
};

/* The size, resident size and number of some live blocks or mappings. */
struct rss_usage {
    int64_t bytes, resident_bytes, count;
    int64_t pinned_bytes; /* Their share of the slack in the pages that they keep resident. */
};

struct rss_file {
    char *path;
    int64_t resident_bytes;
};

struct rss {
    int64_t kernel_bytes; /* VmRSS. The parts are measured apart from it, and from each other. */
    int64_t parts[RSS_PART_COUNT];
    double live_variance; /* Of the live heap, and so of the slack. Only in sample mode. */
    /* The slack in pages that no live block touches. Negative where not every block is known. */
    int64_t free_page_bytes;
    int64_t swapped_bytes;
    int64_t lazy_free_bytes; /* Given up with MADV_FREE, and resident until the kernel needs it. */
    bool knows_stacks;       /* Otherwise other threads' stacks count as anonymous memory. */
    bool has_foreign_malloc;

    /* Indexed like the profile's accounts. Heap blocks count here only in exact mode. */
    struct rss_usage *accounts;
    ARRAY(struct rss_file) files; /* Largest first. */
};

static inline void rss_usage_add(struct rss_usage *sum, const struct rss_usage *part)
{
    sum->bytes += part->bytes;
    sum->resident_bytes += part->resident_bytes;
    sum->count += part->count;
    sum->pinned_bytes += part->pinned_bytes;
}

/* The kernel's figure less the parts: the process changed while it was being read. */
static inline int64_t rss_unexplained_bytes(const struct rss *rss)
{
    int64_t bytes = rss->kernel_bytes;
    for (int part = 0; part < RSS_PART_COUNT; part++)
        bytes -= rss->parts[part];
    return bytes;
}
