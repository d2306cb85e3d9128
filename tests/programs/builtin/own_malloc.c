/* A program's own malloc, to be linked with known.c. Its memory comes from mmap, or with
 * -DON_LIBC from libc's malloc. Its calloc and realloc call its malloc and free. */
#include "testing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { HEADER_BYTES = 64 };

struct header {
    struct header *next;
    size_t order;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct header *free_lists[64];

static struct header *fetch(size_t bytes)
{
#ifdef ON_LIBC
    return ((void *(*)(size_t, size_t))dlsym(RTLD_NEXT, "memalign"))(HEADER_BYTES, bytes);
#else
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
}

void *malloc(size_t bytes)
{
    size_t order = 64 - (size_t)__builtin_clzl(bytes + HEADER_BYTES);
    pthread_mutex_lock(&lock);
    struct header *header = free_lists[order];
    if (header)
        free_lists[order] = header->next;
    pthread_mutex_unlock(&lock);
    header = header ? header : fetch(1UL << order);
    header->order = order;
    return (char *)header + HEADER_BYTES;
}

static struct header *header_of(void *block)
{
    return (struct header *)((uintptr_t)keep(block) - HEADER_BYTES);
}

void free(void *block)
{
    if (!block)
        return;
    struct header *header = header_of(block);
    pthread_mutex_lock(&lock);
    header->next = free_lists[header->order];
    free_lists[header->order] = header;
    pthread_mutex_unlock(&lock);
}

void *calloc(size_t count, size_t bytes)
{
    return memset(keep(malloc(count * bytes)), 0, count * bytes);
}

void *realloc(void *old, size_t bytes)
{
    size_t old_bytes = old ? (1UL << header_of(old)->order) - HEADER_BYTES : 0;
    void *block = keep(malloc(bytes));
    if (old)
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
    free(old);
    return block;
}

int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    REQUIRE(alignment <= HEADER_BYTES);
    *block = malloc(bytes);
    return 0;
}
