/* Copies an environment, adding the variable that describes this thread's seccomp filters. */
#pragma once

#include <stddef.h>

/* The size of the copy. 0 if none is needed: no filter can do harm, or a program with this
 * environment would not load heaptally. */
size_t environment_copy_bytes(char *const *environment);
/* The copy shares its other strings with the original. */
char **environment_copy(char *const *environment, void *buffer, size_t bytes);
