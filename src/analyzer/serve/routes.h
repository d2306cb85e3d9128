/* The serve folder is the HTTP server behind `heaptally serve`: it watches profiles, and offers
 * them as metrics, pages and pprof files. It may use the rest of the analyzer, except attach.
 *
 * This header maps URLs to replies. A request's path is only compared with a table, and never
 * opened. */
#pragma once

#include "analyzer/serve/fleet.h"
#include "analyzer/serve/http.h"

#include <semaphore.h>

struct routes {
    struct fleet *fleet;
    /* Whole profiles take much memory, so these limit how many requests hold one at a time. */
    sem_t free_renderers, free_waiters;
};

void routes_init(struct routes *routes, struct fleet *fleet);

/* Its context is a struct routes. */
http_handler routes_handle;
