/* What a row's blocks look like, in words, and what to try where their shape is plain. */
#pragma once

#include "analyzer/analysis/model/shapes.h"
#include "analyzer/report/common/quantity.h"
#include "shared/base/text.h"

/* The outermost function of the plumbing inside the stack's site, such as make_shared<Node>. It is
 * 0 if the site calls the allocator itself. */
uint32_t advice_callee(const struct analysis *analysis, uint32_t stack);

/* Adds one sentence, or returns false. `figures` must have every measure, and `stack` is the one
 * with the most of what the view shows. */
bool advice_add(struct text *text, const struct analysis *analysis, uint32_t stack,
                const struct figures *figures, const struct shape *shape);

/* A class of the view's histogram: "up to 64 B", "up to 17 ms". */
struct quantity advice_class_name(enum view_id view, unsigned index);
/* "40 ns", "1.5 µs", "12 ms", "3 min 5 s" */
struct quantity advice_lifetime(int64_t nanoseconds);
