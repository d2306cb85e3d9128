/* The short form of a C++ or Rust name. Reports print this form, so patterns must match it. */
#pragma once

#include "shared/base/text.h"

/* Marks each place where a printed name was cut. */
#define ELLIPSIS "…"

enum { SHORT_NAME_BYTES = 4096, SHORT_NAME_MOST_DEPTH = 3 };

/* Drops the return type, the parameters, default template arguments and inline namespaces, and
 * writes Rust's "<Type as Trait>::method" as "Type::method". Template arguments that are nested
 * deeper than most_depth become "<…>". */
void short_name_add(struct text *text, const char *function, int most_depth);
