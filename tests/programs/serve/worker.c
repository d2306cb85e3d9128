/* A process to serve. It holds 8 MiB in fill_cache and prints its PID. Then it obeys lines of
 * input, and prints "ready" after each:
 *   leak BYTES      hold one more block in leak_entry
 *   hold N BYTES    hold one more block at site N, from 0 to 3: hold_0 and so on
 *   thread NAME     a new thread of this name holds 500 bytes in greet, and stays
 *   exec            start anew in the same process, which prints its PID in place of "ready"
 *   touch BYTES     make so much memory resident, outside the heap */
#include "testing.h"

#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>

#define HOLDER(name)                                                                               \
    SITE static void name(size_t bytes)                                                            \
    {                                                                                              \
        keep(malloc(bytes));                                                                       \
    }

HOLDER(fill_cache)
HOLDER(leak_entry)
HOLDER(hold_0)
HOLDER(hold_1)
HOLDER(hold_2)
HOLDER(hold_3)

static sem_t has_greeted;

SITE static void *greet(void *name)
{
    REQUIRE(pthread_setname_np(pthread_self(), name) == 0);
    keep(malloc(500));
    sem_post(&has_greeted);
    pause();
    return NULL;
}

static void obey(char *word, char *rest, char **command)
{
    static void (*const holders[])(size_t) = {hold_0, hold_1, hold_2, hold_3};
    pthread_t thread;
    char *after;
    size_t number = strtoul(rest, &after, 10);
    if (strcmp(word, "leak") == 0) {
        leak_entry(number);
    } else if (strcmp(word, "hold") == 0) {
        holders[number % 4](strtoul(after, NULL, 10));
    } else if (strcmp(word, "thread") == 0) {
        REQUIRE(pthread_create(&thread, NULL, greet, rest) == 0 && sem_wait(&has_greeted) == 0);
    } else if (strcmp(word, "touch") == 0) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
        REQUIRE(mmap(NULL, number, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED);
    } else {
        REQUIRE(strcmp(word, "exec") == 0 && execv(command[0], command) == 0);
    }
}

int main(int count, char **command)
{
    static char input[256], output[256];
    setvbuf(stdin, input, _IOLBF, sizeof input);
    setvbuf(stdout, output, _IOLBF, sizeof output);
    sem_init(&has_greeted, 0, 0);
    fill_cache(8 << 20);
    printf("%d\n", getpid());
    for (char line[256]; count && fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line, *word = strsep(&rest, " ");
        obey(word, rest ? rest : "", command);
        puts("ready");
    }
    return 0;
}
