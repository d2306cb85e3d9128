/* Starting the tracker, and following the process through fork, exec and exit. */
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
 * this_thread before it enters. `on_thread_exit` stands in for threads_note_exit, to see to that.
 */
int tracker_attach(const heaptally_options *options, int fd, void (*on_thread_exit)(void *state));
/* Ends the profile, and gives back its lock and all of the tracker's memory. */
void tracker_detach(void);

/* Begins (+1) or ends (-1) a detour. While there is one, every event takes the general path. */
void tracker_detour(int change);

/* Registers the handlers for fork and exit, once. This does take libc's locks. */
void tracker_install_handlers(void);

/* Starts the tracker of a child, at its first allocation. NULL if there is to be none. */
struct tracker *tracker_start_in_child(void);
/* For a fork that runs no handlers. */
void tracker_after_fork_in_child(void);

/* Brackets a call that does not return if it works: exec, or daemon in the parent. */
void tracker_before_leaving(enum format_state state);
void tracker_after_staying(void);

/* Has tracker_note_exit call the function, before the profile says that the process has ended. */
void tracker_call_at_exit(void (*function)(struct tracker *tracker));
/* Events after this still count. `exit_code` is negative if it is unknown. */
void tracker_note_exit(int exit_code);
