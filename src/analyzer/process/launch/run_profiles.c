#include "analyzer/process/launch/run_profiles.h"

#include "analyzer/profile/write/writer.h"
#include "analyzer/util/files.h"
#include "analyzer/util/string_pool.h"
#include "analyzer/util/text_format.h"
#include "shared/format/file_name.h"
#include "shared/format/identity.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long to wait, in all, for children that are about to end too, as after Ctrl-C. */
enum { GRACE_STEPS = 25, GRACE_STEP_US = 10000 };
enum { MOST_LISTED_PROGRAMS = 4 };
/* A larger profile does not wait for others, because its unfinished file holds much disk space. */
enum { MOST_WAITING_ACCOUNTS = 1024 };

struct finisher {
    const struct ended_run *run;
    struct run_profiles *profiles;
    uint64_t end_ns;
    unsigned grace_steps;
    /* Finished profiles that have yet to replace the unfinished ones. */
    size_t staged_count;
    struct output outputs[OUTPUT_MOST_AT_ONCE];
    const struct run_profile *staged[OUTPUT_MOST_AT_ONCE];
};

static void count_failure(struct run_profiles *profiles, const char *path, const char *reason)
{
    if (profiles->failure_count++ == 0)
        error_set(&profiles->first_failure, EIO, "%s is left unfinished: %s", path, reason);
}

static bool command_got_sigbus(const struct ended_run *run)
{
    return WIFSIGNALED(run->wait_status) && WTERMSIG(run->wait_status) == SIGBUS;
}

static bool is_commands_name(const struct ended_run *run, const char *name)
{
    char buffer[NAME_MAX + 1], pid[16];
    struct text chosen = TEXT_IN(buffer);
    file_name_add_expanded(&chosen, run->destination->name, (uint32_t)run->pid);
    snprintf(pid, sizeof pid, ".%d.", run->pid);
    return strcmp(name, chosen.data) == 0 || strstr(name, pid);
}

/* For a file that has a profile's name and has changed during the run, but holds none of its
 * profiles. */
static void check_for_truncation(struct finisher *finisher, const char *name, bool is_empty)
{
    const struct ended_run *run = finisher->run;
    struct run_profiles *profiles = finisher->profiles;
    bool killed_command = command_got_sigbus(run) && is_commands_name(run, name);
    if (!killed_command && (!is_empty || profiles->truncated_path))
        return;
    profiles->truncated_path =
        string_pool_format(profiles->strings, "%s%s", run->destination->shown_directory, name);
    profiles->truncation_killed_command = killed_command;
}

static void add_member(struct finisher *finisher, const char *name)
{
    const struct destination *destination = finisher->run->destination;
    char path[DESTINATION_PATH_BYTES];
    struct run_profile member = {0};
    struct stat file;
    struct error ignored;
    destination_path(destination, name, path);
    if (lstat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return;
    if (profile_peek(path, &member.peek, &ignored) < 0 ||
        member.peek.run_id != finisher->run->run_id) {
        /* Only a live profile is read-only, so an empty one is not a file that is being made. */
        if (file.st_mtime >= finisher->run->start_time)
            check_for_truncation(finisher, name, !file.st_size && !(file.st_mode & S_IWUSR));
        return;
    }
    /* A snapshot has the run's ID too. Any other profile may have been finished by `serve`. */
    if (member.peek.finished && member.peek.state == FORMAT_STATE_RUNNING)
        return;
    member.path = string_pool_add(finisher->profiles->strings, path);
    member.shown_path =
        string_pool_format(finisher->profiles->strings, "%s%s", destination->shown_directory, name);
    if (!member.path || !member.shown_path || !ARRAY_APPEND(&finisher->profiles->list, member))
        count_failure(finisher->profiles, path, "out of memory");
}

static int compare_members(const void *left_member, const void *right_member)
{
    const struct run_profile *left = left_member, *right = right_member;
    if (left->is_command != right->is_command)
        return left->is_command ? -1 : 1;
    return (left->peek.start_monotonic_ns > right->peek.start_monotonic_ns) -
           (left->peek.start_monotonic_ns < right->peek.start_monotonic_ns);
}

/* A descendant in a PID namespace of its own may have the same PID there. */
static bool is_started_process(const struct finisher *finisher, const struct profile_peek *peek)
{
    return peek->pid == (uint32_t)finisher->run->pid &&
           (!peek->pid_namespace ||
            peek->pid_namespace == files_identify_path(IDENTITY_PID_NAMESPACE_PATH).inode);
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

    struct run_profile *members = finisher->profiles->list.items, *command = NULL;
    for (size_t i = 0; i < finisher->profiles->list.count; i++) {
        if (is_started_process(finisher, &members[i].peek) &&
            (!command || compare_members(&members[i], command) > 0))
            command = &members[i];
    }
    if (command)
        command->is_command = true;
    if (members)
        qsort(members, finisher->profiles->list.count, sizeof *members, compare_members);
}

/* Finds the members and the untracked programs. A child that was started at the last moment gets a
 * little time to load the runtime. */
static void await_launches(struct finisher *finisher)
{
    struct run_profiles *profiles = finisher->profiles;
    for (;; usleep(GRACE_STEP_US)) {
        profiles->list.count = 0;
        find_members(finisher);
        size_t count = 0;
        for (size_t i = 0; i < profiles->list.count; i++)
            count += !(profiles->list.items[i].peek.flags & FORMAT_FORKED);
        untracked_collect(finisher->run->launches, count, &profiles->untracked);
        bool is_settled = true;
        for (size_t i = 0; i < profiles->untracked.programs.count; i++)
            is_settled &= !profiles->untracked.programs.items[i].is_guess;
        if (is_settled || finisher->grace_steps == GRACE_STEPS)
            return;
        finisher->grace_steps++;
    }
}

static void await_end(struct finisher *finisher, struct run_profile *member)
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
static void record_ending(const struct finisher *finisher, struct profile *profile)
{
    struct profile_process *process = &profile->process;
    int status = finisher->run->wait_status;
    if (process->state == FORMAT_STATE_REPLACED)
        return;
    if (process->state != FORMAT_STATE_EXITED)
        profile_extend_duration(profile, finisher->end_ns);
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

/* Takes the program that the command became off the list, since the command's profile tells of it.
 */
static void remove_successor(struct untracked *untracked, struct profile *profile)
{
    struct profile_process *process = &profile->process;
    struct untracked_program *programs = untracked->programs.items;
    for (size_t i = 0; process->exec_path && i < untracked->programs.count; i++) {
        if (strcmp(programs[i].path, process->exec_path) != 0)
            continue;
        process->exec_obstacle = string_pool_add(profile->strings, programs[i].reason);
        if (--programs[i].count == 0)
            memmove(programs + i, programs + i + 1,
                    (--untracked->programs.count - i) * sizeof *programs);
        return;
    }
}

static const char *list_untracked(const struct untracked *untracked, struct string_pool *strings)
{
    char buffer[2 * UNTRACKED_REASON_BYTES];
    struct text list = TEXT_IN(buffer);
    const struct untracked_program *first = untracked->programs.items;
    if (!untracked->programs.count)
        return NULL;
    text_add_format(&list, "%s (%s)", first->path, first->reason);
    for (size_t i = 1; i < untracked->programs.count && i < MOST_LISTED_PROGRAMS; i++)
        text_add_format(&list, ", %s", first[i].path);
    if (untracked->programs.count > MOST_LISTED_PROGRAMS)
        text_add_format(&list, " and %zu more", untracked->programs.count - MOST_LISTED_PROGRAMS);
    return string_pool_add(strings, list.data);
}

/* A script that starts with "#!/usr/bin/env" leaves the profile of env. */
static void blame_interpreter(const struct executable *executable, struct profile *profile)
{
    char reason[UNTRACKED_REASON_BYTES];
    if (!(profile->process.gaps & FORMAT_GAP_EXEC) || !executable->is_script ||
        executable->obstacle == OBSTACLE_NONE)
        return;
    executable_explain(executable, reason, sizeof reason);
    profile->process.exec_path = profile->process.program;
    profile->process.exec_obstacle = string_pool_add(profile->strings, reason);
}

static void record_unseen(const struct finisher *finisher, const struct run_profile *member)
{
    struct profile *profile = member->profile;
    untracked_explain_exec(profile, member->is_command);
    if (!member->is_command) {
        resident_watch_now(0, profile);
        return;
    }
    resident_watch_apply(finisher->run->watch, profile);
    remove_successor(&finisher->profiles->untracked, profile);
    blame_interpreter(finisher->run->executable, profile);
    profile->process.untracked_children =
        list_untracked(&finisher->profiles->untracked, profile->strings);
}

static int finish_member(struct finisher *finisher, struct run_profile *member, struct error *error)
{
    const struct ended_run *run = finisher->run;
    await_end(finisher, member);
    if (member->peek.flags & FORMAT_DISCARDED) {
        unlink(member->path);
        member->peek.locked = false;
        return 0;
    }
    if (member->peek.locked && !run->reads_running)
        return 0;
    int result = profile_read(member->path, &member->profile, error);
    /* It has been discarded since the listing, or `serve --keep-files` has deleted it. */
    if (result == -ENOENT && !member->is_command) {
        member->peek.locked = false;
        return 0;
    }
    if (result < 0)
        return result;
    if (member->is_command)
        record_ending(finisher, member->profile);
    record_unseen(finisher, member);
    result = symbolizer_name_frames(run->symbolizer, member->profile, 0, error);
    run->inspect(run->context, member);
    if (result == 0 && !member->peek.locked && !run->destination->discards) {
        result = profile_stage(member->profile, member->path, OUTPUT_PRIVATE,
                               &finisher->outputs[finisher->staged_count], error);
        if (result == 0)
            finisher->staged[finisher->staged_count++] = member;
    }
    /* `run` lists them itself, so its summary need not. */
    member->profile->process.untracked_children = NULL;
    return result;
}

/* Frees all of the profile except what the process tree shows. */
static void reduce_to_outline(struct finisher *finisher, struct run_profile *member)
{
    struct profile *whole = member->profile, *outline = calloc(1, sizeof *outline);
    if (!outline)
        return;
    struct profile_process *process = &outline->process;
    outline->totals = whole->totals;
    *process = whole->process;
    whole->process.arguments = NULL;
    process->bound_library = process->exec_path = process->exec_obstacle = NULL;
    process->program = member->peek.program;
    for (uint32_t i = 0; i < process->argument_count; i++) {
        const char *copy = string_pool_add(finisher->profiles->strings, process->arguments[i]);
        process->arguments[i] = copy ? copy : "";
    }
    profile_free(whole);
    member->profile = outline;
}

static void keep_the_highest_whole(struct finisher *finisher, struct run_profile *member)
{
    struct run_profile *before = finisher->profiles->highest;
    if (!before || member->profile->totals.max_bytes > before->profile->totals.max_bytes)
        finisher->profiles->highest = member;
    if (before)
        reduce_to_outline(finisher, finisher->profiles->highest == member ? before : member);
}

/* Counts a result that is a failure, unless the runtime has already warned of the same cause. */
static void note_result(struct finisher *finisher, const struct run_profile *member, int result,
                        const struct error *error)
{
    bool runtime_has_warned = member->peek.gaps & FORMAT_GAP_FILE &&
                              (result == -ENOSPC || result == -EDQUOT || result == -EFBIG);
    if (result < 0 && !runtime_has_warned)
        count_failure(finisher->profiles, member->shown_path, error->message);
}

static void commit_staged(struct finisher *finisher)
{
    int results[OUTPUT_MOST_AT_ONCE];
    struct error errors[OUTPUT_MOST_AT_ONCE];
    output_commit_many(finisher->outputs, finisher->staged_count, results, errors);
    for (size_t i = 0; i < finisher->staged_count; i++)
        note_result(finisher, finisher->staged[i], results[i], &errors[i]);
    finisher->staged_count = 0;
}

static void finish_members(struct finisher *finisher)
{
    /* Each staged profile holds two descriptors. Most of the limit is left for other files. */
    enum { DESCRIPTORS_FOR_EACH = 16 };
    size_t most_staged = MIN((size_t)getdtablesize() / DESCRIPTORS_FOR_EACH, OUTPUT_MOST_AT_ONCE);
    for (size_t i = 0; i < finisher->profiles->list.count; i++) {
        struct run_profile *member = &finisher->profiles->list.items[i];
        struct error error;
        finisher->run->progress(i + 1, finisher->profiles->list.count);
        int result = finish_member(finisher, member, &error);
        if (!member->profile && result < 0 && member->is_command &&
            command_got_sigbus(finisher->run))
            check_for_truncation(finisher, basename(member->path), false);
        note_result(finisher, member, result, &error);
        if (finisher->staged_count >= most_staged || member->is_command ||
            (member->profile && member->profile->account_count > MOST_WAITING_ACCOUNTS))
            commit_staged(finisher);
        if (member->profile)
            keep_the_highest_whole(finisher, member);
        if (finisher->run->destination->discards)
            unlink(member->path);
    }
    commit_staged(finisher);
}

void run_profiles_finish(const struct ended_run *run, struct run_profiles *profiles)
{
    struct finisher finisher = {run, profiles, .end_ns = profile_clock_ns()};
    *profiles = (struct run_profiles){.strings = string_pool_create()};
    if (!profiles->strings) {
        count_failure(profiles, "every profile", "out of memory");
        return;
    }
    profile_expect_many_writes();
    await_launches(&finisher);
    finish_members(&finisher);
}

void run_profiles_free(struct run_profiles *profiles)
{
    for (size_t i = 0; i < profiles->list.count; i++)
        profile_free(profiles->list.items[i].profile);
    free(profiles->list.items);
    free(profiles->untracked.programs.items);
    string_pool_free(profiles->strings);
}

bool run_profiles_have_command(const struct run_profiles *profiles)
{
    return profiles->list.count && profiles->list.items[0].is_command;
}
