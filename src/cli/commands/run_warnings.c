#include "cli/commands/run_warnings.h"

#include "analyzer/report/common/python.h"
#include "analyzer/report/common/unseen.h"
#include "analyzer/util/text_format.h"
#include "cli/terminal/messages.h"

#include <sys/param.h>
#include <sys/resource.h>

enum { LEAST_PROFILE_BYTES = 16 << 10, MOST_UNTRACKED_LINES = 20 };

/* `member` is the profile whose summary has the same warning, or NULL. */
static void add_warning(struct run_warnings *warnings, const struct run_profile *member,
                        const struct profile *profile, int64_t rank,
                        void (*add_sentence)(struct text *, const struct profile *))
{
    struct run_warning warning = {.member = member, .rank = rank};
    struct text text = TEXT_IN(warning.text);
    add_sentence(&text, profile);
    size_t at = MIN(warnings->count, RUN_WARNINGS_MAX);
    warnings->count++;
    for (; at > 0 && warnings->items[at - 1].rank < rank; at--) {
        if (at < RUN_WARNINGS_MAX)
            warnings->items[at] = warnings->items[at - 1];
    }
    if (at < RUN_WARNINGS_MAX)
        warnings->items[at] = warning;
}

static void add_missing_scan(struct text *text, const struct profile *profile)
{
    text_add_format(text, "%s was not scanned for lost blocks: %s", profile->process.program,
                    profile_why_not_scanned(&profile->process));
}

void run_warnings_collect(void *warnings, const struct run_profile *member)
{
    const struct profile_process *process = &member->profile->process;
    /* What a child became by exec is in the list of untracked programs. */
    if (process->gaps & FORMAT_GAP_EXEC ? member->is_command : process->gaps & UNSEEN_GAPS)
        add_warning(warnings, member, member->profile, INT64_MAX, unseen_add_gap);
    /* Where the scan gave up, the runtime has said why. */
    if (member->is_command && profile_misses_scan(process) && !process->why_not_scanned)
        add_warning(warnings, NULL, member->profile, INT64_MAX, add_missing_scan);
    if (python_has_problem(member->profile))
        add_warning(warnings, member, member->profile, 0, python_add_problem);
    if (profile_has_much_unseen(process))
        add_warning(warnings, member, member->profile, process->resident.unseen_bytes,
                    unseen_add_amount);
}

void run_warnings_print(const struct run_warnings *warnings, const struct run_profile *summarized)
{
    for (size_t i = 0; i < MIN(warnings->count, RUN_WARNINGS_MAX); i++) {
        if (!summarized || warnings->items[i].member != summarized)
            print_warning("%s", warnings->items[i].text);
    }
    if (warnings->count > RUN_WARNINGS_MAX)
        print_hint("The reports of the other profiles have %zu more such warnings.",
                   warnings->count - RUN_WARNINGS_MAX);
}

/* Under a very low RLIMIT_FSIZE the runtime cannot even record to memory, and warns of that itself.
 */
static bool forbids_any_profile(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < LEAST_PROFILE_BYTES;
}

static void explain_missing_profile(const char *command, const struct executable *executable,
                                    const struct untracked *untracked)
{
    char reason[MESSAGE_BYTES];
    if (executable->obstacle != OBSTACLE_NONE) {
        executable_explain(executable, reason, sizeof reason);
        print_warning("%s was not tracked: %s", command, reason);
    } else if (!forbids_any_profile()) {
        print_warning("%s left no profile: %s", command,
                      untracked->has_no_starts ? "it ended before heaptally could start in it"
                                               : "its file could not be made, or was removed");
    }
}

void run_warnings_print_untracked(const char *command, const struct executable *executable,
                                  const struct run_profiles *profiles)
{
    const struct untracked *untracked = &profiles->untracked;
    if (profiles->truncation_killed_command)
        print_warning("%s was killed by SIGBUS because its profile, %s, was truncated or "
                      "overwritten while it ran; keep profiles away from log rotation, '>' and cp",
                      command, profiles->truncated_path);
    else if (profiles->truncated_path)
        print_warning("%s was truncated while it was recorded, which kills its process with "
                      "SIGBUS; keep profiles away from log rotation, '>' and cp",
                      profiles->truncated_path);
    if (!run_profiles_have_command(profiles) && !profiles->truncation_killed_command)
        explain_missing_profile(command, executable, untracked);
    for (size_t i = 0; i < MIN(untracked->programs.count, MOST_UNTRACKED_LINES); i++) {
        const struct untracked_program *program = &untracked->programs.items[i];
        if (program->count == 1)
            print_warning("the child %s was not tracked: %s", program->path, program->reason);
        else
            print_warning("the child %s was not tracked, %u times: %s", program->path,
                          program->count, program->reason);
    }
    if (untracked->programs.count > MOST_UNTRACKED_LINES)
        print_hint("Nor were %zu more programs.", untracked->programs.count - MOST_UNTRACKED_LINES);
    if (untracked->is_partial)
        print_warning("the run tried to start about %d different programs or more, so untracked "
                      "ones may have gone unnoticed",
                      LAUNCH_TABLE_PROGRAMS);
}

void run_warnings_print_one(struct profile *profile)
{
    struct run_warnings warnings = {0};
    struct run_profile member = {.is_command = true, .profile = profile};
    run_warnings_collect(&warnings, &member);
    run_warnings_print(&warnings, NULL);
}
