/* Things that come and go. Prints the resident bytes at the end.
 *
 * usage: turnover threads COUNT      Short threads, each of which leaves 16 bytes.
 *        turnover shrink COUNT       Blocks of 24 bytes that are all freed again.
 *        turnover keep|close COUNT   The libraries ./0.so, ./1.so and so on, one allocation each.
 * Built with -shared, this file is such a library. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *volatile latest_block;

void *leave_block(void *unused)
{
    (void)unused;
    return latest_block = malloc(16);
}

static void run_threads(long count)
{
    for (pthread_t thread; count > 0; count--) {
        if (pthread_create(&thread, NULL, leave_block, NULL) != 0)
            abort();
        pthread_join(thread, NULL);
    }
}

static void shrink(long count)
{
    void **head = NULL;
    for (; count > 0; count--) {
        void **block = latest_block = malloc(24);
        *block = head;
        head = block;
    }
    for (void **next; head; head = next) {
        next = *head;
        free(head);
    }
    malloc_trim(0);
}

static void load(long count, int closes)
{
    for (long i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "./%ld.so", i);
        void *library = dlopen(name, RTLD_NOW);
        if (!library)
            abort();
        ((void *(*)(void *))dlsym(library, "leave_block"))(NULL);
        if (closes)
            dlclose(library);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = atol(argv[2]);
    if (strcmp(argv[1], "threads") == 0)
        run_threads(count);
    else if (strcmp(argv[1], "shrink") == 0)
        shrink(count);
    else
        load(count, strcmp(argv[1], "close") == 0);

    char line[128];
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || !fgets(line, sizeof line, statm))
        return 1;
    printf("%ld\n", atol(strchr(line, ' ')) * sysconf(_SC_PAGESIZE));
}
