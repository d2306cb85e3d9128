/* The only way into the tracker of an attached process. It counts who is inside, so that the
 * tracker can be unmapped while the process goes on: once the door is closed, the last thread to
 * leave does that. Nobody ever waits. In a child of fork the door is shut. */
#pragma once

#include "runtime/tracker/state.h"

enum door_phase { DOOR_SHUT, DOOR_OPEN, DOOR_CLOSING, DOOR_RELEASING, DOOR_PHASES };
enum { DOOR_COUNTERS = 63 };

struct door {
    uint64_t state; /* The number of the attach, times DOOR_PHASES, plus the phase. */
    const int *lease;
    heaptally_mode mode;
    struct {
        OWN_CACHE_LINE int64_t inside;
    } counters[DOOR_COUNTERS];
};

struct door_visitor {
    uint64_t state;   /* The door's, when this thread last entered. */
    uint32_t counter; /* From 1. */
    uint32_t depth;
};

extern __attribute__((visibility("hidden"))) struct door *door;
extern THREAD_LOCAL struct door_visitor door_visitor;

/* Before anything else here. Returns 0 or -errno. */
int door_prepare(void);

/* Closes the door if the lease has ended. Returns the phase in which that leaves it. */
enum door_phase door_settle(void);
/* For a door that is shut, after tracker_attach. It takes over the lease's mapping of one page. */
void door_open(const int *lease, heaptally_mode mode);

/* After true, the thread may use the tracker until it calls door_leave. */
bool door_enter(void);
void door_leave(void);

static ALWAYS_INLINE bool door_is_open(void)
{
    return LOAD(door->state) % DOOR_PHASES == DOOR_OPEN;
}

/* Whether the sampler's countdown and filter, which need no entry, may decide on an event. */
static ALWAYS_INLINE bool door_is_sampling(void)
{
    return LOAD(door->mode) == HEAPTALLY_MODE_SAMPLE && LOAD(door->state) == door_visitor.state;
}
