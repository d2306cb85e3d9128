#include "runtime/tracker/state.h"

#include "runtime/tracker/controls.h"

/* A region that makes the fast paths refuse every block. Only a null pointer lies in it, and the
 * word for that stays empty. */
static union {
    struct block_region region;
    char first_word[sizeof(struct block_region) + sizeof(uint64_t)];
} nowhere;

THREAD_LOCAL struct thread_local_state this_thread = {.region = &nowhere.region,
                                                      .owner = UINT64_MAX};

static struct process_local_state before_start;
struct process_local_state *this_process = &before_start;

struct controls controls;

void tracker_leave_fast_paths(void)
{
    this_thread.countdown = 0;
    this_thread.blocks = NULL;
    this_thread.region = &nowhere.region;
    this_thread.rise_limit = this_thread.lone_rise_limit = INT64_MIN;
    this_thread.exact_tracker = NULL;
}
