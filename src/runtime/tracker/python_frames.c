#include "runtime/tracker/python_frames.h"

#include "runtime/tracker/modules.h"
#include "runtime/tracker/text_index.h"

enum {
    FEW_STEPS = 128,
    MANY_STEPS = 4096,
    STEPS_PER_CODE = 8,
    MISSES_BEFORE_GROWTH = 512,
    /* A program may invent names without end. Code that has no file, such as "<string>", has an
     * allowance of its own, so that it cannot crowd out the rest. */
    MOST_NAMES = 1 << 17,
};

static bool allocate_tables(struct tracker *tracker, struct python_frames *frames,
                            uint32_t step_count)
{
    uint32_t code_count = step_count / STEPS_PER_CODE;
    struct known_step *steps =
        arena_allocate(&tracker->lasting, step_count * sizeof(struct known_step) +
                                              code_count * sizeof(struct known_code));
    if (!steps)
        return false;
    frames->steps = steps;
    frames->codes = (struct known_code *)(steps + step_count);
    frames->step_mask = step_count - 1;
    frames->code_mask = code_count - 1;
    return true;
}

bool python_frames_init(struct tracker *tracker, struct python_frames *frames)
{
    return allocate_tables(tracker, frames, FEW_STEPS);
}

/* NULL if there is no room, or if the name is new and the allowance is spent. */
static struct branch *store_name(struct tracker *tracker, const char *name, uint32_t *name_count)
{
    struct branch *root = &tracker->roots[ROOT_PYTHON_NAMES];
    struct branch *found = text_index_find(tracker, root, name);
    if (found || LOAD(*name_count) >= MOST_NAMES)
        return found;
    FETCH_ADD(*name_count, 1);
    return text_index_add(tracker, root, name);
}

static bool describe_code(struct tracker *tracker, struct python_frames *frames, uintptr_t code,
                          struct known_code *known)
{
    struct text name = TEXT_IN(frames->name);
    python_code_add_file(code, &name);
    uint32_t *name_count = &tracker->python_name_counts[name.data[0] == '<'];
    struct branch *file = store_name(tracker, name.data, name_count);
    name = TEXT_IN(frames->name);
    python_code_add_function(code, &name);
    struct branch *function = file ? store_name(tracker, name.data, name_count) : NULL;

    bool is_unnamed = !function && LOAD(*name_count) >= MOST_NAMES;
    if (is_unnamed) {
        file = function = text_index_add(tracker, &tracker->roots[ROOT_PYTHON_NAMES], "<unnamed>");
        modules_mark_here(tracker, python.module, FORMAT_MODULE_PYTHON_OUT_OF_NAMES);
    }
    struct branch *lines = function ? branch_find_or_add(tracker, function, file->value, 0) : NULL;
    if (lines)
        *known = (struct known_code){.code = code,
                                     .deaths = LOAD(*python_deaths_at(code)),
                                     .function = function->value,
                                     .file = file->value,
                                     .hash = python_code_hash(code),
                                     .lines = lines,
                                     .is_unnamed = is_unnamed};
    return lines;
}

static uint32_t frame_at_line(struct tracker *tracker, const struct known_code *known,
                              uint32_t line)
{
    struct branch_search search = branch_search(known->lines, line);
    const struct branch *found = branch_find(tracker, &search);
    if (found)
        return found->value;
    uint32_t id = table_append(&tracker->store, &tracker->frames);
    if (!id)
        return 0;
    struct format_frame *frame = TABLE_AT(tracker->frames, struct format_frame, id);
    frame->language = FORMAT_PYTHON;
    frame->function = known->function;
    frame->file = known->file;
    frame->line = line;
    PUBLISH(frame->address, known->hash);
    found = branch_add(tracker, &search, id);
    return found ? found->value : 0;
}

static uint32_t frame_of(struct tracker *tracker, struct python_frames *frames,
                         struct python_step step, uint32_t deaths)
{
    struct known_code *known =
        &frames->codes[step.code * 0x9e3779b97f4a7c15 >> 40 & frames->code_mask];
    if ((known->code != step.code || known->deaths != deaths) &&
        !describe_code(tracker, frames, step.code, known))
        return 0;
    return frame_at_line(tracker, known,
                         known->is_unnamed ? 0 : python_step_line(step, &known->cursor));
}

uint32_t python_frames_look_up(struct tracker *tracker, struct python_frames *frames,
                               struct python_step step)
{
    if (frames->step_mask < FEW_STEPS && ++frames->miss_count == MISSES_BEFORE_GROWTH)
        allocate_tables(tracker, frames, MANY_STEPS);
    uint32_t deaths = LOAD(*python_deaths_at(step.code));
    uint32_t frame =
        python_step_is_running(step) ? frame_of(tracker, frames, step, deaths) : PYTHON_NO_FRAME;
    if (frame)
        *python_frames_slot(frames, step) = (struct known_step){step, deaths, frame};
    return frame;
}
