/* This folder knows the host and the `run` that started it, and opens the profile. It may use the
 * store, the loader and runtime/os, and knows nothing of the tracker.
 *
 * Opens the profile: on a file, or on a fallback when no file can be created. Opening runs
 * under the start lock. */
#pragma once

#include "runtime/store/store.h"

/* Fixes the name for this program and its forks. `output` is a file name, a directory, or NULL for
 * a profile that lives in memory only. */
void output_choose(const char *output);

struct output_request {
    struct store *store;
    struct memory *memory; /* For the store's private tables. */
    uint32_t pid;
    bool is_forked;
    /* Writes the process's record into the store, which no reader can see yet. */
    void (*describe)(void *context);
    void *context;
};

/* Opens the store, on a file under a free name or else on a fallback. A file gets its name
 * only after `describe`, so that no reader finds it empty. Returns 0 or -errno. */
int output_open(const struct output_request *request);

/* The same on an empty file that somebody else has named. The caller closes the descriptor. */
int output_open_given(const struct output_request *request, int fd);

/* In the child of a fork: closes what it inherited of the parent's profile. */
void output_leave_to_parent(void);

/* Locks the file again, if its lock went with a descriptor that the host has closed. For the tick
 * of the history, which runs on one thread at a time. */
void output_renew_lock(const struct store *store);
