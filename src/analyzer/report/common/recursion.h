/* Walks a stack outward and folds its recursion, however irregular that is.
 *
 * No line of code is ever left out: only runs of frames whose lines have all come before are. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/util/map.h"

struct recursion_cursor {
    struct stack_walk walk;
    size_t frames_left;
    bool skips_interpreter; /* Between Python frames, the interpreter's own are only in the way. */
};

struct recursion {
    struct recursion_cursor cursor;
    struct map seen_sites; /* If it gets no memory, less is folded. */
};

/* Either one location and how often it comes in a row, or a folded run, whose location is 0. */
struct recursion_step {
    uint32_t location;
    size_t frame_count; /* 0: the walk has ended. */
};

/* Takes at most `frame_count` locations from a walk that has passed the stack's site. */
struct recursion recursion_from(struct stack_walk walk, uint32_t stack, size_t frame_count);
struct recursion_step recursion_next(struct recursion *recursion);
void recursion_free(struct recursion *recursion);
