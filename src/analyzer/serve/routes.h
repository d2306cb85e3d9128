/* What each URL gives. A request's path is only ever compared with this table's, and never opened.
 */
#pragma once

#include "analyzer/serve/fleet.h"
#include "analyzer/serve/http.h"

#include <semaphore.h>

struct routes {
    struct fleet *fleet;
    /* Whole profiles take much memory, so only so many requests hold some at a time. */
    sem_t free_renderers, free_waiters;
};

void routes_init(struct routes *routes, struct fleet *fleet);

/* Its context is a struct routes. */
http_handler routes_handle;
