/* Calls before the start, with bad arguments or structs of other versions, and out of memory. */
#include "scenario.h"

#include <sys/resource.h>

static void before_start(void)
{
    heaptally_on_alloc(fake(0), 10);
    report_move(fake(0), fake(1), 20);
    heaptally_on_free(fake(2));
    heaptally_thread_reset_peak();
    heaptally_usage usage = {.size = sizeof usage, .live_bytes = 1};
    heaptally_snapshot *snapshot;
    heaptally_scope *scope;
    errno = EDOM;
    int results[] = {heaptally_process_usage(&usage),
                     heaptally_thread_usage(0, &usage),
                     heaptally_label_usage("a", &usage),
                     heaptally_label_push("a"),
                     heaptally_label_pop(),
                     heaptally_pause(),
                     heaptally_resume(),
                     heaptally_reset(),
                     heaptally_get_options(&(heaptally_options){0}),
                     heaptally_process_footprint(&(heaptally_footprint){0}),
                     heaptally_snapshot_take(NULL, &snapshot),
                     heaptally_scope_begin(&scope)};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        EQUAL(results[i], -ENODATA);
    REQUIRE(!usage.live_bytes && !snapshot && !scope);

    OK(heaptally_start(NULL));
    EQUAL(heaptally_start(NULL), -EALREADY);
    EQUAL(errno, EDOM);
    heaptally_on_free(fake(1));
    EQUAL(process_usage().allocated_blocks, 0);
}

static void bad_arguments(void)
{
    EQUAL(heaptally_start(&(heaptally_options){.mode = (heaptally_mode)9}), -EINVAL);
    EQUAL(heaptally_start(&(heaptally_options){.size = 3}), -EINVAL);
    EQUAL(heaptally_start(&(heaptally_options){.output = ""}), -EINVAL);
    start();
    heaptally_usage usage = {0};
    heaptally_snapshot *snapshot = take(HEAPTALLY_ORDER_LIVE);
    heaptally_allocator empty = {0};
    heaptally_pool *pool;
    heaptally_row row = {0};
    int results[] = {heaptally_process_usage(NULL),
                     heaptally_process_usage(&(heaptally_usage){.size = 1}),
                     heaptally_thread_usage(-1, &usage),
                     heaptally_get_options(NULL),
                     heaptally_process_footprint(NULL),
                     heaptally_label_push(NULL),
                     heaptally_label_usage(NULL, &usage),
                     heaptally_allocator_wrap(NULL, &empty),
                     heaptally_allocator_wrap(&empty, NULL),
                     heaptally_pool_create(NULL, &pool),
                     heaptally_pool_create("a", NULL),
                     heaptally_pool_on_alloc(NULL, fake(0), 1),
                     heaptally_pool_on_free(NULL, fake(0)),
                     heaptally_pool_clear(NULL),
                     heaptally_pool_usage(NULL, &usage),
                     heaptally_snapshot_take(NULL, NULL),
                     heaptally_snapshot_row(NULL, HEAPTALLY_TABLE_STACKS, 0, &row),
                     heaptally_snapshot_row(snapshot, (heaptally_table)-1, 0, &row),
                     heaptally_snapshot_print(snapshot, (heaptally_table)9, 0, 1),
                     heaptally_snapshot_write(NULL, 1),
                     heaptally_scope_begin(NULL),
                     heaptally_scope_usage(NULL, &usage),
                     heaptally_scope_snapshot(NULL, NULL, NULL),
                     heaptally_scope_end(NULL),
                     heaptally_limit_set(NULL),
                     heaptally_limit_set("1,5GB"),
                     heaptally_limit_check(NULL)};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        EQUAL(results[i], -EINVAL);
    EQUAL(heaptally_snapshot_write(snapshot, -1), -EBADF);
    EQUAL(heaptally_snapshot_frames(snapshot, 12345, NULL, 9), 0);
    heaptally_on_realloc_begin(fake(0), NULL);
    heaptally_on_realloc_end(NULL, fake(0), 1);
    heaptally_snapshot_free(NULL);
    heaptally_pool_destroy(NULL);
}

static void other_versions(void)
{
    struct {
        heaptally_options known;
        uint64_t unknown;
    } newer = {{.size = sizeof newer, .interval = 4096}, 1};
    EQUAL(heaptally_start(&newer.known), -E2BIG);
    newer.unknown = 0;
    OK(heaptally_start(&newer.known));
    OK(heaptally_get_options(&newer.known));
    EQUAL(newer.known.size, sizeof newer);
    EQUAL(newer.known.interval, 4096);
    EQUAL(newer.known.mode, HEAPTALLY_MODE_COUNT);

    heaptally_on_alloc(fake(0), 10);
    heaptally_usage older = {.size = offsetof(heaptally_usage, live_blocks), .live_blocks = 77};
    OK(heaptally_process_usage(&older));
    EQUAL(older.live_bytes, 10);
    EQUAL(older.live_blocks, 77);
}

static void no_memory(void)
{
    start();
    heaptally_pool *pool;
    OK(heaptally_pool_create("full", &pool));
    heaptally_on_alloc(fake(0), 10);
    heaptally_scope *scope;
    OK(heaptally_scope_begin(&scope));
    OK(setrlimit(RLIMIT_AS, &(struct rlimit){0, RLIM_INFINITY}));

    heaptally_snapshot *snapshot;
    EQUAL(heaptally_snapshot_take(NULL, &snapshot), -ENOMEM);
    size_t accepted = 0;
    while (heaptally_pool_on_alloc(pool, fake(accepted), 1) == 0)
        accepted++;
    heaptally_usage usage = {.size = sizeof usage};
    OK(heaptally_pool_usage(pool, &usage));
    EQUAL(usage.live_bytes, accepted);
    heaptally_on_alloc(fake(1), 10);
    EQUAL(heaptally_scope_usage(scope, &usage), -ENOMEM);
    OK(heaptally_scope_end(scope));
    EQUAL(heaptally_scope_begin(&scope), -ENOMEM);
}

static void limits(void)
{
    heaptally_limit_status status = {.size = sizeof status};
    OK(heaptally_limit_check(&status));
    REQUIRE(status.limit_bytes == HEAPTALLY_UNLIMITED && status.used_bytes > 0);
    OK(heaptally_limit_set("100%"));
    OK(heaptally_limit_check(&status));
    uint64_t whole_bytes = status.limit_bytes;
    OK(heaptally_limit_set("50%"));
    OK(heaptally_limit_check(&status));
    EQUAL(status.limit_bytes, whole_bytes / 2);

    start();
    OK(heaptally_limit_set("1kb"));
    const size_t sizes[] = {749, 1, 250, 3000};
    for (size_t i = 0; i < 4; i++) {
        heaptally_on_alloc(fake(i), sizes[i]);
        OK(heaptally_limit_check(&status));
        REQUIRE(status.fraction_to_free == (i == 3 ? 0.75 : 0));
    }
    EQUAL(status.excess_bytes, 3000);
    OK(heaptally_limit_set("unlimited"));
    OK(heaptally_limit_check(&status));
    EQUAL(status.excess_bytes, 0);
}

SCENARIOS(SCENARIO(before_start), SCENARIO(bad_arguments), SCENARIO(other_versions),
          SCENARIO(no_memory), SCENARIO(limits))
