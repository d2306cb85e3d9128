/* Reads the kernel's figures for a process from outside. The runtime takes a reading only when the
 * program allocates or maps memory, so it misses what the program merely touches. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "shared/base/memory_status.h"

#include <sys/types.h>

struct resident_reading {
    struct memory_status status;
    uint64_t clock_ns; /* From profile_clock_ns; 0 if there was no reading. */
};

/* Starts zeroed but for the PID. */
struct resident_watch {
    pid_t pid;
    struct resident_reading highest, latest; /* The highest is that with most anonymous memory. */
};

void resident_watch_read(struct resident_watch *watch);
/* Adds the readings that were taken while the profile's program ran. */
void resident_watch_apply(const struct resident_watch *watch, struct profile *profile);

/* Adds one reading to the profile of a running process, and does nothing for any other. `pid` is
 * the process as the caller sees it, or 0 if that is unknown. */
void resident_watch_now(pid_t pid, struct profile *profile);

/* The runtime leaves out all memory from before an attach. This measures how much of that is not
 * the allocator's, by looking at the pages. It gives 0 for any allocator but glibc's, whose pages
 * cannot be recognized. `descriptor` is that of the profile which the attach has just begun. */
int64_t resident_measure_earlier(pid_t pid, int descriptor);
void resident_add_earlier(struct profile_process *process, int64_t earlier_unseen_bytes);
