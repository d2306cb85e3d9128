/* Judges a profile against limits, or against a baseline. */
#pragma once

#include "analyzer/analysis/queries/rows.h"
#include "analyzer/analysis/suppress/suppressions.h"

enum budget_id {
    BUDGET_PEAK,
    BUDGET_LIVE,
    BUDGET_LOST,
    BUDGET_ALLOCATIONS,
    BUDGET_RESIDENT, /* The kernel's figure. It has no sites, and is not held to a baseline. */
    BUDGET_COUNT,
};

struct budget_kind {
    const char *name; /* The option is this after "--max-". */
    enum view_id view;
    bool spares_kept; /* Blocks that libc, libstdc++ or the loader keep do not count. */
};

extern const struct budget_kind budget_kinds[BUDGET_COUNT];

struct budgets {
    bool has_limit[BUDGET_COUNT];
    uint64_t limit[BUDGET_COUNT];   /* Bytes, or whole allocations. */
    const struct profile *baseline; /* Optional. */
    uint64_t tolerance_millionths;
    struct suppressions *suppress;  /* The stacks that these match do not count. */
    struct analysis_options naming; /* Of these, ignore and strip_home apply. */
    size_t site_limit;              /* 0: all */
    /* The program that a process became by exec is judged too, so one that ended in exec is not
     * asked what it had left or lost. */
    bool follows_exec;
};

/* All in bytes, or in whole allocations. */
struct budget_figure {
    int64_t counted;
    int64_t kept, suppressed; /* These are not part of `counted`. */
    double error;             /* Of `counted`. */
    bool is_estimate;
};

struct verdict {
    enum budget_id budget;
    bool is_exceeded;
    struct budget_figure figure;
    int64_t limit;
    bool has_baseline;
    int64_t baseline;

    /* If it is exceeded: the sites that count, or against a baseline those that grew. */
    const struct analysis *analysis;
    struct rows_query query;
    struct rows sites;
};

struct judgement {
    struct verdict verdicts[2 * BUDGET_COUNT];
    size_t verdict_count, exceeded_count;
    uint64_t tolerance_millionths;
    struct analysis *analysis;
    struct analysis *baseline, *change; /* NULL without a baseline. */
};

/* Fails with -ENODATA where the evidence for a verdict is missing. The profiles must outlive the
 * judgement. Call judgement_free() whatever the result. */
int budgets_judge(const struct profile *profile, const struct budgets *budgets,
                  struct judgement *judgement, struct error *error);
void judgement_free(struct judgement *judgement);
