#include "analyzer/process/attach/attachment.h"
#include "analyzer/process/inspect/find.h"
#include "analyzer/process/inspect/resident_watch.h"
#include "analyzer/process/launch/destination.h"
#include "analyzer/process/procfs/procfs.h"
#include "analyzer/profile/write/writer.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/text/summary.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/clock.h"
#include "cli/commands/run_warnings.h"
#include "cli/reporting/inputs.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    WATCH_STEP_NS = 50 * 1000 * 1000,
    /* A process that ends loses its mappings a while before it counts as ended. */
    ENDING_MS = 1000,
};

struct session {
    const struct arguments *arguments;
    struct procfs_status status;
    char title[128];
    struct attachment attachment;
    struct planner planner;
    struct symbolizer *symbolizer;
    struct destination destination;
    char path[DESTINATION_PATH_BYTES], shown_path[DESTINATION_PATH_BYTES];
    int profile; /* A descriptor for reading, which holds no lock. */
    /* The process's root and mount namespace. While open, they keep a container's files readable.
     */
    int root, mounts;
    struct resident_watch watch;
    int64_t earlier_unseen_bytes;
    bool is_quiet;
};

static int refuse_tracked(const struct session *session, struct error *error)
{
    pid_t pid = session->attachment.pid;
    return error_set(error, EALREADY,
                     "%s is already tracked; use 'heaptally top --pid %d', or report or snapshot "
                     "with --pid",
                     session->title, pid);
}

/* Whether the process was started with heaptally. An earlier attach does not count, because only
 * the agent knows whether that is still active. */
static bool tracks_itself(pid_t pid)
{
    struct profile_peek peek;
    struct error ignored;
    int descriptor;
    if (process_open_profile(pid, &descriptor, &ignored) < 0)
        return false;
    bool is_tracked = profile_peek_descriptor(descriptor, "", &peek, &ignored) == 0 &&
                      process_is_recording(&peek) && !(peek.flags & FORMAT_ATTACHED);
    close(descriptor);
    return is_tracked;
}

static int identify(struct session *session, pid_t pid, struct error *error)
{
    struct procfs_status *status = &session->status;
    int result = procfs_read_status(process_behind_run(pid), status, error);
    if (result < 0)
        return result == -ESRCH ? error_set(error, ESRCH, "there is no process %d", pid) : result;
    session->attachment.pid = status->process;
    snprintf(session->title, sizeof session->title, "process %d (%s)", status->process,
             status->name);
    if (status->process == getpid() || status->is_kernel_thread)
        return error_set(error, EINVAL, "%s is %s, which cannot be attached to", session->title,
                         status->is_kernel_thread ? "part of the kernel" : "this very command");
    return tracks_itself(status->process) ? refuse_tracked(session, error) : 0;
}

static int choose_path(struct session *session, struct error *error)
{
    struct destination *destination = &session->destination;
    struct error warning;
    bool replaces = arguments_has(session->arguments, "output");
    if (!destination_open(destination, session->attachment.options.output, replaces, &warning))
        print_warning("%s", warning.message);
    int result = destination_choose_path(destination, session->status.name, session->attachment.pid,
                                         session->path);
    if (result < 0)
        return error_set_system(error, -result, "cannot create a profile in %s",
                                destination->directory);
    snprintf(session->shown_path, sizeof session->shown_path, "%s%s", destination->shown_directory,
             basename(session->path));
    return 0;
}

/* The file gets its name only once it is a profile, so a failure or a kill leaves an old one. */
static int begin(struct session *session, struct error *error)
{
    struct output output;
    int result = choose_path(session, error);
    if (result < 0 || (result = output_open(&output, session->path, OUTPUT_CLAIMED, error)) < 0)
        return result;
    session->profile = procfs_open(getpid(), O_RDONLY, "fd/%d", fileno(output.stream));
    progress_show("attaching to %s", session->title);
    result = attachment_begin(&session->attachment, fileno(output.stream), error);
    progress_end();
    if (result < 0) {
        output_discard(&output);
        return result == -EALREADY ? refuse_tracked(session, error) : result;
    }
    if ((result = output_commit(&output, error)) < 0)
        attachment_close(&session->attachment);
    return result;
}

static struct profile_peek peek_at(const struct session *session)
{
    struct profile_peek peek = {0};
    struct error ignored;
    profile_peek_descriptor(session->profile, "", &peek, &ignored);
    return peek;
}

static void watch(struct session *session)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t duration_ns = arguments_number(session->arguments, "for", UINT64_MAX);
    uint64_t deadline_ns = now_ns + MIN(duration_ns, UINT64_MAX - now_ns);
    if (!session->is_quiet)
        print_note("attached to %s; recording to %s %s%s", session->title, session->shown_path,
                   duration_ns == UINT64_MAX ? "until Ctrl-C" : "for ",
                   duration_ns == UINT64_MAX ? "" : quantity_duration(duration_ns).text);
    session->watch.pid = session->attachment.pid;
    session->earlier_unseen_bytes = resident_measure_earlier(session->watch.pid, session->profile);
    while (now_ns < deadline_ns &&
           interrupt_sleep_until(MIN(now_ns + WATCH_STEP_NS, deadline_ns)) &&
           peek_at(session).locked && !attachment_has_process_ended(&session->attachment, 0)) {
        resident_watch_read(&session->watch);
        now_ns = clock_ns(CLOCK_MONOTONIC);
    }
}

static void detach(struct session *session)
{
    struct error error;
    progress_show("detaching from %s", session->title);
    int result = attachment_end(&session->attachment, &error);
    progress_end();
    if (result < 0 && peek_at(session).state == FORMAT_STATE_RUNNING &&
        !attachment_has_process_ended(&session->attachment, 0)) {
        print_warning("recording has stopped, but the calls of %s still pass through heaptally, "
                      "at a small cost, until the next attach ends",
                      session->title);
        print_hint("%s", error.message);
    }
}

/* The agent sees neither exec nor a kill, and a suspended process has not noticed the detach. */
static void record_ending(const struct session *session, struct profile *profile)
{
    struct profile_process *process = &profile->process;
    bool is_killed = process->state == FORMAT_STATE_KILLED;
    if ((process->state != FORMAT_STATE_RUNNING && !is_killed) || process->flags & FORMAT_DETACHED)
        return;
    /* The duration in the file ends at the last allocation. */
    profile_extend_duration(profile, profile_clock_ns());
    if (attachment_has_process_ended(&session->attachment, is_killed ? ENDING_MS : 0))
        process->state = FORMAT_STATE_KILLED;
    else if (is_killed)
        process->state = FORMAT_STATE_REPLACED;
    else
        process->flags |= FORMAT_DETACHED;
}

static int save(const struct session *session, const struct profile *profile, struct error *error)
{
    if (session->destination.discards)
        return 0;
    /* A suspended process, or a child that inherited the descriptor, may still hold the lock. */
    enum output_access access = peek_at(session).locked ? OUTPUT_CLAIMED : OUTPUT_PRIVATE;
    return profile_write_as(profile, session->path, access, error);
}

static int finish(const struct session *session, struct error *error)
{
    struct profile *profile;
    progress_show("finishing %s", session->shown_path);
    int result = profile_read_descriptor(session->profile, session->shown_path, &profile, error);
    if (result < 0)
        return result;
    record_ending(session, profile);
    resident_watch_apply(&session->watch, profile);
    resident_add_earlier(&profile->process, session->earlier_unseen_bytes);
    result = symbolizer_name_frames(session->symbolizer, profile, session->attachment.pid, error);
    if (result == 0)
        result = save(session, profile, error);
    progress_end();
    struct summary_profile entry = {profile,
                                    session->destination.discards ? NULL : session->shown_path};
    if (result == 0 && !session->is_quiet)
        result = summary_write(stderr, &entry, 1, NULL, report_style_of(stderr), error);
    else if (result == 0)
        run_warnings_print_one(profile);
    profile_free(profile);
    return result;
}

static int track(struct session *session, struct error *error)
{
    interrupt_catch();
    int result = begin(session, error);
    if (result < 0)
        return result;
    session->mounts = procfs_open(session->attachment.pid, O_RDONLY, "ns/mnt");
    session->root = procfs_open(session->attachment.pid, O_PATH, "root");
    symbolizer_use_root(session->symbolizer, session->root);
    watch(session);
    detach(session);
    result = finish(session, error);
    progress_end();
    attachment_close(&session->attachment);
    if (session->destination.discards)
        unlink(session->path);
    return result;
}

static void close_session(struct session *session)
{
    const int descriptors[] = {session->profile, session->root, session->mounts};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    destination_close(&session->destination);
    planner_free(&session->planner);
    if (session->symbolizer)
        symbolizer_free(session->symbolizer);
}

static bool read_options(const struct arguments *arguments, heaptally_options *options)
{
    if (!arguments_recording_options(arguments, options))
        return false;
    options->find_lost = options->mmap = 0; /* Their variables are meant for `run`. */
    if (!arguments_has(arguments, "pid"))
        fail_usage(arguments, "attach needs a process: heaptally attach --pid PID");
    else if (options->output && strcmp(options->output, "-") == 0)
        fail_usage(arguments, "a profile must be a regular file; give -o one");
    else
        return true;
    return false;
}

static int run_attach(const struct arguments *arguments)
{
    struct session session = {
        .arguments = arguments,
        .attachment = {.title = session.title,
                       .ignores_seccomp = arguments_has(arguments, "ignore-seccomp"),
                       .planner = &session.planner,
                       .declines_patches = arguments_has(arguments, "no-patch"),
                       .is_interrupted = interrupt_was_requested},
        .destination.claim = -1,
        .profile = -1,
        .root = -1,
        .mounts = -1,
        .is_quiet = arguments_has(arguments, "quiet"),
    };
    if (!read_options(arguments, &session.attachment.options))
        return STATUS_ERROR;
    struct error error;
    int result = identify(&session, (pid_t)arguments_number(arguments, "pid", 0), &error);
    if (result == 0)
        result = inputs_create_symbolizer(arguments, &session.symbolizer, &error);
    if (result == 0)
        result = inputs_prepare_planner(arguments, &session.planner, &error);
    if (result == 0)
        result = track(&session, &error);
    close_session(&session);
    return result < 0 ? fail(&error) : STATUS_DONE;
}

static const struct flag flags[] = {
    {"pid", 'p', "PID", VALUE_PID, .help = "The process to track"},
    {"for", 0, "DURATION", VALUE_DURATION, .help = "Detach after this long, not only on Ctrl-C"},
    {"quiet", 'q', .help = "Print no summary, only warnings"},
    {"ignore-seccomp", .help = "Attach although a seccomp filter might kill the process for it"},
    NO_PATCH_FLAG,
    SYMBOLS_FLAG,
    {0},
};

static const char *const only_for_run[] = {"find-lost", "mmap", "no-children", "discard-under",
                                           NULL};

const struct command attach_command = {
    .name = "attach",
    .summary = "Track a process that was started without heaptally",
    .usage = "--pid PID [OPTIONS]",
    .description =
        "Tracks a running process until the time is up, Ctrl-C is pressed or the process ends. "
        "Then it detaches, finishes the profile and prints a summary to stderr. Meanwhile top, "
        "snapshot and report work with --pid. The default mode is count.\n"
        "The profile covers only the time since attaching, and not the process's children. It is "
        "PROGRAM.PID.tally, or the FILE of -o. Attaching needs the right to use ptrace.",
    .groups =
        {
            &(const struct flag_group){.title = "Options", .flags = flags},
            &(const struct flag_group){.title = "Recording options",
                                       .has_recording_options = true,
                                       .without = only_for_run},
        },
    .examples =
        {
            {"See what a service allocates and keeps in half a minute",
             "heaptally attach --pid 4242 --for 30s"},
            {"Get a stack for every block, until Ctrl-C",
             "heaptally attach --pid 4242 --mode exact -o leak.tally"},
        },
    .run = run_attach,
};
