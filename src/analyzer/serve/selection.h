/* Which processes a request for a profile means, and reading them. */
#pragma once

#include "analyzer/profile/time/window.h"
#include "analyzer/serve/fleet.h"
#include "analyzer/serve/http.h"

/* A process must match every field that is set. The running matches are selected, or the latest one
 * if none is running. */
struct selection {
    const char *process; /* A member's ID. */
    const char *program;
    uint64_t pid;
    uint64_t seconds; /* Not 0: a difference over this time, which takes a single process. */
    struct window_request window;
};

struct readings {
    ARRAY(struct profile *) profiles;
    char last_id[MEMBER_ID_BYTES];
};

enum http_status selection_parse(struct selection *selection, struct http_exchange *exchange);

/* Adds the present state of the processes to the readings. It takes the fleet's mutex. */
enum http_status selection_read(const struct selection *selection, struct fleet *fleet,
                                struct readings *readings, struct http_exchange *exchange);

void readings_free(struct readings *readings);
