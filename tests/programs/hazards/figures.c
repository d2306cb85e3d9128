/* Heaps whose peaks and sums are known. */
#include "hazards.h"

#define DEFINE_NUMBERED_SITE(number) DEFINE_SITE(site_##number, 100 + (number))
#define TEN_TIMES(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
TEN_TIMES(DEFINE_NUMBERED_SITE)

static size_t count;

static void ten_sites(void)
{
    for (size_t i = 0; i < count / 10; i++) {
#define USE(number) free(site_##number());
        TEN_TIMES(USE)
    }
}

static SITE void *sized(size_t bytes)
{
    return keep(malloc(bytes));
}

/* Wanders up and down for long enough to leave the first events behind. Prints its true peak. */
static void random_walk(void)
{
    static struct {
        void *block;
        size_t bytes;
    } slots[5000];
    uint64_t random = count;
    size_t live_bytes = 0;
    size_t peak_bytes = 0;
    for (int i = 0; i < 60000; i++) {
        size_t slot = next_random(&random) % COUNT_OF(slots);
        free(slots[slot].block);
        live_bytes -= slots[slot].bytes;
        slots[slot].bytes = 40 + next_random(&random) % 1000;
        slots[slot].block = sized(slots[slot].bytes);
        live_bytes += slots[slot].bytes;
        peak_bytes = live_bytes > peak_bytes ? live_bytes : peak_bytes;
    }
    char line[32];
    REQUIRE(write(1, line, snprintf(line, sizeof line, "%zu\n", peak_bytes)) > 0);
}

static void *free_block(void *block)
{
    free(block);
    return NULL;
}

static void random_walk_after_sharing(void)
{
    join(start_thread(free_block, keep(malloc(1000))));
    random_walk();
}

enum { THREADS = 8, CHURNED = 5000, HELD = 1000 };

static pthread_barrier_t turn;

static SITE void hold(bool waits)
{
    void *blocks[HELD];
    for (int i = 0; i < HELD; i++)
        blocks[i] = sized(1000);
    if (waits)
        pthread_barrier_wait(&turn);
    for (int i = 0; i < HELD; i++)
        free(blocks[i]);
}

/* A thread's first events are exact, so they are used up first. */
static void churn(void)
{
    for (int i = 0; i < CHURNED; i++)
        free(site_0());
    pthread_barrier_wait(&turn);
}

static void *hold_together(void *index)
{
    (void)index;
    churn();
    hold(true);
    return keep(NULL);
}

static void *hold_in_turn(void *index)
{
    churn();
    for (size_t i = 0; i < THREADS; i++) {
        if (i == (size_t)index)
            hold(false);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

static void together(void)
{
    run_threads(THREADS, hold_together);
}

static void in_turn(void)
{
    run_threads(THREADS, hold_in_turn);
}

int main(int argc, char **argv)
{
    count = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
    pthread_barrier_init(&turn, NULL, THREADS);
    OFFER_SCENARIO(ten_sites);
    OFFER_SCENARIO(random_walk);
    OFFER_SCENARIO(random_walk_after_sharing);
    OFFER_SCENARIO(together);
    OFFER_SCENARIO(in_turn);
    return 2;
}
