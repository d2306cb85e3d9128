/* Reads the lines of a file of patterns, however an editor has saved it. */
#pragma once

#include "analyzer/util/error.h"

/* The line is not empty, is no comment, and has no spaces around it. Lines count from 1. */
typedef int pattern_line_visitor(void *context, char *line, unsigned number, struct error *error);

/* Stops at the visitor's first error, and puts the path and the line's number before its message.
 */
int pattern_file_read(const char *path, pattern_line_visitor *visit, void *context,
                      struct error *error);
