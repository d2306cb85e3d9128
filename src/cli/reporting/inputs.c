#include "cli/reporting/inputs.h"

#include "analyzer/patch/planner.h"
#include "analyzer/process/inspect/find.h"
#include "analyzer/process/inspect/resident_watch.h"
#include "analyzer/process/launch/untracked.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/array.h"
#include "analyzer/util/clock.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum { EXEC_STEPS = 50, EXEC_STEP_US = 20000, WAIT_STEP_NS = 200000000 };

static const struct flag flags[] = {
    {"pid", 'p', "PID", VALUE_PID, "Read a running process that is being tracked", .repeats = true},
    SYMBOLS_FLAG,
    {0},
};

const struct flag_group input_flags = {.title = "Input options", .flags = flags};

const char *input_name(const struct input *input)
{
    return input->path ? input->path : input->process_name;
}

static void show_naming(void *context, const char *module_path, size_t frames_done,
                        size_t frame_count)
{
    (void)context;
    if (module_path)
        progress_update("finding names, %zu%% done, in %s",
                        frame_count ? 100 * frames_done / frame_count : 0, basename(module_path));
}

int inputs_create_symbolizer(const struct arguments *arguments, struct symbolizer **symbolizer,
                             struct error *error)
{
    ARRAY(const char *) directories = {0};
    int result = 0;
    for (const struct argument *each = NULL; (each = arguments_next(arguments, "symbols", each));) {
        if (!ARRAY_APPEND(&directories, each->text))
            result = error_no_memory(error);
    }
    struct symbolizer_options options = {
        .directories = directories.items,
        .directory_count = directories.count,
        .progress = show_naming,
    };
    if (result == 0)
        result = symbolizer_create(&options, symbolizer, error);
    free(directories.items);
    return result;
}

int inputs_prepare_planner(const struct arguments *arguments, struct planner *planner,
                           struct error *error)
{
    int result = 0;
    for (const struct argument *each = NULL;
         !result && (each = arguments_next(arguments, "symbols", each));)
        result = directories_add(&planner->finder.directories, each->text, error);
    return result;
}

int inputs_add(struct inputs *inputs, const char *path, pid_t pid, struct error *error)
{
    struct input *items = reallocarray(inputs->items, inputs->count + 1, sizeof *items);
    if (items)
        inputs->items = items;
    struct profile **profiles =
        reallocarray(inputs->profiles, inputs->count + 1, sizeof(struct profile *));
    if (profiles)
        inputs->profiles = profiles;
    if (!items || !profiles)
        return error_no_memory(error);

    pid = pid ? process_behind_run(pid) : 0;
    profiles[inputs->count] = NULL;
    struct input *input = &items[inputs->count++];
    *input = (struct input){.path = path, .pid = pid, .descriptor = -1};
    snprintf(input->process_name, sizeof input->process_name, "process %d", pid);
    return pid ? process_open_profile(pid, &input->descriptor, error) : 0;
}

void inputs_drop_last(struct inputs *inputs)
{
    profile_free(inputs->profiles[--inputs->count]);
    if (inputs->items[inputs->count].descriptor >= 0)
        close(inputs->items[inputs->count].descriptor);
}

bool inputs_names_a_profile(const struct argument *argument)
{
    return !argument->flag || strcmp(argument->flag->name, "pid") == 0;
}

static int check_count(const struct arguments *arguments, uint32_t least, uint32_t most)
{
    const char *name = arguments->command->name;
    size_t count = 0;
    for (size_t i = 0; i < arguments->count; i++)
        count += inputs_names_a_profile(&arguments->items[i]);
    if (count >= least && count <= most)
        return STATUS_DONE;
    if (count == 0 && least == 1)
        return fail_usage(arguments, "%s needs a profile: a file, or --pid PID", name);
    uint32_t wanted = count < least ? least : most;
    return fail_usage(arguments, "%s takes %u profile%s, not %zu", name, wanted,
                      wanted == 1 ? "" : "s", count);
}

int inputs_begin(struct inputs *inputs, const struct arguments *arguments, uint32_t least,
                 uint32_t most)
{
    struct error error;
    *inputs = (struct inputs){0};
    if (check_count(arguments, least, most) != STATUS_DONE)
        return STATUS_ERROR;
    if (inputs_create_symbolizer(arguments, &inputs->symbolizer, &error) < 0)
        return fail(&error);
    return STATUS_DONE;
}

int inputs_open(struct inputs *inputs, const struct arguments *arguments, uint32_t least,
                uint32_t most)
{
    struct error error;
    if (inputs_begin(inputs, arguments, least, most) != STATUS_DONE)
        return STATUS_ERROR;
    for (size_t i = 0; i < arguments->count; i++) {
        const struct argument *each = &arguments->items[i];
        if (inputs_names_a_profile(each) &&
            inputs_add(inputs, each->flag ? NULL : each->text, (pid_t)each->number, &error) < 0)
            return fail(&error);
    }
    return STATUS_DONE;
}

static int peek_at(const struct input *input, struct profile_peek *peek)
{
    struct error ignored;
    return input->pid ? profile_peek_descriptor(input->descriptor, "", peek, &ignored)
                      : profile_peek(input->path, peek, &ignored);
}

/* After an exec the process writes to a new profile, so this waits a moment for that to appear. The
 * wait is bounded and happens once, because an untracked program never makes a profile. */
static int peek_through_exec(struct input *input, struct profile_peek *peek)
{
    int result = peek_at(input, peek);
    for (int step = 0; step < EXEC_STEPS && !input->exec_was_awaited; step++) {
        bool is_between = result == 0 ? peek->state == FORMAT_STATE_REPLACED && !peek->finished
                                      : result == -ENOENT || result == -ENODATA;
        if (!is_between)
            return result;
        usleep(EXEC_STEP_US);
        struct error ignored;
        int descriptor;
        if (input->pid && process_open_profile(input->pid, &descriptor, &ignored) == 0) {
            close(input->descriptor);
            input->descriptor = descriptor;
        }
        result = peek_at(input, peek);
    }
    input->exec_was_awaited = true;
    return result;
}

bool input_is_recording(struct input *input)
{
    struct profile_peek peek;
    return peek_through_exec(input, &peek) == 0 && process_is_recording(&peek);
}

bool input_wait(struct input *input, uint64_t deadline_ns)
{
    uint64_t step_end_ns = clock_ns(CLOCK_MONOTONIC);
    do {
        step_end_ns = MIN(step_end_ns + WAIT_STEP_NS, deadline_ns);
        if (!interrupt_sleep_until(step_end_ns))
            return false;
    } while (input_is_recording(input) && step_end_ns < deadline_ns);
    return true;
}

int inputs_read(struct inputs *inputs, uint32_t index, struct error *error)
{
    struct input *input = &inputs->items[index];
    struct profile *profile;
    if (input->pid)
        peek_through_exec(input, &(struct profile_peek){0});
    int result =
        input->pid ? profile_read_descriptor(input->descriptor, input_name(input), &profile, error)
                   : profile_read(input->path, &profile, error);
    if (result < 0)
        return result;
    resident_watch_now(input->pid, profile);
    untracked_explain_exec(profile, false);
    result = symbolizer_name_frames(inputs->symbolizer, profile, input->pid, error);
    if (result < 0) {
        profile_free(profile);
        return result;
    }
    profile_free(inputs->profiles[index]);
    inputs->profiles[index] = profile;
    return 0;
}

static int read_all(struct inputs *inputs)
{
    struct error error;
    int result = 0;
    for (uint32_t i = 0; i < inputs->count && result == 0; i++) {
        progress_show("reading %s", input_name(&inputs->items[i]));
        result = inputs_read(inputs, i, &error);
    }
    progress_end();
    return result < 0 ? fail(&error) : STATUS_DONE;
}

int inputs_load(struct inputs *inputs, const struct arguments *arguments, uint32_t least,
                uint32_t most)
{
    int status = inputs_open(inputs, arguments, least, most);
    return status == STATUS_DONE ? read_all(inputs) : status;
}

void inputs_free(struct inputs *inputs)
{
    while (inputs->count)
        inputs_drop_last(inputs);
    free(inputs->profiles);
    free(inputs->items);
    if (inputs->symbolizer)
        symbolizer_free(inputs->symbolizer);
}
