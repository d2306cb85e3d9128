/* Makes room for a jump at the start of a function, and proves that this changes nothing else. */
#pragma once

#include "analyzer/patch/code.h"
#include "shared/format/patch_plan.h"

/* Fills in the jump's place and the moved code for patch->function. False if the function is too
 * short, or starts with an instruction that cannot run elsewhere. */
bool relocation_prepare(const struct code *code, struct patch *patch);

/* Returns a patch whose jump some code could land in the middle of, or NULL if there is none. */
const struct patch *relocation_find_conflict(struct code *code, const struct patch_plan *plan);
