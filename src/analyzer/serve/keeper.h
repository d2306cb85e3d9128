/* The keeper does the work of `serve --keep-files`, on a thread of its own: it finishes the
 * profiles of ended processes in the watched directories, and deletes the least telling beyond a
 * size. */
#pragma once

#include "analyzer/serve/fleet.h"

#include <semaphore.h>

struct keeper {
    struct fleet *fleet;
    uint64_t most_bytes;
    pthread_t thread;
    sem_t stop;
};

/* After success, keeper_stop must come before the fleet is freed. */
int keeper_start(struct keeper *keeper, struct fleet *fleet, uint64_t most_bytes,
                 struct error *error);
void keeper_stop(struct keeper *keeper);
