/* Decides whether a thread can be made to call dlopen and malloc without a deadlock. */
#pragma once

#include "analyzer/process/attach/target.h"
#include "analyzer/process/attach/tracee.h"

enum thread_activity {
    ACTIVITY_WAITING,
    ACTIVITY_RUNNING,
    /* To stop it now would cut a transfer short, or would not work. */
    ACTIVITY_NOT_TO_BE_DISTURBED,
};

/* Does not stop the thread. */
enum thread_activity safe_point_observe(pid_t tid);

/* NULL if the stopped thread is at a safe point. Otherwise the reason, to follow "it was ". */
const char *safe_point_objection(struct target *target, const struct tracee *tracee);

/* Whether a waiting thread is in a call that a stop would end early, with part of its data done. */
bool safe_point_is_in_transfer(pid_t tid);
/* Whether the stopped thread's stack is known to have room for an injected call. */
bool safe_point_has_room(struct target *target, const struct tracee *tracee);
