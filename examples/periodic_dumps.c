/* Traces every allocation, and dumps each stack's figures to memory-log1.json, memory-log2.json,
 * ...
 *
 *     cc -g periodic_dumps.c $(pkg-config --cflags --libs heaptally-report) */
#include <heaptally-report.h>

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

static void *traced_realloc(void *block, size_t bytes)
{
    heaptally_move move;
    heaptally_on_realloc_begin(block, &move);
    void *moved = realloc(block, bytes);
    heaptally_on_realloc_end(&move, moved, bytes);
    return moved;
}

static void traced_free(void *block)
{
    heaptally_on_free(block);
    free(block);
}

static void *open_bucket(void)
{
    return traced_realloc(NULL, 1000);
}

/* The growth is charged to open_bucket, where the block began. */
static void *fill_bucket(void *bucket)
{
    return traced_realloc(bucket, 64000);
}

static void *load_index(void)
{
    return traced_realloc(NULL, 5000);
}

int main(void)
{
    int result = heaptally_start(&(heaptally_options){.size = sizeof(heaptally_options),
                                                      .mode = HEAPTALLY_MODE_EXACT,
                                                      .realloc = HEAPTALLY_REALLOC_ORIGIN,
                                                      .skip_frames = 1});
    if (result < 0 && result != -EALREADY)
        return 1;
    if (heaptally_report_dumps_start("memory-log%n.json", 50, NULL, NULL) < 0) {
        fprintf(stderr, "%s\n", heaptally_report_error());
        return 1;
    }

    void *buckets[10];
    for (int i = 0; i < 10; i++)
        buckets[i] = fill_bucket(open_bucket());
    while (access("memory-log2.json", F_OK) != 0)
        usleep(10000);
    for (int i = 0; i < 10; i++)
        traced_free(buckets[i]);

    /* A failed allocation and an unknown block change nothing. */
    traced_free(traced_realloc(NULL, (size_t)1 << 60));
    traced_free(malloc(10));

    /* Only the last dump, which exit writes, is sure to have this. */
    return load_index() ? 0 : 1;
}
