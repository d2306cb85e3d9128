#include "cli/top/top.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/util/clock.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum top_format { TOP_TEXT, TOP_JSON };

enum {
    DEFAULT_INTERVAL_NS = 1000000000,
    /* The first rates need two readings. They are taken closer together than the later ones. */
    FIRST_INTERVAL_NS = 500000000,
    DEFAULT_ROW_LIMIT = 10,
};

static void print_warnings(const struct top *top)
{
    struct notes notes;
    notes_collect(top->frame.analysis, 1U << VIEW_LIVE, &notes);
    for (size_t i = 0; i < notes.count; i++)
        (notes.items[i].level == NOTE_WARNING ? print_warning : print_note)("%s",
                                                                            notes.items[i].text);
}

/* A frame_count of 0 goes on until the process ends. */
static int print_frames(struct top *top, enum top_format format, uint64_t frame_count)
{
    uint64_t due_ns = top->frame.read_ns + MIN(top->interval_ns, FIRST_INTERVAL_NS);
    for (uint64_t number = 1;; number++) {
        struct error error;
        if (top->frame.is_recording) {
            if (!input_wait(&top->inputs.items[0], due_ns))
                return STATUS_DONE;
            if (top_advance(top, &error) < 0)
                return fail(&error);
        }
        if (number == 1)
            print_warnings(top);
        else if (format == TOP_TEXT)
            putchar('\n');
        (format == TOP_JSON ? top_write_json : top_write_text)(stdout, top);
        if (fflush(stdout) != 0 || number == frame_count || !top->frame.is_recording)
            return STATUS_DONE;
        due_ns = MAX(due_ns + top->interval_ns, clock_ns(CLOCK_MONOTONIC));
    }
}

static int show(struct top *top, const struct arguments *arguments)
{
    struct error error;
    progress_show("reading %s", input_name(&top->inputs.items[0]));
    int result = top_advance(top, &error);
    progress_end();
    if (result < 0)
        return fail(&error);
    interrupt_catch();
    bool wants_plain = arguments_has(arguments, "format") || arguments_has(arguments, "count");
    if (!wants_plain && isatty(STDOUT_FILENO) && top_interact(top))
        return STATUS_DONE;
    uint64_t frame_count = arguments_has(arguments, "every") ? 0 : 1;
    return print_frames(top, arguments_number(arguments, "format", TOP_TEXT),
                        arguments_number(arguments, "count", frame_count));
}

static int run_top(const struct arguments *arguments)
{
    struct top top = {
        .sort = arguments_number(arguments, "sort", TOP_LIVE),
        .interval_ns = arguments_number(arguments, "every", DEFAULT_INTERVAL_NS),
        .row_limit = arguments_number(arguments, "rows", DEFAULT_ROW_LIMIT),
    };
    if (top.interval_ns == 0)
        return fail_usage(arguments, "--every must be longer than 0");
    int status = reporting_read_filters(&top.filters, arguments);
    if (status == STATUS_DONE)
        status = inputs_open(&top.inputs, arguments, 1, 1);
    if (status == STATUS_DONE)
        status = show(&top, arguments);
    top_frame_free(&top.frame);
    inputs_free(&top.inputs);
    reporting_free_filters(&top.filters);
    return status;
}

static const char *column_name_at(size_t index)
{
    return index < TOP_COLUMN_COUNT ? top_columns[index].name : NULL;
}

static const char *const formats[] = {[TOP_TEXT] = "text", [TOP_JSON] = "json", NULL};

static const struct flag flags[] = {
    {"every", 0, "DURATION", VALUE_DURATION, .help = "Time between readings (default 1s)"},
    {"sort", 0, "COLUMN", VALUE_CHOICE,
     "live (default), blocks, peak, or one of the rates: change, allocated or allocations",
     .choice_at = column_name_at},
    {"format", 0, "FORMAT", VALUE_CHOICE, "Print text, or json with one line for each reading",
     .choices = formats},
    {"count", 0, "N", VALUE_COUNT, .help = "Print N readings; 0 goes on until the process ends"},
    {"rows", 'n', "N", VALUE_COUNT, .help = "Print N sites and N threads (default 10); 0 for all"},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "Watch a running process's sites, threads and rates",
    .usage = "[OPTIONS] PROFILE",
    .description =
        "Shows which sites and threads hold memory now, and how fast they allocate. It only reads "
        "the profile, so the process is never paused.\n"
        "Keys: Up and Down choose a row, Enter opens its stack, s or Left and Right sort, / "
        "filters, Tab goes between sites and threads, p pauses the display, and q quits.\n"
        "If stdout is no terminal, it prints one reading as plain text; with --every it goes on "
        "until the process ends.",
    .operands = OPERANDS_PROFILES,
    .groups = {&(const struct flag_group){.title = "Options", .flags = flags}, &input_flags,
               &naming_flags, &filter_flags},
    .examples =
        {
            {"Watch a tracked process", "heaptally top --pid 4242"},
            {"Put the fastest-growing sites first", "heaptally top app.tally --sort change"},
            {"Log a reading each minute",
             "heaptally top --pid 4242 --every 1m --format json >> heap.log"},
        },
    .run = run_top,
};
