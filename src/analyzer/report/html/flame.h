/* Cuts a call tree down to a size that a page can hold.
 *
 * The heaviest calls stay. Below each, the rest become one call of FUNCTION_OTHER. Every stack
 * still ends somewhere, so each call that stays has its true total. */
#pragma once

#include "analyzer/report/common/calls.h"

struct flame_input {
    const struct call_tree *tree;
    const float *weights; /* By stack, and never negative. */
    uint32_t stack_count;
    uint32_t function_count;
    uint32_t call_limit; /* Not counting those of FUNCTION_OTHER. */
};

/* False if there is no memory. Either way, call_tree_free() must follow. Stacks of weight 0 end at
 * the root. */
typedef bool flame_builder(struct call_tree *flame, const struct flame_input *input);

flame_builder flame_callers_first, flame_callees_first;
