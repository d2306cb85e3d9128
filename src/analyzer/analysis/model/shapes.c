#include "analyzer/analysis/model/shapes.h"

#include <math.h>

/* The account's first counter, or NULL. */
static const struct profile_counter *first_counter(const struct analysis_source *source,
                                                   uint32_t account)
{
    uint32_t id = source->first_counters[account];
    return id ? &source->profile->counters[id] : NULL;
}

static const struct profile_counter *next_counter(const struct profile *profile,
                                                  const struct profile_counter *counter)
{
    const struct profile_counter *next = counter + 1;
    return next < profile->counters + profile->counter_count && next->account == counter->account
               ? next
               : NULL;
}

static struct profile_counter find_counter(const struct analysis_source *source, uint32_t account,
                                           enum format_counter_kind kind)
{
    const struct profile_counter *counter = first_counter(source, account);
    while (counter && counter->kind != kind)
        counter = next_counter(source->profile, counter);
    return counter ? *counter : (struct profile_counter){0};
}

static int64_t to_integer(double value)
{
    return llround(fmax(fmin(value, 0x1p62), -0x1p62));
}

/* Every block of an account without counters has the same size. */
static int64_t implied_blocks_at_peak(const struct profile_figures *figures)
{
    if (!figures->bytes_at_peak || !figures->allocated_bytes)
        return 0;
    __int128 blocks =
        (__int128)figures->bytes_at_peak * figures->allocated_blocks / figures->allocated_bytes;
    return blocks < INT64_MAX ? (int64_t)blocks : INT64_MAX;
}

int64_t shapes_account_value(const struct analysis_source *source, uint32_t account,
                             enum measure measure, double *variance)
{
    if (!source->first_counters)
        return 0;
    bool is_at_peak = measure == MEASURE_BLOCKS_AT_PEAK;
    if (!source->first_counters[account])
        return is_at_peak ? implied_blocks_at_peak(&source->profile->accounts[account].figures) : 0;
    struct profile_counter counter =
        find_counter(source, account, is_at_peak ? FORMAT_COUNTER_HEAD : FORMAT_COUNTER_REALLOCS);
    bool is_moved = measure == MEASURE_REALLOC_MOVED_BYTES;
    if (variance)
        *variance = is_moved ? find_counter(source, account, FORMAT_COUNTER_MOVED_VARIANCE).variance
                             : counter.variance;
    return is_moved ? counter.bytes : counter.count;
}

int64_t histogram_class_mean(const struct histogram_class *found)
{
    double mean = found->blocks ? found->total / (double)found->blocks * FORMAT_ONE_BLOCK : 0;
    return to_integer(fmax(fmin(mean, (double)found->highest), (double)found->lowest));
}

static void add_to_class(struct histogram *histogram, unsigned index,
                         const struct histogram_class *part, int sign)
{
    struct histogram_class *sum = &histogram->classes[index];
    if (!(histogram->used >> index & 1))
        *sum = (struct histogram_class){.lowest = part->lowest, .highest = part->highest};
    histogram->used |= (uint64_t)1 << index;
    sum->blocks = saturating_add(sum->blocks, sign * part->blocks);
    sum->bytes = saturating_add(sum->bytes, sign * part->bytes);
    sum->total += sign * part->total;
    sum->variance += part->variance;
    sum->is_loose |= part->is_loose;
    sum->lowest = part->lowest < sum->lowest ? part->lowest : sum->lowest;
    sum->highest = larger(part->highest, sum->highest);
}

/* A counter does not know its smallest and largest block. But a lone block is its own mean, and
 * blocks whose mean is an end of the class all lie there. */
static void add_size_counter(struct histogram *sizes, const struct profile_counter *counter,
                             int sign)
{
    unsigned index = counter->kind - FORMAT_COUNTER_SIZES;
    int64_t top = (int64_t)1 << index;
    struct histogram_class part = {counter->count,
                                   (double)counter->bytes,
                                   counter->bytes,
                                   counter->variance,
                                   index ? top / 2 + 1 : 0,
                                   top,
                                   false};
    int64_t mean = histogram_class_mean(&part);
    bool is_exact = counter->variance == 0 && counter->count % FORMAT_ONE_BLOCK == 0;
    bool is_at_end =
        (mean == part.lowest || mean == top) &&
        (!is_exact || (__int128)mean * (counter->count / FORMAT_ONE_BLOCK) == counter->bytes);
    if (is_at_end || (is_exact && counter->count == FORMAT_ONE_BLOCK))
        part.lowest = part.highest = mean;
    part.is_loose = part.lowest != part.highest;
    add_to_class(sizes, index, &part, sign);
}

static void add_sizes(struct histogram *sizes, const struct analysis_source *source,
                      uint32_t account)
{
    const struct profile *profile = source->profile;
    const struct profile_figures *figures = &profile->accounts[account].figures;
    const struct profile_counter *counter = first_counter(source, account);
    if (!counter && figures->allocated_blocks) {
        int64_t size = to_integer((double)figures->allocated_bytes /
                                  (double)figures->allocated_blocks * FORMAT_ONE_BLOCK);
        struct histogram_class part = {
            figures->allocated_blocks,
            (double)figures->allocated_bytes,
            figures->allocated_bytes,
            profile->account_variances ? profile->account_variances[account].allocated_blocks : 0,
            size,
            size,
            false};
        add_to_class(sizes, format_size_class((uint64_t)size), &part, source->sign);
    }
    for (; counter; counter = next_counter(profile, counter))
        if (counter->kind >= FORMAT_COUNTER_SIZES)
            add_size_counter(sizes, counter, source->sign);
}

static void add_lifetimes(struct histogram *lifetimes, const struct analysis_source *source,
                          uint32_t account)
{
    for (uint32_t id = source->first_lives[account]; id; id = source->next_lives[id - 1]) {
        const struct profile_life *life = &source->profile->history.lives[id - 1];
        double blocks = profile_life_blocks(life);
        int64_t lifetime_ns = (int64_t)(life->lifetime_ns & INT64_MAX);
        struct histogram_class part = {.blocks = to_integer(blocks * FORMAT_ONE_BLOCK),
                                       .total = blocks * (double)lifetime_ns,
                                       .bytes = to_integer(blocks * (double)life->bytes),
                                       .variance = blocks * (blocks - 1),
                                       .lowest = lifetime_ns,
                                       .highest = lifetime_ns};
        add_to_class(lifetimes, format_size_class(life->lifetime_ns), &part, source->sign);
    }
}

void shape_add_share(struct shape *shape, const struct analysis *analysis, uint32_t share)
{
    const struct analysis_source *source = &analysis->sources[analysis->shares[share].source];
    uint32_t account = analysis->shares[share].account;
    if (source->first_counters && source->profile->accounts[account].kind == FORMAT_ACCOUNT_HEAP)
        add_sizes(&shape->sizes, source, account);
    if (source->first_lives)
        add_lifetimes(&shape->lifetimes, source, account);
}

void shape_add_stack(struct shape *shape, const struct analysis *analysis, uint32_t stack)
{
    for (uint32_t id = analysis->stacks[stack].first_share; id; id = analysis->shares[id].next)
        shape_add_share(shape, analysis, id);
}

struct histogram_summary histogram_summarize(const struct histogram *histogram)
{
    struct histogram_summary summary = {0};
    for (unsigned index = 0; index < HISTOGRAM_CLASSES; index++) {
        const struct histogram_class *found = histogram_class(histogram, index);
        if (!found || found->blocks <= 0)
            continue;
        if (!summary.blocks)
            summary = (struct histogram_summary){
                .first = index, .lowest = found->lowest, .is_lowest_loose = found->is_loose};
        summary.blocks = saturating_add(summary.blocks, found->blocks);
        summary.last = index;
        summary.highest = found->highest;
        summary.is_highest_loose = found->is_loose;
    }
    int64_t below = 0;
    for (unsigned index = summary.first; below < summary.blocks - summary.blocks / 2; index++) {
        const struct histogram_class *found = histogram_class(histogram, index);
        if (found && found->blocks > 0) {
            below = saturating_add(below, found->blocks);
            summary.usual = histogram_class_mean(found);
        }
    }
    return summary;
}
