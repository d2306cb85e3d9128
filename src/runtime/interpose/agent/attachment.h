/* The life of one attach. Threads enter the attachment before they use the tracker, and leave it
 * afterwards. It counts those inside, so that the tracker can be unmapped while the process goes
 * on: once the attach is ending, the last thread to leave does that. No thread ever waits. A child
 * of fork starts out idle. */
#pragma once

#include "runtime/tracker/state.h"

enum attachment_phase {
    ATTACHMENT_IDLE,
    ATTACHMENT_ACTIVE,
    ATTACHMENT_ENDING,
    ATTACHMENT_RELEASING,
    ATTACHMENT_PHASES
};
enum { ATTACHMENT_COUNTERS = 63 };

struct attachment {
    uint64_t state; /* The number of the attach, times ATTACHMENT_PHASES, plus the phase. */
    const int *lease;
    heaptally_mode mode;
    struct {
        OWN_CACHE_LINE int64_t inside;
    } counters[ATTACHMENT_COUNTERS];
};

struct attachment_user {
    uint64_t state;   /* The attachment's state when this thread last entered. */
    uint32_t counter; /* Which counter the thread uses, from 1. */
    uint32_t depth;
};

extern __attribute__((visibility("hidden"))) struct attachment *attachment;
extern THREAD_LOCAL struct attachment_user attachment_user;

/* Call this before the other functions. Returns 0 or -errno. */
int attachment_prepare(void);

/* Ends the attach if the lease has ended. Returns the resulting phase. */
enum attachment_phase attachment_settle(void);
/* Call this in the idle phase, after tracker_attach. It takes over the lease's one mapped page. */
void attachment_begin(const int *lease, heaptally_mode mode);

/* If this returns true, the thread may use the tracker until it calls attachment_leave. */
bool attachment_enter(void);
void attachment_leave(void);

static ALWAYS_INLINE bool attachment_is_active(void)
{
    return LOAD(attachment->state) % ATTACHMENT_PHASES == ATTACHMENT_ACTIVE;
}
