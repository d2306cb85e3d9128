#include "runtime/python/walk.h"

#include "runtime/os/sys.h"

enum {
    FIRST_OWNER_ON_C_STACK = 3,
    REFERENCE_TAG_BITS = 3, /* From 3.14. */
    /* How far a truncated walk goes on to find the mark of its outermost frames. */
    MOST_SKIPPED_FRAMES = 2048,
};

struct place {
    uintptr_t frame, cframe;
};

static ALWAYS_INLINE bool may_read(bool probes, uintptr_t start, uintptr_t last_offset)
{
    return !probes || (sys_is_readable(start) && sys_is_readable(start + last_offset));
}

/* The interpreter frees the states of daemon threads once it is finalizing, but not their frames.
 * So what is read from a state counts only if that has still not begun afterwards. */
static ALWAYS_INLINE bool begin(struct place *at, bool probes)
{
    const struct python_layout *layout = &python.layout;
    uintptr_t state = python.is_finalizing() ? 0 : python.thread_state();
    if (!state)
        return true;
    if (!may_read(probes, state, layout->cframe > layout->frame ? layout->cframe : layout->frame))
        return false;
    if (layout->cframe) {
        at->cframe = python_word(state + layout->cframe);
        if (!at->cframe || python.is_finalizing())
            return true;
        if (!may_read(probes, at->cframe, layout->cframe_previous))
            return false;
    }
    uintptr_t frame =
        python_word(layout->frame ? state + layout->frame : at->cframe + layout->cframe_frame);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    at->frame = python.is_finalizing() ? 0 : frame;
    return true;
}

/* In a free-threaded build a thread runs its own copy of the bytecode. Returns the same position in
 * the original. The table of copies starts with its length. */
static uintptr_t original_position(uintptr_t frame, uintptr_t code, uintptr_t position)
{
    const struct python_layout *layout = &python.layout;
    uintptr_t index = (uint32_t)python_int(frame + layout->copy_index);
    uintptr_t copies = python_word(code + python.head_bytes + layout->copies);
    if (!index || index >= python_word(copies))
        return position;
    uintptr_t copy = python_word(copies + (index + 1) * sizeof copy);
    return position - copy + code + python.head_bytes + layout->code_bytes;
}

static bool is_code(uintptr_t code)
{
    return may_read(true, code, python.head_bytes + python.layout.code_bytes - sizeof code) &&
           python_word(code + python.head_bytes + PYTHON_OBJECT_TYPE) == python.code_type;
}

/* Goes on to the caller's frame. Returns the mark that lies in between, or 0. */
static ALWAYS_INLINE uintptr_t advance(const struct python_layout *layout, enum python_marks marks,
                                       struct place *at, bool probes)
{
    at->frame = python_word(at->frame + layout->previous);
    if (marks == PYTHON_ENTRY_FRAMES)
        return 0;
    uintptr_t mark = at->cframe, outer = python_word(mark + layout->cframe_previous);
    if (!outer || !may_read(probes, outer, layout->cframe_previous) ||
        (marks == PYTHON_CFRAME_EACH_RUN && python_word(outer + layout->cframe_frame) != at->frame))
        return 0;
    at->cframe = outer;
    return mark;
}

static ALWAYS_INLINE bool is_entry(const struct python_layout *layout, enum python_marks marks,
                                   uintptr_t frame)
{
    return marks == PYTHON_ENTRY_FRAMES &&
           *(const uint8_t *)(frame + layout->owner) >= FIRST_OWNER_ON_C_STACK;
}

static uintptr_t next_mark(struct place at, bool probes)
{
    const struct python_layout *layout = &python.layout;
    if (layout->marks != PYTHON_ENTRY_FRAMES)
        return at.cframe;
    for (int left = MOST_SKIPPED_FRAMES; left && at.frame; left--) {
        if (!may_read(probes, at.frame, layout->owner))
            break;
        if (is_entry(layout, PYTHON_ENTRY_FRAMES, at.frame))
            return at.frame;
        at.frame = python_word(at.frame + layout->previous);
    }
    return 0;
}

static ALWAYS_INLINE struct python_walk walk(struct python_step *steps, uint32_t frames_left,
                                             enum python_marks marks, bool probes)
{
    const struct python_layout layout = python.layout;
    const struct python_walk mismatch = {.is_mismatched = true};
    struct place at = {0};
    if (!begin(&at, probes))
        return mismatch;
    struct python_step *step = steps;
    for (int bare_entries = 0; at.frame;) {
        uintptr_t frame = at.frame;
        if (!may_read(probes, frame, marks == PYTHON_ENTRY_FRAMES ? layout.owner : layout.position))
            return mismatch;
        if (is_entry(&layout, marks, frame)) {
            advance(&layout, marks, &at, probes);
            if (step != steps && step[-1].code)
                *step++ = (struct python_step){0, frame};
            else if (probes && ++bare_entries > MOST_SKIPPED_FRAMES)
                return mismatch;
            continue;
        }
        if (UNLIKELY(!frames_left--)) {
            if (step[-1].code)
                *step++ = (struct python_step){0, next_mark(at, probes)};
            return (struct python_walk){(uint32_t)(step - steps), .is_truncated = true};
        }
        uintptr_t code = python_word(frame + layout.code) & ~(uintptr_t)REFERENCE_TAG_BITS;
        uintptr_t position = python_word(frame + layout.position);
        if (probes && !is_code(code))
            return mismatch;
        if (marks == PYTHON_ENTRY_FRAMES && UNLIKELY(layout.copy_index))
            position = original_position(frame, code, position);
        *step++ = (struct python_step){code, position};
        uintptr_t mark = advance(&layout, marks, &at, probes);
        if (mark)
            *step++ = (struct python_step){0, mark};
    }
    return (struct python_walk){.count = (uint32_t)(step - steps)};
}

static __attribute__((noinline)) struct python_walk walk_and_probe(struct python_step *steps,
                                                                   uint32_t max_frames)
{
    struct python_walk result = walk(steps, max_frames, python.layout.marks, true);
    uint32_t left = LOAD(python.probed_walks_left);
    if (result.count && left)
        STORE(python.probed_walks_left, left - 1);
    return result;
}

struct python_walk python_walk(struct python_step *steps, uint32_t max_frames)
{
    if (UNLIKELY(LOAD(python.probed_walks_left)))
        return walk_and_probe(steps, max_frames);
    switch (python.layout.marks) {
    case PYTHON_ENTRY_FRAMES:
        return walk(steps, max_frames, PYTHON_ENTRY_FRAMES, false);
    case PYTHON_CFRAME_EACH_RUN:
        return walk(steps, max_frames, PYTHON_CFRAME_EACH_RUN, false);
    default:
        return walk(steps, max_frames, PYTHON_ONE_CFRAME_EACH, false);
    }
}
