/* What the programs for --find-lost share. A site whose name starts with "lose" leaks all of its
 * blocks, and one that starts with "hold" none. */
#pragma once

#include "testing.h"

#include <pthread.h>
#include <stdint.h>
#include <string.h>

struct node {
    struct node *next;
    void *payload;
    long number;
};

/* Zeroed, so that no pointer of an earlier block is left in it. */
#define NEW(bytes) keep(calloc(1, bytes))

static inline pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void finish(pthread_t thread)
{
    REQUIRE(pthread_join(thread, NULL) == 0);
}

/* Overwrites what returned calls have left on the stack, where later frames would keep it. */
static SITE __attribute__((unused)) void scrub_stack(void)
{
    char area[16384];
    explicit_bzero(area, sizeof area);
}
