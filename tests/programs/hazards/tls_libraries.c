/* Opens each of its arguments, while threads allocate and use the new thread-local data. */
#include "hazards.h"

#include <dlfcn.h>

enum { THREADS = 4 };

static pthread_barrier_t step;
static void *(*plugins[1000])(void);
static int plugin_count;

DEFINE_SITE(churn, 64)

static void *use_plugins(void *unused)
{
    (void)unused;
    for (int i = 0; i < plugin_count; i++) {
        for (int j = 0; j < 100; j++)
            free(churn());
        pthread_barrier_wait(&step);
        plugins[i]();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    plugin_count = argc - 1;
    pthread_barrier_init(&step, NULL, THREADS + 1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(use_plugins, NULL);
    for (int i = 0; i < plugin_count; i++) {
        void *library = dlopen(argv[i + 1], RTLD_NOW);
        REQUIRE(library);
        plugins[i] = dlsym(library, "plugin_allocate");
        pthread_barrier_wait(&step);
    }
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
}
