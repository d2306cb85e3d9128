/* Starts the tracker: in a new program, in a child of fork, or on an attach. */
#pragma once

#include "runtime/tracker/state.h"

/* What the hooks may do with an event. */
enum tracker_path {
    TRACKER_OFF,     /* Nothing: there will be no tracker in this process. */
    TRACKER_GENERAL, /* Only the functions of runtime/tracker/events.h. */
    TRACKER_COUNT,   /* First the fast paths of runtime/tracker/fast.h. */
    TRACKER_SAMPLE,  /* First the sampler's countdown and the filter of runtime/tracker/sparse.h. */
};

struct tracker_start {
    const heaptally_options *options; /* NULL: from the environment. */
    uint32_t flags;                   /* enum format_process_flag */
    bool wants_file;                  /* Even if no output is named. */
    void (*on_path_change)(enum tracker_path path);
};

/* Returns 0 or -errno; -EALREADY if it has been called before. It takes none of libc's locks and
 * does not allocate, so the first malloc may call it. */
int tracker_start(const struct tracker_start *start);

/* In place of tracker_start, any number of times: a tracker for this process alone, on an empty
 * file, with no regard to the environment. Returns 0 or -errno.
 *
 * During these two calls no thread may be in the tracker, and afterwards each must forget its
 * this_thread before it enters. `on_thread_exit` is called in place of threads_note_exit, so that
 * an ending thread does too. */
int tracker_attach(const heaptally_options *options, int fd, void (*on_thread_exit)(void *state));
/* Ends the profile, and gives back its lock and all of the tracker's memory. */
void tracker_detach(void);

/* Adds (+1) or removes (-1) a reason for every event to take the general path. */
void tracker_require_general_path(int change);

/* Starts the tracker of a child, at its first allocation. NULL if there is to be none. */
struct tracker *tracker_start_in_child(void);
/* The tracker that was started last. In a child that has none yet, this is its parent's. */
struct tracker *tracker_latest(void);
