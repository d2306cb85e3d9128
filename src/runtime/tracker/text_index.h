/* Stores each name once. Under a root, a branch's key is a name's hash and its value the name's
 * text. The branch's children are for the caller to use. */
#pragma once

#include "runtime/tracker/branch.h"

/* NULL if the name has not been added. */
struct branch *text_index_find(struct tracker *tracker, struct branch *root, const char *name);
/* NULL if there is no room. */
struct branch *text_index_add(struct tracker *tracker, struct branch *root, const char *name);
