/* Threads allocate blocks in batches, and each batch is freed by its own thread or by another.
 *
 * usage: handoff PAIRS_IN_ALL THREADS own|other
 * With "other", half the threads only allocate and half only free. */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 1024, QUEUED_BATCHES = 8, MAX_THREADS = 256 };

static struct queue {
    sem_t filled, emptied;
    void *batches[QUEUED_BATCHES][BATCH];
} queues[MAX_THREADS];
static long batch_count;

static __attribute__((noinline)) void fill(struct queue *queue, long number)
{
    uint64_t random = (uint64_t)number;
    sem_wait(&queue->emptied);
    for (int i = 0; i < BATCH; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        char *block = malloc(16 + (random >> 56));
        *block = 1;
        queue->batches[number % QUEUED_BATCHES][i] = block;
    }
    sem_post(&queue->filled);
}

static __attribute__((noinline)) void empty(struct queue *queue, long number)
{
    sem_wait(&queue->filled);
    for (int i = 0; i < BATCH; i++)
        free(queue->batches[number % QUEUED_BATCHES][i]);
    sem_post(&queue->emptied);
}

static void *produce(void *queue)
{
    for (long number = 0; number < batch_count; number++)
        fill(queue, number);
    return NULL;
}

static void *consume(void *queue)
{
    for (long number = 0; number < batch_count; number++)
        empty(queue, number);
    return NULL;
}

/* Keeps as many blocks live as a producer with a full queue. */
static void *do_both(void *queue)
{
    for (long number = 0; number < batch_count + QUEUED_BATCHES; number++) {
        if (number >= QUEUED_BATCHES)
            empty(queue, number - QUEUED_BATCHES);
        if (number < batch_count)
            fill(queue, number);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int threads = argc == 4 ? atoi(argv[2]) : 0;
    bool hands_off = argc == 4 && strcmp(argv[3], "other") == 0;
    int producers = hands_off ? threads / 2 : threads;
    if (producers < 1 || threads > MAX_THREADS || (hands_off && threads % 2))
        return 2;
    batch_count = atol(argv[1]) / BATCH / producers;
    pthread_t ids[MAX_THREADS];
    for (int i = 0; i < threads; i++) {
        if (i < producers) {
            sem_init(&queues[i].filled, 0, 0);
            sem_init(&queues[i].emptied, 0, QUEUED_BATCHES);
        }
        void *(*work)(void *) = !hands_off ? do_both : i < producers ? produce : consume;
        if (pthread_create(&ids[i], NULL, work, &queues[i % producers]))
            abort();
    }
    for (int i = 0; i < threads; i++)
        pthread_join(ids[i], NULL);
    return 0;
}
