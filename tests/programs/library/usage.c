/* Reports, usage, labels, pause and reset. The figures hold wherever totals are exact. */
#include "scenario.h"

#include <sys/mman.h>
#include <sys/wait.h>

static heaptally_usage label_usage(const char *name)
{
    heaptally_usage usage = {.size = sizeof usage};
    OK(heaptally_label_usage(name, &usage));
    return usage;
}

static void reports(void)
{
    start();
    heaptally_on_alloc(fake(0), 100);
    heaptally_on_alloc(fake(0), 100);
    heaptally_on_alloc(fake(2), 0);
    heaptally_on_alloc(fake(3), 5ULL << 30);
    heaptally_on_free(fake(3));
    heaptally_on_alloc(NULL, 7);
    heaptally_on_alloc(MAP_FAILED, 7);
    heaptally_on_alloc(fake(4), SIZE_MAX);
    heaptally_on_free(NULL);
    heaptally_on_free(MAP_FAILED);
    heaptally_on_free(fake(99));
    report_move(fake(0), NULL, 1000);
    EQUAL(process_usage().live_bytes, 100);
    report_move(fake(0), fake(5), 30);
    report_move(NULL, fake(6), 8);
    report_move(fake(2), NULL, 0);

    heaptally_usage usage = process_usage();
    EQUAL(usage.live_bytes, 38);
    EQUAL(usage.live_blocks, 2);
    EQUAL(usage.peak_bytes, (5ULL << 30) + 100);
    EQUAL(usage.allocated_bytes, (5ULL << 30) + 138);
    EQUAL(usage.allocated_blocks, 5);
}

static void thread_peak(void)
{
    start();
    for (size_t i = 0; i < 20000; i++) {
        heaptally_on_alloc(fake(i), 10);
        EQUAL(thread_usage(0).peak_bytes, 10 * (i + 1));
    }
    for (size_t i = 1; i < 20000; i++)
        heaptally_on_free(fake(i));
    heaptally_thread_reset_peak();
    EQUAL(thread_usage(0).peak_bytes, 10);
    heaptally_on_alloc(fake(1), 5);
    heaptally_on_free(fake(1));
    EQUAL(thread_usage(gettid()).peak_bytes, 15);
    EQUAL(process_usage().peak_bytes, 200000);
}

static void *allocate_700(void *tid)
{
    *(pid_t *)tid = gettid();
    EQUAL(thread_usage(0).live_bytes, 0);
    EQUAL(thread_usage(gettid()).live_bytes, 0);
    heaptally_on_alloc(fake(0), 300);
    heaptally_on_alloc(fake(10), 400);
    return NULL;
}

static void other_threads(void)
{
    start();
    pid_t tid;
    on_another_thread(allocate_700, &tid);
    EQUAL(thread_usage(tid).live_bytes, 700);
    heaptally_on_free(fake(0));
    EQUAL(thread_usage(tid).live_bytes, 400);
    EQUAL(thread_usage(tid).peak_bytes, 700);
    EQUAL(thread_usage(0).live_bytes, 0);
    heaptally_usage usage = {.size = sizeof usage};
    EQUAL(heaptally_thread_usage(getppid(), &usage), -ESRCH);
    EQUAL(heaptally_thread_usage(tid + 16384, &usage), -ESRCH);
}

static void *allocate_as_tenant(void *number)
{
    OK(heaptally_label_push("tenant 7"));
    heaptally_on_alloc(fake((size_t)number), 3);
    if ((size_t)number % 100)
        heaptally_on_free(fake((size_t)number));
    return NULL;
}

static void labels(void)
{
    start();
    OK(heaptally_label_push("parser"));
    heaptally_on_alloc(fake(0), 1000);
    OK(heaptally_label_push("lexer"));
    heaptally_on_alloc(fake(100), 2 << 20);
    OK(heaptally_label_pop());
    heaptally_on_alloc(fake(20), 10);
    OK(heaptally_label_pop());
    heaptally_on_alloc(fake(21), 1);
    EQUAL(heaptally_label_pop(), -ENOENT);
    on_another_thread(report_free, fake(0));
    EQUAL(label_usage("parser").live_bytes, 10);
    EQUAL(label_usage("parser").peak_bytes, 1010);
    EQUAL(label_usage("lexer").live_bytes, 2 << 20);

    /* Enough threads that most are folded, and their states taken over. */
    for (size_t i = 1001; i <= 1500; i++)
        on_another_thread(allocate_as_tenant, (void *)i);
    EQUAL(label_usage("tenant 7").live_bytes, 15);
    EQUAL(label_usage("tenant 7").allocated_blocks, 500);
}

static void label_limits(void)
{
    start();
    char name[HEAPTALLY_MAX_NAME_BYTES + 2] = "";
    EQUAL(heaptally_label_push(name), -EINVAL);
    memset(name, 'x', sizeof name - 1);
    EQUAL(heaptally_label_push(name), -ENAMETOOLONG);
    for (int i = 0; i < HEAPTALLY_MAX_LABEL_DEPTH; i++)
        OK(heaptally_label_push(name + 1));
    EQUAL(heaptally_label_push("deeper"), -EOVERFLOW);
    while (heaptally_label_pop() == 0) {
    }
    /* The first two have the same hash. */
    const char *names[] = {"costarring", "liquid", "other"};
    for (size_t i = 0; i < 3; i++) {
        OK(heaptally_label_push(names[i]));
        heaptally_on_alloc(fake(i), i + 1);
    }
    for (size_t i = 0; i < 3; i++)
        EQUAL(label_usage(names[i]).live_bytes, i + 1);
    heaptally_usage usage = {.size = sizeof usage};
    EQUAL(heaptally_label_usage("never", &usage), -ENOENT);
}

static void pauses(void)
{
    start();
    heaptally_on_alloc(fake(0), 10);
    heaptally_on_alloc(fake(1), 20);
    OK(heaptally_pause());
    OK(heaptally_pause());
    EQUAL(heaptally_is_paused(), 1);
    heaptally_on_alloc(fake(2), 40);
    heaptally_on_free(fake(0));
    OK(heaptally_resume());
    EQUAL(heaptally_is_paused(), 0);
    heaptally_on_free(fake(2));

    heaptally_untracked_begin();
    heaptally_on_alloc(fake(3), 80);
    heaptally_untracked_end();
    heaptally_untracked_end();
    heaptally_on_alloc(fake(4), 1);
    EQUAL(process_usage().live_bytes, 21);
    EQUAL(process_usage().allocated_blocks, 3);
}

static void resets(void)
{
    start();
    OK(heaptally_label_push("all"));
    heaptally_on_alloc(fake(0), 100);
    heaptally_on_alloc(fake(10), 1 << 20);
    heaptally_on_free(fake(10));
    OK(heaptally_reset());
    EQUAL(process_usage().peak_bytes, 100);
    EQUAL(process_usage().allocated_bytes, 0);
    heaptally_on_alloc(fake(10), 7);
    heaptally_on_free(fake(10));
    heaptally_usage all[] = {process_usage(), thread_usage(0), label_usage("all")};
    for (size_t i = 0; i < 3; i++) {
        EQUAL(all[i].live_bytes, 100);
        EQUAL(all[i].live_blocks, 1);
        EQUAL(all[i].peak_bytes, 107);
        EQUAL(all[i].allocated_bytes, 7);
        EQUAL(all[i].allocated_blocks, 1);
    }
}

static void forks(void)
{
    start();
    heaptally_pool *pool;
    OK(heaptally_pool_create("inherited", &pool));
    OK(heaptally_pool_on_alloc(pool, fake(0), 5));
    OK(heaptally_label_push("parent"));
    heaptally_on_alloc(fake(0), 100);
    heaptally_scope *scope;
    OK(heaptally_scope_begin(&scope));
    pid_t child = fork();
    if (child == 0) {
        EQUAL(process_usage().live_bytes, 0);
        EQUAL(heaptally_label_pop(), -ENOENT);
        OK(heaptally_scope_end(scope));
        heaptally_on_free(fake(0));
        heaptally_on_alloc(fake(1), 9);
        OK(heaptally_pool_on_alloc(pool, fake(1), 6));
        EQUAL(process_usage().live_bytes, 9);
        EQUAL(row_of(take(HEAPTALLY_ORDER_LIVE), HEAPTALLY_TABLE_POOLS, 0).live_bytes, 11);
        _exit(0);
    }
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
    EQUAL(process_usage().live_bytes, 100);
    EQUAL(row_of(take(HEAPTALLY_ORDER_LIVE), HEAPTALLY_TABLE_POOLS, 0).live_bytes, 5);
}

static void *start_and_allocate(void *barrier)
{
    static size_t count;
    pthread_barrier_wait(barrier);
    start();
    heaptally_on_alloc(fake(__atomic_fetch_add(&count, 1, __ATOMIC_RELAXED)), 1);
    return NULL;
}

static void racing_starts(void)
{
    pthread_barrier_t barrier;
    pthread_t threads[8];
    pthread_barrier_init(&barrier, NULL, 8);
    for (size_t i = 0; i < 8; i++)
        threads[i] = spawn(start_and_allocate, &barrier);
    for (size_t i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    EQUAL(process_usage().live_bytes, 8);
}

static void *reuse_one_page(void *estimate)
{
    for (size_t i = 0; i < 10000; i++) {
        heaptally_on_alloc(fake(0), 1000 + i);
        heaptally_on_free(fake(0));
    }
    *(uint64_t *)estimate = thread_usage(0).allocated_bytes;
    return NULL;
}

/* For sample mode. Threads that do the same must draw differently, and all be about right. */
static void samples(void)
{
    start();
    uint64_t estimates[2];
    for (size_t i = 0; i < 2; i++) {
        on_another_thread(reuse_one_page, &estimates[i]);
        REQUIRE(estimates[i] > 54000000 && estimates[i] < 66000000); /* 59,995,000 */
    }
    REQUIRE(estimates[0] != estimates[1]);
    EQUAL(process_usage().live_bytes, 0);
}

static void *allocate_after_naming(void *unused)
{
    heaptally_on_alloc(fake(0), 1);
    OK(pthread_setname_np(pthread_self(), "ingest"));
    heaptally_on_alloc(fake(1), 4000);
    checkpoint();
    return unused;
}

static void waits(void)
{
    start();
    on_another_thread(allocate_after_naming, NULL);
}

SCENARIOS(SCENARIO(reports), SCENARIO(thread_peak), SCENARIO(other_threads), SCENARIO(labels),
          SCENARIO(label_limits), SCENARIO(pauses), SCENARIO(resets), SCENARIO(forks),
          SCENARIO(racing_starts), SCENARIO(samples), SCENARIO(waits))
