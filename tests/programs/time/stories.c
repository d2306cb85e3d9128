/* Heaps whose story is known, told on a clock that skips. The argument names the story. */
#include "time/clock.h"

#include <pthread.h>
#include <signal.h>

enum { MEBIBYTE = 1 << 20, WEEK_SECONDS = 7 * 24 * 3600 };

static double at(double seconds)
{
    return (double)skip_to((uint64_t)(seconds * SECOND_NS)) / SECOND_NS;
}

#define DEFINE_SITE(name)                                                                          \
    SITE static void *name(size_t bytes)                                                           \
    {                                                                                              \
        return keep(malloc(bytes));                                                                \
    }
DEFINE_SITE(first)
DEFINE_SITE(second)
DEFINE_SITE(cache)
DEFINE_SITE(slow_leak)
DEFINE_SITE(runaway)
DEFINE_SITE(ring)

static void turn_ring(int count, size_t bytes)
{
    static void *blocks[256];
    static unsigned next;
    for (int i = 0; i < count; i++, next++) {
        free(blocks[next % 256]);
        blocks[next % 256] = ring(bytes);
    }
}

/* 100 MiB from 10 to 20 s, and 50 MiB from 40 to 60 s, of 70 s. */
static void rectangles(void)
{
    at(10);
    void *block = first(100 * MEBIBYTE);
    at(20);
    free(block);
    at(40);
    block = second(50 * MEBIBYTE);
    at(60);
    free(block);
    at(70);
}

/* A busy hour. Three times, a vector lives for a fifth of a second; this prints when. */
static void vectors(void)
{
    double times[3][4];
    for (int second = 1; second < 3600; second++) {
        at(second);
        turn_ring(30, 8000);
        if (second % 1000)
            continue;
        double *time = times[second / 1000 - 1];
        time[0] = at(second + 0.1);
        void *block = first(second == 3000 ? 64 * MEBIBYTE : MEBIBYTE);
        time[1] = at(0);
        time[2] = at(time[1] + 0.2);
        free(block);
        time[3] = at(0);
    }
    for (int i = 0; i < 3; i++)
        printf("%.6f %.6f %.6f %.6f\n", times[i][0], times[i][1], times[i][2], times[i][3]);
}

/* A week of a slow leak. In each fourth second of the last 40, a runaway takes 64 MiB. */
static void week(void)
{
    for (int i = 0; i < 3000; i++)
        cache(100000);
    for (int second = 0; second < WEEK_SECONDS - 600; second += 600) {
        at(second);
        slow_leak(600 * 1000);
        turn_ring(40, 50000 + second % 7 * 20000);
    }
    for (int tenth = -6000; tenth < 0; tenth++) {
        at(WEEK_SECONDS + tenth / 10.0);
        slow_leak(100);
        turn_ring(6, 100000);
        for (int i = 0; tenth >= -400 && -tenth % 40 >= 30 && i < 64; i++)
            runaway(MEBIBYTE / 10);
    }
    at(WEEK_SECONDS);
    raise(SIGKILL);
}

/* 10 MB a second for 15 s, and then nothing for 45 s. */
static void idle(void)
{
    for (int i = 0; i < 1500; i++) {
        at(i / 100.0);
        runaway(100000);
    }
    at(60);
    raise(SIGKILL);
}

static void *handle_request(void *unused)
{
    free(first(20000));
    slow_leak(2000);
    return unused;
}

/* Each second, a new thread leaks 2,000 bytes. */
static void threads(void)
{
    for (int second = 1; second <= 1000; second++) {
        at(second);
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, handle_request, NULL) == 0);
        pthread_join(thread, NULL);
    }
}

/* Reaches a site by one of 2^depth stacks. */
SITE static void *descend(unsigned path, int depth, void *(*site)(size_t), size_t bytes)
{
    if (!depth)
        return keep(site(bytes));
    if (path & 1)
        return keep(descend(path >> 1, depth - 1, site, bytes));
    return keep(NULL), keep(keep(descend(path >> 1, depth - 1, site, bytes)));
}

/* A leak of 2,000 bytes a second through 1,024 stacks. It stays below a hundredth of the heap,
 * which is a cache and a ring that have as many stacks. */
static void haystack(void)
{
    static void *blocks[1024];
    for (unsigned i = 0; i < 4096; i++)
        descend(i, 10, cache, 50000);
    for (unsigned second = 1; second <= 1000; second++) {
        at(second);
        descend(second, 10, slow_leak, 2000);
        for (unsigned i = 8 * second; i < 8 * second + 8; i++) {
            free(blocks[i % 1024]);
            blocks[i % 1024] = descend(i, 10, ring, 10000);
        }
    }
}

/* 4,096 blocks of 2,000 bytes are replaced in turn, each from one of 2,048 stacks. */
static void crowd(void)
{
    static void *blocks[4096];
    for (unsigned second = 1, i = 0; second <= 1000; second++) {
        for (at(second); i < 200 * second; i++) {
            free(blocks[i % 4096]);
            blocks[i % 4096] = descend(i * 2654435761U >> 20, 11, ring, 2000);
        }
    }
}

/* One site serves 50,000 requests a second, and leaks one in 500. */
static void requests(void)
{
    for (int tick = 1; tick <= 500; tick++) {
        at(tick / 25.0);
        for (int i = 0; i < 2000; i++) {
            void *block = slow_leak(1000);
            if (i % 500)
                free(block);
        }
    }
}

int main(int count, char **words)
{
    const char *names[] = {"rectangles", "vectors",  "week",  "idle",
                           "threads",    "haystack", "crowd", "requests"};
    void (*stories[])(void) = {rectangles, vectors, week, idle, threads, haystack, crowd, requests};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (count == 2 && strcmp(words[1], names[i]) == 0)
            stories[i]();
    return 0;
}
