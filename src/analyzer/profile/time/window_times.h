/* Reads the times of a request for a window. Private to this folder. */
#pragma once

#include "analyzer/profile/time/window.h"

/* In nanoseconds since 1970. */
struct unix_span {
    uint64_t from_ns, to_ns;
};

/* A moment gives the span from the start of the run up to it. */
int window_times_resolve(const struct window_request *request, struct unix_span run,
                         struct unix_span *window, struct error *error);
