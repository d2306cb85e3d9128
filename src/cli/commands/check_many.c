#include "cli/commands/check_many.h"

#include "analyzer/analysis/queries/counterpart.h"
#include "analyzer/util/string_pool.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

struct checker {
    const struct arguments *arguments;
    struct inputs *inputs;
    uint32_t baseline_count;
    struct budgets budgets;
    struct joint_verdict *result;
    struct error error;
};

static int add_gap(struct checker *checker, const char *reason)
{
    return joint_verdict_add_gap(checker->result, reason) ? 0 : error_no_memory(&checker->error);
}

/* Whether --program may mean one of the programs in a profile's list of untracked children. */
static bool may_be_selected(const struct arguments *arguments, const char *list)
{
    bool may_be = !arguments_has(arguments, "program") || fnmatch("* and * more", list, 0) == 0;
    char pattern[MESSAGE_BYTES], padded[MESSAGE_BYTES];
    snprintf(padded, sizeof padded, " %s ", list);
    for (const struct argument *each = NULL; (each = arguments_next(arguments, "program", each));) {
        snprintf(pattern, sizeof pattern, "*[/ ]%s[ ,]*", each->text);
        may_be |= fnmatch(pattern, padded, 0) == 0;
    }
    return may_be;
}

static int note_untracked_children(struct checker *checker, const struct roster_entry *entry)
{
    struct profile *profile;
    if (!entry->peek.has_untracked_children || !entry->path)
        return 0;
    if (profile_read(entry->path, &profile, &checker->error) < 0)
        return add_gap(checker, checker->error.message);
    const struct profile_process *process = &profile->process;
    int result = 0;
    if (process->untracked_children &&
        may_be_selected(checker->arguments, process->untracked_children)) {
        error_set(&checker->error, ENODATA, "%s (pid %u) had children that were not tracked: %s",
                  process->program, process->pid, process->untracked_children);
        result = add_gap(checker, checker->error.message);
    }
    profile_free(profile);
    return result;
}

static int judge_entry(struct checker *checker, const struct roster_entry *entry)
{
    struct inputs *inputs = checker->inputs;
    int result = gather_read(inputs, entry, &checker->error);
    if (result < 0 && !entry->is_named && result != -ENOMEM)
        return add_gap(checker, checker->error.message);
    if (result)
        return result < 0 ? result : 0;
    const struct profile *profile = inputs->profiles[inputs->count - 1];
    checker->budgets.baseline = counterpart_find(
        profile, (const struct profile *const *)inputs->profiles, checker->baseline_count);
    if (checker->baseline_count && !checker->budgets.baseline)
        joint_verdict_note_newcomer(checker->result, &profile->process);

    struct judgement judgement;
    bool is_kept = false;
    result = budgets_judge(profile, &checker->budgets, &judgement, &checker->error);
    if (result == -ENODATA)
        result = add_gap(checker, checker->error.message);
    else if (result == 0 && !joint_verdict_add(checker->result, &judgement, &is_kept))
        result = error_no_memory(&checker->error);
    if (!is_kept) {
        judgement_free(&judgement);
        inputs_drop_last(inputs);
    }
    return result;
}

int check_many(const struct arguments *arguments, const struct roster *roster,
               struct inputs *inputs, const struct budgets *budgets, struct joint_verdict *result)
{
    struct checker checker = {arguments, inputs, inputs->count, *budgets, .result = result};
    checker.budgets.follows_exec = true;
    int failure = (result->strings = string_pool_create()) ? 0 : error_no_memory(&checker.error);
    for (size_t i = 0; !failure && i < roster->problems.count; i++)
        failure = add_gap(&checker, roster->problems.items[i]);
    for (size_t i = 0; !failure && i < roster->left_out.count; i++)
        failure = note_untracked_children(&checker, &roster->left_out.items[i]);
    for (size_t i = 0; !failure && i < roster->entries.count; i++)
        if (!(failure = note_untracked_children(&checker, &roster->entries.items[i])))
            failure = judge_entry(&checker, &roster->entries.items[i]);
    progress_end();
    joint_verdict_finish(result);
    return failure ? fail(&checker.error) : STATUS_DONE;
}
