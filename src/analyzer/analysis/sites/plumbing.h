/* This folder finds the site of a stack: its innermost frame that is not plumbing. Plumbing is the
 * code of allocators and standard libraries, and whatever --ignore matches. The folder may use
 * analyzer/analysis/model. This header has the built-in rules that recognize plumbing. */
#pragma once

#include "analyzer/analysis/model/analysis.h"

/* file may be NULL. It tells Rust's `core` and `alloc` from C++ namespaces of those names. */
bool plumbing_function(const char *function, const char *file);
bool plumbing_file(const char *path);
bool plumbing_module(const char *path);

/* Sets `library` and `plumbing` in every location. ignore may be NULL. False if there is no memory.
 */
bool plumbing_mark(struct analysis *analysis, const struct patterns *ignore);

/* The location that a stack of nothing but plumbing is listed under. This is the innermost one,
 * except that Rust's containers are skipped in favour of the library code that uses them, and
 * native code in favour of Python. */
uint32_t plumbing_stand_in(const struct analysis *analysis, uint32_t node);

/* Whether libc, the loader or a standard library allocated the blocks of a stack for its own use,
 * as with the buffer of stdout, so that the program cannot free them. */
bool plumbing_keeps(const struct analysis *analysis, uint32_t node);
