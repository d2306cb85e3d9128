#include "cli/commands/run_finish.h"

#include "analyzer/profile/read/reader.h"
#include "analyzer/profile/write/writer.h"
#include "analyzer/report/text/summary.h"
#include "analyzer/util/array.h"
#include "analyzer/util/clock.h"
#include "analyzer/util/string_pool.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* How long to wait, in all, for children that are about to end too, as after Ctrl-C. */
enum { GRACE_STEPS = 25, GRACE_STEP_US = 10000 };

struct member {
    const char *path, *shown_path;
    struct profile_peek peek;
    bool is_command; /* The last profile of the started process. */
    struct profile *profile;
};

struct finisher {
    const struct ended_run *run;
    uint64_t end_unix_ns;
    struct string_pool *strings;
    ARRAY(struct member) members; /* The command first, then by start. */
    struct member *subject;       /* The one whose profile is still whole. */
    unsigned grace_steps;
    unsigned failure_count;
};

static void add_member(struct finisher *finisher, const char *name)
{
    const struct destination *destination = finisher->run->destination;
    char path[DESTINATION_PATH_BYTES];
    struct member member = {0};
    struct stat file;
    struct error ignored;
    destination_path(destination, name, path);
    /* A snapshot has the run's ID too, but is finished. */
    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        profile_peek(path, &member.peek, &ignored) < 0 ||
        member.peek.run_id != finisher->run->run_id || member.peek.finished)
        return;
    member.path = string_pool_add(finisher->strings, path);
    member.shown_path =
        string_pool_format(finisher->strings, "%s%s", destination->shown_directory, name);
    if (!member.path || !member.shown_path || !ARRAY_APPEND(&finisher->members, member))
        print_warning("out of memory; %s is left unfinished", path);
}

static int compare_members(const void *left_member, const void *right_member)
{
    const struct member *left = left_member, *right = right_member;
    if (left->is_command != right->is_command)
        return left->is_command ? -1 : 1;
    return (left->peek.start_unix_ns > right->peek.start_unix_ns) -
           (left->peek.start_unix_ns < right->peek.start_unix_ns);
}

static void find_members(struct finisher *finisher)
{
    DIR *listing = opendir(finisher->run->destination->directory);
    if (!listing)
        return;
    for (struct dirent *entry; (entry = readdir(listing));) {
        if (destination_may_hold(finisher->run->destination, entry->d_name))
            add_member(finisher, entry->d_name);
    }
    closedir(listing);

    struct member *members = finisher->members.items, *command = NULL;
    for (size_t i = 0; i < finisher->members.count; i++) {
        if (members[i].peek.pid == (uint32_t)finisher->run->pid &&
            (!command || compare_members(&members[i], command) > 0))
            command = &members[i];
    }
    if (command)
        command->is_command = true;
    if (members)
        qsort(members, finisher->members.count, sizeof *members, compare_members);
}

static void await_end(struct finisher *finisher, struct member *member)
{
    struct error ignored;
    struct profile_peek peek;
    while (member->peek.locked && profile_peek(member->path, &peek, &ignored) == 0) {
        member->peek = peek;
        if (!peek.locked || finisher->grace_steps == GRACE_STEPS)
            return;
        finisher->grace_steps++;
        usleep(GRACE_STEP_US);
    }
}

/* The process cannot know its signal, and may have ended without passing through exit(). */
static void record_ending(const struct finisher *finisher, struct profile_process *process)
{
    int status = finisher->run->wait_status;
    if (process->state == FORMAT_STATE_REPLACED)
        return;
    if (process->state != FORMAT_STATE_EXITED &&
        finisher->end_unix_ns > process->start_unix_ns + process->duration_ns)
        process->duration_ns = finisher->end_unix_ns - process->start_unix_ns;
    if (WIFEXITED(status)) {
        process->state = FORMAT_STATE_EXITED;
        process->flags |= FORMAT_HAS_EXIT_CODE;
        process->exit_code = WEXITSTATUS(status);
    } else {
        process->state = FORMAT_STATE_KILLED;
        process->flags &= ~FORMAT_HAS_EXIT_CODE;
        process->exit_signal = WTERMSIG(status);
    }
}

/* An interruption would leave the writer's temporary file behind. */
static int write_undisturbed(const struct member *member, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = profile_write(member->profile, member->path, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

static int finish_member(struct finisher *finisher, struct member *member, struct error *error)
{
    const struct ended_run *run = finisher->run;
    await_end(finisher, member);
    if (member->peek.locked && run->quiet)
        return 0;
    int result = profile_read(member->path, &member->profile, error);
    if (result < 0)
        return result;
    if (member->is_command)
        record_ending(finisher, &member->profile->process);
    result = symbolizer_name_frames(run->symbolizer, member->profile, 0, error);
    if (result < 0 || member->peek.locked || run->destination->discards)
        return result;
    return write_undisturbed(member, error);
}

/* Keeps only what the process tree shows, so that a build of thousands of programs fits. */
static void reduce_to_outline(struct finisher *finisher, struct member *member)
{
    struct profile *whole = member->profile, *outline = calloc(1, sizeof *outline);
    if (!outline)
        return;
    struct profile_process *process = &outline->process;
    outline->totals = whole->totals;
    *process = whole->process;
    whole->process.arguments = NULL;
    process->program = member->peek.program;
    for (uint32_t i = 0; i < process->argument_count; i++) {
        const char *copy = string_pool_add(finisher->strings, process->arguments[i]);
        process->arguments[i] = copy ? copy : "";
    }
    profile_free(whole);
    member->profile = outline;
}

static void keep_the_subject_whole(struct finisher *finisher, struct member *member)
{
    struct member *rival = finisher->subject;
    if (!rival) {
        finisher->subject = member;
        return;
    }
    struct summary_profile pair[] = {{.profile = rival->profile}, {.profile = member->profile}};
    bool takes_over = summary_subject(pair, 2) == 1;
    finisher->subject = takes_over ? member : rival;
    reduce_to_outline(finisher, takes_over ? rival : member);
}

static bool runtime_has_warned(const struct member *member, int code)
{
    return member->peek.gaps & FORMAT_GAP_FILE &&
           (code == ENOSPC || code == EDQUOT || code == EFBIG);
}

static void finish_members(struct finisher *finisher)
{
    for (size_t i = 0; i < finisher->members.count; i++) {
        struct member *member = &finisher->members.items[i];
        struct error error;
        progress_show("finishing profile %zu of %zu", i + 1, finisher->members.count);
        int result = finish_member(finisher, member, &error);
        /* A full disk would fail them all in the same way. */
        if (result < 0 && !runtime_has_warned(member, -result) && finisher->failure_count++ == 0)
            print_warning("%s is left unfinished: %s", member->shown_path, error.message);
        if (member->profile)
            keep_the_subject_whole(finisher, member);
        if (finisher->run->destination->discards)
            unlink(member->path);
    }
    progress_end();
    if (finisher->failure_count > 1)
        print_hint("So are %u other profiles.", finisher->failure_count - 1);
}

static void print_summary(const struct finisher *finisher)
{
    ARRAY(struct summary_profile) entries = {0};
    struct error error;
    int result = 0;
    for (size_t i = 0; i < finisher->members.count && result == 0; i++) {
        const struct member *member = &finisher->members.items[i];
        struct summary_profile entry = {
            .profile = member->profile,
            .path = finisher->run->destination->discards ? NULL : member->shown_path,
        };
        if (member->profile && !ARRAY_APPEND(&entries, entry))
            result = error_no_memory(&error);
    }
    if (result == 0 && entries.count > 0)
        result =
            summary_write(stderr, entries.items, entries.count, report_style_of(stderr), &error);
    if (result < 0)
        print_warning("no summary: %s", error.message);
    free(entries.items);
}

static void mention_running(const struct finisher *finisher)
{
    size_t count = 0;
    for (size_t i = 0; i < finisher->members.count; i++) {
        const struct member *member = &finisher->members.items[i];
        if (member->peek.locked && count++ == 0)
            print_note("%s (process %u) is still running and records to %s; see 'heaptally top "
                       "--pid %u'",
                       member->peek.program, member->peek.pid, member->shown_path,
                       member->peek.pid);
    }
    if (count > 1)
        print_hint("Other processes that are still running: %zu.", count - 1);
}

static enum coverage coverage_of(const struct finisher *finisher)
{
    const struct member *first = finisher->members.items;
    if (!first || !first->is_command)
        return COVERAGE_NONE;
    if (first->peek.state == FORMAT_STATE_REPLACED)
        return COVERAGE_UNTIL_EXEC;
    return first->peek.gaps & FORMAT_GAP_OWN_MALLOC ? COVERAGE_OWN_MALLOC : COVERAGE_WHOLE;
}

static void free_finisher(struct finisher *finisher)
{
    for (size_t i = 0; i < finisher->members.count; i++)
        profile_free(finisher->members.items[i].profile);
    free(finisher->members.items);
    string_pool_free(finisher->strings);
}

enum coverage run_finish(const struct ended_run *run)
{
    struct finisher finisher = {
        .run = run,
        .end_unix_ns = clock_ns(CLOCK_REALTIME),
        .strings = string_pool_create(),
    };
    if (!finisher.strings) {
        print_warning("out of memory; the profiles are left unfinished");
        return COVERAGE_WHOLE;
    }
    find_members(&finisher);
    finish_members(&finisher);
    if (!run->quiet) {
        print_summary(&finisher);
        mention_running(&finisher);
    }
    enum coverage coverage = coverage_of(&finisher);
    free_finisher(&finisher);
    return coverage;
}
