/* Ways of allocating that leave the path of a small block on a busy thread.
 *
 * usage: habits CALLS aligned|large|short-threads|shared-growth */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 256, CALLS_PER_THREAD = 400, ALIGNMENT = 64 };

static void *volatile slots[SLOTS];

static size_t random_below(size_t limit)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static void replace_a_block(void *block)
{
    size_t slot = random_below(SLOTS);
    free(slots[slot]);
    slots[slot] = block;
}

static void run_thread(void *(*work)(void *), void *argument)
{
    pthread_t id;
    if (pthread_create(&id, NULL, work, argument) || pthread_join(id, NULL))
        abort();
}

/* As numerical libraries and codecs allocate. */
static void allocate_aligned(long calls)
{
    for (long i = 0; i < calls; i += 2) {
        void *block;
        if (posix_memalign(&block, ALIGNMENT, 16 + random_below(256)))
            abort();
        replace_a_block(block);
        replace_a_block(aligned_alloc(ALIGNMENT, ALIGNMENT * (1 + random_below(4))));
    }
}

/* Buffers for input and output. */
static void allocate_large(long calls)
{
    for (long i = 0; i < calls; i++)
        replace_a_block(malloc((32 << 10) + random_below(64 << 10)));
}

static void *serve_request(void *unused)
{
    for (size_t i = 0; i < CALLS_PER_THREAD; i += 2) {
        void *volatile text = malloc(20 + i);
        void *volatile record = malloc(64);
        free(text);
        free(record);
    }
    return unused;
}

static void start_short_threads(long calls)
{
    for (long i = 0; i < calls; i += CALLS_PER_THREAD)
        run_thread(serve_request, NULL);
}

static void *free_block(void *block)
{
    free(block);
    return NULL;
}

/* A heap that only grows, in a thread that has once given a block away. */
static void grow_after_sharing(long calls)
{
    run_thread(free_block, malloc(100));
    for (long i = 0; i < calls; i++)
        slots[0] = malloc(40);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long calls);
    } habits[] = {{"aligned", allocate_aligned},
                  {"large", allocate_large},
                  {"short-threads", start_short_threads},
                  {"shared-growth", grow_after_sharing}};
    for (size_t i = 0; argc == 3 && i < sizeof habits / sizeof *habits; i++) {
        if (strcmp(argv[2], habits[i].name) == 0) {
            habits[i].run(atol(argv[1]));
            return 0;
        }
    }
    return 2;
}
