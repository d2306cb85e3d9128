#include "analyzer/process/launch/child.h"
#include "analyzer/process/launch/executable.h"
#include "analyzer/process/launch/preload.h"
#include "cli/commands/run_scans.h"
#include "cli/commands/run_summary.h"
#include "cli/commands/run_warnings.h"
#include "cli/reporting/inputs.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"
#include "shared/base/options.h"
#include "shared/format/launch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS_BASE = 128 }; /* As in a shell. */

struct run {
    const struct arguments *arguments;
    struct executable executable;
    struct symbolizer *symbolizer;
    struct destination destination;
    struct planner planner;
    struct file_server server;
    struct child child;
    struct run_scans scans;
    struct run_warnings warnings;
    struct losses losses;
    int exec_code;
    time_t start_time;
};

static int export(const char *variable, const char *value, struct error *error)
{
    return setenv(variable, value, 1) == 0 ? 0 : error_no_memory(error);
}

/* Removes the invalid HEAPTALLY_ variables. `run` has warned of them, and each process of the run
 * would warn again. */
static void drop_bad_variables(void)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++) {
        char buffer[1];
        struct text problem = TEXT_IN(buffer);
        if (options_apply_variable(&(heaptally_options){0}, *entry, &problem))
            *kept++ = *entry;
    }
    *kept = NULL;
}

static int export_options(const struct run *run, const heaptally_options *options,
                          struct error *error)
{
    drop_bad_variables();
    int result = options->mode ? 0 : export("HEAPTALLY_MODE", "exact", error);
    for (const struct recording_option *each = recording_options; each->flag && !result; each++) {
        const char *value = arguments_text(run->arguments, each->flag);
        if (value)
            result = export(each->variable, value, error);
    }
    char output[DESTINATION_PATH_BYTES];
    destination_path(&run->destination, run->destination.name, output);
    return result ? result : export("HEAPTALLY_OUTPUT", output, error);
}

static int export_preload(const struct run *run, struct error *error)
{
    char path[PATH_MAX];
    int result = preload_find_library(PRELOAD_NAME, path, error);
    if (result < 0 || obstacles[run->executable.obstacle].forbids_preload)
        return result;
    return preload_export(path, error);
}

static void open_destination(struct run *run, const heaptally_options *options)
{
    bool is_flag = arguments_has(run->arguments, "output");
    /* Under another run, the variable names that one's profile. */
    const char *output = is_flag || !getenv(LAUNCH_VARIABLE) ? options->output : NULL;
    struct error warning;
    if (!destination_open(&run->destination, output, is_flag, &warning))
        print_warning("%s", warning.message);
}

static int start(struct run *run, const heaptally_options *options, struct error *error)
{
    int result = child_prepare(&run->child, error);
    if (result < 0)
        return result;
    executable_inspect(run->arguments->program[0], &run->executable);
    if ((result = export_preload(run, error)) < 0 ||
        (result = inputs_create_symbolizer(run->arguments, &run->symbolizer, error)) < 0 ||
        (result = inputs_prepare_planner(run->arguments, &run->planner, error)) < 0 ||
        (result = file_server_open(&run->server, &run->destination, error)) < 0)
        return result;
    if (!options->no_children)
        launch_log_open(&run->child.launches, run->server.run_id);
    run->server.planner = arguments_has(run->arguments, "no-patch") ? NULL : &run->planner;
    open_destination(run, options);
    run->scans = (struct run_scans){.destination = &run->destination,
                                    .symbolizer = run->symbolizer,
                                    .is_quiet = arguments_has(run->arguments, "quiet")};
    run->server.scan_at_bytes = arguments_number(run->arguments, "holders-at", 0);
    run->server.discards_children = options->discard_under;
    run->server.start_scan = run_scans_start;
    run->server.scan_context = &run->scans;
    if ((result = export_options(run, options, error)) < 0)
        return result;
    return child_start(&run->child, run->arguments->program, &run->server, &run->exec_code, error);
}

static int explain_start_failure(const struct run *run, const struct error *error)
{
    const char *command = run->arguments->program[0];
    print_error("%s", error->message);
    if (run->exec_code != ENOENT)
        return run->exec_code ? STATUS_CANNOT_EXECUTE : STATUS_RUN_FAILED;
    if (run->executable.is_script)
        print_hint("Its interpreter, %s, is missing.", run->executable.path);
    else if (run->executable.path[0])
        print_hint("The file exists, so the loader that it asks for may be missing.");
    else if (access(command, X_OK) == 0)
        print_hint("It is not in PATH; did you mean './%s'?", command);
    return STATUS_NOT_FOUND;
}

/* Finishing can take a while, so a second Ctrl-C abandons it. The first is ignored, because it may
 * have been meant for the command. All other signals stay blocked. */
static void allow_giving_up(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGINT);
    interrupt_catch();
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static void show_finishing(size_t number, size_t count)
{
    progress_show("finishing profile %zu of %zu", number, count);
}

static void inspect(void *context, const struct run_profile *member)
{
    struct run *run = context;
    run_scans_add_to(&run->scans, member->profile);
    run_warnings_collect(&run->warnings, member);
    losses_add(&run->losses, member->profile);
}

static void finish_profiles(struct run *run, int wait_status)
{
    bool is_quiet = arguments_has(run->arguments, "quiet");
    struct ended_run ended = {
        .destination = &run->destination,
        .run_id = run->server.run_id,
        .pid = run->child.pid,
        .executable = &run->executable,
        .wait_status = wait_status,
        .start_time = run->start_time,
        .watch = &run->child.watch,
        .launches = &run->child.launches,
        .symbolizer = run->symbolizer,
        .reads_running = !is_quiet,
        .progress = show_finishing,
        .inspect = inspect,
        .context = run,
    };
    struct run_profiles profiles;
    run_scans_await(&run->scans);
    run_profiles_finish(&ended, &profiles);
    progress_end();
    /* Only the first failure is described, because a full disk fails them all in the same way. */
    if (profiles.failure_count > 0)
        print_warning("%s", profiles.first_failure.message);
    if (profiles.failure_count > 1)
        print_hint("So are %u other profiles.", profiles.failure_count - 1);
    if (!is_quiet)
        run_summary_print(&profiles, &run->losses, run->destination.discards);
    run_scans_end(&run->scans, run->server.scan_at_bytes);
    run_warnings_print(&run->warnings, is_quiet ? NULL : profiles.highest);
    run_warnings_print_untracked(run->arguments->program[0], &run->executable, &profiles);
    if (!is_quiet && WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGSYS)
        print_note("a seccomp filter killed the command. If it lives without heaptally, the filter "
                   "was installed where heaptally could not read it: allow the calls that the "
                   "manual's limits list");
    run_profiles_free(&profiles);
}

/* Returns the command's wait status. From here on, failures are only warnings. */
static int follow(struct run *run)
{
    int wait_status = child_wait(&run->child, &run->server);
    destination_drop_old_file(&run->destination);
    file_server_close(&run->server);
    allow_giving_up();
    finish_profiles(run, wait_status);
    return wait_status;
}

static int end_as_command(int wait_status)
{
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* A core of heaptally would replace the command's. */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
    return SIGNAL_STATUS_BASE + number; /* PID 1 cannot kill itself with a signal. */
}

static bool read_options(const struct arguments *arguments, heaptally_options *options)
{
    if (!arguments_recording_options(arguments, options))
        return false;
    if (!arguments->program[0])
        fail_usage(arguments, "run needs a command: heaptally run [OPTIONS] [--] COMMAND...");
    else if (options->find_lost && options->mode && options->mode != HEAPTALLY_MODE_EXACT)
        fail_usage(arguments, "--find-lost must know every block, so it needs --mode exact");
    else if (arguments_has(arguments, "holders-at") && options->mode == HEAPTALLY_MODE_SAMPLE)
        fail_usage(arguments,
                   "--holders-at must know every block, so it needs --mode exact or count");
    else if (arguments_has(arguments, "holders-at") &&
             !arguments_number(arguments, "holders-at", 0))
        fail_usage(arguments, "--holders-at needs a size above 0");
    else if (options->output && strcmp(options->output, "-") == 0)
        fail_usage(arguments, "standard output belongs to the command; give -o a file");
    else
        return true;
    return false;
}

static int run_run(const struct arguments *arguments)
{
    heaptally_options options;
    if (!read_options(arguments, &options))
        return STATUS_RUN_FAILED;
    struct run run = {.arguments = arguments, .destination.claim = -1, .start_time = time(NULL)};
    struct error error;
    bool started = start(&run, &options, &error) == 0;
    int wait_status = started ? follow(&run) : 0;
    launch_log_close(&run.child.launches);
    destination_close(&run.destination);
    planner_free(&run.planner);
    if (run.symbolizer)
        symbolizer_free(run.symbolizer);
    return started ? end_as_command(wait_status) : explain_start_failure(&run, &error);
}

static const struct flag flags[] = {
    {"quiet", 'q', .help = "Print no summary, only warnings"},
    {"holders-at", 0, "SIZE", VALUE_LIMIT,
     .help = "Scan for what holds the memory, once, when the live heap first passes SIZE"},
    NO_PATCH_FLAG,
    SYMBOLS_FLAG,
    {0},
};

const struct command run_command = {
    .name = "run",
    .summary = "Track a command and its children",
    .usage = "[OPTIONS] [--] COMMAND...",
    .description =
        "Runs COMMAND, tracks its heap and that of its children, and prints a summary to stderr. "
        "The command's input, output, signals and exit status are as they are without heaptally. "
        "The default mode is exact.\n"
        "The profile is PROGRAM.PID.tally, or the FILE of -o; each child's goes beside it. It can "
        "be read while the command runs, and after the command was killed.",
    .operands = OPERANDS_PROGRAM,
    .groups =
        {
            &(const struct flag_group){.title = "Options", .flags = flags},
            &(const struct flag_group){.title = "Recording options", .has_recording_options = true},
        },
    .examples =
        {
            {"See what makes a program's peak", "heaptally run -- ./app input.txt"},
            {"Find blocks that nothing points to any more",
             "heaptally run --find-lost -o leaks.tally -- ./app"},
            {"Leave it on in production", "heaptally run -q --mode sample -o /var/tmp -- ./server"},
            {"Compare the programs of a build", "heaptally run -o /tmp/build.tally -- make -j8"},
        },
    .run = run_run,
};
