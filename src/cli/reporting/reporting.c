#include "cli/reporting/reporting.h"

#include "analyzer/analysis/sites/matches.h"
#include "analyzer/profile/read/reader.h"
#include "analyzer/profile/time/window.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/util/output.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *view_at(size_t index)
{
    return index < VIEW_COUNT ? views[index].name : NULL;
}

static const char *grouping_at(size_t index)
{
    return index < GROUPING_COUNT ? groupings[index].name : NULL;
}

static const char *format_at(size_t index)
{
    return report_formats[index].name;
}

const struct flag_group view_flags = {
    .title = "What to show",
    .flags =
        (const struct flag[]){
            {"view", 0, "VIEW", VALUE_CHOICE, "What to rank by", .choice_at = view_at},
            {"by", 0, "GROUP", VALUE_CHOICE, "What a row is", .choice_at = grouping_at},
            {"rows", 'n', "N", VALUE_COUNT,
             .help = "Show the N largest rows, or all with 0 (default: 10 in text, 1000 in JSON, "
                     "else all)"},
            {0},
        },
};

const struct flag_group naming_flags = {
    .title = "Sites and names",
    .flags =
        (const struct flag[]){
            {"ignore", 0, "PATTERN", VALUE_TEXT,
             "Blame the callers of these frames: a glob over the function's name, or module:GLOB "
             "or file:GLOB",
             .repeats = true},
            {"ignore-file", 0, "FILE", VALUE_FILE, "Read such patterns from a file, one a line",
             .repeats = true},
            {"strip-home", .help = "Write ~ for home directories, for a report that is passed on"},
            {0},
        },
};

const struct flag_group filter_flags = {
    .title = "Filters",
    .flags =
        (const struct flag[]){
            {"focus", 0, "PATTERN", VALUE_TEXT, "Keep only stacks that have such a frame",
             .repeats = true},
            {"thread", 0, "NAME_OR_TID", VALUE_TEXT,
             .help = "Keep only what this thread allocated; a name may be a glob"},
            {"frames", 0, "KIND", VALUE_CHOICE,
             "Keep both kinds of frame, only native ones, or only those of Python and JIT code",
             .choices = (const char *const[]){"mixed", "native", "script", NULL}},
            {0},
        },
};

const struct flag_group time_flags = {
    .title = "Time",
    .flags =
        (const struct flag[]){
            {"at", 0, "TIME", VALUE_TEXT,
             .help = "Show what was live at this time: 3s after the start, -30s before the end, or "
                     "a clock time such as 14:05"},
            {"from", 0, "TIME", VALUE_TEXT, .help = "Show the window that begins at this time"},
            {"to", 0, "TIME", VALUE_TEXT, .help = "Show the window that ends at this time"},
            {"last", 0, "DURATION", VALUE_TEXT,
             .help = "Show the window of this length that ends with the profile"},
            {0},
        },
};

const struct flag_group output_flags = {
    .title = "Output options",
    .flags =
        (const struct flag[]){
            {"output", 'o', "FILE", VALUE_FILE,
             .help = "Write to a file, whose extension implies the format"},
            {"format", 0, "FORMAT", VALUE_CHOICE, "The format", .choice_at = format_at},
            {"no-source", .help = "Leave lines of source code out of the HTML page"},
            {0},
        },
};

int reporting_read_patterns(const struct arguments *arguments, const char *pattern_flag,
                            const char *file_flag, struct patterns *patterns)
{
    struct error error;
    const struct argument *each = NULL;
    while ((each = arguments_next(arguments, pattern_flag, each)))
        if (patterns_add(patterns, each->text, &error) < 0)
            return fail_usage(arguments, "--%s: %s", pattern_flag, error.message);
    while (file_flag && (each = arguments_next(arguments, file_flag, each)))
        if (patterns_add_file(patterns, each->text, &error) < 0)
            return fail(&error);
    return STATUS_DONE;
}

int reporting_read_filters(struct reporting_filters *filters, const struct arguments *arguments)
{
    *filters = (struct reporting_filters){
        .options.ignore = &filters->ignore,
        .options.focus = &filters->focus,
        .options.thread = arguments_text(arguments, "thread"),
        .options.frames = (enum frames_choice)arguments_number(arguments, "frames", FRAMES_MIXED),
        .options.strip_home = arguments_has(arguments, "strip-home"),
    };
    int status = reporting_read_patterns(arguments, "ignore", "ignore-file", &filters->ignore);
    if (status == STATUS_DONE)
        status = reporting_read_patterns(arguments, "focus", NULL, &filters->focus);
    return status;
}

void reporting_free_filters(struct reporting_filters *filters)
{
    patterns_free(&filters->ignore);
    patterns_free(&filters->focus);
}

static bool is_where_errors_go(FILE *stream)
{
    struct stat file, errors;
    return fstat(fileno(stream), &file) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           file.st_dev == errors.st_dev && file.st_ino == errors.st_ino;
}

void reporting_warn(const struct analysis *analysis, bool is_text, FILE *stream)
{
    if (is_text && (isatty(fileno(stream)) || is_where_errors_go(stream)))
        return;
    struct notes notes;
    notes_collect(analysis, 0, &notes);
    for (size_t i = 0; i < notes.count && notes.items[i].level == NOTE_WARNING; i++)
        print_warning("%s", notes.items[i].text);
}

static const struct report_format *format_of(const struct arguments *arguments)
{
    const char *path = arguments_text(arguments, "output");
    const struct report_format *implied = path ? report_format_of_path(path) : NULL;
    if (implied && !arguments_has(arguments, "format"))
        return implied;
    return &report_formats[arguments_number(arguments, "format", 0)];
}

bool reporting_wants_json(const struct arguments *arguments)
{
    const char *name = arguments_text(arguments, "format");
    const char *path = arguments_text(arguments, "output");
    const struct report_format *format = name   ? report_format_named(name)
                                         : path ? report_format_of_path(path)
                                                : NULL;
    return format && format->write == report_write_json;
}

/* `run -o` names a profile, so `report -o app.tally` is an easy slip, and would destroy it. */
static int refuse_to_replace_profile(const char *path, struct error *error)
{
    struct stat file;
    struct profile_peek peek;
    if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        profile_peek(path, &peek, error) < 0)
        return 0;
    return error_set(error, EEXIST, "%s is a profile; give -o another name for the report", path);
}

int reporting_open_output(const struct arguments *arguments, struct output *output)
{
    const char *path = arguments_text(arguments, "output");
    struct error error;
    if (refuse_to_replace_profile(path, &error) < 0 ||
        output_open(output, path, OUTPUT_SHARED, &error) < 0) {
        fail(&error);
        return STATUS_ERROR;
    }
    if (isatty(fileno(output->stream)))
        progress_end();
    else
        progress_show("writing the report");
    return STATUS_DONE;
}

int reporting_close_output(struct output *output, int written, struct error *error)
{
    if (written < 0)
        output_discard(output);
    else
        written = output_commit(output, error);
    progress_end();
    /* A reader that closes the pipe early, as head(1) does, is no error. */
    return written < 0 && written != -EPIPE ? fail(error) : STATUS_DONE;
}

static int write_report(const struct arguments *arguments, const struct analysis *analysis,
                        reporting_writer *write)
{
    const struct report_format *format = format_of(arguments);
    struct report_options options = {
        .view = arguments_number(arguments, "view",
                                 analysis->window == WINDOW_MOMENT ? VIEW_LIVE : VIEW_PEAK),
        .grouping = arguments_number(arguments, "by", GROUPING_SITE),
        .view_given = arguments_has(arguments, "view"),
        .grouping_given = arguments_has(arguments, "by"),
        .row_limit = arguments_number(arguments, "rows", format->default_row_limit),
        .no_source = arguments_has(arguments, "no-source"),
    };
    struct output output;
    if (reporting_open_output(arguments, &output) != STATUS_DONE)
        return STATUS_ERROR;
    options.style = report_style_of(output.stream);
    struct error error;
    int written;
    if (format->is_binary && options.style.columns) {
        written = error_set(&error, EINVAL, "%s is not for a terminal; name a file with -o",
                            format->name);
    } else {
        reporting_warn(analysis, format->write == report_write_text, output.stream);
        written = write(output.stream, format, analysis, &options, &error);
    }
    return reporting_close_output(&output, written, &error);
}

void reporting_warn_of_unused(const struct analysis *analysis, const struct patterns *patterns,
                              const char *flag)
{
    enum { MOST_LISTED = 5 };
    struct matches matches;
    char list[NOTE_BYTES];
    struct text text = TEXT_IN(list);
    size_t count = 0;
    bool ok = matches_find(&matches, analysis, patterns, NULL);
    for (size_t i = 0; ok && i < patterns->count; i++)
        if (!matches.patterns[i] && count++ < MOST_LISTED)
            text_add_format(&text, "%s'%s%s'", count > 1 ? ", " : "",
                            pattern_prefix(&patterns->items[i]), patterns->items[i].glob);
    if (count > MOST_LISTED)
        text_add_format(&text, " or %zu more", count - MOST_LISTED);
    if (count)
        print_warning(
            "no frame matches %s %s; a pattern must cover the whole name, as '*parse*' does", flag,
            list);
    matches_free(&matches);
}

static void warn_of_empty_filters(const struct arguments *arguments,
                                  const struct analysis *analysis,
                                  const struct analysis_options *options)
{
    const char *thread = arguments_text(arguments, "thread");
    bool has_thread = false;
    for (uint32_t id = 1; id < analysis->thread_count; id++)
        has_thread |= analysis->threads[id].selected;
    if (thread && !has_thread)
        print_warning("no thread is called '%s'; --by thread lists them", thread);
    reporting_warn_of_unused(analysis, options->focus, "--focus");
    reporting_warn_of_unused(analysis, options->ignore, "--ignore");
}

int reporting_write(const struct arguments *arguments, const struct inputs *inputs,
                    const struct analysis_options *options, reporting_writer *write)
{
    struct error error;
    struct analysis *analysis;
    progress_show("adding up the stacks");
    if (analysis_create((const struct profile *const *)inputs->profiles, inputs->count, options,
                        &analysis, &error) < 0)
        return fail(&error);
    warn_of_empty_filters(arguments, analysis, options);
    int status = write_report(arguments, analysis, write);
    analysis_destroy(analysis);
    return status;
}

int reporting_run(const struct arguments *arguments, bool is_diff)
{
    struct reporting_filters filters;
    struct gathering gathering = {0};
    int status = reporting_read_filters(&filters, arguments);
    filters.options.diff = is_diff;
    struct window_request window = gather_window(arguments);
    struct error error;
    if (status == STATUS_DONE && window_check(&window, &error) < 0)
        status = fail_usage(arguments, "%s", error.message);
    if (status == STATUS_DONE)
        status = gather(&gathering, arguments, is_diff);
    struct inputs *inputs = &gathering.inputs;
    if (status == STATUS_DONE && window_apply(inputs->profiles, inputs->count, &window, &error) < 0)
        status = fail(&error);
    filters.options.old_count = gathering.old_count;
    if (status == STATUS_DONE)
        status = reporting_write(arguments, inputs, &filters.options, report_write);
    gathering_free(&gathering);
    reporting_free_filters(&filters);
    return status;
}
