/* The *shape* of a heap account: the sizes of its blocks, its reallocs, and its blocks at the peak.
 *
 * Most accounts only ever allocate one size and never reallocate. Their shape follows from their
 * sums, and takes no room. Any other account has *counters*. The first is its head, which names a
 * home class of sizes. That class has no counter: it holds whatever the other classes leave of the
 * account's sums. */
#pragma once

#include "shared/format/format.h"

enum {
    /* Class k has the sizes above 2^(k-1) up to 2^k. Class 0 has those up to 1. */
    FORMAT_SIZE_CLASSES = 63,
    /* With their baselines, the counters never take more than 3 MiB. */
    FORMAT_MAX_COUNTERS = 1 << 16,
};

enum format_counter_kind {
    /* `count` is live_blocks at the peak, and is valid when format_sums.bytes_at_peak is. `bytes`
     * is the same for the account's releases, and so it is in blocks too. */
    FORMAT_COUNTER_HEAD,
    FORMAT_COUNTER_REALLOCS,       /* Calls, and the bytes of the blocks that changed address. */
    FORMAT_COUNTER_MOVED_VARIANCE, /* Has only a variance: that of those bytes. */
    FORMAT_COUNTER_GROWTH, /* With --realloc origin, the allocated bytes that are in no class. */
    FORMAT_COUNTER_SIZES,  /* Plus a class: its blocks and bytes. */
    FORMAT_COUNTER_KINDS = FORMAT_COUNTER_SIZES + FORMAT_SIZE_CLASSES,
};

/* Published by account. Read the counters after the sums. */
struct format_counter {
    uint32_t account;
    uint16_t kind;
    uint16_t home_class; /* In a head. */
    int64_t count;       /* In units of 1/FORMAT_ONE_BLOCK. */
    int64_t bytes;
    double variance; /* Of the count, in whole blocks squared. */
};

/* What a counter held at the latest reset. A reader takes it off, and reads it first. */
struct format_counter_baseline {
    int64_t count;
    int64_t bytes;
};

static inline unsigned format_size_class(uint64_t bytes)
{
    unsigned bits = bytes > 1 ? 64 - (unsigned)__builtin_clzll(bytes - 1) : 0;
    return bits < FORMAT_SIZE_CLASSES ? bits : FORMAT_SIZE_CLASSES - 1;
}
