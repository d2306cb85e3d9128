#include "runtime/tracker/lives.h"

#include "runtime/tracker/history.h"
#include "runtime/tracker/sampler.h"

/* A life's private word is the address of its block, or one of these. */
#define BEING_WRITTEN ((uint64_t)0)
#define ENDED UINT64_MAX

enum {
    ALWAYS_DRAWN_BYTES = 1 << 20,
    STEPS_PER_HEAP = 32, /* Such a block makes a visible step if it is this share of the heap. */
    /* Exact mode earns a life with this many allocations, or in this much time. */
    ALLOCATIONS_PER_LIFE = 512,
    NS_PER_LIFE = 5000 * 1000,
    /* Its interval doubles whenever it has taken this many lives more than it has earned. */
    LIVES_PER_DOUBLING = 64,
    SHORTEST_INTERVAL_BYTES = 256,
    MOST_DOUBLINGS = 18,

    /* The hand's stride is odd, and near the golden section, so it meets all ages in turn. */
    HAND_STRIDE = 20251,
    VISITS_PER_DROP = 4,
    BAR_STEPS_PER_DOUBLING = 256,
    HIGHEST_BAR = 62 * BAR_STEPS_PER_DOUBLING,
};
_Static_assert(FORMAT_MOST_LIVES <= 1 << (64 - BLOCK_LIFE_SHIFT), "an entry must name any life");

void lives_init(struct lives *lives)
{
    table_init(&lives->records, FORMAT_CHUNK_LIVES, sizeof(struct format_life), 16);
    table_init(&lives->addresses, TABLE_PRIVATE, sizeof(uint64_t), 16);
}

static struct format_life *life_at(const struct lives *lives, uint32_t id)
{
    return TABLE_AT(lives->records, struct format_life, id);
}

static bool claim(struct lives *lives, uint32_t id, uint64_t expected)
{
    return REPLACE(*TABLE_AT(lives->addresses, uint64_t, id), expected, BEING_WRITTEN);
}

static void release(struct lives *lives, uint32_t id, uint64_t word)
{
    PUBLISH(*TABLE_AT(lives->addresses, uint64_t, id), word);
}

/* Threads may overwrite each other's changes to the debt, which only shifts the interval a little.
 * The interval depends on the past alone, so it biases nothing. */
static uint64_t next_interval(struct thread *thread, bool has_drawn)
{
    struct lives *lives = &thread->tracker->lives;
    const int64_t doubling = (int64_t)LIVES_PER_DOUBLING * ALLOCATIONS_PER_LIFE;
    uint64_t blocks = (uint64_t)LOAD(thread->record->allocated_blocks);
    uint64_t active_ns = LOAD(thread->tracker->process->recent.active_ns);
    int64_t earned = (int64_t)((blocks - thread->credited_blocks) / FORMAT_ONE_BLOCK);
    thread->credited_blocks = blocks;
    int64_t elapsed_ns = (int64_t)(active_ns - LOAD(lives->credited_ns));
    if (elapsed_ns >= NS_PER_LIFE) {
        STORE(lives->credited_ns, active_ns);
        earned += elapsed_ns / (NS_PER_LIFE / ALLOCATIONS_PER_LIFE);
    }
    int64_t debt = LOAD(lives->debt) - earned + (has_drawn ? ALLOCATIONS_PER_LIFE : 0);
    debt = debt < 0 ? 0 : debt < MOST_DOUBLINGS * doubling ? debt : MOST_DOUBLINGS * doubling;
    STORE(lives->debt, debt);
    return (uint64_t)SHORTEST_INTERVAL_BYTES << debt / doubling;
}

uint64_t lives_draw(struct thread *thread, uint64_t bytes)
{
    if (bytes >= ALWAYS_DRAWN_BYTES)
        return 1;
    uint64_t interval = thread->interval;
    bool is_drawn = sampler_draw(thread, bytes);
    /* Under a label every allocation comes here, and most have nothing to settle. */
    if (is_drawn || !thread->label ||
        LOAD(thread->record->allocated_bytes) + (int64_t)bytes >= thread->next_tick_bytes)
        sampler_set_interval(thread, next_interval(thread, is_drawn));
    return is_drawn ? interval : 0;
}

void lives_init_thread(struct thread *thread)
{
    const heaptally_options *options = &thread->tracker->options;
    thread->credited_blocks = 0;
    thread->interval =
        options->mode == HEAPTALLY_MODE_EXACT ? next_interval(thread, false) : options->interval;
}

/* Five questions compete for the table, and each term below adds up to about 1 over all blocks of
 * the run. So none of them crowds the others out, however long the run and whatever the program. */
static double importance(const struct tracker *tracker, const struct format_life *life,
                         uint64_t now_ns)
{
    const double recent_ns = 10e9, doublings_of_age = 8;
    const struct history *history = &tracker->history;
    double bytes = (double)LOAD(life->bytes), run_ns = (double)(int64_t)now_ns + recent_ns;
    double peak_bytes = (double)LOAD(tracker->process->peak_bytes) + 1;
    int64_t death_ns = (int64_t)LOAD(life->death_ns);
    int64_t end_ns = death_ns && death_ns < (int64_t)now_ns ? death_ns : (int64_t)now_ns;

    /* What was allocated in a window, by bytes and by calls, and the same more finely of late. */
    double allocated = (bytes / ((double)LOAD(history->allocated_bytes) + peak_bytes) +
                        1 / ((double)LOAD(history->allocated_blocks) + FORMAT_MOST_LIVES)) /
                       2;
    double lately =
        allocated * run_ns / doublings_of_age / ((double)((int64_t)now_ns - end_ns) + recent_ns);
    /* What was live at a moment, what survives, and where the large blocks began and ended. */
    double lifetime_ns = death_ns ? (double)(death_ns - (int64_t)LOAD(life->birth_ns)) : run_ns;
    double held = bytes / peak_bytes * lifetime_ns / run_ns;
    double survives =
        death_ns ? 0 : bytes / ((double)LOAD(tracker->published_live_bytes) + peak_bytes / 16);
    double large =
        bytes < ALWAYS_DRAWN_BYTES ? 0 : 1 / ((double)LOAD(tracker->lives.large_count) + 1);
    return (allocated + lately + held + (survives > 0 ? survives : 0) + large) /
           LOAD_FLOAT(life->sample_chance);
}

/* Lowers the life's chance to its importance divided by the bar. False if it loses the draw. */
static bool stays(struct thread *thread, struct format_life *life, int32_t bar, uint64_t now_ns)
{
    double least_certain = (double)((int64_t)1 << bar / BAR_STEPS_PER_DOUBLING) * 0x1p-32 *
                           (1 + (double)(bar % BAR_STEPS_PER_DOUBLING) / BAR_STEPS_PER_DOUBLING);
    float chance = LOAD_FLOAT(life->keep_chance);
    float wanted = (float)(importance(thread->tracker, life, now_ns) / least_certain);
    if (!(wanted < chance))
        return true;
    if ((double)(int64_t)(sampler_random(&thread->random) >> 11) * 0x1p-53 * chance >= wanted)
        return false;
    STORE_FLOAT(life->keep_chance, wanted);
    return true;
}

/* Drops a life, and returns its record claimed. The bar rises with each life that stays and falls
 * with each that goes, and so settles where one visit in VISITS_PER_DROP makes room. Only the last
 * resort, in a table that a signal handler's fork has wiped, gives 0. */
static COMPUTES uint32_t make_room(struct thread *thread, uint64_t now_ns)
{
    struct lives *lives = &thread->tracker->lives;
    int32_t bar = LOAD(lives->bar);
    uint32_t found = 0;
    for (uint32_t visits = 0; !found && visits < FORMAT_MOST_LIVES; visits++) {
        uint32_t id = (uint32_t)shared_fetch_add(&lives->hand, HAND_STRIDE) % FORMAT_MOST_LIVES;
        uint64_t word = LOAD_ACQUIRE(*TABLE_AT(lives->addresses, uint64_t, id));
        if (word == BEING_WRITTEN)
            continue;
        if (stays(thread, life_at(lives, id), bar, now_ns))
            bar += bar < HIGHEST_BAR;
        else if (claim(lives, id, word) || claim(lives, id, ENDED))
            found = id;
    }
    STORE(lives->bar, bar < VISITS_PER_DROP ? 0 : bar - (VISITS_PER_DROP - 1));
    return found;
}

static uint32_t take_record(struct thread *thread, uint64_t now_ns)
{
    struct store *store = &thread->tracker->store;
    struct lives *lives = &thread->tracker->lives;
    int64_t id = LOAD(lives->records.count);
    if (id < FORMAT_MOST_LIVES)
        id = shared_fetch_add(&lives->records.count, 1);
    uint32_t last = id < FORMAT_MOST_LIVES ? (uint32_t)id : FORMAT_MOST_LIVES - 1;
    if (!table_reach(store, &lives->records, last) || !table_reach(store, &lives->addresses, last))
        return 0;
    if (id < FORMAT_MOST_LIVES)
        return last;
    uint64_t host_state = arch_float_enter();
    uint32_t dropped = make_room(thread, now_ns);
    arch_float_leave(host_state);
    return dropped;
}

static COMPUTES void set_chances(const struct tracker *tracker, struct format_life *life,
                                 const struct block *block, uint64_t interval)
{
    uint64_t drawn_bytes = block_drawn_bytes(block);
    STORE_FLOAT(life->sample_chance,
                drawn_bytes ? (float)sampler_chance(drawn_bytes, tracker->options.interval) : 1);
    STORE_FLOAT(life->keep_chance,
                interval > 1 ? (float)sampler_chance(block->bytes + 1, interval) : 1);
}

/* A reading that is due comes first, so that it shows the heap as it was before this event. A block
 * that makes a visible step gets a reading on both sides of it. */
static uint64_t time_of_event(struct tracker *tracker, const struct block *block, bool may_tick)
{
    uint64_t now_ns = history_now(tracker);
    bool is_step = block->bytes >= ALWAYS_DRAWN_BYTES &&
                   (int64_t)block->bytes >= LOAD(tracker->published_live_bytes) / STEPS_PER_HEAP;
    if (is_step)
        history_hurry(tracker);
    if (may_tick && now_ns >= LOAD(tracker->history.next_tick_ns)) {
        history_tick(tracker);
        now_ns = history_now(tracker);
    }
    if (is_step)
        history_hurry(tracker);
    history_note_activity(tracker, now_ns);
    return now_ns;
}

uint32_t lives_begin(struct thread *thread, uintptr_t address, const struct block *block,
                     uint64_t interval)
{
    struct tracker *tracker = thread->tracker;
    uint64_t now_ns = time_of_event(tracker, block, true);
    if (block->bytes >= ALWAYS_DRAWN_BYTES)
        shared_fetch_add(&tracker->lives.large_count, 1);
    uint32_t id = take_record(thread, now_ns);
    if (!id)
        return 0;
    struct format_life *life = life_at(&tracker->lives, id);
    EXCHANGE(life->birth_ns, 0);
    STORE(life->death_ns, 0);
    STORE(life->bytes, (int64_t)block->bytes);
    STORE(life->account, block->account);
    uint64_t host_state = arch_float_enter();
    set_chances(tracker, life, block, interval);
    arch_float_leave(host_state);
    PUBLISH(life->birth_ns, now_ns);
    release(&tracker->lives, id, address);
    return id;
}

void lives_end(struct tracker *tracker, uintptr_t address, const struct block *block,
               bool is_nested)
{
    uint64_t now_ns = time_of_event(tracker, block, !is_nested);
    uint32_t id = block_life(block);
    if (!claim(&tracker->lives, id, address))
        return;
    struct format_life *life = life_at(&tracker->lives, id);
    uint64_t birth_ns = LOAD(life->birth_ns);
    STORE(life->death_ns, now_ns > birth_ns ? now_ns : birth_ns + 1);
    release(&tracker->lives, id, ENDED);
}

void lives_resize(struct tracker *tracker, uintptr_t old_address, uintptr_t address,
                  const struct block *block)
{
    uint32_t id = block_life(block);
    if (!claim(&tracker->lives, id, old_address))
        return;
    STORE(life_at(&tracker->lives, id)->bytes, (int64_t)block->bytes);
    release(&tracker->lives, id, address);
}
