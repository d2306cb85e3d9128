#include "analyzer/profile/write/writer.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/output.h"
#include "cli/reporting/inputs.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"
#include "shared/format/file_name.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_KEPT = 1000 };

struct series {
    struct inputs inputs;
    const char *pattern;
    uint64_t interval_ns; /* 0 takes a single snapshot. */
    uint64_t most_taken;  /* 0: no limit */
    uint64_t most_kept;   /* 0: no limit */
    bool quiet;
};

static int name_snapshot(const struct series *series, uint64_t number, char path[PATH_MAX],
                         struct error *error)
{
    pid_t pid = series->inputs.items[0].pid;
    pid = pid ? pid : (pid_t)series->inputs.profiles[0]->process.pid;
    return output_number_path(series->pattern, number, pid, path, error);
}

/* Deletes the snapshot that --keep no longer covers. That is always a file of this series. */
static void drop_oldest(const struct series *series, uint64_t newest)
{
    char path[PATH_MAX];
    struct error ignored;
    if (series->most_kept && newest > series->most_kept &&
        strstr(series->pattern, OUTPUT_NUMBER_MARK) &&
        name_snapshot(series, newest - series->most_kept, path, &ignored) == 0)
        unlink(path);
}

static int take(struct series *series, uint64_t number, struct error *error)
{
    char path[PATH_MAX];
    progress_show("reading %s", input_name(&series->inputs.items[0]));
    int result = inputs_read(&series->inputs, 0, error);
    if (result == 0)
        result = name_snapshot(series, number, path, error);
    if (result == 0)
        result = profile_write(series->inputs.profiles[0], path, error);
    progress_end();
    if (result < 0)
        return result;
    drop_oldest(series, number);

    const struct profile *profile = series->inputs.profiles[0];
    for (uint32_t i = 0; number == 1 && i < profile->warning_count; i++)
        print_warning("%s", profile->warnings[i]);
    if (!series->quiet)
        print_note("saved %s: %s live after %s", path,
                   quantity_bytes(profile->totals.live_bytes).text,
                   quantity_duration(profile->process.duration_ns).text);
    return 0;
}

static int take_all(struct series *series)
{
    struct input *input = &series->inputs.items[0];
    uint64_t due_ns = clock_ns(CLOCK_MONOTONIC);
    interrupt_catch();
    for (uint64_t number = 1;; number++) {
        /* Asked first, so that the last snapshot holds the final state. */
        bool is_last = series->interval_ns && !input_is_recording(input);
        struct error error;
        if (take(series, number, &error) < 0)
            return fail(&error);
        if (is_last && !series->quiet)
            print_note("%s has ended, so that was the last snapshot", input_name(input));
        due_ns = MAX(due_ns + series->interval_ns, clock_ns(CLOCK_MONOTONIC));
        if (is_last || !series->interval_ns || number == series->most_taken ||
            !input_wait(input, due_ns))
            return STATUS_DONE;
    }
}

static int check_series(const struct series *series, const struct arguments *arguments)
{
    if (!series->pattern)
        return fail_usage(arguments, "snapshot needs a file to write: -o FILE");
    if (strcmp(series->pattern, "-") == 0 && (series->interval_ns || isatty(STDOUT_FILENO)))
        return fail_usage(arguments, "-o - writes one binary snapshot to a pipe; name a file");
    if (arguments_has(arguments, "every") && !series->interval_ns)
        return fail_usage(arguments, "--every must be longer than 0");
    if (!series->interval_ns &&
        (arguments_has(arguments, "keep") || arguments_has(arguments, "count")))
        return fail_usage(arguments, "--keep and --count limit a series, so they need --every");
    if (arguments_number(arguments, "keep", 1) != 1 && !strstr(series->pattern, OUTPUT_NUMBER_MARK))
        return fail_usage(arguments, "to keep several snapshots, put %s in the name of -o",
                          OUTPUT_NUMBER_MARK);
    return STATUS_DONE;
}

static int run_snapshot(const struct arguments *arguments)
{
    struct series series = {
        .pattern = arguments_text(arguments, "output"),
        .interval_ns = arguments_number(arguments, "every", 0),
        .most_taken = arguments_number(arguments, "count", 0),
        .most_kept = arguments_number(arguments, "keep", DEFAULT_KEPT),
        .quiet = arguments_has(arguments, "quiet"),
    };
    int status = check_series(&series, arguments);
    if (status == STATUS_DONE)
        status = inputs_open(&series.inputs, arguments, 1, 1);
    if (status == STATUS_DONE)
        status = take_all(&series);
    inputs_free(&series.inputs);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "FILE", VALUE_FILE, .help = "Write here; %n counts from 1, and %p is the PID"},
    {"every", 0, "DURATION", VALUE_DURATION, .help = "Repeat until the process ends or Ctrl-C"},
    {"count", 0, "N", VALUE_COUNT, .help = "Stop after N snapshots"},
    {"keep", 0, "N", VALUE_COUNT,
     .help = "Keep only the newest N of the series (default 1000); 0 keeps all"},
    {"quiet", 'q', .help = "Do not announce each snapshot"},
    {0},
};

const struct command snapshot_command = {
    .name = "snapshot",
    .summary = "Save a running process's state",
    .usage = "PROFILE -o FILE [OPTIONS]",
    .description =
        "Saves the present state of a profile as a finished one: compressed, and with its names "
        "inside, so that it opens on any machine. The process is not paused, and each file appears "
        "whole or not at all.\n"
        "With --every, a last snapshot is taken when the process ends. Without %n in FILE, each "
        "snapshot replaces the one before.",
    .operands = OPERANDS_PROFILES,
    .groups = {&(const struct flag_group){.title = "Options", .flags = flags}, &input_flags},
    .examples =
        {
            {"Keep this moment", "heaptally snapshot --pid 4242 -o before.tally"},
            {"Keep the last hour, minute by minute",
             "heaptally snapshot --pid 4242 -o app-%n.tally --every 1m --keep 60"},
            {"Finish the profile of a killed service, to read it elsewhere",
             "heaptally snapshot server.4242.tally -o crash.tally"},
        },
    .run = run_snapshot,
};
