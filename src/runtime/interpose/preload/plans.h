/* Where the preload gets its plans for patches. Callers hold the loader's lock, or are the only
 * thread. */
#pragma once

#include "runtime/loader/objects.h"
#include "shared/format/patch_plan.h"

/* Reads the file of plans that HEAPTALLY_PLAN names. Returns false if no plan can ever be had. */
bool plans_open(void);

/* The module's plan, which lasts until the next call, or NULL. */
const struct patch_plan *plans_find(const struct loaded_object *object);
