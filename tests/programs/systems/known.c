/* Has the same known answers with every libc, linked dynamically or statically. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline))

static void *volatile kept;

static SITE void spike(void)
{
    kept = malloc(10000000);
    free(kept);
}

static SITE void leak(void)
{
    for (int i = 0; i < 3; i++)
        kept = malloc(1000);
}

static SITE void every_function(void)
{
    void *aligned = NULL;
    kept = calloc(1, 1);
    kept = realloc(malloc(100), 20);
    kept = aligned_alloc(64, 320);
    kept = memalign(64, 4000);
    kept = posix_memalign(&aligned, 64, 50000) == 0 ? aligned : NULL;
    kept = valloc(600000);
}

static SITE void through_strdup(const char *text)
{
    kept = strdup(text);
}

static SITE void through_asprintf(void)
{
    char *text = NULL;
    kept = asprintf(&text, "%499d", 1) > 0 ? text : NULL;
}

static SITE void through_getline(void)
{
    char *line = NULL;
    size_t capacity = 0;
    FILE *file = fopen("/proc/self/stat", "r");
    kept = file && getline(&line, &capacity, file) > 0 ? line : NULL;
    if (file)
        fclose(file);
}

static SITE int in_callback(const void *left, const void *right)
{
    kept = malloc(70);
    return *(const int *)left - *(const int *)right;
}

static SITE void through_qsort(void)
{
    int pair[] = {2, 1};
    qsort(pair, 2, sizeof *pair, in_callback);
    __asm__ volatile(""); /* Keeps the call from becoming a jump. */
}

static SITE void in_handler(int number)
{
    kept = malloc(80 + (size_t)(number - SIGUSR1));
}

static SITE void *in_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "helper");
    kept = malloc(9000);
    return unused;
}

static SITE void in_child(void)
{
    kept = malloc(600);
}

int main(int count, char **words)
{
    (void)words;
    spike();
    leak();
    every_function();
    through_strdup(count > 9 ? "" : "eleven long");
    through_asprintf();
    through_getline();
    through_qsort();
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    pthread_t thread;
    if (pthread_create(&thread, NULL, in_thread, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(NULL);
    puts("ran");
    return 3;
}
