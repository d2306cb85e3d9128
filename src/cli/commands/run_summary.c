#include "cli/commands/run_summary.h"

#include "analyzer/report/text/summary.h"
#include "cli/terminal/messages.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { LEAST_PROFILE_BYTES = 16 << 10 };

static void mention_running(const struct run_profiles *profiles)
{
    size_t count = 0;
    for (size_t i = 0; i < profiles->list.count; i++) {
        const struct run_profile *member = &profiles->list.items[i];
        if (member->peek.locked && count++ == 0)
            print_note("%s (process %u) is still running and records to %s; see 'heaptally top "
                       "--pid %u'",
                       member->peek.program, member->peek.pid, member->shown_path,
                       member->peek.pid);
    }
    if (count > 1)
        print_hint("Other processes that are still running: %zu.", count - 1);
}

void run_summary_print(const struct run_profiles *profiles, bool are_discarded)
{
    ARRAY(struct summary_profile) entries = {0};
    struct error error;
    int result = 0;
    for (size_t i = 0; i < profiles->list.count && result == 0; i++) {
        const struct run_profile *member = &profiles->list.items[i];
        struct summary_profile entry = {member->profile, are_discarded ? NULL : member->shown_path};
        if (member->profile && !ARRAY_APPEND(&entries, entry))
            result = error_no_memory(&error);
    }
    if (result == 0)
        result =
            summary_write(stderr, entries.items, entries.count, report_style_of(stderr), &error);
    if (result < 0)
        print_warning("no summary: %s", error.message);
    free(entries.items);
    mention_running(profiles);
}

/* Under a very low RLIMIT_FSIZE the runtime cannot even record to memory, and warns of that itself.
 */
static bool forbids_any_profile(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < LEAST_PROFILE_BYTES;
}

void run_summary_explain_coverage(const char *command, const struct executable *executable,
                                  enum coverage coverage)
{
    enum obstacle kind =
        coverage == COVERAGE_OWN_MALLOC ? OBSTACLE_OWN_MALLOC : executable->obstacle;
    bool blames_interpreter = executable->is_script && kind != OBSTACLE_OWN_MALLOC;
    if (coverage == COVERAGE_WHOLE)
        return;
    if (kind != OBSTACLE_NONE)
        print_warning("%s was not tracked: %s%s %s; %s", command,
                      blames_interpreter ? "its interpreter " : "it",
                      blames_interpreter ? executable->path : "", obstacles[kind].cause,
                      obstacles[kind].remedy);
    else if (coverage == COVERAGE_UNTIL_EXEC)
        print_warning("%s ended in exec, and the new program was not tracked: it is statically "
                      "linked or setuid, or LD_PRELOAD was removed; give that program to "
                      "'heaptally run' itself",
                      command);
    else if (!forbids_any_profile())
        print_warning("%s left no profile: it ended before it was loaded, or its file could not be "
                      "made or was removed",
                      command);
}
