#include "runtime/tracker/shapes.h"

/* The last quarter of the table is kept for accounts that are busy or large, so that the many rare
 * stacks of a start-up cannot crowd out those that come later and matter. */
enum { COUNTERS_FOR_ALL = FORMAT_MAX_COUNTERS / 4 * 3, BUSY_BLOCKS = 64, LARGE_BYTES = 64 << 10 };

void shapes_init(struct shapes *shapes)
{
    table_init(&shapes->counters, FORMAT_CHUNK_COUNTERS, sizeof(struct format_counter), 8);
    table_init(&shapes->baselines, FORMAT_CHUNK_COUNTER_BASELINES,
               sizeof(struct format_counter_baseline), 1024);
    table_init(&shapes->words, TABLE_PRIVATE, sizeof(int64_t), 8);
    table_init(&shapes->links, TABLE_PRIVATE, sizeof(struct shape_link), 8);
    table_init(&shapes->indexes, TABLE_PRIVATE, sizeof(struct shape_index), 2);
    shapes->counters.count = 2; /* Pairs start at even IDs. */
}

static bool has_room_for(const struct tracker *tracker, uint32_t account, uint64_t bytes)
{
    int64_t count = LOAD(tracker->shapes.counters.count);
    const struct format_sums *sums = tracker_sums(tracker, account);
    if (count < COUNTERS_FOR_ALL)
        return true;
    return count < FORMAT_MAX_COUNTERS &&
           (LOAD(sums->allocated_blocks) >= (int64_t)BUSY_BLOCKS * FORMAT_ONE_BLOCK ||
            (uint64_t)LOAD(sums->allocated_bytes) + bytes >= LARGE_BYTES);
}

/* Two counters fill a cache line, and a thread takes both, so that threads do not share lines. */
static uint32_t take_counter(struct tracker *tracker, uint32_t account, uint64_t bytes)
{
    struct shapes *shapes = &tracker->shapes;
    uint32_t *spare = &shapes->spares[tracker_account(tracker, account)->thread % SHAPE_SPARES];
    uint32_t id = LOAD(*spare) ? EXCHANGE(*spare, 0) : 0;
    if (id || !has_room_for(tracker, account, bytes))
        return id;
    int64_t first = shared_fetch_add(&shapes->counters.count, 2);
    if (first >= FORMAT_MAX_COUNTERS || !table_reach(&tracker->store, &shapes->counters, first + 1))
        return 0;
    STORE(*spare, (uint32_t)first + 1);
    return (uint32_t)first;
}

/* The counter is not published yet. `bytes` is the size of the block that needs it. */
static struct format_counter *new_counter(struct tracker *tracker, uint32_t account, unsigned kind,
                                          uint64_t bytes)
{
    uint32_t id = take_counter(tracker, account, bytes);
    if (!id) {
        if (!(LOAD(tracker->process->flags) & FORMAT_SHAPES_OVERFLOWED))
            SET_BITS(tracker->process->flags, FORMAT_SHAPES_OVERFLOWED);
        return NULL;
    }
    struct format_counter *counter = TABLE_AT(tracker->shapes.counters, struct format_counter, id);
    counter->kind = (uint16_t)kind;
    return counter;
}

static bool has_indexes(const struct tracker *tracker)
{
    return tracker->options.mode == HEAPTALLY_MODE_EXACT;
}

/* The first link of a list comes with an index, if the mode has them. NULL if there is no room. */
static struct shape_link *new_link(struct tracker *tracker, uint32_t account, unsigned kind,
                                   uint64_t bytes)
{
    struct shapes *shapes = &tracker->shapes;
    bool with_index = kind == FORMAT_COUNTER_HEAD && has_indexes(tracker);
    struct format_counter *counter = new_counter(tracker, account, kind, bytes);
    uint32_t id =
        counter ? table_append(&tracker->store, with_index ? &shapes->indexes : &shapes->links) : 0;
    if (!id)
        return NULL;
    struct shape_link *link = with_index ? &TABLE_AT(shapes->indexes, struct shape_index, id)->list
                                         : TABLE_AT(shapes->links, struct shape_link, id);
    link->counter = counter;
    return link;
}

/* A fork from a signal handler wipes the links under the event that it interrupted. That event
 * then ends on a counter that nobody reads. */
static struct format_counter *counter_at(const struct shape_link *link)
{
    static struct format_counter wiped;
    struct format_counter *counter = LOAD(link->counter);
    return counter ? counter : &wiped;
}

/* The link of this kind, or else the last one. */
static struct shape_link *find_link(struct shape_link *link, unsigned kind)
{
    for (struct shape_link *next;
         counter_at(link)->kind != kind && (next = LOAD_ACQUIRE(link->next));)
        link = next;
    return link;
}

/* Until now the account's blocks at the peak have followed from its bytes. */
static void start_head(const struct tracker *tracker, struct format_counter *head, uint32_t account,
                       int64_t only_size)
{
    head->count =
        LOAD(tracker_sums(tracker, account)->bytes_at_peak) / only_size * FORMAT_ONE_BLOCK;
    if (account < LOAD_ACQUIRE(tracker->releases.usable))
        head->bytes =
            LOAD(TABLE_AT(tracker->releases, struct format_releases, account)->bytes_at_peak) /
            only_size * FORMAT_ONE_BLOCK;
}

/* Gives the account a head if it has none. NULL if there is no room. */
static struct shape_link *list_of(struct tracker *tracker, uint32_t account, uint64_t bytes)
{
    int64_t *word = shapes_word(tracker, account);
    int64_t seen = LOAD_ACQUIRE(*word);
    if (seen > 0)
        return (struct shape_link *)seen;
    struct shape_link *list = new_link(tracker, account, FORMAT_COUNTER_HEAD, bytes);
    if (!list)
        return NULL;
    struct format_counter *head = counter_at(list);
    head->home_class = (uint16_t)format_size_class(seen ? (uint64_t)-seen : bytes);
    if (seen)
        start_head(tracker, head, account, -seen);
    struct shape_index *index = (struct shape_index *)list;
    if (has_indexes(tracker) && FORMAT_COUNTER_SIZES + head->home_class < SHAPE_INDEX_KINDS)
        index->counters[FORMAT_COUNTER_SIZES + head->home_class] = &index->discarded;
    if (!REPLACE(*word, seen, (int64_t)list))
        return seen > 0 ? (struct shape_link *)seen : NULL;
    PUBLISH(head->account, account);
    return list;
}

/* Finds or adds a counter. One that loses a race is never published. NULL for the home class, or if
 * there is no room. */
static struct format_counter *counter_of(struct tracker *tracker, uint32_t account, unsigned kind,
                                         uint64_t bytes)
{
    struct shape_link *list = list_of(tracker, account, bytes);
    if (!list || kind == (unsigned)FORMAT_COUNTER_SIZES + counter_at(list)->home_class)
        return NULL;
    struct shape_link *link = list, *added = NULL;
    while (counter_at(link = find_link(link, kind))->kind != kind) {
        struct shape_link *none = NULL;
        if (!added && !(added = new_link(tracker, account, kind, bytes)))
            return NULL;
        if (!REPLACE(link->next, none, added))
            continue;
        struct format_counter *counter = counter_at(added);
        PUBLISH(counter->account, account);
        if (has_indexes(tracker) && kind < SHAPE_INDEX_KINDS)
            PUBLISH(((struct shape_index *)list)->counters[kind], counter);
        return counter;
    }
    return counter_at(link);
}

static void add_to(struct format_counter *counter, int64_t count, int64_t bytes)
{
    shared_fetch_add(&counter->count, count);
    shared_fetch_add(&counter->bytes, bytes);
}

static void add_variance(struct format_counter *counter, const double *variance)
{
    uint64_t host_state = arch_float_enter();
    sampler_add_variance(&counter->variance, *variance);
    arch_float_leave(host_state);
}

static void subtract_variance(struct format_counter *counter, const double *variance)
{
    uint64_t host_state = arch_float_enter();
    sampler_add_variance(&counter->variance, -*variance);
    arch_float_leave(host_state);
}

/* Whether the account's shape still follows from its sums once it has a block of this size. That
 * needs weights of exactly one block, and bytes to divide. */
static ALWAYS_INLINE bool stays_of_one_size(struct tracker *tracker, uint32_t account,
                                            uint64_t bytes)
{
    int64_t *word = shapes_word(tracker, account);
    if (tracker->options.mode != HEAPTALLY_MODE_EXACT || !bytes || bytes >= INT64_MAX)
        return false;
    return (uint64_t)LOAD(*word) == -bytes ||
           (!LOAD(*word) && shared_replace((uint64_t *)word, 0, -bytes));
}

static ALWAYS_INLINE void count_block(struct tracker *tracker, uint32_t account, uint64_t bytes,
                                      const struct weight *weight)
{
    if (stays_of_one_size(tracker, account, bytes))
        return;
    struct format_counter *counter =
        counter_of(tracker, account, FORMAT_COUNTER_SIZES + format_size_class(bytes), bytes);
    if (!counter)
        return;
    add_to(counter, weight->blocks, weight->bytes);
    if (weight->is_estimate)
        add_variance(counter, &weight->blocks_variance);
}

void shapes_count_any(struct tracker *tracker, uint32_t account, uint64_t bytes,
                      const struct weight *weight)
{
    count_block(tracker, account, bytes, weight);
}

void shapes_count_unusual(struct tracker *tracker, uint32_t account, uint64_t bytes)
{
    const struct weight weight = weight_of_one(bytes);
    count_block(tracker, account, bytes, &weight);
}

void shapes_count_any_realloc(struct tracker *tracker, uint32_t account, uint64_t moved_bytes,
                              const struct weight *weight)
{
    struct format_counter *counter =
        counter_of(tracker, account, FORMAT_COUNTER_REALLOCS, moved_bytes);
    if (!counter)
        return;
    if (!weight || !weight->is_estimate)
        return add_to(counter, FORMAT_ONE_BLOCK, (int64_t)moved_bytes);
    add_to(counter, weight->blocks, moved_bytes ? weight->bytes : 0);
    add_variance(counter, &weight->blocks_variance);
    if (moved_bytes &&
        (counter = counter_of(tracker, account, FORMAT_COUNTER_MOVED_VARIANCE, moved_bytes)))
        add_variance(counter, &weight->bytes_variance);
}

void shapes_count_growth(struct tracker *tracker, uint32_t account, int64_t bytes)
{
    struct format_counter *counter = counter_of(tracker, account, FORMAT_COUNTER_GROWTH, bytes);
    if (counter)
        add_to(counter, 0, bytes);
}

/* A reset may leave an account with bytes at the peak and no allocation to take the size from. */
static bool can_stay_of_one_size(struct tracker *tracker, uint32_t account, uint64_t bytes)
{
    return !(LOAD(tracker->process->flags) & FORMAT_WAS_RESET) &&
           stays_of_one_size(tracker, account, bytes);
}

void shapes_expect(struct tracker *tracker, uint32_t account, uint64_t bytes)
{
    if (!can_stay_of_one_size(tracker, account, bytes))
        list_of(tracker, account, bytes);
}

bool shapes_has_reallocs(const struct tracker *tracker, uint32_t account)
{
    int64_t word = LOAD_ACQUIRE(*shapes_word(tracker, account));
    if (word <= 0)
        return false;
    const struct format_counter *counter =
        counter_at(find_link((struct shape_link *)word, FORMAT_COUNTER_REALLOCS));
    return counter->kind == FORMAT_COUNTER_REALLOCS && LOAD(counter->count);
}

/* NULL if the counter is newer than the latest reset. */
static struct format_counter_baseline *baseline_of(const struct shapes *shapes,
                                                   const struct format_counter *counter)
{
    /* A chunk holds the IDs from a power of two up to the next. */
    for (uint32_t first = 1; first < LOAD_ACQUIRE(shapes->baselines.usable); first *= 2) {
        uintptr_t start = (uintptr_t)TABLE_AT(shapes->counters, struct format_counter, first);
        uintptr_t id = first + ((uintptr_t)counter - start) / sizeof *counter;
        if (id >= first && id < 2 * first && id < LOAD(shapes->baselines.usable))
            return TABLE_AT(shapes->baselines, struct format_counter_baseline, (uint32_t)id);
    }
    return NULL;
}

/* Empties a counter, and returns what it has counted since the latest reset. */
static struct format_counter take_counts(const struct shapes *shapes,
                                         struct format_counter *counter)
{
    struct format_counter taken = *counter;
    STORE(counter->count, 0);
    STORE(counter->bytes, 0);
    counter->variance = 0;
    struct format_counter_baseline *baseline = baseline_of(shapes, counter);
    if (baseline) {
        taken.count -= EXCHANGE(baseline->count, 0);
        taken.bytes -= EXCHANGE(baseline->bytes, 0);
    }
    return taken;
}

static void give_counts(struct tracker *tracker, uint32_t account, unsigned kind,
                        const struct format_counter *counts, uint64_t usual_bytes)
{
    if (!counts->count && !counts->bytes && kind != FORMAT_COUNTER_MOVED_VARIANCE)
        return;
    struct format_counter *counter = counter_of(tracker, account, kind, usual_bytes);
    if (counter) {
        add_to(counter, counts->count, counts->bytes);
        add_variance(counter, &counts->variance);
    }
}

/* Takes the counters' part off `rest`, which leaves that of the home class. */
static void fold_counters(struct tracker *tracker, const struct shape_link *list, uint32_t to,
                          struct format_counter *rest, uint64_t usual_bytes)
{
    for (const struct shape_link *link = list; (link = LOAD_ACQUIRE(link->next));) {
        struct format_counter counts = take_counts(&tracker->shapes, counter_at(link));
        give_counts(tracker, to, counts.kind, &counts, usual_bytes);
        if (counts.kind >= FORMAT_COUNTER_GROWTH) {
            rest->count -= counts.count;
            rest->bytes -= counts.bytes;
            subtract_variance(rest, &counts.variance);
        }
    }
}

void shapes_fold(struct tracker *tracker, uint32_t from, uint32_t to,
                 const struct format_sums *sums, int64_t blocks_at_peak)
{
    int64_t word = LOAD(*shapes_word(tracker, from));
    struct format_counter *head = shapes_head(tracker, from);
    struct format_counter rest = {.count = sums->allocated_blocks, .bytes = sums->allocated_bytes};
    uint64_t bytes;
    if (head) {
        bytes = (uint64_t)1 << head->home_class;
        list_of(tracker, to, bytes);
        if (tracker->options.mode != HEAPTALLY_MODE_EXACT)
            rest.variance =
                TABLE_AT(tracker->variances, struct format_variances, from)->allocated_blocks;
        fold_counters(tracker, (struct shape_link *)word, to, &rest, bytes);
    } else if (word) {
        bytes = (uint64_t)-word;
        STORE(*shapes_word(tracker, from), 0);
        if (can_stay_of_one_size(tracker, to, bytes))
            return;
        list_of(tracker, to, bytes);
        blocks_at_peak = sums->bytes_at_peak / (int64_t)bytes * FORMAT_ONE_BLOCK;
    } else {
        return;
    }
    give_counts(tracker, to, FORMAT_COUNTER_SIZES + format_size_class(bytes), &rest, bytes);
    struct format_counter at_peak = head ? take_counts(&tracker->shapes, head) : rest;
    struct format_counter *new_head = shapes_head(tracker, to);
    if (!new_head)
        return;
    add_to(new_head, blocks_at_peak, 0);
    add_variance(new_head, &at_peak.variance);
}

bool shapes_reset(struct tracker *tracker)
{
    struct shapes *shapes = &tracker->shapes;
    uint32_t end = table_end(&shapes->counters);
    if (end > 2 && !table_reach(&tracker->store, &shapes->baselines, end - 1))
        return false;
    for (uint32_t id = 2; id < end; id++) {
        struct format_counter *counter = TABLE_AT(shapes->counters, struct format_counter, id);
        if (!LOAD_ACQUIRE(counter->account) || counter->kind == FORMAT_COUNTER_HEAD)
            continue;
        struct format_counter_baseline *baseline =
            TABLE_AT(shapes->baselines, struct format_counter_baseline, id);
        PUBLISH(baseline->count, LOAD(counter->count));
        PUBLISH(baseline->bytes, LOAD(counter->bytes));
        double zero = 0;
        __atomic_store(&counter->variance, &zero, __ATOMIC_RELAXED);
    }
    return true;
}
