/* Tells whether a thread's seccomp filters let the agent be loaded and run. */
#pragma once

#include "analyzer/process/attach/tracee.h"
#include "shared/format/attach.h"

/* Returns 0, with *forbidden set to the name of a needed system call that the filters refuse or
 * might kill for, or to NULL. Adds any call that they might kill for to `harmful`. Reading filters
 * takes CAP_SYS_ADMIN: without it, -EACCES. */
int seccomp_examine(const struct tracee *tracee, const char **forbidden,
                    struct attach_calls *harmful);
