/* Names as people want to read them. Every result is safe for a terminal. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "shared/base/text.h"

/* Enough for any name that is fit to show. */
enum { NAME_BYTES = 1024 };

/* Drops the return type, the parameters and the noise of C++ and Rust names. Then, until the name
 * fits in `columns`: template arguments from the inside out, leading scopes, and the middle. */
void name_add_function(struct text *text, const char *function, size_t columns);
/* Drops leading directories until the path fits. */
void name_add_path(struct text *text, const char *path, size_t columns);
/* Any other string, cut in the middle if it must be. */
void name_add_fitted(struct text *text, const char *string, size_t columns);

/* The location's function, or else "libfoo.so+0x1a2b". Location 0 is "(no frames)". */
void name_add_location(struct text *text, const struct analysis *analysis, uint32_t location,
                       size_t columns);
/* "parser.c:120", or else the module's base name, or else nothing. */
void name_add_place(struct text *text, const struct analysis *analysis, uint32_t location,
                    size_t columns);
/* The command of a process, or its program if it has none. */
void name_add_process(struct text *text, const struct analysis_source *source, size_t columns);
/* The arguments, quoted as a shell would need them. */
void name_add_command(struct text *text, const char *const *arguments, size_t count,
                      size_t columns);
