/* A frozen copy of a stopped process, which lets the process go on while the scan reads its memory.
 * The runtime makes it, as runtime/tracker/frozen_copy.h describes. It dies with the caller. */
#pragma once

#include "analyzer/holders/capture/threads.h"
#include "shared/heap/address_space.h"

/* A zeroed one does not exist. */
struct frozen_copy {
    pid_t pid;
    struct target target;
};

/* Looks at the process before it is stopped. Returns NULL, or why it cannot be copied, in words
 * that follow "because". copy_free must follow either way. */
const char *copy_prepare(struct frozen_copy *copy, const struct target *process);

/* Returns likewise. */
const char *copy_make(struct frozen_copy *copy, const struct address_space *space, pid_t pid,
                      const struct capture_threads *threads);

/* Ends the copy, and has the process collect it, which stops one thread for a moment. */
void copy_end(struct frozen_copy *copy, const struct address_space *space, pid_t pid);
void copy_free(struct frozen_copy *copy);
