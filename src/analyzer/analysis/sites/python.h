/* The plumbing of a Python program: the interpreter, the standard library and installed packages.
 */
#pragma once

#include "analyzer/analysis/model/analysis.h"

/* Decides `library` and `plumbing` for Python's locations, whatever the rules for native code made
 * of their names, and adds the native code that serves them. Also sets `is_interpreter`. */
void python_mark_plumbing(struct analysis *analysis);

/* The innermost Python location of a stack, or 0. */
uint32_t python_innermost_location(const struct analysis *analysis, uint32_t node);
