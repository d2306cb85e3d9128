/* The one verdict of `check` on many processes, each of which is held to the budgets. */
#pragma once

#include "analyzer/analysis/queries/budget.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/util/array.h"

enum { JOINT_NAME_BYTES = 256 };

/* The process that came closest to one budget. */
struct joint_highest {
    bool is_set;
    struct verdict verdict; /* Without its analysis and sites. */
    char process[JOINT_NAME_BYTES];
};

/* It starts zeroed, but for `strings`. */
struct joint_verdict {
    size_t judged_count, failed_count;
    /* Those that exceed a budget, worst first, and then the first that passed, if any did. */
    ARRAY(struct judgement) shown;
    ARRAY(const char *) gaps; /* A sentence for each piece of evidence that is missing. */
    struct joint_highest highest[2 * BUDGET_COUNT];
    struct notes notes;    /* About the processes that passed, and about the whole. */
    size_t newcomer_count; /* The processes that the baseline does not have. */
    char first_newcomer[JOINT_NAME_BYTES];
    bool has_discards;
    struct string_pool *strings;
};

/* These two return false if there is no memory. If *is_kept, the judgement has been taken over, and
 * its profiles must outlive the verdict. */
bool joint_verdict_add(struct joint_verdict *joint, const struct judgement *judgement,
                       bool *is_kept);
bool joint_verdict_add_gap(struct joint_verdict *joint, const char *reason);
void joint_verdict_note_newcomer(struct joint_verdict *joint,
                                 const struct profile_process *process);

/* Call this once after the last process. */
void joint_verdict_finish(struct joint_verdict *joint);
void joint_verdict_free(struct joint_verdict *joint);
