/* Writes a module into the file, the first time that a stack passes through it. */
#pragma once

#include "runtime/tracker/state.h"

/* The ID of the site's module. 0 if the site is in none, or if there is no room. */
uint32_t modules_record(struct tracker *tracker, const struct call_site *site);
