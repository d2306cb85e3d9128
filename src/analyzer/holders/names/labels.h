/* Makes the names of labels, and keeps one ID for each name. */
#pragma once

#include "analyzer/holders/names/naming.h"

/* The name is interned. 0 if it is NULL. */
uint32_t labels_add(struct naming *naming, struct label label);

/* These give interned strings, which are empty if there is no memory. */
const char *labels_format(struct naming *naming, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The name of a function or a type, short enough to be part of a longer name. */
const char *labels_shorten(struct naming *naming, const char *name);
