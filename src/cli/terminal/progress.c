#include "cli/terminal/progress.h"

#include "analyzer/report/common/escape.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A thread draws the line, so that the work needs no callbacks. */
static struct {
    bool running;
    pthread_t thread;
    sem_t ended;
    /* stderr's lock guards these two. */
    char text[256];
    bool drawn;
} progress;

static bool can_draw(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && terminal && *terminal && strcmp(terminal, "dumb") != 0;
}

static bool is_in_foreground(void)
{
    return tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void draw(unsigned seconds)
{
    flockfile(stderr);
    /* Wrapping is off meanwhile: a line that wrapped could not be erased. */
    fprintf(stderr, "\r\033[K\033[?7lheaptally: %s (%u s)\033[?7h", progress.text, seconds);
    progress.drawn = true;
    funlockfile(stderr);
}

static void *draw_each_second(void *unused)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    for (unsigned seconds = 1;; seconds++) {
        deadline.tv_sec++;
        if (sem_clockwait(&progress.ended, CLOCK_MONOTONIC, &deadline) == 0)
            return unused;
        if (is_in_foreground())
            draw(seconds);
    }
}

static void start_thread(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&progress.ended, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    progress.running = pthread_create(&progress.thread, NULL, draw_each_second, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void set_text(const char *format, va_list values)
{
    char message[sizeof progress.text];
    vsnprintf(message, sizeof message, format, values);
    flockfile(stderr);
    struct text text = TEXT_IN(progress.text);
    escape_add_terminal(&text, message);
    funlockfile(stderr);
}

void progress_show(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    set_text(format, values);
    va_end(values);
    if (!progress.running && can_draw())
        start_thread();
}

void progress_update(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    set_text(format, values);
    va_end(values);
}

void progress_erase(void)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    progress.drawn = false;
}

void progress_end(void)
{
    if (!progress.running)
        return;
    sem_post(&progress.ended);
    pthread_join(progress.thread, NULL);
    sem_destroy(&progress.ended);
    progress.running = false;
    progress_erase();
}
