/* A malloc and a free for each path of the tracker. They are for use after the hooks have started.
 */
#pragma once

#include "runtime/interpose/preload/hooks.h"

struct path_functions {
    void *(*malloc)(size_t bytes);
    void (*free)(void *block);
};

struct path_functions paths_functions(enum tracker_path path);
