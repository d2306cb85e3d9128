/* An HTTP server for GET and HEAD, with its checks and limits. Each connection has a thread and
 * carries one request, so a handler may block. */
#pragma once

#include "analyzer/serve/access.h"

#include <stdint.h>
#include <stdio.h>

enum { HTTP_MOST_PARAMETERS = 16 };

enum http_status {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_SERVER_ERROR = 500,
    HTTP_UNAVAILABLE = 503,
};

struct http_parameter {
    const char *name, *value;
};

/* A request that has passed the checks, and its reply. */
struct http_exchange {
    const char *path;
    struct http_parameter parameters[HTTP_MOST_PARAMETERS];
    size_t parameter_count;
    int socket;

    FILE *body;
    const char *content_type;
    const char *disposition; /* Optional. */
    struct error error;      /* Sent in place of the body, unless the status is HTTP_OK. */
};

typedef enum http_status http_handler(void *context, struct http_exchange *exchange);

/* Sets the exchange's error, and returns the status. */
#define HTTP_FAIL(exchange, status, ...) (error_set(&(exchange)->error, 0, __VA_ARGS__), (status))

/* False if the client hung up or the server is stopping. */
bool http_wait(const struct http_exchange *exchange, uint64_t seconds);

/* For a request that has had to wait its turn. A client that only closed its sending side looks the
 * same, so requests that start at once are answered regardless. */
bool http_has_hung_up(const struct http_exchange *exchange);

struct http_server;

/* Listens on the address of `access`, fills in its port, and uses it until http_stop. */
int http_start(struct access *access, http_handler *handler, void *context,
               struct http_server **server, struct error *error);
/* Ends the connections that have run out of time. To be called a few times a second. */
void http_expire_connections(struct http_server *server);
/* Waits for the handlers that are at work. */
void http_stop(struct http_server *server);
