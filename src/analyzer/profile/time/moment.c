/* A moment between two readings is estimated in two parts. Blocks whose lives are known are put
 * where they really were. The rest of each account goes in a straight line from one reading to the
 * next, with the variance of a step that came at an unknown time in between. */
#include "analyzer/profile/time/moment.h"

#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>

void amount_add(struct history_amount *sum, struct history_amount part, double factor)
{
    sum->bytes += factor * part.bytes;
    sum->blocks += factor * part.blocks;
    sum->bytes_variance += factor * part.bytes_variance;
    sum->blocks_variance += factor * part.blocks_variance;
}

static double square(double value)
{
    return value * value;
}

static double whole(int64_t blocks)
{
    return (double)blocks / FORMAT_ONE_BLOCK;
}

uint32_t history_level_count(const struct profile *profile, const struct profile_point *point)
{
    return point->is_present ? profile->account_count - 1 : point->level_count;
}

struct history_amount amount_of_account(const struct profile *profile, uint32_t id)
{
    const struct profile_account *account = &profile->accounts[id];
    if (account->kind != FORMAT_ACCOUNT_HEAP)
        return (struct history_amount){0};
    struct format_variances variances = {0};
    if (profile->account_variances)
        variances = profile->account_variances[id];
    return (struct history_amount){(double)account->figures.live_bytes,
                                   whole(account->figures.live_blocks), variances.live_bytes,
                                   variances.live_blocks};
}

uint32_t history_level(const struct profile *profile, const struct profile_point *point,
                       uint32_t index, struct history_amount *amount)
{
    if (point->is_present) {
        *amount = amount_of_account(profile, index + 1);
        return index + 1;
    }
    const struct profile_level *level = &profile->history.levels[point->first_level + index];
    double bytes = (double)level->bytes, blocks_per_byte = whole(level->blocks) / bytes;
    double weight = fmax((double)point->step_bytes / bytes, 1);
    double variance = weight * (level->variance + (weight - 1) * square(bytes));
    *amount = (struct history_amount){weight * bytes, weight * whole(level->blocks), variance,
                                      variance * square(blocks_per_byte)};
    return level->account;
}

uint32_t history_point_at(const struct profile_history *history, uint64_t time_ns)
{
    uint32_t low = 0, high = history->point_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(history->points[middle].time_ns <= time_ns ? &low : &high) = middle;
    }
    return low;
}

struct moment moment_at(const struct profile_history *history, uint64_t time_ns)
{
    const struct profile_point *before = &history->points[history_point_at(history, time_ns)];
    if (time_ns <= before->time_ns || before == &history->points[history->point_count - 1])
        return (struct moment){.time_ns = time_ns, .before = before, .after = before};
    double share =
        (double)(time_ns - before->time_ns) / (double)(before[1].time_ns - before->time_ns);
    return (struct moment){time_ns, before, before + 1, share, false};
}

struct history_amount amount_between(struct history_amount before, struct history_amount after,
                                     double share)
{
    struct history_amount amount = {
        .bytes_variance = square(after.bytes - before.bytes) * share * (1 - share),
        .blocks_variance = square(after.blocks - before.blocks) * share * (1 - share),
    };
    amount_add(&amount, before, 1 - share);
    amount_add(&amount, after, share);
    return amount;
}

/* Only sample mode's totals are estimates, and have the variance of the accounts' samples. */
static void add_levels(const struct profile *profile, const struct profile_point *point,
                       struct history_amount *amounts)
{
    amounts[0] = (struct history_amount){.bytes = (double)point->live_bytes,
                                         .blocks = whole(point->live_blocks)};
    for (uint32_t i = 0; i < history_level_count(profile, point); i++) {
        struct history_amount amount;
        uint32_t account = history_level(profile, point, i, &amount);
        amount_add(&amounts[account], amount, 1);
        if (profile->process.mode != FORMAT_MODE_SAMPLE || !amount.bytes_variance)
            continue;
        double share = 1;
        if (!point->is_present) {
            const struct profile_level *level = &profile->history.levels[point->first_level + i];
            share = amount.bytes / (double)level->bytes * level->variance / amount.bytes_variance;
        }
        amounts[0].bytes_variance += share * amount.bytes_variance;
        amounts[0].blocks_variance += share * amount.blocks_variance;
    }
}

struct history_amount amount_of_life(const struct profile_life *life, double blocks)
{
    double bytes = (double)life->bytes, variance = blocks * (blocks - 1);
    return (struct history_amount){blocks * bytes, blocks, variance * square(bytes), variance};
}

bool life_covers(const struct profile_life *life, uint64_t time_ns)
{
    return life->birth_ns <= time_ns &&
           (!life->lifetime_ns || time_ns - life->birth_ns < life->lifetime_ns);
}

static bool is_in_reading(const struct profile_life *life, const struct profile_point *point)
{
    return point->is_present ? !life->lifetime_ns : life_covers(life, point->reading_ns);
}

/* The three arrays of an estimate. `known` has what the lives say about the moment. */
struct estimate {
    struct history_amount *before, *after, *known;
};

/* Takes a life that is certain out of the readings, and counts it where it really was. */
static void move_certain_life(const struct estimate *estimate, const struct moment *moment,
                              const struct profile_life *life, uint32_t account, double blocks)
{
    struct history_amount amount = amount_of_life(life, blocks);
    amount_add(&estimate->before[account], amount, -is_in_reading(life, moment->before));
    amount_add(&estimate->after[account], amount, -is_in_reading(life, moment->after));
    amount_add(&estimate->known[account], amount, life_covers(life, moment->time_ns));
}

/* Any other life gives an unbiased correction to the straight line, but a noisy one. It is used
 * where the readings say nothing: for an account that is in neither, and for the highest moment. */
static void correct_by_life(const struct estimate *estimate, const struct moment *moment,
                            const struct profile_life *life)
{
    struct history_amount amount = amount_of_life(life, profile_life_blocks(life));
    bool is_unseen =
        estimate->before[life->account].bytes <= 0 && estimate->after[life->account].bytes <= 0;
    if (!(is_unseen || moment->is_highest) || amount.bytes > (double)moment->after->highest_bytes)
        return;
    double factor = life_covers(life, moment->time_ns) -
                    (1 - moment->share) * is_in_reading(life, moment->before) -
                    moment->share * is_in_reading(life, moment->after);
    amount.bytes_variance *= factor;
    amount.blocks_variance *= factor;
    amount_add(&estimate->known[life->account], amount, factor);
    amount_add(&estimate->known[0], amount, factor);
}

static void apply_lives(const struct profile *profile, const struct moment *moment,
                        const struct estimate *estimate)
{
    const struct profile_life *lives = profile->history.lives;
    const struct profile_life *end = lives + profile->history.life_count;
    for (const struct profile_life *life = lives; life < end; life++)
        if (life->keep_chance < 1)
            correct_by_life(estimate, moment, life);
    for (const struct profile_life *life = lives; life < end; life++) {
        bool is_live = life_covers(life, moment->time_ns);
        if (life->keep_chance < 1 || (is_live == is_in_reading(life, moment->before) &&
                                      is_live == is_in_reading(life, moment->after)))
            continue;
        double blocks = profile_life_blocks(life);
        move_certain_life(estimate, moment, life, life->account, blocks);
        move_certain_life(estimate, moment, life, 0,
                          profile->process.mode == FORMAT_MODE_SAMPLE ? blocks : 1);
    }
}

/* Rounding leaves crumbs where a life cancels a level. */
struct history_amount amount_tidied(struct history_amount amount)
{
    if (amount.bytes < 1 && amount.blocks < 0.5)
        return (struct history_amount){.bytes_variance = fmax(amount.bytes_variance, 0)};
    return (struct history_amount){fmax(amount.bytes, 0), fmax(amount.blocks, 0),
                                   fmax(amount.bytes_variance, 0), fmax(amount.blocks_variance, 0)};
}

bool moment_estimate(const struct profile *profile, const struct moment *moment,
                     struct history_amount *amounts)
{
    struct estimate estimate = {array_allocate(profile->account_count, sizeof *amounts),
                                array_allocate(profile->account_count, sizeof *amounts), amounts};
    bool ok = estimate.before && estimate.after;
    if (ok) {
        add_levels(profile, moment->before, estimate.before);
        add_levels(profile, moment->after, estimate.after);
        apply_lives(profile, moment, &estimate);
    }
    for (uint32_t id = 0; ok && id < profile->account_count; id++) {
        amount_add(&amounts[id],
                   amount_between(estimate.before[id], estimate.after[id], moment->share), 1);
        amounts[id] = amount_tidied(amounts[id]);
    }
    free(estimate.before);
    free(estimate.after);
    return ok;
}

bool history_live_at(const struct profile *profile, uint64_t time_ns,
                     struct history_amount *amounts)
{
    struct moment moment = moment_at(&profile->history, time_ns);
    return moment_estimate(profile, &moment, amounts);
}

/* The point of the window that has the highest total since the one before, or NULL. */
static const struct profile_point *highest_point(const struct profile_history *history,
                                                 uint64_t from_ns, uint64_t to_ns)
{
    const struct profile_point *best = NULL;
    for (uint32_t i = 0; i < history->point_count; i++) {
        const struct profile_point *point = &history->points[i];
        if (point->highest_ns >= from_ns && point->highest_ns <= to_ns &&
            (!best || point->highest_bytes > best->highest_bytes))
            best = point;
    }
    return best;
}

static bool estimate_highest(const struct profile *profile, const struct profile_point *point,
                             struct history_amount *amounts)
{
    struct moment moment = moment_at(&profile->history, point->highest_ns);
    /* A total that is hardly above the readings needs no lives to explain it. */
    int64_t level = moment.before->live_bytes > point->live_bytes ? moment.before->live_bytes
                                                                  : point->live_bytes;
    moment.is_highest = point->highest_bytes - level > level / 8;
    if (!moment_estimate(profile, &moment, amounts))
        return false;
    amounts[0].bytes = (double)point->highest_bytes;
    if (profile->process.mode != FORMAT_MODE_SAMPLE)
        amounts[0].bytes_variance = 0;
    return true;
}

/* The heap may also be highest at either end of the window, between two points. */
bool history_live_at_highest(const struct profile *profile, uint64_t from_ns, uint64_t to_ns,
                             uint64_t *time_ns, struct history_amount *amounts)
{
    const struct profile_point *point = highest_point(&profile->history, from_ns, to_ns);
    double highest_bytes = point ? (double)point->highest_bytes : -1;
    const uint64_t ends[] = {from_ns, to_ns};
    for (size_t i = 0; i < 2; i++) {
        if (!history_live_at(profile, ends[i], amounts))
            return false;
        if (amounts[0].bytes > highest_bytes) {
            highest_bytes = amounts[0].bytes;
            *time_ns = ends[i];
            point = NULL;
        }
        for (uint32_t id = 0; id < profile->account_count; id++)
            amounts[id] = (struct history_amount){0};
    }
    if (!point)
        return history_live_at(profile, *time_ns, amounts);
    *time_ns = point->highest_ns;
    return estimate_highest(profile, point, amounts);
}
