/* Resident memory of every kind, in known amounts. argv[1] names a file of 24 MiB to map. */
#include "testing.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define MIB(count) ((size_t)(count) << 20)

enum { PIECE_BYTES = 1024, PIECES = MIB(48) / PIECE_BYTES, THREADS = 4 };

static sem_t is_deep;

static char read_all(const volatile char *bytes, size_t count)
{
    char sum = 0;
    for (size_t i = 0; i < count; i += 4096)
        sum += bytes[i];
    return sum;
}

/* 32 MiB, in blocks to which glibc gives mappings of their own. */
static SITE void touched(void)
{
    for (int i = 0; i < 128; i++)
        keep(memset(malloc(256 << 10), 1, 256 << 10));
}

/* 8 MiB of 256. */
static SITE void barely_touched(void)
{
    keep(memset(malloc(MIB(256)), 1, MIB(8)));
}

/* 12 MiB stay of 48, and every page keeps a piece. */
static SITE void *fragmented(void *unused)
{
    void **pieces = calloc(PIECES, sizeof *pieces);
    for (int i = 0; i < PIECES; i++)
        pieces[i] = memset(malloc(PIECE_BYTES), 1, PIECE_BYTES);
    for (int i = 0; i < PIECES; i++)
        free(i % 4 ? pieces[i] : NULL);
    free(pieces);
    return unused;
}

/* 20 MiB of 64 are written. Another 16 are only read, and so stay the kernel's page of zeros. */
static SITE void map_own(void)
{
    char *start = mmap(NULL, MIB(64), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED && read_all(start, MIB(16)) == 0);
    memset(start + MIB(16), 1, MIB(20));
}

static void map_file(const char *path)
{
    char *start = mmap(NULL, MIB(24), PROT_READ, MAP_SHARED, open(path, O_RDONLY), 0);
    REQUIRE(start != MAP_FAILED);
    read_all(start, MIB(24));
}

/* 16 MiB in all. */
static void *go_deep(void *unused)
{
    char area[MIB(4)];
    keep(memset(area, 1, sizeof area));
    sem_post(&is_deep);
    for (;;)
        pause();
    return unused;
}

int main(int count, char **arguments)
{
    REQUIRE(count == 2);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB(8));
    sem_init(&is_deep, 0, 0);
    for (int i = 0; i < THREADS; i++) {
        REQUIRE(pthread_create(&thread, &attributes, go_deep, NULL) == 0);
        sem_wait(&is_deep);
    }
    /* The kernel merges these into one mapping. */
    touched();
    map_own();
    barely_touched();
    map_file(arguments[1]);
    REQUIRE(pthread_create(&thread, NULL, fragmented, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);
    checkpoint();

    if (fork() == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
        touched();
        dprintf(1, "%d\n", getpid());
        checkpoint();
        return 0;
    }
    wait(NULL);
    return 0;
}
