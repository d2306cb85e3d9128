/* The resolve folder gives a profile's frames their functions, files and lines. It is the way into
 * analyzer/symbols, and may use the folders beside it and profile/model.
 *
 * A symbolizer remembers what it found in each binary, so one that serves a process tree or a long
 * series of snapshots looks each address up once. Its memory is bounded. One thread uses it at a
 * time. It asks debuginfod servers only if DEBUGINFOD_URLS is set. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/util/error.h"

#include <sys/types.h>

struct symbolizer_options {
    /* Searched for binaries and debug files: --symbols. The symbolizer keeps its own copies. */
    const char *const *directories;
    size_t directory_count;

    /* Optional. Called before the frames of each module are looked up, and with a NULL path after
     * the last. */
    void (*progress)(void *context, const char *module_path, size_t frames_done,
                     size_t frame_count);
    void *progress_context;
};

struct symbolizer;

/* NULL options are the defaults. Fails if one of the directories does not exist. */
int symbolizer_create(const struct symbolizer_options *options, struct symbolizer **symbolizer,
                      struct error *error);
void symbolizer_free(struct symbolizer *symbolizer);

/* Uses this directory as the root of the profiled processes, which then need not be alive. The
 * caller still owns the descriptor. */
void symbolizer_use_root(struct symbolizer *symbolizer, int directory);

/* Gives every frame one location or more, and sets has_names. A binary that is missing, rebuilt or
 * stripped is no failure: its locations stay unknown, and profile->warnings says why.
 *
 * It also looks for allocators inside the binaries: see inner_allocator.h.
 *
 * Call it on every profile. One that has names keeps them, and gains what it lacks if there are
 * directories or debuginfod servers to look in.
 *
 * `pid` is the profile's process as the caller sees it, or 0. Through it, binaries are found that
 * were deleted or are in another mount namespace. Without it, a running profile's process
 * is looked for. */
int symbolizer_name_frames(struct symbolizer *symbolizer, struct profile *profile, pid_t pid,
                           struct error *error);

/* It finds the files of the process whose profile was named last. */
struct finder *symbolizer_finder(struct symbolizer *symbolizer);
