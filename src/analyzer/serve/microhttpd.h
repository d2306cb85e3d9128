/* libmicrohttpd, loaded when a server starts. It brings GnuTLS and six more libraries, and linking
 * them would more than double the time that every other command takes to start. */
#pragma once

#include "analyzer/util/error.h"

#include <microhttpd.h>

#define MICROHTTPD_FUNCTIONS(X)                                                                    \
    X(start_daemon)                                                                                \
    X(stop_daemon)                                                                                 \
    X(get_connection_info)                                                                         \
    X(get_connection_values_n)                                                                     \
    X(lookup_connection_value)                                                                     \
    X(create_response_from_buffer)                                                                 \
    X(add_response_header)                                                                         \
    X(queue_response)                                                                              \
    X(destroy_response)

struct microhttpd {
#define MICROHTTPD_FIELD(name) __typeof__(MHD_##name) *(name);
    MICROHTTPD_FUNCTIONS(MICROHTTPD_FIELD)
};

/* The library stays loaded for good. */
int microhttpd_load(struct microhttpd *functions, struct error *error);
