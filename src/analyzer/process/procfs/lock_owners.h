/* Who holds an exclusive flock() on which file. That leads from a profile to its process, also to
 * one in a container, which knows itself by another PID. It needs no privileges. */
#pragma once

#include "analyzer/util/array.h"

#include <stdint.h>
#include <sys/types.h>

struct lock_owner {
    uint64_t inode;
    pid_t pid;
};

/* Starts zeroed. The kernel's list is slow to read, so the first question reads it for all. */
struct lock_owners {
    ARRAY(struct lock_owner) all;
    bool was_read;
};

/* The PID, as the caller sees it, of the process that locks this inode and calls itself own_pid.
 * 0 if there is none, or if it is outside the caller's PID namespace. */
pid_t lock_owners_find(struct lock_owners *owners, uint64_t inode, pid_t own_pid);
void lock_owners_free(struct lock_owners *owners);
