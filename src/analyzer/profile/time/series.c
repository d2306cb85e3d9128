#include "analyzer/profile/time/series.h"

#include "analyzer/profile/time/moment.h"
#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>

struct candidate {
    uint32_t key;
    double mean_bytes, highest_level;
};

static int compare_candidates(const void *left_pointer, const void *right_pointer)
{
    const struct candidate *left = left_pointer, *right = right_pointer;
    double difference =
        right->mean_bytes + right->highest_level - left->mean_bytes - left->highest_level;
    return difference ? (difference > 0 ? 1 : -1)
                      : (left->key > right->key) - (left->key < right->key);
}

/* Gives the leading keys their series, and leaves each one's index plus one in `numbers`. */
static bool choose_keys(const struct profile *profile, const uint32_t *keys, uint32_t first_point,
                        uint32_t *numbers, struct series_set *set)
{
    const struct profile_history *history = &profile->history;
    ARRAY(struct candidate) candidates = {0};
    bool ok = true;
    for (uint32_t index = first_point; ok && index < history->point_count; index++) {
        const struct profile_point *point = &history->points[index];
        for (uint32_t i = 0; ok && i < history_level_count(profile, point); i++) {
            struct history_amount amount;
            uint32_t key = keys[history_level(profile, point, i, &amount)];
            if (!key || !amount.bytes)
                continue;
            if (!numbers[key] && (ok = ARRAY_APPEND(&candidates, (struct candidate){.key = key})))
                numbers[key] = (uint32_t)candidates.count;
            if (!ok)
                break;
            struct candidate *candidate = &candidates.items[numbers[key] - 1];
            candidate->mean_bytes += amount.bytes / (history->point_count - first_point);
            candidate->highest_level = fmax(candidate->highest_level, amount.bytes);
        }
    }
    if (candidates.count > SERIES_MOST)
        qsort(candidates.items, candidates.count, sizeof *candidates.items, compare_candidates);
    ok = ok && (set->items = array_allocate(SERIES_MOST, sizeof *set->items));
    for (size_t i = 0; ok && i < candidates.count; i++) {
        if (i < SERIES_MOST)
            set->items[set->count++].key = candidates.items[i].key;
        numbers[candidates.items[i].key] = i < SERIES_MOST ? set->count : 0;
    }
    free(candidates.items);
    return ok;
}

static void add_point(const struct profile *profile, uint32_t index, struct series_set *set)
{
    const struct profile_history *history = &profile->history;
    const struct profile_point *point = &history->points[index];
    uint16_t drawn_counts[SERIES_MOST] = {0};
    for (uint32_t i = 0; i < history_level_count(profile, point); i++) {
        struct history_amount amount;
        uint32_t number = set->of_account[history_level(profile, point, i, &amount)];
        if (!number)
            continue;
        set->values[(size_t)(number - 1) * history->point_count + index] += amount.bytes;
        if (!point->is_present &&
            history->levels[point->first_level + i].bytes < point->step_bytes) {
            double *noise = &set->items[number - 1].noise_bytes;
            *noise = fmax(*noise, (double)point->step_bytes * sqrt(++drawn_counts[number - 1]));
        }
    }
}

/* Makes the series, with all values 0. */
static bool create_empty(const struct profile *profile, const uint32_t *keys, uint32_t key_count,
                         uint32_t first_point, struct series_set *set)
{
    uint32_t point_count = profile->history.point_count;
    *set =
        (struct series_set){.of_account = array_allocate(profile->account_count, sizeof(uint32_t))};
    uint32_t *numbers = array_allocate(key_count, sizeof *numbers);
    bool ok = numbers && set->of_account && choose_keys(profile, keys, first_point, numbers, set) &&
              (set->values = array_allocate((size_t)set->count * point_count, sizeof(double)));
    for (uint32_t id = 1; ok && id < profile->account_count; id++)
        set->of_account[id] = numbers[keys[id]];
    for (uint32_t i = 0; ok && i < set->count; i++)
        set->items[i].bytes = set->values + (size_t)i * point_count;
    free(numbers);
    return ok;
}

bool series_create(const struct profile *profile, const uint32_t *keys, uint32_t key_count,
                   uint32_t first_point, struct series_set *set)
{
    bool ok = create_empty(profile, keys, key_count, first_point, set);
    for (uint32_t index = 0; ok && set->count && index < profile->history.point_count; index++)
        add_point(profile, index, set);
    return ok;
}

/* Adds to a series from the first point after this time on, once the values are summed up. */
static void add_change(const struct profile_history *history, double *values, uint64_t time_ns,
                       double bytes)
{
    uint32_t index = history_point_at(history, time_ns) + 1;
    if (index < history->point_count)
        values[index] += bytes;
}

bool series_create_of_old_blocks(const struct profile *profile, const uint32_t *keys,
                                 uint32_t key_count, uint64_t age_ns, struct series_set *set)
{
    const struct profile_history *history = &profile->history;
    if (!create_empty(profile, keys, key_count, history->point_count - 1, set))
        return false;
    for (uint32_t i = 0; i < history->life_count; i++) {
        const struct profile_life *life = &history->lives[i];
        uint32_t number = set->of_account[life->account];
        if (!number || !life_covers(life, life->birth_ns + age_ns) ||
            life->birth_ns + age_ns >= profile->process.duration_ns)
            continue;
        struct history_amount amount = amount_of_life(life, profile_life_blocks(life));
        double *values = set->values + (size_t)(number - 1) * history->point_count;
        add_change(history, values, life->birth_ns + age_ns, amount.bytes);
        if (life->lifetime_ns)
            add_change(history, values, life->birth_ns + life->lifetime_ns, -amount.bytes);
        double *noise = &set->items[number - 1].noise_bytes;
        *noise = sqrt(*noise * *noise + amount.bytes_variance);
    }
    for (size_t i = 0; i < (size_t)set->count * history->point_count; i++)
        set->values[i] += i % history->point_count ? set->values[i - 1] : 0;
    return true;
}

void series_free(struct series_set *set)
{
    free(set->items);
    free(set->of_account);
    free(set->values);
    *set = (struct series_set){0};
}
