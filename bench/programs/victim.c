/* What the soak kills and attaches to.
 *
 *   victim COUNTER     keeps BLOCKS blocks, and counts them in a file that outlasts a kill
 *   victim             allocates on three threads until its input ends, and checks every block */
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BLOCKS = 4000, BLOCK_BYTES = 100, THREADS = 3, SLOTS = 64, PAUSE_US = 2000 };

static void *volatile kept;
static bool is_over;

/* Each path gives another stack, so that the profile's tables keep growing. */
// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) static void allocate_below(unsigned path)
{
    if (path <= 1) {
        kept = malloc(BLOCK_BYTES);
    } else if (path & 1) {
        allocate_below(path >> 1);
        __asm__ volatile("nop");
    } else {
        allocate_below(path >> 1);
        __asm__ volatile("nop; nop");
    }
}

static int count_blocks(const char *path)
{
    volatile uint64_t *words =
        mmap(NULL, 2 * sizeof *words, PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    if (words == MAP_FAILED)
        return 1;
    words[0] = (uint64_t)getpid();
    for (unsigned i = 1; i <= BLOCKS; i++) {
        allocate_below(i);
        words[1] = i;
    }
    return 0;
}

static void *churn(void *unused)
{
    unsigned char *blocks[SLOTS] = {0};
    unsigned seed = (unsigned)gettid();
    while (!__atomic_load_n(&is_over, __ATOMIC_RELAXED)) {
        for (unsigned slot = 0; slot < SLOTS; slot++) {
            if (blocks[slot] && blocks[slot][BLOCK_BYTES - 1] != slot)
                abort();
            free(blocks[slot]);
            blocks[slot] =
                memset(malloc(BLOCK_BYTES + rand_r(&seed) % 1000), (int)slot, BLOCK_BYTES);
        }
        if (usleep(PAUSE_US) != 0)
            abort();
    }
    for (unsigned slot = 0; slot < SLOTS; slot++)
        free(blocks[slot]);
    return unused;
}

int main(int count, char **arguments)
{
    if (count > 1)
        return count_blocks(arguments[1]);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    char byte;
    ssize_t result = read(STDIN_FILENO, &byte, 1);
    __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return result != 0;
}
