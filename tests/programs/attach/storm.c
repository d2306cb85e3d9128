/* Allocates, forks, starts threads and opens a library on several threads, until stdin ends. Each
 * line of stdin is answered once every thread has made progress. The first thread does the same
 * work and never waits, so a busy thread has to be borrowed. */
#include "testing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>

enum { SLOTS = 256, WORKERS = 6 };

static _Atomic(unsigned char *) slots[SLOTS];
static atomic_ulong progress[WORKERS];
static const char *library_path;

/* Blocks pass between threads, and each is checked before it goes. */
SITE static void churn(unsigned *seed)
{
    size_t bytes = 2 + rand_r(seed) % 250;
    unsigned char *block = bytes % 2 ? malloc(bytes) : realloc(calloc(1, 8), bytes);
    REQUIRE(block);
    memset(block, (int)bytes, bytes);
    block = atomic_exchange(&slots[rand_r(seed) % SLOTS], block);
    REQUIRE(!block || block[block[0] - 1] == block[0]);
    free(block);
}

static void *churn_a_while(void *seed)
{
    for (int i = 0; i < 100; i++)
        churn(seed);
    return NULL;
}

static void start_a_thread(unsigned *seed)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, churn_a_while, seed) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
}

static void fork_a_child(unsigned *seed)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        churn_a_while(seed);
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void use_the_library(unsigned *seed)
{
    void *library = dlopen(library_path, rand_r(seed) % 2 ? RTLD_LAZY : RTLD_NOW);
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "plugin_churn"))();
    REQUIRE(dlclose(library) == 0);
}

static void *work(void *argument)
{
    static void (*const jobs[WORKERS])(unsigned *) = {
        churn, churn, start_a_thread, fork_a_child, use_the_library, use_the_library};
    size_t index = (size_t)argument;
    for (unsigned seed = index;; progress[index]++)
        jobs[index](&seed);
    return NULL;
}

static bool have_all_moved(const unsigned long *before)
{
    for (size_t i = 1; i < WORKERS; i++) {
        if (progress[i] < before[i] + 2)
            return false;
    }
    return true;
}

int main(int count, char **arguments)
{
    REQUIRE(count == 2);
    library_path = arguments[1];
    pthread_t thread;
    for (size_t i = 1; i < WORKERS; i++)
        REQUIRE(pthread_create(&thread, NULL, work, (void *)i) == 0);
    fcntl(0, F_SETFL, O_NONBLOCK);
    unsigned seed = 0;
    for (char byte;;) {
        unsigned long before[WORKERS];
        for (size_t i = 0; i < WORKERS; i++)
            before[i] = progress[i];
        while (!have_all_moved(before))
            churn(&seed);
        REQUIRE(write(1, "ready\n", 6) == 6);
        for (ssize_t length; (length = read(0, &byte, 1)) != 1; churn_a_while(&seed)) {
            if (length == 0)
                _exit(0);
        }
    }
}
