/* Turns a step of a Python stack into its frame in the file.
 *
 * A frame stands for a function, a file and a line, not for a code object, so code that is compiled
 * again and again adds nothing. Each thread remembers the answers for the steps it has had lately.
 */
#pragma once

#include "runtime/python/code.h"
#include "runtime/tracker/state.h"

struct known_step {
    struct python_step step;
    uint32_t deaths; /* See python_deaths_at. */
    uint32_t frame;
};

struct known_code {
    uintptr_t code;
    uint32_t deaths;
    uint32_t function, file; /* Text */
    uint32_t hash;
    struct branch *lines; /* Leads to the frames. */
    struct python_line_cursor cursor;
    bool is_unnamed; /* It shares one frame with all other code that has come too late. */
};

/* Starts zeroed. The tables are small until the thread has often missed in them. */
struct python_frames {
    struct known_step *steps;
    struct known_code *codes;
    uint32_t step_mask, code_mask;
    uint32_t miss_count;
    char name[1024];
};

enum { PYTHON_NO_FRAME = UINT32_MAX };

/* False if there is no memory. */
bool python_frames_init(struct tracker *tracker, struct python_frames *frames);

uint32_t python_frames_look_up(struct tracker *tracker, struct python_frames *frames,
                               struct python_step step);

static ALWAYS_INLINE struct known_step *python_frames_slot(const struct python_frames *frames,
                                                           struct python_step step)
{
    return &frames->steps[(step.code * 3 + step.position) * 0x9e3779b97f4a7c15 >> 40 &
                          frames->step_mask];
}

/* PYTHON_NO_FRAME for a step that stacks leave out, and 0 if there is no room. */
static ALWAYS_INLINE uint32_t python_frames_find(struct tracker *tracker,
                                                 struct python_frames *frames,
                                                 struct python_step step)
{
    const struct known_step *known = python_frames_slot(frames, step);
    if (LIKELY(known->step.code == step.code && known->step.position == step.position &&
               known->deaths == LOAD(*python_deaths_at(step.code))))
        return known->frame;
    return python_frames_look_up(tracker, frames, step);
}
