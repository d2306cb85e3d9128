/* Reads the calling thread's Python frames. They stand still while the thread is in native code,
 * and hold on to their code objects, so the GIL is not needed. */
#pragma once

#include "runtime/python/interpreter.h"

/* A frame, or else a mark: see enum python_marks. */
struct python_step {
    uintptr_t code;     /* 0 in a mark. */
    uintptr_t position; /* For python_code_offset. In a mark, its address on the C stack. */
};

struct python_walk {
    uint32_t count;
    bool is_truncated;
    bool is_mismatched; /* The frames are not what the layout says. */
};

/* Writes up to `max_frames` frames, innermost first. A mark follows the frames that it stands for.
 * There must be room for twice as many steps, and one more. */
struct python_walk python_walk(struct python_step *steps, uint32_t max_frames);
