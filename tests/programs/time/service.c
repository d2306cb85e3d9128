/* A service with blocks of many kinds of life, which does the same in every run. It works in STEPS
 * steps, one every ten seconds. With LOG, it writes there each block's site, size, and the steps of
 * its allocation and its free, as four ints.
 *
 * usage: service STEPS [LOG] */
#include "time/clock.h"

#include <limits.h>
#include <sys/mman.h>

enum { CACHE, LEAK, RING, SCRATCH, SESSION, PHASE, VECTOR, BUSY_PATHS, QUIET_PATHS };
enum { MOST_BLOCKS = 1 << 25, MOST_STEPS = 1 << 20, NEVER = INT_MAX };

struct event {
    int site, bytes, birth, death;
};

/* Each block begins with a pointer to the next one that is due at the same step. */
static void **due[MOST_STEPS];
static struct event *events;
static int event_count, step, steps;

static int below(int limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (int)((state >> 33) % limit);
}

static inline __attribute__((always_inline)) void *note(void **block, int site, int bytes, int life)
{
    int death = life < steps - step ? step + life : NEVER;
    if (events)
        events[event_count++] = (struct event){site, bytes, step, death};
    if (death != NEVER) {
        *block = due[death];
        due[death] = block;
    }
    return keep(block);
}

#define DEFINE_SITE(name, site)                                                                    \
    SITE static void name(int bytes, int life)                                                     \
    {                                                                                              \
        note(malloc(bytes), site, bytes, life);                                                    \
    }
DEFINE_SITE(cache, CACHE)
DEFINE_SITE(leak, LEAK)
DEFINE_SITE(ring, RING)
DEFINE_SITE(scratch, SCRATCH)
DEFINE_SITE(session, SESSION)
DEFINE_SITE(phase, PHASE)
DEFINE_SITE(vector, VECTOR)
DEFINE_SITE(busy_paths, BUSY_PATHS)
DEFINE_SITE(quiet_paths, QUIET_PATHS)

/* Reaches a site by one of 2^depth stacks. */
SITE static void descend(int depth, void (*site)(int, int), int bytes, int life)
{
    if (!depth)
        site(bytes, life);
    else if (below(2))
        descend(depth - 1, site, bytes, life);
    else
        keep(NULL), descend(depth - 1, site, bytes, life), keep(NULL);
    keep(NULL);
}

static void work(void)
{
    for (int i = 0; step == 1 && i < 2000; i++)
        cache(4000, i ? NEVER : 1);
    for (int i = 0; i < 3; i++)
        leak(200, below(10) ? NEVER : 1);
    for (int i = 0; i < 10; i++) {
        ring(1000 + below(7000), 25);
        scratch(300, 0);
        scratch(40, 0);
        session(16 << below(9), 1 + below(1 + below(600)));
    }
    for (int i = 0; i < 4; i++)
        descend(9, busy_paths, 500 + below(3000), 1 + below(400));
    descend(8, quiet_paths, 1500, below(4) ? 1 + below(400) : NEVER);
    for (int i = 0; step == steps / 100 * 40 && i < 8192; i++)
        phase(1024, steps / 100);
    if (step == steps / 100 * 60)
        vector(1 << 20, 1);
}

int main(int count, char **words)
{
    steps = atoi(words[1]);
    REQUIRE(steps <= MOST_STEPS);
    if (count > 2)
        events = mmap(NULL, MOST_BLOCKS * sizeof *events, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (step = 1; step < steps; step++) {
        skip_to(step * 10 * SECOND_NS);
        work();
        for (void **block = due[step], **next; block; block = next) {
            next = *block;
            free(block);
        }
    }
    skip_to(steps * 10 * SECOND_NS);
    if (events) {
        ssize_t bytes = event_count * sizeof *events;
        REQUIRE(write(creat(words[2], 0600), events, bytes) == bytes);
    }
    return 0;
}
