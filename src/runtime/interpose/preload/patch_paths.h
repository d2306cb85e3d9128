/* The wrappers of patched functions, of which the busiest have a version for each path of the
 * tracker, as malloc and free have in paths.h. */
#pragma once

#include "runtime/interpose/patch/sites.h"
#include "runtime/tracker/lifecycle.h"

const struct patch_wrappers *patch_paths_wrappers(void);
void patch_paths_follow(enum tracker_path path);
