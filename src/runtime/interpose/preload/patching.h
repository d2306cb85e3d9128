/* Patches the allocators that are inside the program and its libraries. The plans come from the
 * file that HEAPTALLY_PLAN names, or else from `heaptally run`. */
#pragma once

#include "shared/format/patch_plan.h"

/* Each of these returns the flags (enum patch_plan_flag) of the plans that it has carried out. */

/* Patches the modules that the program has started with. */
uint32_t patching_start(void);
/* Patches a library that dlopen is about to initialize. The address is in its code. */
uint32_t patching_add_library(uintptr_t address);
