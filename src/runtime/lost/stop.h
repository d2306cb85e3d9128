/* Stops the process's other threads, so that pointers stand still and registers can be read.
 *
 * It uses the signal by which glibc makes all threads change their user ID. A program can neither
 * block nor handle that signal through libc, and unlike ptrace it needs no permission and no second
 * process. The tracker blocks signals under its locks, so no stopped thread holds one of those. */
#pragma once

#include "runtime/lost/arch.h"
#include "shared/base/text.h"
#include "shared/scan/roots.h"

#define STOP_PATIENCE_NS (4ULL * 1000 * 1000 * 1000)

struct stopped_thread {
    struct stopped_thread *next;
    uint32_t tid;
    bool is_absent;            /* It has ended, or is a worker of the kernel's. */
    const ucontext_t *context; /* NULL unless it has stopped. */
    struct scan_thread stack;  /* For runtime/lost/roots.c. */
};

/* Gives the list, which is empty if there is no other thread. If some thread cannot be stopped, it
 * returns false, with the reason in `problem`. Either way, stop_release_threads must follow. */
bool stop_other_threads(struct stopped_thread **threads, struct text *problem);
void stop_release_threads(void);
