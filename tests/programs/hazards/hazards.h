/* What the programs of this folder share. */
#pragma once

#include "testing.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Defines a function that allocates one block and returns it. */
#define DEFINE_SITE(name, bytes)                                                                   \
    static SITE void *name(void)                                                                   \
    {                                                                                              \
        return keep(malloc(bytes));                                                                \
    }

/* A size that the compiler cannot reason or warn about. */
static inline size_t opaque(size_t bytes)
{
    return (size_t)keep((void *)bytes);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread)
{
    void *result;
    REQUIRE(pthread_join(thread, &result) == 0);
    return result;
}

/* Runs a function on several threads at once. Each gets its index. */
static inline void run_threads(size_t count, void *(*function)(void *))
{
    pthread_t threads[64];
    REQUIRE(count <= COUNT_OF(threads));
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(function, (void *)i);
    for (size_t i = 0; i < count; i++)
        join(threads[i]);
}

static inline void require_success(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (status != 0)
        dprintf(2, "a child ended with status %#x\n", status);
    REQUIRE(status == 0);
}

static inline bool is_aligned(const void *block, size_t alignment)
{
    return block && (uintptr_t)block % alignment == 0;
}

static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(*state >> 33);
}

/* In main: runs the function if the first argument is its name. */
#define OFFER_SCENARIO(function)                                                                   \
    if (argc > 1 && strcmp(argv[1], #function) == 0)                                               \
    return function(), 0
