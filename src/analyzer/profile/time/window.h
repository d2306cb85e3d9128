/* Makes profiles describe a moment or a window, as --at, --from, --to and --last ask.
 *
 * The figures of the accounts, threads, labels and totals are replaced in place, so that every
 * view and format shows the window without knowing of it:
 *
 * - Live: at a moment, what was live then. Else what was allocated in the window and is still live.
 * - At the peak: what was live at the window's highest moment.
 * - Allocated: what was allocated in the window.
 *
 * What the history cannot tell is removed: pools, mappings, scans and temporary blocks. The history
 * itself stays whole. Such a profile must not be written to a file. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/error.h"

/* As the user gave them, or NULL. `prefix` goes before these names in messages. */
struct window_request {
    const char *at, *from, *to, *last;
    const char *prefix;
};

static inline bool window_is_wanted(const struct window_request *request)
{
    return request->at || request->from || request->to || request->last;
}

/* Finds what is wrong with a request whatever the profile. Returns 0 or -EINVAL. */
int window_check(const struct window_request *request, struct error *error);

/* Several profiles share one clock, which runs from the first start to the last end. Returns 0, or
 * -EINVAL, -ERANGE for a time outside the run, -ENODATA for an old profile, or -ENOMEM. */
int window_apply(struct profile *const *profiles, uint32_t count,
                 const struct window_request *request, struct error *error);
