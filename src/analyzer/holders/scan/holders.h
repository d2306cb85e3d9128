/* This folder scans a running process for what holds its blocks, and puts the answer into the
 * process's profile. It may use the other folders of analyzer/holders. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/error.h"

struct holders_request {
    pid_t pid;
    int descriptor; /* Of its profile, which is still being recorded. */
    struct symbolizer *symbolizer;

    /* Both may be NULL. The first is called as soon as the process runs again. `share` is how much
     * of the work is done, from 0 to 1. */
    void (*resumed)(void *context);
    void (*progress)(void *context, const char *step, double share);
    void *context;
};

/* Gives the profile as of the scan, with names, holders and lost blocks; the caller frees it. The
 * caller must exit soon after a failure, because only that releases a thread that did not respond.
 */
int holders_scan(const struct holders_request *request, struct profile **profile,
                 struct error *error);
