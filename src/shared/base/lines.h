/* Reading a text file line by line. The runtime and the analyzer each have their own way to read,
 * and pass it to the shared code that needs one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns false to stop. */
typedef bool line_visitor(void *context, char *line);

/* Passes on each line of the file in `buffer`, without its newline, and cut short if need be.
 * Returns 0 or a negative errno value. */
typedef int line_reader(const char *path, char *buffer, size_t capacity, line_visitor *visit,
                        void *context);
