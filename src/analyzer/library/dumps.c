/* Periodic dumps, from a thread of their own. */
#include "analyzer/library/call.h"
#include "analyzer/library/export.h"
#include "analyzer/util/output.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_PERIOD_MS (1ULL << 40)

struct dumps {
    pthread_t thread;
    sem_t stop;
    char *path; /* Absolute. */
    uint64_t period_ms;
    struct report_settings settings;
    struct export_plan plan;
    /* Only the dump thread uses these until it has been joined. */
    uint64_t written;
    int first_failure;
    struct error first_error;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct dumps *running; /* Guarded by the lock. */

static void dump(struct dumps *dumps)
{
    struct error error;
    char path[PATH_MAX];
    heaptally_report *report = NULL;
    int result = output_number_path(dumps->path, dumps->written + 1, getpid(), path, &error);
    if (result == 0)
        result = settings_report_snapshot(&dumps->settings, NULL, &report, &error);
    if (result == 0)
        result = export_write(&dumps->plan, report, path, &error);
    heaptally_report_free(report);
    dumps->written += result == 0;
    if (result < 0 && !dumps->first_failure) {
        dumps->first_failure = result;
        dumps->first_error = error;
    }
}

static uint64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static bool is_stopped_before(struct dumps *dumps, uint64_t time_ms)
{
    struct timespec time = {(time_t)(time_ms / 1000), (long)(time_ms % 1000 * 1000000)};
    int result;
    do {
        result = sem_clockwait(&dumps->stop, CLOCK_MONOTONIC, &time);
    } while (result != 0 && errno == EINTR);
    return result == 0;
}

/* If a dump takes longer than the period, the missed dumps are skipped. The thread never ends its
 * untracked section, so its destructors are not recorded either. */
static void *dump_periodically(void *context)
{
    struct dumps *dumps = context;
    heaptally_untracked_begin();
    pthread_setname_np(pthread_self(), "heaptally");
    uint64_t start_ms = now_ms();
    for (bool is_last = false; !is_last; dump(dumps)) {
        uint64_t periods = (now_ms() - start_ms) / dumps->period_ms + 1;
        is_last = is_stopped_before(dumps, start_ms + periods * dumps->period_ms);
    }
    return NULL;
}

/* Also checks that the first dump can be written, so that a wrong path fails now and not in the
 * background. */
static int choose_path(struct dumps *dumps, const char *path, struct error *error)
{
    char *directory = path[0] == '/' ? strdup("") : getcwd(NULL, 0);
    if (!directory)
        return error_set_system(error, errno, "cannot find the directory for %s", path);
    int length = asprintf(&dumps->path, "%s%s%s", directory, *directory ? "/" : "", path);
    free(directory);
    if (length < 0) {
        dumps->path = NULL;
        return error_no_memory(error);
    }
    char first[PATH_MAX];
    struct output output;
    int result = output_number_path(dumps->path, 1, getpid(), first, error);
    if (result == 0 && (result = output_open(&output, first, OUTPUT_SHARED, error)) == 0)
        output_discard(&output);
    return result;
}

static int choose_export(struct dumps *dumps, const heaptally_export *given, struct error *error)
{
    heaptally_export how;
    int result = call_read_struct(&how, sizeof how, given, "heaptally_export", error);
    how.size = sizeof how;
    how.view = how.view ? how.view : "max";
    how.rows = how.rows ? how.rows : HEAPTALLY_ALL_ROWS;
    return result < 0 ? result : export_read(&dumps->plan, &how, dumps->path, error);
}

static int start_thread(struct dumps *dumps, struct error *error)
{
    sigset_t all, old;
    sigfillset(&all);
    sem_init(&dumps->stop, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int code = pthread_create(&dumps->thread, NULL, dump_periodically, dumps);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return code ? error_set_system(error, code, "cannot start the thread for dumps") : 0;
}

static void free_dumps(struct dumps *dumps)
{
    settings_free(&dumps->settings);
    free(dumps->path);
    free(dumps);
}

static void forget_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    running = NULL;
}

static void stop_at_exit(void)
{
    bool was_running = __atomic_load_n(&running, __ATOMIC_RELAXED);
    if (was_running && heaptally_report_dumps_stop() < 0)
        dprintf(STDERR_FILENO, "heaptally: %s\n", heaptally_report_error());
}

static void install_handlers(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
    atexit(stop_at_exit);
}

static int check_start(const char *path, uint64_t period_ms, struct error *error)
{
    if (!path || !path[0] || !period_ms || period_ms > LONGEST_PERIOD_MS)
        return error_set(error, EINVAL, "dumps need a path, and a period of 1 ms to 30 years");
    if (heaptally_get_options(&(heaptally_options){0}) < 0)
        return error_set(error, ENODATA, "no tracker runs; call heaptally_start first");
    return running ? error_set(error, EALREADY, "dumps are running already; stop them first") : 0;
}

/* The caller holds the lock. */
static int start(const char *path, uint64_t period_ms, const heaptally_report_options *options,
                 const heaptally_export *how, struct error *error)
{
    int result = check_start(path, period_ms, error);
    struct dumps *dumps = result < 0 ? NULL : calloc(1, sizeof *dumps);
    if (!dumps)
        return result < 0 ? result : error_no_memory(error);
    dumps->period_ms = period_ms;
    if ((result = settings_read(&dumps->settings, options, error)) ||
        (result = choose_path(dumps, path, error)) || (result = choose_export(dumps, how, error)) ||
        (result = start_thread(dumps, error)))
        free_dumps(dumps);
    else
        __atomic_store_n(&running, dumps, __ATOMIC_RELAXED);
    return result;
}

/* The caller holds the lock. */
static int stop(struct error *error)
{
    struct dumps *dumps = __atomic_exchange_n(&running, NULL, __ATOMIC_RELAXED);
    if (!dumps)
        return error_set(error, ENOENT, "no dumps are running");
    sem_post(&dumps->stop);
    pthread_join(dumps->thread, NULL);
    int result = dumps->first_failure;
    *error = dumps->first_error;
    free_dumps(dumps);
    return result;
}

int heaptally_report_dumps_start(const char *path, uint64_t period_ms,
                                 const heaptally_report_options *options,
                                 const heaptally_export *how)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct library_call call;
    call_begin(&call);
    pthread_once(&once, install_handlers);
    pthread_mutex_lock(&lock);
    int result = start(path, period_ms, options, how, &call.error);
    pthread_mutex_unlock(&lock);
    return call_end(&call, result);
}

int heaptally_report_dumps_stop(void)
{
    struct library_call call;
    call_begin(&call);
    pthread_mutex_lock(&lock);
    int result = stop(&call.error);
    pthread_mutex_unlock(&lock);
    return call_end(&call, result);
}
