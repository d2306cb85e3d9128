/* The names of labels and pools, each stored once. Finding one takes no lock. */
#pragma once

#include "runtime/tracker/branch.h"

/* Returns 0, -EINVAL or -ENAMETOOLONG. */
int names_check(const char *name);

/* The ID of the label with this name, or 0. */
uint32_t names_find_label(struct tracker *tracker, const char *name);

/* These find or add a record, and return its ID or -errno. */
int names_add_label(struct tracker *tracker, const char *name);
int names_add_pool(struct tracker *tracker, const char *name, uint32_t node);
