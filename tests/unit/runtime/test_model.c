/* Compares the tracker with a plain model, on seeded random sequences of allocate, free and
 * realloc. The addresses are made up: near each other down to one byte, and far apart. */
#include "../unit.h"

#include "runtime/tracker/accounts.h"
#include "runtime/tracker/events.h"
#include "runtime/tracker/fast.h"
#include "runtime/tracker/lifecycle.h"
#include "runtime/tracker/threads.h"

#include <sys/wait.h>
#include <unistd.h>

enum { SITES = 4, SLOTS = 3000, EVENTS = 120000, EVENTS_PER_CHECK = 4000 };

struct figures {
    int64_t live_bytes, live_blocks, max_bytes, bytes_at_peak;
    int64_t allocated_bytes, allocated_blocks, temporary_blocks;
};

static heaptally_options options;
static struct {
    struct {
        uintptr_t address;
        bool is_live;
        int64_t bytes;
        int site;
    } slots[SLOTS];
    struct figures sites[SITES], all;
    int latest_slot;
} model;

static void change(int site, int64_t bytes, int blocks, bool is_temporary)
{
    struct figures *both[] = {&model.sites[site], &model.all};
    for (int i = 0; i < 2; i++) {
        both[i]->live_bytes += bytes;
        both[i]->live_blocks += blocks;
        both[i]->allocated_bytes += bytes > 0 ? bytes : 0;
        both[i]->allocated_blocks += blocks > 0;
        both[i]->temporary_blocks += is_temporary;
    }
    if (model.sites[site].live_bytes > model.sites[site].max_bytes)
        model.sites[site].max_bytes = model.sites[site].live_bytes;
    if (model.all.live_bytes <= model.all.max_bytes)
        return;
    model.all.max_bytes = model.all.live_bytes;
    for (int i = 0; i < SITES; i++)
        model.sites[i].bytes_at_peak = model.sites[i].live_bytes;
}

static void model_put(int slot, int site, int64_t bytes)
{
    model.slots[slot].is_live = true;
    model.slots[slot].site = site;
    model.slots[slot].bytes = bytes;
}

static void model_allocate(int slot, int site, int64_t bytes)
{
    model_put(slot, site, bytes);
    model.latest_slot = slot;
    change(site, bytes, 1, false);
}

static void model_free(int slot)
{
    model.slots[slot].is_live = false;
    change(model.slots[slot].site, -model.slots[slot].bytes, -1, slot == model.latest_slot);
}

static void model_move(int from, int to, int site, int64_t bytes)
{
    if (options.realloc != HEAPTALLY_REALLOC_ORIGIN) {
        model_free(from);
        model_allocate(to, site, bytes);
        return;
    }
    change(model.slots[from].site, bytes - model.slots[from].bytes, 0, false);
    model.slots[from].is_live = false;
    model_put(to, model.slots[from].site, bytes);
    if (model.latest_slot == from || model.latest_slot == to)
        model.latest_slot = model.latest_slot == from ? to : -1;
}

/* A caller that is in no module: its stack is that one frame. */
static struct caller caller_of(int site)
{
    return (struct caller){.pc = 1 + (uintptr_t)site, .sp = (uintptr_t)__builtin_frame_address(0)};
}

static void report_allocation(int slot, int site, size_t bytes)
{
    uintptr_t address = model.slots[slot].address;
    struct caller caller = caller_of(site);
    enum fast_result result = FAST_REFUSED;
    if (options.mode == HEAPTALLY_MODE_COUNT) {
        result = sampler_skips(bytes)
                     ? fast_allocate(address, bytes) ?: fast_allocate_crowded(address, bytes)
                     : FAST_REFUSED;
        if (result == FAST_REFUSED)
            sampler_undo_skip(bytes);
    }
    if (result == FAST_REFUSED)
        tracker_allocated((void *)address, bytes, &caller, KNOWN_IS_STALE);
    else if (result == FAST_UNSETTLED)
        tracker_settle(&caller);
}

static void report_free(int slot)
{
    uintptr_t address = model.slots[slot].address;
    bool is_counting = options.mode == HEAPTALLY_MODE_COUNT;
    enum fast_result result = is_counting ? fast_free(address) : FAST_REFUSED;
    if (result == FAST_REFUSED)
        tracker_freeing((void *)address);
    else if (result == FAST_UNSETTLED)
        tracker_settle(NULL);
}

/* As the hook of realloc does it in count mode. Returns false if it has not begun the move. */
static bool move_quickly(uintptr_t from, uintptr_t to, size_t bytes, const struct caller *caller)
{
    struct block_place place;
    if (options.mode != HEAPTALLY_MODE_COUNT || options.realloc == HEAPTALLY_REALLOC_ORIGIN ||
        !to || !fast_move_begin(from, &place))
        return false;
    enum fast_result result = sampler_skips(bytes)
                                  ? fast_move_end(from, place.slot, place.word, to, bytes)
                                  : FAST_REFUSED;
    if (result == FAST_REFUSED) {
        sampler_undo_skip(bytes);
        fast_count_removed(from, place.word);
        tracker_settle(NULL);
        tracker_allocated((void *)to, bytes, caller, KNOWN_IS_STALE);
    } else if (result == FAST_UNSETTLED) {
        tracker_settle(caller);
    }
    return true;
}

static void report_move(int from, uintptr_t to, int site, size_t bytes)
{
    struct move move;
    struct caller caller = caller_of(site);
    if (move_quickly(model.slots[from].address, to, bytes, &caller))
        return;
    tracker_move_begin((void *)model.slots[from].address, &move);
    tracker_move_end(&move, (void *)to, bytes, &caller, KNOWN_IS_STALE);
}

/* With a `growing_bound`, the sizes stay below it, so that small blocks keep making new peaks. */
static void do_random_event(uint64_t *random, uint64_t growing_bound)
{
    static const uint64_t size_bounds[] = {1, 64, 64, 64, 4096, 4096, 100000};
    bool repeats = model.latest_slot >= 0 && random_below(random, 8) == 0;
    int slot = repeats ? model.latest_slot : (int)random_below(random, SLOTS);
    int other = (int)random_below(random, SLOTS);
    int site = (int)random_below(random, SITES);
    uint64_t bound = random_below(random, 5000) ? size_bounds[random_below(random, 7)] : 6ULL << 30;
    bound = growing_bound ? growing_bound : bound;
    /* Equal sizes make the table split in another way. */
    int64_t bytes = bound == 4096 && slot % 200 < 100 ? 200 : (int64_t)random_below(random, bound);
    uint64_t action = random_below(random, 8);

    if (!model.slots[slot].is_live && action == 0) {
        report_free(slot);
    } else if (!model.slots[slot].is_live) {
        report_allocation(slot, site, (size_t)bytes);
        model_allocate(slot, site, bytes);
    } else if (action == 0) {
        report_move(slot, 0, site, 1);
    } else if (action < 3) {
        other = model.slots[other].is_live ? slot : other;
        report_move(slot, model.slots[other].address, site, (size_t)bytes);
        model_move(slot, other, site, bytes);
    } else {
        report_free(slot);
        model_free(slot);
    }
}

static void check_totals(const struct tracker *tracker)
{
    struct profile_figures sums = threads_sum_all(tracker);
    assert_int_equal(sums.live_bytes, model.all.live_bytes);
    assert_int_equal(sums.live_blocks, model.all.live_blocks * FORMAT_ONE_BLOCK);
    assert_int_equal(sums.allocated_bytes, model.all.allocated_bytes);
    assert_int_equal(sums.allocated_blocks, model.all.allocated_blocks * FORMAT_ONE_BLOCK);
    assert_int_equal(sums.temporary_blocks, model.all.temporary_blocks * FORMAT_ONE_BLOCK);
    assert_int_equal(tracker->process->peak_bytes, model.all.max_bytes);
    assert_int_equal(this_thread.record->peak_bytes, model.all.max_bytes);
    assert_int_equal(tracker->process->gaps, 0);
}

static void check_sites(const struct tracker *tracker)
{
    assert_int_equal(table_end(&tracker->accounts), 1 + SITES);
    for (uint32_t id = 1; id <= SITES; id++) {
        uint32_t node = tracker_account(tracker, id)->node;
        uint32_t frame = TABLE_AT(tracker->nodes, struct format_node, node)->frame;
        uint64_t site = TABLE_AT(tracker->frames, struct format_frame, frame)->address - 1;
        const struct figures *expected = &model.sites[site];
        const struct format_sums *sums = tracker_sums(tracker, id);
        bool has_saved = sums->peak_number == tracker->process->peak_number;
        assert_int_equal(sums->live_bytes, expected->live_bytes);
        assert_int_equal(sums->live_blocks, expected->live_blocks * FORMAT_ONE_BLOCK);
        assert_int_equal(sums->max_bytes, expected->max_bytes);
        assert_int_equal(has_saved ? sums->bytes_at_peak : sums->live_bytes,
                         expected->bytes_at_peak);
        assert_int_equal(sums->allocated_bytes, expected->allocated_bytes);
        assert_int_equal(sums->allocated_blocks, expected->allocated_blocks * FORMAT_ONE_BLOCK);
        assert_int_equal(sums->temporary_blocks, expected->temporary_blocks * FORMAT_ONE_BLOCK);
    }
}

static uint64_t digest(uintptr_t address, uint64_t bytes)
{
    uint64_t state = address ^ bytes << 32 ^ bytes >> 32;
    return random_below(&state, UINT64_MAX);
}

static bool add_digest(void *sum, uintptr_t address, const struct block *block)
{
    *(uint64_t *)sum += digest(address, block->bytes);
    return true;
}

static void check_live_blocks(const struct tracker *tracker)
{
    uint64_t found = 0;
    uint64_t expected = 0;
    struct block_visitor visitor = {.visit = add_digest, .context = &found};
    assert_true(block_table_visit((uintptr_t)tracker->blocks, &visitor));
    for (int i = 0; i < SLOTS; i++) {
        if (model.slots[i].is_live)
            expected += digest(model.slots[i].address, (uint64_t)model.slots[i].bytes);
    }
    assert_int_equal(found, expected);
}

static void lay_out_addresses(uint64_t *random)
{
    static const uint64_t gaps[] = {1, 2, 8, 8, 16, 32, 48, 130, 500, 4096, 1 << 20};
    uintptr_t address = 0;
    for (int i = 0; i < SLOTS; i++) {
        address += i % 500 == 499 ? 1ULL << (26 + i / 500 * 7) : gaps[random_below(random, 11)];
        model.slots[i].address = address;
    }
}

static void tracker_agrees_with_model(void **state)
{
    (void)state;
    uint64_t random = options.seed;
    lay_out_addresses(&random);
    model.latest_slot = -1;
    assert_int_equal(tracker_start(&(struct tracker_start){.options = &options}), 0);
    if (options.seed > 10)
        single_threaded_flag = ""; /* As in a process with more threads. */
    for (int event = 1; event <= EVENTS; event++) {
        do_random_event(&random, options.seed % 5 < 2 ? 16 + (uint64_t)event / 32 : 0);
        if (event % EVENTS_PER_CHECK)
            continue;
        check_totals(tracker_current());
        check_live_blocks(tracker_current());
        if (options.mode == HEAPTALLY_MODE_EXACT)
            check_sites(tracker_current());
    }
}

/* A process starts its tracker once, so each case has its own. */
static bool passes(heaptally_options chosen)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tracker_agrees_with_model)};
    options = chosen;
    print_message("mode %d, realloc %d, seed %d\n", options.mode, options.realloc,
                  (int)options.seed);
    pid_t child = fork();
    if (child == 0)
        _exit(cmocka_run_group_tests(tests, NULL, NULL));
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

int main(void)
{
    int failures = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        failures += !passes((heaptally_options){
            .mode = seed % 2 ? HEAPTALLY_MODE_EXACT : HEAPTALLY_MODE_COUNT,
            .realloc = seed % 3 ? HEAPTALLY_REALLOC_CALLER : HEAPTALLY_REALLOC_ORIGIN,
            .interval = seed % 4 ? 4096 : 0,
            .seed = seed});
    }
    return failures;
}
