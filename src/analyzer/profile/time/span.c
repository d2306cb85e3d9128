/* What was allocated in a window, what of that survives, and how the heap changed. */
#include "analyzer/profile/time/moment.h"
#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>

/* Whether the readings around a moment have followed an account of this size closely. */
static bool follows_closely(const struct moment *moment, int64_t bytes)
{
    return moment->before->step_bytes <= bytes / 64 && moment->after->step_bytes <= bytes / 64;
}

/* Replaces estimates by what the sums and levels tell, for two kinds of account. One that has never
 * freed anything has allocated just what it has gained. And if an account was empty when a window
 * began that lasts to the end, all that it holds has survived from the window. The choice does not
 * depend on the lives, so it adds no bias. */
static bool sharpen(const struct profile *profile, const struct moment *from,
                    const struct moment *to, bool only_survivors, struct history_amount *amounts)
{
    struct history_amount *first = array_allocate(profile->account_count, sizeof *first);
    struct history_amount *last = array_allocate(profile->account_count, sizeof *last);
    bool ok = first && last && moment_estimate(profile, from, first) &&
              moment_estimate(profile, to, last);
    bool has_exact_sums =
        profile->process.mode == FORMAT_MODE_EXACT && !(profile->process.flags & FORMAT_WAS_RESET);
    for (uint32_t id = 1; ok && id < profile->account_count; id++) {
        const struct profile_figures *figures = &profile->accounts[id].figures;
        if (!follows_closely(from, figures->live_bytes))
            continue;
        if (only_survivors && to->before->is_present && !first[id].bytes &&
            !first[id].bytes_variance)
            amounts[id] = amount_of_account(profile, id);
        else if (has_exact_sums && figures->allocated_bytes == figures->live_bytes &&
                 follows_closely(to, figures->live_bytes))
            amounts[id] = amount_tidied((struct history_amount){
                last[id].bytes - first[id].bytes, last[id].blocks - first[id].blocks,
                last[id].bytes_variance + first[id].bytes_variance,
                last[id].blocks_variance + first[id].blocks_variance});
    }
    free(first);
    free(last);
    return ok;
}

static struct history_amount allocated_until(const struct moment *moment)
{
    const struct profile_point *before = moment->before, *after = moment->after;
    return amount_between(
        (struct history_amount){.bytes = (double)before->allocated_bytes,
                                .blocks = (double)before->allocated_blocks / FORMAT_ONE_BLOCK},
        (struct history_amount){.bytes = (double)after->allocated_bytes,
                                .blocks = (double)after->allocated_blocks / FORMAT_ONE_BLOCK},
        moment->share);
}

/* The points count what was allocated, which beats the sum of the lives unless the window is short
 * beside the time between them. In sample mode both rest on the same samples. */
static void sharpen_total(const struct profile *profile, const struct moment *from,
                          const struct moment *to, struct history_amount *total)
{
    struct history_amount first = allocated_until(from), last = allocated_until(to);
    struct history_amount counted = {last.bytes - first.bytes, last.blocks - first.blocks,
                                     last.bytes_variance + first.bytes_variance,
                                     last.blocks_variance + first.blocks_variance};
    if (profile->process.mode != FORMAT_MODE_SAMPLE &&
        (counted.bytes_variance <= total->bytes_variance || !total->blocks))
        *total = amount_tidied(counted);
}

bool history_born_in(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                     bool only_survivors, struct history_amount *amounts)
{
    const struct profile_history *history = &profile->history;
    for (uint32_t i = 0; i < history->life_count; i++) {
        const struct profile_life *life = &history->lives[i];
        if (life->birth_ns > from_ns && life->birth_ns <= to_ns &&
            !(only_survivors && life->lifetime_ns))
            amount_add(&amounts[life->account], amount_of_life(life, profile_life_blocks(life)), 1);
    }
    struct moment from = moment_at(history, from_ns), to = moment_at(history, to_ns);
    if (!sharpen(profile, &from, &to, only_survivors, amounts))
        return false;
    for (uint32_t id = 1; id < profile->account_count; id++)
        amount_add(&amounts[0], amounts[id], 1);
    if (!only_survivors)
        sharpen_total(profile, &from, &to, &amounts[0]);
    return true;
}

/* A sample that is live at both moments adds to the variance of each, but not to that of the
 * change.
 */
static void remove_shared_variance(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                                   struct history_amount *amounts)
{
    for (uint32_t i = 0; i < profile->history.life_count; i++) {
        const struct profile_life *life = &profile->history.lives[i];
        if (!life_covers(life, from_ns) || !life_covers(life, to_ns))
            continue;
        double shared =
            2 * amount_of_life(life, 1 / life->sample_chance).bytes_variance / life->keep_chance;
        amounts[life->account].bytes_variance -= shared;
        if (profile->process.mode == FORMAT_MODE_SAMPLE)
            amounts[0].bytes_variance -= shared;
    }
}

bool history_change(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                    struct history_amount *amounts)
{
    struct history_amount *first = array_allocate(profile->account_count, sizeof *first);
    struct history_amount *last = array_allocate(profile->account_count, sizeof *last);
    bool ok = first && last && history_live_at(profile, from_ns, first) &&
              history_live_at(profile, to_ns, last);
    if (ok)
        remove_shared_variance(profile, from_ns, to_ns, amounts);
    for (uint32_t id = 0; ok && id < profile->account_count; id++) {
        double variance =
            amounts[id].bytes_variance + first[id].bytes_variance + last[id].bytes_variance;
        amounts[id] = (struct history_amount){
            .bytes = last[id].bytes - first[id].bytes,
            .bytes_variance =
                fmax(variance, fabs(last[id].bytes_variance - first[id].bytes_variance))};
    }
    free(first);
    free(last);
    return ok;
}
