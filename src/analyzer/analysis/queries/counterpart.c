#include "analyzer/analysis/queries/counterpart.h"

#include <math.h>
#include <string.h>

/* The first argument is left out, because it has the path of the build. */
static bool have_same_arguments(const struct profile_process *left,
                                const struct profile_process *right)
{
    bool are_same = left->argument_count == right->argument_count;
    for (uint32_t i = 1; are_same && i < left->argument_count; i++)
        are_same = strcmp(left->arguments[i], right->arguments[i]) == 0;
    return are_same;
}

/* 0: it is no candidate. Higher is more alike. */
static int likeness(const struct profile_process *process, const struct profile_process *baseline)
{
    if (strcmp(process->program, baseline->program) != 0)
        return 0;
    return 1 + 4 * have_same_arguments(process, baseline) +
           2 * (process->state == baseline->state) +
           !((process->flags ^ baseline->flags) & FORMAT_FORKED);
}

static double lost_bytes(const struct profile *profile)
{
    double sum = 0;
    for (uint32_t id = 1; id < profile->lost_count; id++)
        sum += (double)profile->lost[id].bytes;
    return sum;
}

static double ratio(double value, double baseline)
{
    return (fmax(value, 0) + 1) / (fmax(baseline, 0) + 1);
}

/* Lower is better. It is below 1 if no total exceeds the baseline's. */
static double misfit(const struct profile *profile, const struct profile *baseline)
{
    const struct profile_figures *now = &profile->totals, *before = &baseline->totals;
    const double ratios[] = {
        ratio((double)now->max_bytes, (double)before->max_bytes),
        ratio((double)now->live_bytes, (double)before->live_bytes),
        ratio((double)now->allocated_blocks, (double)before->allocated_blocks),
        ratio(lost_bytes(profile), lost_bytes(baseline)),
    };
    double highest = 0, product = 1;
    for (size_t i = 0; i < sizeof ratios / sizeof *ratios; i++) {
        highest = fmax(highest, ratios[i]);
        product *= ratios[i];
    }
    return highest > 1 ? highest : 1 - product;
}

const struct profile *counterpart_find(const struct profile *profile,
                                       const struct profile *const *baselines, size_t count)
{
    const struct profile *best = NULL;
    int best_likeness = 1;
    double least_misfit = INFINITY;
    for (size_t i = 0; i < count; i++) {
        int its_likeness = likeness(&profile->process, &baselines[i]->process);
        if (its_likeness < best_likeness)
            continue;
        double its_misfit = misfit(profile, baselines[i]);
        if (its_likeness > best_likeness || its_misfit < least_misfit) {
            best = baselines[i];
            best_likeness = its_likeness;
            least_misfit = its_misfit;
        }
    }
    return best;
}
