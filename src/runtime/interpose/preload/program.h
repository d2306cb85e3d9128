/* Looks at a program that is about to be started, to see whether the preload fits it. Everything
 * here is safe in a child of vfork, and needs little stack. */
#pragma once

#include <stdbool.h>

/* Names a program as execveat does. An empty path means the file that `directory` has open. */
struct program_name {
    int directory;
    const char *path;
    bool searches_path; /* A path without a slash is looked for in PATH. */
};

/* Whether the program, or its script's interpreter, has a loader that would complain of the preload
 * or fail: one for another word size or processor, or of another libc than glibc or musl. False if
 * the file cannot be read. */
bool program_is_foreign(struct program_name name);
