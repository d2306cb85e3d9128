/* Finds the runtime that belongs to this command, and names it in LD_PRELOAD. */
#pragma once

#include "analyzer/util/error.h"

#include <limits.h>

#define PRELOAD_NAME "libheaptally-malloc.so"

/* The absolute path of one of heaptally's libraries, found relative to the running executable. */
int preload_find_library(const char *name, char path[PATH_MAX], struct error *error);

/* Puts the runtime first in this process's LD_PRELOAD, before what is there already. */
int preload_export(const char *path, struct error *error);
