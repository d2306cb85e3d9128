/* Fits the environment to a program that is about to be started. A program that will load the
 * preload is told of this thread's seccomp filters. One that cannot load it does not get it, so
 * that its loader has nothing to complain of. */
#pragma once

#include "runtime/interpose/preload/program.h"

#include <stddef.h>

/* The size of a copy that describes the filters. 0 if none is needed: there is no filter, or a
 * program with this environment would not load heaptally. */
size_t environment_copy_bytes(char *const *environment);
/* The copy shares its other strings with the original. */
char **environment_copy(char *const *environment, void *buffer, size_t bytes);

/* The same pair for a copy without the preload. The size is 0 if the program can load it. */
size_t environment_without_preload_bytes(char *const *environment, struct program_name program);
char **environment_without_preload(char *const *environment, void *buffer, size_t bytes);
