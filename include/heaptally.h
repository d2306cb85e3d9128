/* heaptally: a heap profiler and allocation tracker, as a library inside your program. */
#ifndef HEAPTALLY_H
#define HEAPTALLY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum heaptally_mode {
    HEAPTALLY_MODE_DEFAULT = 0,
    HEAPTALLY_MODE_EXACT,  /* Exact totals, and a stack for every block. */
    HEAPTALLY_MODE_COUNT,  /* Exact totals, sampled stacks. The default. */
    HEAPTALLY_MODE_SAMPLE, /* Estimated totals, sampled stacks. */
} heaptally_mode;

typedef enum heaptally_realloc {
    HEAPTALLY_REALLOC_DEFAULT = 0,
    HEAPTALLY_REALLOC_CALLER, /* One free, then one allocation by the caller. The default. */
    HEAPTALLY_REALLOC_ORIGIN, /* The block keeps its stack, thread and label. */
} heaptally_realloc;

/* Each field is also an option of `heaptally run` and a variable: min_size is --min-size and
 * HEAPTALLY_MIN_SIZE. A zero field means the default. */
typedef struct heaptally_options {
    size_t size; /* sizeof(heaptally_options) */
    heaptally_mode mode;
    heaptally_realloc realloc;
    const char *output;    /* The profile's name, or a directory. %p stands for the PID. */
    uint64_t interval;     /* Mean bytes between samples; 512 KiB by default. */
    uint64_t always_above; /* Blocks this large always get a stack. */
    uint64_t min_size;     /* Smaller blocks never get a stack. */
    uint64_t warn_every;   /* Log a thread's stack each time it has grown by this much. */
    uint64_t seed;         /* Makes sampling repeatable. */
    uint32_t skip_frames;  /* Innermost frames to drop. */
    uint32_t max_frames;   /* Frames to keep; 128 by default. */
    uint32_t find_lost;    /* Not 0: scan for unreachable blocks at exit. */
    uint32_t mmap;         /* Not 0: track anonymous mappings too. */
    uint32_t no_children;  /* Not 0: do not track the children of fork. */
    uint32_t reserved;     /* Must be 0. */
} heaptally_options;

#ifdef __cplusplus
}
#endif

#endif
