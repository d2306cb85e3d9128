/* Usage for each thread, a warning at each step of a thread's growth, and blame past a library.
 *
 *     cc -g -D_GNU_SOURCE thread_usage.c \
 *         $(pkg-config --cflags --libs heaptally-malloc heaptally-report)
 *     HEAPTALLY_WARN_EVERY=4MB HEAPTALLY_ALWAYS_ABOVE=1MB ./a.out */
#include <heaptally-report.h>

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *chunks[10];
static pid_t worker_tid;
static heaptally_usage before_reset = {.size = sizeof before_reset};

/* Stands for a library whose frames say nothing about who wanted the memory. */
static void *storage_reserve(size_t bytes)
{
    return aligned_alloc(64, bytes);
}

static void *ingest(void *unused)
{
    pthread_setname_np(pthread_self(), "ingest");
    worker_tid = gettid();
    for (int i = 0; i < 10; i++)
        chunks[i] = storage_reserve(1000000);
    for (int i = 0; i < 4; i++)
        free(chunks[i]);
    heaptally_thread_usage(0, &before_reset);
    heaptally_thread_reset_peak();
    return unused;
}

static int print_blame(const heaptally_snapshot *snapshot)
{
    heaptally_report_options options = {.size = sizeof options,
                                        .ignore = (const char *[]){"storage_*", NULL}};
    heaptally_report *report;
    int result = heaptally_report_from_snapshot(snapshot, &options, &report);
    if (result == 0)
        result = heaptally_report_print(report, &(heaptally_export){.view = "live"}, stdout);
    heaptally_report_free(report);
    return result;
}

int main(void)
{
    pthread_t worker;
    if (pthread_create(&worker, NULL, ingest, NULL) != 0 || pthread_join(worker, NULL) != 0)
        return 1;
    free(chunks[4]); /* Lowers the worker's usage, not this thread's. */

    heaptally_usage usage = {.size = sizeof usage};
    heaptally_snapshot *snapshot;
    if (heaptally_thread_usage(worker_tid, &usage) < 0 ||
        heaptally_snapshot_take(NULL, &snapshot) < 0)
        return 1;
    printf("ingest: %ju bytes in %ju blocks; peak %ju, and %ju since the reset\n",
           (uintmax_t)usage.live_bytes, (uintmax_t)usage.live_blocks,
           (uintmax_t)before_reset.peak_bytes, (uintmax_t)usage.peak_bytes);
    fflush(stdout);
    heaptally_snapshot_print(snapshot, HEAPTALLY_TABLE_THREADS, 0, STDOUT_FILENO);
    int result = print_blame(snapshot);
    heaptally_snapshot_free(snapshot);
    return result < 0;
}
