#include "analyzer/serve/http.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/util/clock.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 128,
    CONNECTION_MEMORY_BYTES = 32 << 10, /* Bounds the request line and the headers. */
    REQUEST_SECONDS = 10,
    REPLY_SECONDS = 60,
};

/* The library's own timeout starts anew with every byte, so it would never end a slow client. */
struct deadline {
    int socket;
    uint64_t due_ms; /* 0: the entry is free. */
};

struct http_server {
    struct MHD_Daemon *daemon;
    const struct access *access;
    http_handler *handler;
    void *context;
    pthread_mutex_t mutex; /* For the deadlines. */
    struct deadline deadlines[MOST_CONNECTIONS];
};

#define NEVER_MS UINT64_MAX

static uint64_t in_seconds_ms(uint64_t seconds)
{
    return clock_ns(CLOCK_MONOTONIC) / 1000000 + seconds * 1000;
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void set_deadline(struct http_server *server, int socket, uint64_t due_ms)
{
    pthread_mutex_lock(&server->mutex);
    struct deadline *found = NULL;
    for (struct deadline *each = server->deadlines; each < server->deadlines + MOST_CONNECTIONS;
         each++) {
        if (each->due_ms ? each->socket == socket : !found)
            found = each;
    }
    if (found)
        *found = (struct deadline){socket, due_ms};
    pthread_mutex_unlock(&server->mutex);
}

/* The library closes a socket only after it has reported the connection's end. */
static void on_connection(void *server, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    (void)state;
    set_deadline(server, socket_of(connection),
                 event == MHD_CONNECTION_NOTIFY_STARTED ? in_seconds_ms(REQUEST_SECONDS) : 0);
}

void http_expire_connections(struct http_server *server)
{
    uint64_t now_ms = in_seconds_ms(0);
    pthread_mutex_lock(&server->mutex);
    for (size_t i = 0; i < MOST_CONNECTIONS; i++) {
        if (server->deadlines[i].due_ms && server->deadlines[i].due_ms <= now_ms)
            shutdown(server->deadlines[i].socket, SHUT_RDWR);
    }
    pthread_mutex_unlock(&server->mutex);
}

/* Stopping the server shuts its sockets down, so that ends the wait too. */
bool http_wait(const struct http_exchange *exchange, uint64_t seconds)
{
    struct pollfd client = {.fd = exchange->socket, .events = POLLRDHUP};
    return poll(&client, 1, (int)seconds * 1000) == 0;
}

bool http_has_hung_up(const struct http_exchange *exchange)
{
    return !http_wait(exchange, 0);
}

/* If there are too many parameters, or one contains a NUL, this sets the count above the limit. */
static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     size_t name_bytes, const char *value, size_t value_bytes)
{
    (void)kind;
    struct http_exchange *exchange = context;
    struct http_parameter parameter = {name, value ? value : ""};
    if (exchange->parameter_count == HTTP_MOST_PARAMETERS || strlen(name) != name_bytes ||
        strlen(parameter.value) != value_bytes) {
        exchange->parameter_count = HTTP_MOST_PARAMETERS + 1;
        return MHD_NO;
    }
    if (name_bytes)
        exchange->parameters[exchange->parameter_count++] = parameter;
    return MHD_YES;
}

static enum http_status admit(const struct http_server *server, struct MHD_Connection *connection,
                              const char *method, struct http_exchange *exchange)
{
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    const char *authorization =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
    if (!access_allows_host(server->access, host))
        return HTTP_FAIL(exchange, HTTP_FORBIDDEN,
                         "this server listens on loopback, so the Host header must name localhost "
                         "or a loopback address");
    if (!access_allows_authorization(server->access, authorization))
        return HTTP_FAIL(exchange, HTTP_UNAUTHORIZED,
                         "send the server's token in the header 'Authorization: Bearer TOKEN'");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return HTTP_FAIL(exchange, HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_parameter, exchange);
    if (exchange->parameter_count > HTTP_MOST_PARAMETERS)
        return HTTP_FAIL(exchange, HTTP_BAD_REQUEST, "the query has too many parameters, or a NUL");
    return HTTP_OK;
}

static bool add_headers(struct MHD_Response *response, enum http_status status,
                        const struct http_exchange *exchange)
{
    bool is_ok = status == HTTP_OK;
    const struct http_parameter headers[] = {
        {"Connection", "close"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", "frame-ancestors 'none'"},
        {"Content-Type", is_ok ? exchange->content_type : "text/plain; charset=utf-8"},
        {"Content-Disposition", is_ok ? exchange->disposition : NULL},
        {"X-Go-Pprof", is_ok ? NULL : "1"}, /* Makes `go tool pprof` show the message. */
        {"WWW-Authenticate", status == HTTP_UNAUTHORIZED ? "Bearer realm=\"heaptally\"" : NULL},
        {"Allow", status == HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
    };
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        if (headers[i].value &&
            !MHD_add_response_header(response, headers[i].name, headers[i].value))
            return false;
    }
    return true;
}

/* A memory stream ends at its position, so rewinding drops what a failed handler wrote. */
static bool close_body(struct http_exchange *exchange, enum http_status status)
{
    if (status != HTTP_OK) {
        rewind(exchange->body);
        escape_write_terminal(exchange->body, exchange->error.message);
        fputc('\n', exchange->body);
    }
    bool is_whole = !ferror(exchange->body);
    return fclose(exchange->body) == 0 && is_whole;
}

/* Replies at the first call, when the headers are in, so a request's body is never read. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_bytes, void **state)
{
    (void)version, (void)upload, (void)upload_bytes, (void)state;
    struct http_server *server = context;
    char *body = NULL;
    size_t body_bytes = 0;
    struct http_exchange exchange = {
        .path = path,
        .socket = socket_of(connection),
        .body = open_memstream(&body, &body_bytes),
    };
    if (!exchange.body)
        return MHD_NO;
    set_deadline(server, exchange.socket, NEVER_MS);
    enum http_status status = admit(server, connection, method, &exchange);
    if (status == HTTP_OK)
        status = server->handler(server->context, &exchange);
    set_deadline(server, exchange.socket, in_seconds_ms(REPLY_SECONDS));

    struct MHD_Response *response =
        close_body(&exchange, status)
            ? MHD_create_response_from_buffer(body_bytes, body, MHD_RESPMEM_MUST_FREE)
            : NULL;
    if (!response) {
        free(body);
        return MHD_NO;
    }
    bool is_queued = add_headers(response, status, &exchange) &&
                     MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return is_queued ? MHD_YES : MHD_NO;
}

/* The threads inherit a full mask, so that signals go to the caller and interrupt no wait. */
static int start_daemon(struct http_server *server, int listener, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    server->daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
                         0, NULL, NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, listener,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY_BYTES,
                         MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (server->daemon)
        return 0;
    return error_set(error, EAGAIN,
                     "cannot start the server; check the limits on threads and files");
}

int http_start(struct access *access, http_handler *handler, void *context,
               struct http_server **server, struct error *error)
{
    struct http_server *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(error);
    *created = (struct http_server){
        .access = access,
        .handler = handler,
        .context = context,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    int listener = address_listen(&access->address, error);
    int result = listener < 0 ? listener : start_daemon(created, listener, error);
    if (result < 0)
        free(created);
    else
        *server = created;
    return result;
}

void http_stop(struct http_server *server)
{
    MHD_stop_daemon(server->daemon);
    free(server);
}
