/* Snapshots, pools, scopes and hooks. */
#include "scenario.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>

static SITE void hold(size_t number, size_t bytes)
{
    heaptally_on_alloc(fake(number), bytes);
    keep(NULL);
}

static SITE void spike(size_t number, size_t bytes)
{
    heaptally_on_alloc(fake(number), bytes);
    heaptally_on_free(fake(number));
}

static int starts_in(const heaptally_snapshot *snapshot, uint32_t stack, void (*function)())
{
    void *address;
    return heaptally_snapshot_frames(snapshot, stack, &address, 1) > 2 &&
           (uintptr_t)address - (uintptr_t)function < 64;
}

static void save(const heaptally_snapshot *snapshot, const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    OK(heaptally_snapshot_write(snapshot, fd));
    close(fd);
}

static void tables(void)
{
    start();
    OK(heaptally_label_push("cache"));
    hold(0, 300);
    OK(heaptally_label_pop());
    spike(10, 5000);
    hold(20, 40);
    heaptally_snapshot *now = take(HEAPTALLY_ORDER_LIVE), *peak = take(HEAPTALLY_ORDER_AT_PEAK);
    heaptally_on_free(fake(0));
    heaptally_on_free(fake(20));

    EQUAL(row_of(now, HEAPTALLY_TABLE_PROCESS, 0).live_bytes, 340);
    EQUAL(row_of(now, HEAPTALLY_TABLE_THREADS, 0).bytes_at_peak, 5300);
    EQUAL(row_of(now, HEAPTALLY_TABLE_LABELS, 0).live_bytes, 300);
    EQUAL(heaptally_snapshot_count(now, HEAPTALLY_TABLE_STACKS), 3);
    EQUAL(heaptally_snapshot_count(now, HEAPTALLY_TABLE_BLOCKS), 2);
    heaptally_row block = row_of(now, HEAPTALLY_TABLE_BLOCKS, 0);
    REQUIRE(block.address == fake(0) && block.live_bytes == 300 && block.tid == gettid());
    REQUIRE(strcmp(block.name, "cache") == 0 && starts_in(now, block.stack, hold));
    EQUAL(row_of(now, HEAPTALLY_TABLE_STACKS, 0).stack, block.stack);
    heaptally_row top = row_of(peak, HEAPTALLY_TABLE_STACKS, 0);
    REQUIRE(top.bytes_at_peak == 5000 && !top.live_bytes && starts_in(peak, top.stack, spike));
    EQUAL(row_of(peak, HEAPTALLY_TABLE_STACKS, 2).bytes_at_peak, 0);
    EQUAL(heaptally_snapshot_row(now, HEAPTALLY_TABLE_BLOCKS, 2, &top), -ENOENT);
    OK(heaptally_snapshot_print(now, HEAPTALLY_TABLE_BLOCKS, 1, 1));
    save(now, "snapshot.tally");
}

enum { CHURNERS = 3, ROUNDS = 100000 };
static atomic_int finished;

static void *churn(void *first)
{
    OK(heaptally_label_push("churn"));
    for (size_t i = 0; i < ROUNDS; i++)
        spike((size_t)first + i % 50, 16);
    finished++;
    return NULL;
}

static void while_others_allocate(void)
{
    start();
    pthread_t threads[CHURNERS];
    for (size_t i = 0; i < CHURNERS; i++)
        threads[i] = spawn(churn, (void *)(100 * i));
    for (uint64_t peak_bytes = 0; finished < CHURNERS;) {
        heaptally_snapshot_free(take(HEAPTALLY_ORDER_LIVE));
        REQUIRE(process_usage().peak_bytes >= peak_bytes);
        peak_bytes = process_usage().peak_bytes;
    }
    for (size_t i = 0; i < CHURNERS; i++)
        pthread_join(threads[i], NULL);
    heaptally_snapshot *snapshot = take(HEAPTALLY_ORDER_ALLOCATED);
    EQUAL(row_of(snapshot, HEAPTALLY_TABLE_STACKS, 0).allocated_blocks, CHURNERS * ROUNDS);
    EQUAL(row_of(snapshot, HEAPTALLY_TABLE_LABELS, 0).allocated_blocks, CHURNERS * ROUNDS);
    EQUAL(process_usage().live_blocks, 0);
}

/* The counts of a label and of the process are reset in different ways, and must agree. */
static void reset_while_others_allocate(void)
{
    start();
    pthread_t thread = spawn(churn, NULL);
    while (!finished && process_usage().allocated_blocks < ROUNDS / 2)
        sched_yield();
    OK(heaptally_reset());
    heaptally_snapshot *snapshot = take(HEAPTALLY_ORDER_ALLOCATED);
    uint64_t after = process_usage().allocated_blocks;
    REQUIRE(after <= ROUNDS / 2);
    REQUIRE(row_of(snapshot, HEAPTALLY_TABLE_LABELS, 0).allocated_blocks <= after + 1);
    pthread_join(thread, NULL);
    EQUAL(process_usage().live_blocks, 0);
}

static heaptally_usage pool_usage(const heaptally_pool *pool)
{
    heaptally_usage usage = {.size = sizeof usage};
    OK(heaptally_pool_usage(pool, &usage));
    return usage;
}

static SITE heaptally_pool *make_arena(void)
{
    heaptally_pool *pool;
    OK(heaptally_pool_create("arena", &pool));
    return pool;
}

/* Random changes, beside an array that says what the pool must hold. */
static void pools(void)
{
    start();
    heaptally_pool *pool = make_arena();
    static size_t sizes[3000];
    size_t live_bytes = 0;
    unsigned seed = 1;
    for (int i = 1; i <= 200000; i++) {
        size_t offset = (size_t)rand_r(&seed) % (i < 1000 ? 9 : 3000);
        if (rand_r(&seed) % 2) {
            EQUAL(heaptally_pool_on_alloc(pool, (void *)offset, i), sizes[offset] ? -EEXIST : 0);
            live_bytes += sizes[offset] ? 0 : (sizes[offset] = i);
        } else {
            EQUAL(heaptally_pool_on_free(pool, (void *)offset), sizes[offset] ? 0 : -ENOENT);
            live_bytes -= sizes[offset];
            sizes[offset] = 0;
        }
        EQUAL(pool_usage(pool).live_bytes, live_bytes);
    }
    OK(heaptally_pool_clear(pool));
    EQUAL(pool_usage(pool).live_blocks, 0);
    REQUIRE(pool_usage(pool).peak_bytes >= live_bytes);
    OK(heaptally_pool_on_alloc(pool, NULL, 123));

    for (int i = 0; i < 10000; i++) {
        heaptally_pool *brief = make_arena();
        OK(heaptally_pool_on_alloc(brief, NULL, 1));
        heaptally_pool_destroy(brief);
    }
    EQUAL(heaptally_snapshot_count(take(HEAPTALLY_ORDER_LIVE), HEAPTALLY_TABLE_POOLS), 2);
    EQUAL(process_usage().allocated_blocks, 0);
}

static heaptally_usage scope_usage(const heaptally_scope *scope)
{
    heaptally_usage usage = {.size = sizeof usage};
    OK(heaptally_scope_usage(scope, &usage));
    return usage;
}

static void *meddle(void *scope)
{
    hold(50, 999);
    EQUAL(heaptally_scope_end(scope), -EPERM);
    return NULL;
}

static void scopes(void)
{
    start();
    hold(0, 1);
    heaptally_scope *outer, *inner;
    OK(heaptally_scope_begin(&outer));
    heaptally_on_free(fake(0));
    EQUAL(scope_usage(outer).allocated_blocks, 0);
    hold(1, 10);
    OK(heaptally_scope_begin(&inner));
    spike(2, 500);
    report_move(fake(1), NULL, 1000);
    report_move(fake(1), fake(3), 20);
    on_another_thread(meddle, outer);
    heaptally_usage usage = scope_usage(outer);
    REQUIRE(usage.allocated_blocks == 3 && usage.allocated_bytes == 530);
    REQUIRE(usage.live_bytes == 20 && usage.peak_bytes == 510);
    heaptally_snapshot_options options = {.order = HEAPTALLY_ORDER_AT_PEAK, .blocks = 1};
    heaptally_snapshot *snapshot;
    OK(heaptally_scope_snapshot(outer, &options, &snapshot));
    OK(heaptally_scope_end(outer));
    hold(4, 1);
    EQUAL(scope_usage(inner).allocated_bytes, 521);
    OK(heaptally_scope_end(inner));

    REQUIRE(starts_in(snapshot, row_of(snapshot, HEAPTALLY_TABLE_STACKS, 0).stack, spike));
    EQUAL(row_of(snapshot, HEAPTALLY_TABLE_STACKS, 1).bytes_at_peak, 10);
    REQUIRE(row_of(snapshot, HEAPTALLY_TABLE_BLOCKS, 0).address == fake(3));
    save(snapshot, "snapshot.tally");
}

struct seen {
    atomic_long live_bytes, calls;
};

static void on_alloc(void *context, void *block, size_t bytes)
{
    struct seen *seen = context;
    REQUIRE(block != NULL);
    seen->live_bytes += (long)bytes;
    seen->calls++;
    free(keep(malloc(1000)));
    spike(1000, 1);
    EQUAL(heaptally_hooks_set(NULL), -EDEADLK);
    errno = EDOM;
}

static void on_free(void *context, void *block, size_t bytes)
{
    struct seen *seen = context;
    REQUIRE(block != NULL);
    seen->live_bytes -= (long)bytes;
    seen->calls++;
}

static void hooks(void)
{
    struct seen seen = {0};
    OK(heaptally_hooks_set(&(heaptally_hooks){0, &seen, on_alloc, on_free}));
    start();
    errno = 0;
    hold(0, 10);
    hold(0, 10);
    spike(1, 20);
    report_move(fake(0), NULL, 1000);
    report_move(fake(0), fake(2), 30);
    heaptally_on_free(fake(77));
    EQUAL(errno, 0);
    OK(heaptally_hooks_set(NULL));
    hold(3, 1);
    EQUAL(seen.live_bytes, 30);
    EQUAL(seen.calls, 7);
    EQUAL(process_usage().allocated_bytes, 61);
}

static void hooks_come_and_go(void)
{
    start();
    pthread_t thread = spawn(churn, NULL);
    while (!finished) {
        struct seen seen = {0};
        OK(heaptally_hooks_set(&(heaptally_hooks){0, &seen, on_alloc, on_free}));
        sched_yield();
        OK(heaptally_hooks_set(NULL));
        long calls = seen.calls;
        sched_yield();
        EQUAL(seen.calls, calls);
    }
    pthread_join(thread, NULL);
    EQUAL(process_usage().allocated_blocks, ROUNDS);
    EQUAL(process_usage().live_blocks, 0);
}

static heaptally_footprint footprint(void)
{
    heaptally_footprint footprint = {.size = sizeof footprint};
    OK(heaptally_process_footprint(&footprint));
    return footprint;
}

/* Blocks that lie far apart leave the table almost untouched, and listing them reads all of it. */
static void reading_takes_no_memory(void)
{
    start();
    for (size_t i = 0; i < 64; i++)
        hold(i << 20, 1);
    heaptally_footprint before = footprint();
    heaptally_snapshot_free(take(HEAPTALLY_ORDER_LIVE));
    heaptally_footprint after = footprint();
    REQUIRE(before.own_bytes >= 64 * 4096);
    REQUIRE(after.own_bytes < before.own_bytes + (64 << 10));
    REQUIRE(after.own_bytes < after.resident_bytes);
}

SCENARIOS(SCENARIO(reading_takes_no_memory), SCENARIO(tables),
          SCENARIO(reset_while_others_allocate), SCENARIO(while_others_allocate), SCENARIO(pools),
          SCENARIO(scopes), SCENARIO(hooks), SCENARIO(hooks_come_and_go))
