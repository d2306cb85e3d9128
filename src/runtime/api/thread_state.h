/* What the API keeps for a thread, and how it enters the tracker. */
#pragma once

#include "runtime/api/functions.h"
#include "runtime/tracker/events.h"

/* No allocator grants more, and sums of larger sizes could overflow. */
#define API_LARGEST_BLOCK_BYTES (1ULL << 48)

struct api_thread {
    heaptally_scope *scopes; /* The open ones, newest first. */
    int64_t next_name_bytes; /* At this allocated_bytes, the thread's name is read again. */
    bool is_in_hook;

    /* See runtime/api/overlap.h. */
    bool has_been_watched;
    uintptr_t latest_address; /* 0: none. */
    size_t latest_bytes;
    struct move reported_move;

    uint32_t label_depth;
    uint32_t outer_labels[HEAPTALLY_MAX_LABEL_DEPTH];
};

/* The process's tracker, which a child of fork may have to start. NULL if there is none. */
struct tracker *api_tracker(void);

/* As tracker_enter, and thread->api_state is then ready. */
struct thread *api_enter(void);

/* Why api_enter returned NULL. */
int api_why_not_entered(void);

/* Notes that frees of unknown blocks will come, and are no sign of a bug. */
void api_expect_unknown_frees(struct tracker *tracker);
