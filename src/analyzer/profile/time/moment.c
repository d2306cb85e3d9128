/* A moment between two readings is estimated in two parts. Blocks whose lives are known are put
 * where they really were. The rest of each account goes in a straight line from one reading to the
 * next. Its variance is that of a step that came at an unknown time in between, plus that of the
 * blocks that come and go around that time.
 *
 * The other lives are a sample. They correct the line, or take its place, where they know more. */
#include "analyzer/profile/time/moment.h"

#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>

/* How much comes and goes is judged from this many gaps between readings, on either side. */
#define NEARBY_GAPS 4
#define GAPS_PER_RUN 256
/* Lives overrule the straight line if they differ from it by this many standard errors. */
#define OVERRULING_ERRORS 4
/* Fewer lives do not tell how precise they are. */
#define LEAST_LIVES 16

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

/* A level has no variance of its blocks. It is taken to have the account's usual mix of sizes. */
static double blocks_variance_of(const struct profile *profile, const struct profile_level *level)
{
    double blocks = whole(level->blocks);
    double allocated = whole(profile->accounts[level->account].figures.allocated_blocks);
    if (!level->variance || !profile->account_variances || allocated <= 0)
        return level->variance * square(blocks / (double)level->bytes);
    return profile->account_variances[level->account].allocated_blocks * blocks / allocated;
}

uint32_t history_level(const struct profile *profile, const struct profile_point *point,
                       uint32_t index, struct history_amount *amount)
{
    if (point->is_present) {
        *amount = amount_of_account(profile, index + 1);
        return index + 1;
    }
    const struct profile_level *level = &profile->history.levels[point->first_level + index];
    double bytes = (double)level->bytes, blocks = whole(level->blocks);
    double weight = fmax((double)point->step_bytes / bytes, 1);
    *amount = (struct history_amount){
        weight * bytes, weight * blocks, weight * (level->variance + (weight - 1) * square(bytes)),
        weight * (blocks_variance_of(profile, level) + (weight - 1) * square(blocks))};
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

double moment_step(const struct moment *moment)
{
    return fmax((double)moment->before->step_bytes, (double)moment->after->step_bytes);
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

/* The parts of the estimate for one account, or for the process. */
struct estimate {
    struct history_amount before, after; /* The readings, less the lives that are certain. */
    struct history_amount certain;       /* What those lives say about the moment. */
    struct history_amount correction;    /* What the other lives say about the straight line. */
    double change_by_lives;              /* What they say of its rise, in bytes. */
    struct history_amount by_lives;      /* What all lives say about the moment by themselves. */
    double thinning_variance;            /* The part of its variance that the sums do not have. */
    uint32_t life_count;                 /* Of the lives that cover the moment. */
    bool is_large;                       /* A reading has it for certain. */
    /* Of the unknown blocks that came or went near the moment: their number, the sum of their
     * squared sizes, and the variances that such blocks give. */
    double nearby_blocks, nearby_squares, bytes_unrest, blocks_unrest;
};

/* Only sample mode's totals are estimates, and have the variance of the accounts' samples. */
static void add_levels(const struct profile *profile, const struct moment *moment,
                       struct estimate *estimates, bool is_after)
{
    const struct profile_point *point = is_after ? moment->after : moment->before;
    struct history_amount *total = is_after ? &estimates[0].after : &estimates[0].before;
    *total = (struct history_amount){.bytes = (double)point->live_bytes,
                                     .blocks = whole(point->live_blocks)};
    for (uint32_t i = 0; i < history_level_count(profile, point); i++) {
        struct history_amount amount;
        uint32_t account = history_level(profile, point, i, &amount);
        amount_add(is_after ? &estimates[account].after : &estimates[account].before, amount, 1);
        estimates[account].is_large |= amount.bytes > moment_step(moment) + 1;
        if (profile->process.mode != FORMAT_MODE_SAMPLE || !amount.bytes_variance)
            continue;
        if (!point->is_present) {
            const struct profile_level *level = &profile->history.levels[point->first_level + i];
            double weight = amount.bytes / (double)level->bytes;
            amount.bytes_variance = weight * level->variance;
            amount.blocks_variance = weight * blocks_variance_of(profile, level);
        }
        total->bytes_variance += amount.bytes_variance;
        total->blocks_variance += amount.blocks_variance;
    }
}

/* Whether the readings have the account itself, and not just a sample of such accounts. Lives that
 * were taken out of a mere sample would leave negative figures, and cutting those off is a bias. */
static bool is_followed(const struct estimate *estimate, const struct moment *moment)
{
    return estimate->is_large || !moment_step(moment);
}

/* Takes a life that is certain out of the readings, and counts it where it really was. */
static void move_certain_life(struct estimate *estimate, const struct moment *moment,
                              const struct profile_life *life, double blocks)
{
    bool is_live = life_covers(life, moment->time_ns);
    bool is_before = is_in_reading(life, moment->before),
         is_after = is_in_reading(life, moment->after);
    if (is_live == is_before && is_live == is_after)
        return;
    struct history_amount amount = amount_of_life(life, blocks);
    amount_add(&estimate->before, amount, -is_before);
    amount_add(&estimate->after, amount, -is_after);
    amount_add(&estimate->certain, amount, is_live);
}

/* Any other life gives an unbiased correction to the straight line, but a noisy one. */
static void correct_by_life(struct estimate *estimate, const struct moment *moment,
                            const struct profile_life *life)
{
    struct history_amount amount = amount_of_life(life, profile_life_blocks(life));
    if (amount.bytes > (double)moment->after->highest_bytes)
        return;
    double factor = life_covers(life, moment->time_ns) -
                    (1 - moment->share) * is_in_reading(life, moment->before) -
                    moment->share * is_in_reading(life, moment->after);
    estimate->change_by_lives +=
        amount.bytes * (is_in_reading(life, moment->after) - is_in_reading(life, moment->before));
    amount.bytes_variance *= factor;
    amount.blocks_variance *= factor;
    amount_add(&estimate->correction, amount, factor);
}

/* An allocation or a free at a random time of the gap takes the account off the straight line, with
 * a variance of share * (1 - share) blocks. A short life does so only while it lasts. */
static void add_unrest(struct estimate *estimate, const struct profile *profile,
                       const struct moment *moment, const struct profile_life *life, double blocks)
{
    const struct profile_point *before = moment->before, *after = moment->after;
    double duration = (double)profile->process.duration_ns, now = (double)moment->time_ns;
    double gap =
        before->reading_ns == after->reading_ns ? 0 : (double)(after->time_ns - before->time_ns);
    double reach = NEARBY_GAPS * fmax(gap, duration / GAPS_PER_RUN) + 1;
    double birth = (double)life->birth_ns,
           lifetime = life->lifetime_ns ? (double)life->lifetime_ns : INFINITY;
    blocks *= (fabs(birth - now) <= reach) + (fabs(birth + lifetime - now) <= reach);
    if (!blocks)
        return;
    double variance = blocks * fmin(lifetime / 2, gap * moment->share * (1 - moment->share)) /
                      (fmin(reach, now) + fmin(reach, fabs(duration - now)) + 1);
    estimate->nearby_blocks += blocks;
    estimate->nearby_squares += blocks * square((double)life->bytes);
    estimate->blocks_unrest += variance;
    estimate->bytes_unrest += variance * square((double)life->bytes);
}

/* Outside sample mode, the readings count each block of the process once, sampled or not. */
static void apply_life(struct estimate *estimates, const struct profile *profile,
                       const struct moment *moment, const struct profile_life *life)
{
    double blocks = profile_life_blocks(life), known_blocks = 0;
    if (life_covers(life, moment->time_ns)) {
        amount_add(&estimates[life->account].by_lives, amount_of_life(life, blocks), 1);
        estimates[life->account].life_count++;
        estimates[life->account].thinning_variance +=
            blocks * (blocks - 1 / life->sample_chance) * square((double)life->bytes);
    }
    if (life->keep_chance < 1) {
        correct_by_life(&estimates[0], moment, life);
        correct_by_life(&estimates[life->account], moment, life);
        add_unrest(&estimates[life->account], profile, moment, life, blocks);
    } else {
        known_blocks = profile->process.mode == FORMAT_MODE_SAMPLE ? blocks : 1;
        if (is_followed(&estimates[life->account], moment) ||
            blocks * (double)life->bytes > moment_step(moment))
            move_certain_life(&estimates[life->account], moment, life, blocks);
        move_certain_life(&estimates[0], moment, life, known_blocks);
    }
    add_unrest(&estimates[0], profile, moment, life, blocks - known_blocks);
}

/* Whether the lives account for the change between the readings, and time it well. */
static bool is_timed_by_lives(const struct estimate *estimate, double share)
{
    double change = estimate->after.bytes - estimate->before.bytes;
    return fabs(change - estimate->change_by_lives) < fabs(change) / 4 &&
           estimate->correction.bytes_variance < square(change) * share * (1 - share) / 4;
}

/* The correction is also used where the readings say nothing: for an account that is in neither,
 * for the highest moment, and for a burst that came and went between them. */
static bool is_missed_by_readings(const struct estimate *estimate, const struct moment *moment)
{
    bool is_burst = square(estimate->correction.bytes) >
                    square(OVERRULING_ERRORS) * estimate->correction.bytes_variance;
    if (!is_followed(estimate, moment))
        return (is_burst || moment->is_highest) && estimate->correction.bytes > moment_step(moment);
    return is_burst || moment->is_highest ||
           (estimate->before.bytes < 1 && estimate->after.bytes < 1);
}

static struct history_amount sum_of_parts(const struct estimate *estimate,
                                          const struct moment *moment)
{
    double share = moment->share;
    struct history_amount amount = amount_between(estimate->before, estimate->after, share);
    bool is_timed = is_followed(estimate, moment) && is_timed_by_lives(estimate, share);
    if (is_timed) {
        double change = estimate->after.bytes - estimate->before.bytes;
        amount.bytes_variance -=
            (square(change) - square(change - estimate->change_by_lives)) * share * (1 - share);
        amount.blocks_variance -= square(estimate->after.blocks - estimate->before.blocks) * share *
                                  (1 - share) *
                                  (1 - square(1 - estimate->change_by_lives / change));
    }
    amount_add(&amount, estimate->correction, is_timed || is_missed_by_readings(estimate, moment));
    amount_add(&amount, estimate->certain, 1);
    /* A small block may also come just before a reading without being noticed as activity, so no
     * estimate is finer than one block. */
    if (estimate->nearby_blocks >= 0.5) {
        amount.bytes_variance +=
            estimate->bytes_unrest + estimate->nearby_squares / estimate->nearby_blocks;
        amount.blocks_variance += estimate->blocks_unrest + 1;
    }
    return amount;
}

/* Small accounts that share their innermost frame. */
struct family {
    struct history_amount by_readings, by_lives;
    double life_count, thinning_variance;
};

/* The readings do better than their variance says, because neighbours compete for their places.
 * Lives that fall far short of them have missed something, but lives that far exceed them have seen
 * a burst. */
static bool prefers_lives(const struct family *family, double step)
{
    const struct history_amount *readings = &family->by_readings, *lives = &family->by_lives;
    double step_variance = fmax(readings->bytes, lives->bytes) * step;
    double excess = lives->bytes - readings->bytes;
    if (family->life_count < LEAST_LIVES)
        return false;
    if (excess > OVERRULING_ERRORS * sqrt(family->thinning_variance + readings->bytes * step))
        return true;
    return 4 * family->thinning_variance < step_variance &&
           -excess <= OVERRULING_ERRORS * sqrt(family->thinning_variance +
                                               fmax(readings->bytes_variance, step_variance));
}

static void add_to_family(struct family *family, const struct estimate *estimate,
                          struct history_amount by_readings)
{
    amount_add(&family->by_readings, by_readings, 1);
    amount_add(&family->by_lives, estimate->by_lives, 1);
    family->life_count += estimate->life_count;
    family->thinning_variance += estimate->thinning_variance;
}

/* Readings and lives each have only a sample of the small accounts. This takes the lives' where it
 * is clearly the finer one. A whole family goes the same way, so that no
 * account is chosen for its own luck. The families with few lives are judged together. */
static bool take_finer_sample(const struct profile *profile, double step,
                              const struct estimate *estimates, struct history_amount *amounts)
{
    struct family *families = array_allocate((size_t)profile->frame_count + 1, sizeof *families);
    if (!families)
        return false;
    struct family sparse = {0};
    for (int pass = 0; pass < 3; pass++) {
        for (uint32_t id = 1; id < profile->account_count; id++) {
            uint32_t node = profile->accounts[id].node;
            struct family *family =
                &families[node >= FORMAT_FIRST_NODE ? profile->nodes[node].frame : 0];
            if (pass && family->life_count < LEAST_LIVES)
                family = &sparse;
            if (estimates[id].is_large)
                continue;
            if (pass == 0 || (pass == 1 && family == &sparse))
                add_to_family(family, &estimates[id], amounts[id]);
            else if (pass == 2 && prefers_lives(family, step))
                amounts[id] = estimates[id].by_lives;
        }
    }
    free(families);
    return true;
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
    const struct profile_history *history = &profile->history;
    struct estimate *estimates = array_allocate(profile->account_count, sizeof *estimates);
    if (!estimates)
        return false;
    estimates[0].is_large = true;
    add_levels(profile, moment, estimates, false);
    add_levels(profile, moment, estimates, true);
    for (uint32_t i = 0; !moment->before->is_present && i < history->life_count; i++)
        apply_life(estimates, profile, moment, &history->lives[i]);
    for (uint32_t id = 0; id < profile->account_count; id++)
        amounts[id] = sum_of_parts(&estimates[id], moment);
    bool ok =
        !moment_step(moment) || take_finer_sample(profile, moment_step(moment), estimates, amounts);
    for (uint32_t id = 0; id < profile->account_count; id++)
        amounts[id] = amount_tidied(amounts[id]);
    free(estimates);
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
