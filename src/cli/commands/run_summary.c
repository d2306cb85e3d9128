#include "cli/commands/run_summary.h"

#include "analyzer/report/text/summary.h"
#include "cli/terminal/messages.h"

#include <stdlib.h>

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

void run_summary_print(const struct run_profiles *profiles, const struct losses *losses,
                       bool are_discarded)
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
        result = summary_write(stderr, entries.items, entries.count, losses,
                               report_style_of(stderr), &error);
    if (result < 0)
        print_warning("no summary: %s", error.message);
    free(entries.items);
    mention_running(profiles);
}
