/* The history of an unfinished file: its readings in order, then the present, and the lives. */
#include "analyzer/profile/read/old_history.h"
#include "analyzer/profile/read/unfinished.h"
#include "analyzer/util/map.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Points, readings and lives all begin with their time. */
static uint64_t time_of(const void *record)
{
    uint64_t time_ns;
    memcpy(&time_ns, record, sizeof time_ns);
    return time_ns;
}

static int compare_times(const void *left, const void *right)
{
    return (time_of(left) > time_of(right)) - (time_of(left) < time_of(right));
}

/* Reads a table again, and sorts the first copy by time. A record whose time has changed was
 * rewritten meanwhile, and gets the time 0. */
static int settle_copy(struct source *source, enum format_chunk_type type, size_t record_bytes,
                       struct table_copy *copy)
{
    struct table_copy again = {0};
    int result = source->locked ? table_load(source, type, &again) : 0;
    for (uint32_t id = 1; !result && source->locked && id < copy->count; id++) {
        char *record = (char *)copy->records + id * record_bytes;
        if (id >= again.count || compare_times(record, (char *)again.records + id * record_bytes))
            memset(record, 0, record_bytes);
    }
    free(again.records);
    if (!result)
        qsort(copy->records, copy->count, record_bytes, compare_times);
    return result;
}

int unfinished_copy_history(struct unfinished *load)
{
    struct source *source = load->source;
    int result;
    if ((result = table_load(source, FORMAT_CHUNK_POINTS, &load->points)) ||
        (result = settle_copy(source, FORMAT_CHUNK_POINTS, sizeof(struct format_point),
                              &load->points)) ||
        (result = table_load(source, FORMAT_CHUNK_SERIES, &load->series)) ||
        (result = table_load(source, FORMAT_CHUNK_READINGS, &load->readings)) ||
        (result = table_load(source, FORMAT_CHUNK_LEVELS, &load->levels)) ||
        (result = settle_copy(source, FORMAT_CHUNK_READINGS, sizeof(struct format_reading),
                              &load->readings)) ||
        (result = table_load(source, FORMAT_CHUNK_LIVES, &load->lives)))
        return result;
    return settle_copy(source, FORMAT_CHUNK_LIVES, sizeof(struct format_life), &load->lives);
}

/* Finds the profile's account for one that the history names. */
struct resolver {
    struct unfinished *load;
    struct file_table table;
    struct map folded; /* By node and label: the largest account of the folded threads. */
    struct map keys;   /* By the file's ID: an index into `missing`. */
    ARRAY(struct format_account) missing; /* The accounts that were left out for being empty. */
    int result;
};

static const struct format_thread *thread_of(const struct unfinished *load, uint32_t id)
{
    return (const struct format_thread *)load->threads.records +
           (id < load->threads.count ? id : 0);
}

static bool index_folded_accounts(struct resolver *resolver)
{
    const struct profile *profile = resolver->load->profile;
    for (uint32_t id = 1; id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        if (account->kind != FORMAT_ACCOUNT_HEAP ||
            thread_of(resolver->load, account->thread)->state != FORMAT_THREAD_FOLDED)
            continue;
        uint64_t *best = map_slot(&resolver->folded, account->node, account->label);
        if (!best)
            return false;
        if (!*best ||
            account->figures.allocated_bytes > profile->accounts[*best].figures.allocated_bytes)
            *best = id;
    }
    return true;
}

static struct format_account key_of(struct resolver *resolver, uint32_t file_id)
{
    struct unfinished *load = resolver->load;
    const struct profile_account *account = &load->profile->accounts[load->account_ids[file_id]];
    if (load->account_ids[file_id])
        return (struct format_account){account->node, account->thread, account->label,
                                       account->kind};
    struct format_account key = {0};
    uint64_t index = map_get(&resolver->keys, file_id, 0);
    if (index)
        return resolver->missing.items[index - 1];
    resolver->result = table_copy(&resolver->table, file_id, 1, &key);
    if (!resolver->result && !(ARRAY_APPEND(&resolver->missing, key) &&
                               map_put(&resolver->keys, file_id, 0, resolver->missing.count)))
        resolver->result = error_no_memory(load->source->error);
    return key;
}

/* An account passes to a new thread once its own has been folded. What it held before that now
 * belongs to the folded account of the same stack. An account that a reset has left empty is
 * brought back. Returns 0 after a failure. */
static uint32_t resolve(struct resolver *resolver, uint32_t file_id, uint64_t time_ns)
{
    struct unfinished *load = resolver->load;
    bool exists = file_id && file_id < load->file_account_count;
    struct format_account key = exists ? key_of(resolver, file_id) : (struct format_account){0};
    if (!resolver->result && (!key.thread || key.kind != FORMAT_ACCOUNT_HEAP))
        resolver->result = source_damaged(load->source, "its history names no account of the heap");
    if (resolver->result)
        return 0;
    const struct format_thread *thread = thread_of(load, key.thread);
    if (!thread->state || time_ns < thread->start_ns) {
        uint64_t folded = map_get(&resolver->folded, key.node, key.label);
        if (folded)
            return (uint32_t)folded;
    }
    if (!load->account_ids[file_id]) {
        load->account_ids[file_id] = load->profile->account_count++;
        load->profile->accounts[load->account_ids[file_id]] = (struct profile_account){
            .node = key.node, .thread = key.thread, .label = key.label, .runtime_id = file_id};
    }
    return load->account_ids[file_id];
}

static int64_t fixed_point(float blocks)
{
    return blocks > 0 ? llround(fmin(blocks, 0x1p46) * FORMAT_ONE_BLOCK) : 0;
}

/* Afterwards the reading's first_level is an index into the profile's levels. */
static void convert_levels(struct resolver *resolver, struct format_reading *reading)
{
    struct unfinished *load = resolver->load;
    struct profile_history *history = &load->profile->history;
    const struct format_level *records = load->levels.records;
    uint32_t id = reading->first_level;
    reading->first_level = history->level_count;
    for (uint32_t i = 0; i < reading->level_count && !resolver->result; i++) {
        if (!id || id >= load->levels.count || history->level_count == load->levels.count) {
            resolver->result =
                source_damaged(load->source, "a reading of its history lacks levels");
            return;
        }
        history->levels[history->level_count++] = (struct profile_level){
            .account = resolve(resolver, records[id].account, reading->time_ns),
            .bytes = records[id].bytes,
            .blocks = fixed_point(records[id].blocks),
            .variance = records[id].variance > 0 ? records[id].variance : 0,
        };
        id = records[id].next;
    }
}

static void convert_lives(struct resolver *resolver)
{
    struct profile_history *history = &resolver->load->profile->history;
    const struct format_life *records = resolver->load->lives.records;
    for (uint32_t id = 0; id < resolver->load->lives.count && !resolver->result; id++) {
        const struct format_life *life = &records[id];
        /* A copy that met a new birth may have taken the other fields from before it. */
        if (!life->birth_ns || (life->death_ns && life->death_ns <= life->birth_ns) ||
            !life->sample_chance || !life->keep_chance)
            continue;
        history->lives[history->life_count++] = (struct profile_life){
            .account = resolve(resolver, life->account, life->birth_ns),
            .birth_ns = life->birth_ns,
            .lifetime_ns = life->death_ns ? life->death_ns - life->birth_ns : 0,
            .bytes = life->bytes,
            .sample_chance = life->sample_chance,
            .keep_chance = life->keep_chance,
        };
    }
}

int unfinished_convert_samples(struct unfinished *load)
{
    struct profile_history *history = &load->profile->history;
    struct resolver resolver = {.load = load};
    history->levels = array_allocate(load->levels.count, sizeof *history->levels);
    history->lives = array_allocate(load->lives.count, sizeof *history->lives);
    resolver.result = table_open(&resolver.table, load->source, FORMAT_CHUNK_ACCOUNTS);
    if (!resolver.result &&
        !(history->levels && history->lives && index_folded_accounts(&resolver)))
        resolver.result = error_no_memory(load->source->error);
    struct format_reading *readings = load->readings.records;
    for (uint32_t i = 0; i < load->readings.count; i++)
        if (readings[i].time_ns)
            convert_levels(&resolver, &readings[i]);
    convert_lives(&resolver);
    table_close(&resolver.table);
    map_free(&resolver.folded);
    map_free(&resolver.keys);
    free(resolver.missing.items);
    return resolver.result;
}

static struct profile_point present_point(struct unfinished *load, uint64_t latest_ns,
                                          int64_t latest_resident_bytes)
{
    struct profile_process *process = &load->profile->process;
    if (process->duration_ns < latest_ns)
        process->duration_ns = latest_ns;
    if (process->duration_ns < process->peak_ns)
        process->duration_ns = process->peak_ns;
    /* Like the readings, the present counts from the start, whatever has been reset. */
    struct profile_figures ever = {0};
    for (uint32_t id = 1; id < load->threads.count; id++) {
        struct profile_figures figures = figures_of_thread_ever(thread_of(load, id));
        if (thread_of(load, id)->state)
            profile_add_figures(&ever, &figures);
    }
    return (struct profile_point){
        .time_ns = process->duration_ns,
        .live_bytes = load->profile->totals.live_bytes,
        .resident_bytes = latest_ns == process->duration_ns ? latest_resident_bytes : 0,
        .allocated_bytes = ever.allocated_bytes,
        .allocated_blocks = (int64_t)((uint64_t)ever.allocated_blocks >> load->count_shift),
    };
}

static uint64_t within(uint64_t time_ns, uint64_t earliest_ns, uint64_t latest_ns)
{
    return time_ns < earliest_ns ? earliest_ns : time_ns > latest_ns ? latest_ns : time_ns;
}

/* Adds a point where the heap came to rest, and another at the time of the reading. The first is
 * left out if they are so close that nothing would be gained, but not if time may yet be added. */
static void add_points(struct profile_history *history, struct profile_point point,
                       uint64_t quiet_since_ns)
{
    const struct profile_point *before = &history->points[history->point_count - 1];
    quiet_since_ns = within(quiet_since_ns, before->time_ns, point.time_ns);
    point.reading_ns = point.time_ns;
    point.highest_ns = within(point.highest_ns, before->time_ns, quiet_since_ns);
    point.lowest_bytes = point.lowest_bytes > 0 ? point.lowest_bytes : 0;
    if (point.lowest_bytes > point.live_bytes)
        point.lowest_bytes = point.live_bytes;
    if (point.highest_bytes < point.live_bytes) {
        point.highest_bytes = point.live_bytes;
        point.highest_ns = quiet_since_ns;
    }
    if (point.is_present ||
        point.time_ns - quiet_since_ns > (point.time_ns - before->time_ns) / 8) {
        struct profile_point *rest = &history->points[history->point_count++];
        *rest = point;
        rest->time_ns = quiet_since_ns;
        rest->resident_bytes = 0;
        point.lowest_bytes = point.highest_bytes = point.live_bytes;
        point.highest_ns = point.time_ns;
    }
    history->points[history->point_count++] = point;
}

/* The runtime dates a peak at its next reading, which a killed process never takes. */
static void add_present(struct unfinished *load, const struct format_reading *latest)
{
    struct profile *profile = load->profile;
    struct profile_history *history = &profile->history;
    const struct format_recent *recent = &load->process.recent;
    if (profile->process.duration_ns < recent->active_ns)
        profile->process.duration_ns = recent->active_ns;
    struct profile_point present = present_point(load, latest->time_ns, latest->resident_bytes);
    present.live_blocks = profile->totals.live_blocks;
    present.lowest_bytes = recent->lowest_bytes;
    present.highest_bytes = recent->highest_bytes;
    present.highest_ns = recent->highest_ns;
    present.is_present = true;
    int64_t earlier_high = 0;
    for (uint32_t i = 0; i < history->point_count; i++)
        figure_raise(&earlier_high, history->points[i].highest_bytes);
    bool has_peak = profile->totals.max_bytes > earlier_high;
    add_points(history, present, recent->active_ns);
    struct profile_point *rest = &history->points[history->point_count - 2];
    if (has_peak) {
        figure_raise(&rest->highest_bytes, profile->totals.max_bytes);
        profile->process.peak_ns = rest->highest_ns;
    } else if (profile->totals.max_bytes == profile->totals.live_bytes && load->process.peak_ns) {
        profile->process.peak_ns = load->process.peak_ns;
    }
}

int unfinished_make_history(struct unfinished *load)
{
    if (!(load->process.flags & FORMAT_HAS_LIVES)) {
        const struct format_point *latest =
            (struct format_point *)load->points.records + load->points.count - 1;
        return old_history_make(load, present_point(load, latest->time_ns, latest->resident_bytes));
    }
    struct profile_history *history = &load->profile->history;
    const struct format_reading *readings = load->readings.records;
    if (!(history->points = calloc(2 * (size_t)load->readings.count + 1, sizeof *history->points)))
        return error_no_memory(load->source->error);
    history->point_count = 1; /* At the start, nothing is live. */
    for (const struct format_reading *reading = readings; reading < readings + load->readings.count;
         reading++) {
        struct profile_point point = {
            .time_ns = reading->time_ns,
            .live_bytes = reading->live_bytes,
            .live_blocks = reading->live_blocks,
            .resident_bytes = reading->resident_bytes,
            .allocated_bytes = reading->allocated_bytes,
            .allocated_blocks = (int64_t)((uint64_t)reading->allocated_blocks >> load->count_shift),
            .lowest_bytes = reading->lowest_bytes,
            .highest_bytes = reading->highest_bytes,
            .highest_ns = reading->highest_ns,
            .step_bytes = reading->step_bytes,
            .first_level = reading->first_level,
            .level_count = reading->level_count,
        };
        if (reading->time_ns)
            add_points(history, point, reading->quiet_since_ns);
    }
    add_present(load, &readings[load->readings.count - 1]);
    return 0;
}
