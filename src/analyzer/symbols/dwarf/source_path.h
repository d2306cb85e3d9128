/* The path of a source file, as a user would write it. */
#pragma once

#include "analyzer/symbols/names/lookup.h"

/* Joins a file's name to the compiler's directory, which may be NULL, and removes "." and "..".
 * The result is interned. It is relative only if the build recorded no absolute directory. */
const char *source_path(struct names *names, const char *directory, const char *name);
