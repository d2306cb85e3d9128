/* Growth is looked for in each stack, then in what is left of each site, and then in what is left
 * of the heap. So a leak is found whether it hides beside a larger stack of its site, or is spread
 * so thinly that only the site shows it. If the readings are too coarse for a site, its old blocks
 * are looked at as well. */
#include "analyzer/analysis/build/trends.h"

#include "analyzer/analysis/build/growth.h"
#include "analyzer/profile/time/history.h"
#include "analyzer/profile/time/series.h"
#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Unexplained growth below this share of the explained growth is taken for rounding error. */
#define LEAST_UNEXPLAINED_SHARE 0.1
#define LEAST_RISE_IN_ERRORS 3
#define SMOOTHED_PARTS 32
/* A block is old at this share of the run. */
#define OLD_SHARE_OF_RUN 0.0625
/* The readings may miss a rise of up to this many of their steps. */
#define MOST_MISSED_STEPS 64

struct search {
    const struct profile *profile;
    double *rates;
    struct growth_point *points;
    double *unexplained; /* At each point, the heap less what grows. */
    double *unfollowed;  /* That, less the other stacks that the readings follow exactly. */
    double explained_rate, noise_bytes;
};

/* The mean of a point and of up to `reach` on either side. Bytes are rounded down to a step, so
 * that a few more do not count as a rise. */
static struct growth_point mean_around(const struct profile_history *history, const double *bytes,
                                       uint32_t index, uint32_t reach)
{
    reach = MIN(reach, MIN(index, history->point_count - 1 - index));
    double sum_ns = 0, sum_bytes = 0, count = 2 * reach + 1;
    for (uint32_t i = index - reach; i <= index + reach; i++) {
        sum_ns += (double)history->points[i].time_ns;
        sum_bytes += bytes[i];
    }
    return (struct growth_point){.seconds = sum_ns / count / 1e9,
                                 .bytes = floor(sum_bytes / count / FORMAT_TOTAL_STEP_BYTES) *
                                          FORMAT_TOTAL_STEP_BYTES};
}

/* The floor of a noisy series would follow its errors, so such a series is smoothed first. */
static struct growth growth_of(const struct search *search, const double *bytes, double noise_bytes)
{
    const struct profile *profile = search->profile;
    uint32_t reach = noise_bytes ? profile->history.point_count / SMOOTHED_PARTS / 2 : 0;
    for (uint32_t i = 0; i < profile->history.point_count; i++)
        search->points[i] = mean_around(&profile->history, bytes, i, reach);
    struct growth growth = growth_find(search->points, profile->history.point_count,
                                       profile->process.state == FORMAT_STATE_EXITED);
    double seconds = search->points[growth.last].seconds - search->points[growth.first].seconds;
    growth.rate =
        growth.rate * seconds > LEAST_RISE_IN_ERRORS * noise_bytes ? fmin(growth.rate, 0x1p52) : 0;
    return growth;
}

/* What each account has gained in the later half of its series' growth, in which a cache that was
 * filled at the start has no part. The first release kept its history by stack, so there the
 * accounts' maxima have to do. */
static void weigh_accounts(const struct profile *profile, const struct series_set *set,
                           const struct growth *growths, double *weights)
{
    const struct profile_history *history = &profile->history;
    bool has_accounts = profile->process.flags & FORMAT_HAS_LIVES;
    for (uint32_t index = 0; has_accounts && index < history->point_count; index++) {
        for (uint32_t i = 0; i < history_level_count(profile, &history->points[index]); i++) {
            struct history_amount amount;
            uint32_t account = history_level(profile, &history->points[index], i, &amount);
            if (!set->of_account[account])
                continue;
            const struct growth *growth = &growths[set->of_account[account] - 1];
            weights[account] += amount.bytes * ((index == growth->last) -
                                                (index == (growth->first + growth->last) / 2));
        }
    }
    /* The small part of the maximum keeps the weights of a series from all being 0. */
    for (uint32_t id = 1; id < profile->account_count; id++)
        weights[id] =
            fmax(weights[id], 0) + 1e-12 * ((double)profile->accounts[id].figures.max_bytes + 1);
}

static bool spread_rates(struct search *search, const struct series_set *set,
                         const struct growth *growths)
{
    const struct profile *profile = search->profile;
    double *weights = array_allocate(profile->account_count, sizeof *weights);
    double *sums = array_allocate((size_t)set->count + 1, sizeof *sums);
    if (weights && sums) {
        weigh_accounts(profile, set, growths, weights);
        for (uint32_t id = 1; id < profile->account_count; id++)
            sums[set->of_account[id]] += weights[id];
        for (uint32_t id = 1; id < profile->account_count; id++) {
            uint32_t number = set->of_account[id];
            if (number && growths[number - 1].rate > 0)
                search->rates[id] = growths[number - 1].rate * weights[id] / sums[number];
        }
    }
    free(weights);
    free(sums);
    return weights && sums;
}

/* Takes a series that grows out of the search. */
static void explain(struct search *search, const struct series *series, double rate)
{
    search->explained_rate += rate;
    search->noise_bytes = hypot(search->noise_bytes, series->noise_bytes);
    for (uint32_t point = 0; point < search->profile->history.point_count; point++) {
        search->unexplained[point] -= series->bytes[point];
        search->unfollowed[point] -= series->bytes[point];
    }
}

/* Looks at each group of accounts, and clears the sites of those that grow. */
static bool search_groups(struct search *search, const uint32_t *keys, uint32_t key_count,
                          uint32_t *sites)
{
    const struct profile *profile = search->profile;
    const struct profile_history *history = &profile->history;
    uint32_t first_point = history_point_at(history, profile->process.duration_ns / 4 * 3);
    struct series_set set;
    struct growth *growths = array_allocate(SERIES_MOST, sizeof *growths);
    bool ok = series_create(profile, keys, key_count, first_point, &set) && growths,
         has_growth = false;
    for (uint32_t i = 0; ok && i < set.count; i++) {
        const struct series *series = &set.items[i];
        growths[i] = growth_of(search, series->bytes, series->noise_bytes);
        has_growth |= growths[i].rate > 0;
        if (growths[i].rate > 0)
            explain(search, series, growths[i].rate);
        else if (keys != sites && !series->noise_bytes)
            for (uint32_t point = 0; point < history->point_count; point++)
                search->unfollowed[point] -= series->bytes[point];
    }
    for (uint32_t id = 1; ok && id < profile->account_count; id++)
        if (set.of_account[id] && growths[set.of_account[id] - 1].rate > 0)
            sites[id] = 0;
    ok = ok && (!has_growth || spread_rates(search, &set, growths));
    series_free(&set);
    free(growths);
    return ok;
}

/* Old blocks show what happened a while ago, so they count only where the readings cannot tell. */
static bool search_old_blocks(struct search *search, uint32_t *sites, uint32_t site_count)
{
    const struct profile *profile = search->profile;
    const struct profile_history *history = &profile->history;
    uint64_t duration_ns = profile->process.duration_ns;
    int64_t step = 0;
    for (uint32_t i = history_point_at(history, duration_ns / 2); i < history->point_count; i++)
        step = MAX(step, history->points[i].step_bytes);
    if (!step)
        return true;
    for (uint32_t id = 1; id < profile->account_count; id++)
        sites[id] = profile->accounts[id].figures.live_bytes < step ? sites[id] : 0;
    struct series_set set;
    double rates[SERIES_MOST + 1] = {0}, live_bytes[SERIES_MOST + 1] = {0};
    bool ok = series_create_of_old_blocks(profile, sites, site_count,
                                          (uint64_t)((double)duration_ns * OLD_SHARE_OF_RUN), &set);
    for (uint32_t i = 0; ok && i < set.count; i++) {
        struct growth growth = growth_of(search, set.items[i].bytes, set.items[i].noise_bytes);
        double seconds = search->points[growth.last].seconds - search->points[growth.first].seconds;
        if (growth.rate > 0 && seconds >= (double)duration_ns / 1e9 / 3 &&
            growth.rate * seconds < MOST_MISSED_STEPS * (double)step)
            explain(search, &set.items[i], rates[i + 1] = growth.rate);
    }
    for (uint32_t id = 1; ok && id < profile->account_count; id++)
        live_bytes[set.of_account[id]] += (double)profile->accounts[id].figures.live_bytes;
    for (uint32_t id = 1; ok && id < profile->account_count; id++)
        if (rates[set.of_account[id]] > 0)
            search->rates[id] = rates[set.of_account[id]] / live_bytes[set.of_account[id]] *
                                (double)profile->accounts[id].figures.live_bytes;
    series_free(&set);
    return ok;
}

static double unexplained_rate(const struct search *search, double rate_of_sites)
{
    const struct profile_process *process = &search->profile->process;
    double noise = search->explained_rate * LEAST_UNEXPLAINED_SHARE;
    double rate = growth_of(search, search->unexplained, search->noise_bytes).rate;
    if (process->mode == FORMAT_MODE_COUNT) {
        /* Exact totals less sampled stacks leave the sampling error: allow twice its size. */
        double seconds = fmax((double)process->duration_ns / 1e9, 1e-3);
        noise += 2 * sqrt(search->explained_rate * (double)process->interval_bytes / seconds);
    } else if (!rate && !rate_of_sites) {
        /* The swings of a large stack may hide the growth, so try again without any. */
        rate = growth_of(search, search->unfollowed, search->noise_bytes).rate;
    }
    return rate > noise ? rate : 0;
}

bool trends_find(const struct profile *profile, const uint32_t *sites, uint32_t site_count,
                 double *rates)
{
    const struct profile_history *history = &profile->history;
    struct search search = {
        .profile = profile,
        .rates = rates,
        .points = array_allocate(history->point_count, sizeof *search.points),
        .unexplained = array_allocate(history->point_count, sizeof(double)),
        .unfollowed = array_allocate(history->point_count, sizeof(double)),
    };
    uint32_t *nodes = array_allocate(profile->account_count, sizeof *nodes);
    uint32_t *left_sites = array_allocate(profile->account_count, sizeof *left_sites);
    bool ok = search.points && search.unexplained && search.unfollowed && nodes && left_sites;
    for (uint32_t i = 0; ok && i < history->point_count; i++)
        search.unexplained[i] = search.unfollowed[i] = (double)history->points[i].live_bytes;
    for (uint32_t id = 1; ok && id < profile->account_count; id++) {
        nodes[id] =
            profile->accounts[id].kind == FORMAT_ACCOUNT_HEAP ? profile->accounts[id].node : 0;
        left_sites[id] = sites[id];
    }
    ok = ok && search_groups(&search, nodes, profile->node_count, left_sites);
    double rate_of_stacks = search.explained_rate;
    ok = ok && search_groups(&search, left_sites, site_count, left_sites) &&
         search_old_blocks(&search, left_sites, site_count);
    if (ok)
        rates[0] = unexplained_rate(&search, search.explained_rate - rate_of_stacks);
    free(search.points);
    free(search.unexplained);
    free(search.unfollowed);
    free(nodes);
    free(left_sites);
    return ok;
}
