/* What was allocated in a window, what of that survives, and how the heap changed. */
#include "analyzer/profile/time/moment.h"
#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>

/* An account's lives are scaled to its exact sum only if it has this share of the process's, and
 * they are as good as this many. Scaling a few lives would add a bias. */
#define LEAST_SHARE_TO_SCALE 0.005
#define LEAST_LIVES_TO_SCALE 16
/* The readings give a window's total if they are this precise. */
#define PRECISE_SHARE 0.05

static bool has_exact_sums(const struct profile *profile)
{
    return profile->process.mode == FORMAT_MODE_EXACT &&
           !(profile->process.flags & FORMAT_WAS_RESET);
}

/* Replaces the estimate for a part by its share of the lives, times the known whole. */
static void scale_part(double *part, double *variance, double rest, double rest_variance,
                       double whole, double of_process)
{
    double sum = *part + rest;
    if (whole < LEAST_SHARE_TO_SCALE * of_process || sum <= 0 ||
        sum * sum < LEAST_LIVES_TO_SCALE * (*variance + rest_variance))
        return;
    double share = *part / sum;
    *part = share * whole;
    *variance = ((1 - share) * (1 - share) * *variance + share * share * rest_variance) *
                (whole / sum) * (whole / sum);
}

/* `rest` is what the lives outside the window add up to. So an account that was active only within
 * the window gets its exact figures. */
static void scale_to_sums(struct history_amount whole, struct history_amount of_process,
                          struct history_amount rest, struct history_amount *amount)
{
    scale_part(&amount->bytes, &amount->bytes_variance, rest.bytes, rest.bytes_variance,
               whole.bytes, of_process.bytes);
    scale_part(&amount->blocks, &amount->blocks_variance, rest.blocks, rest.blocks_variance,
               whole.blocks, of_process.blocks);
}

static struct history_amount whole_of(const struct profile_figures *figures, bool only_survivors)
{
    int64_t blocks = only_survivors ? figures->live_blocks : figures->allocated_blocks;
    return (struct history_amount){
        .bytes = (double)(only_survivors ? figures->live_bytes : figures->allocated_bytes),
        .blocks = (double)blocks / FORMAT_ONE_BLOCK};
}

static bool add_lives(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                      bool only_survivors, struct history_amount *amounts)
{
    struct history_amount *rest = array_allocate(profile->account_count, sizeof *rest);
    if (!rest)
        return false;
    for (uint32_t i = 0; i < profile->history.life_count; i++) {
        const struct profile_life *life = &profile->history.lives[i];
        bool is_inside = life->birth_ns > from_ns && life->birth_ns <= to_ns;
        if (!(only_survivors && life->lifetime_ns))
            amount_add(&(is_inside ? amounts : rest)[life->account],
                       amount_of_life(life, profile_life_blocks(life)), 1);
    }
    for (uint32_t id = 1; has_exact_sums(profile) && id < profile->account_count; id++)
        scale_to_sums(whole_of(&profile->accounts[id].figures, only_survivors),
                      whole_of(&profile->totals, only_survivors), rest[id], &amounts[id]);
    free(rest);
    return true;
}

/* Whether the readings around a moment have followed an account of this size closely. */
static bool follows_closely(const struct moment *moment, int64_t bytes)
{
    return moment_step(moment) <= (double)bytes / 16;
}

/* An account's survivors are also its change over the window, plus what it held at the start and
 * freed within, less what it gained within and freed later. This finds the last two terms. */
static void add_turnover(const struct profile_history *history, uint64_t from_ns, uint64_t to_ns,
                         struct history_amount *amounts)
{
    for (uint32_t i = 0; i < history->life_count; i++) {
        const struct profile_life *life = &history->lives[i];
        int sign = life_covers(life, from_ns) - life_covers(life, to_ns);
        if (!life->lifetime_ns || !sign)
            continue;
        struct history_amount amount = amount_of_life(life, profile_life_blocks(life));
        amount.bytes *= sign;
        amount.blocks *= sign;
        amount_add(&amounts[life->account], amount, 1);
    }
}

static struct history_amount difference(struct history_amount last, struct history_amount first)
{
    return (struct history_amount){last.bytes - first.bytes, last.blocks - first.blocks,
                                   last.bytes_variance + first.bytes_variance,
                                   last.blocks_variance + first.blocks_variance};
}

/* A leak has little turnover, so its change tells its survivors far better than a few lives do. */
static bool is_sharper(struct history_amount by_change, struct history_amount by_lives)
{
    double bytes_per_life = by_lives.bytes > 0 ? by_lives.bytes_variance / by_lives.bytes : 0;
    double variance = by_change.bytes * bytes_per_life;
    return 4 * by_change.bytes_variance < variance &&
           pow(by_change.bytes - by_lives.bytes, 2) < 16 * variance;
}

/* Replaces estimates by what the sums and levels tell, for three kinds of account. If one was empty
 * when a window began that lasts to the end, all that it holds has survived from the window. One
 * that has never freed anything has allocated just what it has gained. The third is a leak. */
static bool sharpen(const struct profile *profile, const struct moment *from,
                    const struct moment *to, bool only_survivors, struct history_amount *amounts)
{
    struct history_amount *first = array_allocate(profile->account_count, sizeof *first);
    struct history_amount *last = array_allocate(profile->account_count, sizeof *last);
    bool ok = first && last && moment_estimate(profile, from, first) &&
              moment_estimate(profile, to, last);
    if (ok && only_survivors)
        add_turnover(&profile->history, from->time_ns, to->time_ns, last);
    for (uint32_t id = 1; ok && id < profile->account_count; id++) {
        const struct profile_figures *figures = &profile->accounts[id].figures;
        struct history_amount by_change = difference(last[id], first[id]);
        if (!follows_closely(from, figures->live_bytes))
            continue;
        if (only_survivors && to->before->is_present && !first[id].bytes)
            amounts[id] = amount_of_account(profile, id);
        else if (follows_closely(to, figures->live_bytes) &&
                 ((has_exact_sums(profile) && figures->allocated_bytes == figures->live_bytes) ||
                  (only_survivors && is_sharper(by_change, amounts[id]))))
            amounts[id] = amount_tidied(by_change);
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

/* Lives that disagree with the count have missed something. */
static void prefer_counted(double *value, double *variance, double counted, double counted_variance)
{
    if (counted_variance <= fmax(*variance, pow(PRECISE_SHARE * counted, 2)) || !*value ||
        pow(counted - *value, 2) > 4 * (counted_variance + *variance)) {
        *value = fmax(counted, 0);
        *variance = counted_variance;
    }
}

/* The points count what was allocated, which beats the sum of the lives unless the window is short
 * beside the time between them. In sample mode both rest on the same samples. */
static void sharpen_total(const struct moment *from, const struct moment *to,
                          struct history_amount *total)
{
    struct history_amount first = allocated_until(from), last = allocated_until(to);
    prefer_counted(&total->bytes, &total->bytes_variance, last.bytes - first.bytes,
                   last.bytes_variance + first.bytes_variance);
    prefer_counted(&total->blocks, &total->blocks_variance, last.blocks - first.blocks,
                   last.blocks_variance + first.blocks_variance);
}

bool history_born_in(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                     bool only_survivors, struct history_amount *amounts)
{
    const struct profile_history *history = &profile->history;
    struct moment from = moment_at(history, from_ns), to = moment_at(history, to_ns);
    if (!add_lives(profile, from_ns, to_ns, only_survivors, amounts) ||
        !sharpen(profile, &from, &to, only_survivors, amounts))
        return false;
    for (uint32_t id = 1; id < profile->account_count; id++)
        amount_add(&amounts[0], amounts[id], 1);
    if (!only_survivors && profile->process.mode != FORMAT_MODE_SAMPLE)
        sharpen_total(&from, &to, &amounts[0]);
    return true;
}

/* A sample that is live at both moments adds to the variance of each, but not to that of the
 * change. */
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

/* The readings have only a sample of the small accounts, and another at each end of the window. The
 * lives are the same at both, so in them whatever has stayed cancels out. */
static bool change_small_accounts_by_lives(const struct profile *profile, uint64_t from_ns,
                                           uint64_t to_ns, struct history_amount *amounts)
{
    const struct profile_history *history = &profile->history;
    struct moment from = moment_at(history, from_ns), to = moment_at(history, to_ns);
    double step = fmax(moment_step(&from), moment_step(&to));
    struct history_amount *changes = array_allocate(profile->account_count, sizeof *changes);
    if (!changes)
        return false;
    for (uint32_t i = 0; i < history->life_count; i++) {
        const struct profile_life *life = &history->lives[i];
        struct history_amount amount = amount_of_life(life, profile_life_blocks(life));
        int sign = life_covers(life, to_ns) - life_covers(life, from_ns);
        changes[life->account].bytes += sign * amount.bytes;
        changes[life->account].bytes_variance += sign * sign * amount.bytes_variance;
    }
    double gain = 0;
    for (uint32_t id = 1; id < profile->account_count; id++)
        if ((double)profile->accounts[id].figures.max_bytes < step)
            gain += amounts[id].bytes_variance - changes[id].bytes_variance;
    for (uint32_t id = 1; gain > 0 && id < profile->account_count; id++)
        if ((double)profile->accounts[id].figures.max_bytes < step)
            amounts[id] = changes[id];
    free(changes);
    return true;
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
    return ok && change_small_accounts_by_lives(profile, from_ns, to_ns, amounts);
}
