#include "analyzer/report/formats/joint_verdict.h"

#include "analyzer/report/common/names.h"
#include "analyzer/util/string_pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_WARNINGS = 5, COMMAND_COLUMNS = 48 };

/* Above 1 if the budget is exceeded. */
static double share_of_limit(const struct verdict *verdict)
{
    return (double)verdict->figure.counted / ((double)verdict->limit + 0.5);
}

static void note_highest(struct joint_verdict *joint, const struct judgement *judgement,
                         const struct verdict *verdict)
{
    struct joint_highest *highest = &joint->highest[2 * verdict->budget + verdict->has_baseline];
    if (highest->is_set && share_of_limit(verdict) <= share_of_limit(&highest->verdict))
        return;
    const struct analysis_source *source = &judgement->analysis->sources[0];
    *highest = (struct joint_highest){.is_set = true, .verdict = *verdict};
    struct text text = TEXT_IN(highest->process);
    name_add_fitted(&text, source->profile->process.program, COMMAND_COLUMNS);
    text_add_format(&text, " (pid %u)", source->profile->process.pid);
}

static void note_warnings(struct joint_verdict *joint, const struct analysis *analysis)
{
    struct notes own, *all = &joint->notes;
    notes_collect(analysis, 0, &own);
    for (size_t i = 0; i < own.count && own.items[i].level == NOTE_WARNING; i++) {
        /* Missing names matter only where sites are shown. */
        bool is_wanted = all->count < MOST_WARNINGS;
        for (uint32_t j = 0; j < analysis->warning_count; j++)
            is_wanted &= strncmp(analysis->warnings[j], own.items[i].text, NOTE_BYTES / 2) != 0;
        for (size_t j = 0; j < all->count; j++)
            is_wanted &= strcmp(all->items[j].text, own.items[i].text) != 0;
        if (is_wanted)
            notes_add(all, NOTE_WARNING, "%s", own.items[i].text);
    }
}

bool joint_verdict_add(struct joint_verdict *joint, const struct judgement *judgement,
                       bool *is_kept)
{
    joint->has_discards |=
        judgement->analysis->sources[0].profile->process.flags & FORMAT_DISCARDS_CHILDREN;
    if (!judgement->verdict_count)
        return true;
    *is_kept = judgement->exceeded_count || joint->shown.count == joint->failed_count;
    if (*is_kept && !ARRAY_APPEND(&joint->shown, *judgement))
        return *is_kept = false;
    joint->judged_count++;
    joint->failed_count += judgement->exceeded_count > 0;
    for (size_t i = 0; i < judgement->verdict_count; i++)
        note_highest(joint, judgement, &judgement->verdicts[i]);
    if (!judgement->exceeded_count)
        note_warnings(joint, judgement->analysis);
    return true;
}

bool joint_verdict_add_gap(struct joint_verdict *joint, const char *reason)
{
    const char *copy = string_pool_add(joint->strings, reason);
    return copy && ARRAY_APPEND(&joint->gaps, copy);
}

void joint_verdict_note_newcomer(struct joint_verdict *joint, const struct profile_process *process)
{
    if (!joint->newcomer_count++)
        snprintf(joint->first_newcomer, JOINT_NAME_BYTES, "%s", process->program);
}

static double worst_share(const struct judgement *judgement)
{
    double worst = 0;
    for (size_t i = 0; i < judgement->verdict_count; i++)
        if (judgement->verdicts[i].is_exceeded && share_of_limit(&judgement->verdicts[i]) > worst)
            worst = share_of_limit(&judgement->verdicts[i]);
    return worst;
}

static int compare_judgements(const void *left, const void *right)
{
    return (worst_share(left) < worst_share(right)) - (worst_share(left) > worst_share(right));
}

void joint_verdict_finish(struct joint_verdict *joint)
{
    if (joint->shown.count)
        qsort(joint->shown.items, joint->shown.count, sizeof(struct judgement), compare_judgements);
    if (joint->newcomer_count)
        notes_add(&joint->notes, NOTE_WARNING,
                  "the baseline has no program like %s, so %s not compared with it",
                  joint->first_newcomer,
                  joint->newcomer_count == 1 ? "that process was" : "such processes were");
    if (joint->has_discards)
        notes_add(&joint->notes, NOTE_WARNING,
                  "small children left no profile (--discard-under), and were not checked");
}

void joint_verdict_free(struct joint_verdict *joint)
{
    for (size_t i = 0; i < joint->shown.count; i++)
        judgement_free(&joint->shown.items[i]);
    free(joint->shown.items);
    free(joint->gaps.items);
    string_pool_free(joint->strings);
}
