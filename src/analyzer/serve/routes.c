#include "analyzer/serve/routes.h"

#include "analyzer/report/common/report.h"
#include "analyzer/serve/index_page.h"
#include "analyzer/serve/metrics.h"
#include "analyzer/serve/selection.h"
#include "analyzer/util/clock.h"

#include <string.h>
#include <time.h>

#define HTML_TYPE "text/html; charset=utf-8"
#define PPROF_TYPE "application/octet-stream"

/* Far fewer requests may wait than the server has connections, so they never crowd out a scrape. */
enum { MOST_RENDERERS = 2, MOST_WAITERS = 32, QUEUE_SECONDS = 30 };

#define HUNG_UP "the connection was closed during the wait"

/* Either an overview of the fleet, or a report on some of its processes. */
struct route {
    const char *path;
    const char *content_type;
    const char *disposition;
    void (*write_overview)(FILE *stream, const struct fleet *fleet);
    report_writer *write_report;
    enum view_id view;
    bool for_scrapers;
};

static const struct route table[] = {
    {"/", HTML_TYPE, .write_overview = index_page_write},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", .write_overview = metrics_write},
    {"/report", HTML_TYPE, .write_report = report_write_html, VIEW_LIVE},
    {"/debug/pprof/heap", PPROF_TYPE, "attachment; filename=\"heap.pb.gz\"",
     .write_report = report_write_pprof, VIEW_LIVE},
    {"/debug/pprof/allocs", PPROF_TYPE, "attachment; filename=\"allocs.pb.gz\"",
     .write_report = report_write_pprof, VIEW_ALLOCATED},
    {"/debug/pprof/memory", PPROF_TYPE, "attachment; filename=\"memory.pb.gz\"",
     .write_report = report_write_pprof, VIEW_LIVE, .for_scrapers = true},
};

void routes_init(struct routes *routes, struct fleet *fleet)
{
    routes->fleet = fleet;
    sem_init(&routes->free_renderers, 0, MOST_RENDERERS);
    sem_init(&routes->free_waiters, 0, MOST_WAITERS);
}

static enum http_status serve_overview(struct fleet *fleet, const struct route *route,
                                       struct http_exchange *exchange)
{
    if (pthread_mutex_trylock(&fleet->mutex) != 0) {
        pthread_mutex_lock(&fleet->mutex);
        if (http_has_hung_up(exchange)) {
            pthread_mutex_unlock(&fleet->mutex);
            return HTTP_FAIL(exchange, HTTP_UNAVAILABLE, HUNG_UP);
        }
    }
    int result = fleet_digest(fleet, &exchange->error);
    if (result == 0)
        route->write_overview(exchange->body, fleet);
    pthread_mutex_unlock(&fleet->mutex);
    return result < 0 ? HTTP_SERVER_ERROR : HTTP_OK;
}

static enum http_status render(const struct fleet *fleet, const struct route *route,
                               const struct readings *readings, bool is_diff,
                               struct http_exchange *exchange)
{
    struct analysis_options wanted = fleet->options.analysis;
    wanted.diff = is_diff;
    struct analysis *analysis;
    if (analysis_create((const struct profile *const *)readings->profiles.items,
                        readings->profiles.count, &wanted, &analysis, &exchange->error) < 0)
        return HTTP_SERVER_ERROR;
    /* Source lines are left out: a profile can name any file as its source, and the server may be
     * able to read files that the client must not see. */
    struct report_options options = {
        .view = route->view,
        .view_given = true,
        .no_source = true,
        .scrape_unix_ns = clock_ns(CLOCK_REALTIME),
        .for_scrapers = route->for_scrapers,
    };
    int result = route->write_report(exchange->body, analysis, &options, &exchange->error);
    analysis_destroy(analysis);
    return result < 0 ? HTTP_SERVER_ERROR : HTTP_OK;
}

/* Takes one of free_renderers, unless the client gives up first. */
static enum http_status await_renderer(struct routes *routes, struct http_exchange *exchange)
{
    if (sem_trywait(&routes->free_renderers) == 0)
        return HTTP_OK;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    for (int seconds = 0; seconds < QUEUE_SECONDS; seconds++) {
        deadline.tv_sec++;
        bool has_turn = sem_clockwait(&routes->free_renderers, CLOCK_MONOTONIC, &deadline) == 0;
        if (http_has_hung_up(exchange)) {
            if (has_turn)
                sem_post(&routes->free_renderers);
            return HTTP_FAIL(exchange, HTTP_UNAVAILABLE, HUNG_UP);
        }
        if (has_turn)
            return HTTP_OK;
    }
    return HTTP_FAIL(exchange, HTTP_UNAVAILABLE, "too many profiles are asked for; try later");
}

/* If there are earlier readings, the report shows the change since then. */
static enum http_status read_and_render(struct routes *routes, const struct route *route,
                                        const struct selection *selection,
                                        struct readings *readings, struct http_exchange *exchange)
{
    enum http_status status = await_renderer(routes, exchange);
    if (status != HTTP_OK)
        return status;
    bool is_diff = readings->profiles.count > 0;
    status = selection_read(selection, routes->fleet, readings, exchange);
    if (status == HTTP_OK)
        status = render(routes->fleet, route, readings, is_diff, exchange);
    sem_post(&routes->free_renderers);
    return status;
}

static enum http_status serve_difference(struct routes *routes, const struct route *route,
                                         const struct selection *selection,
                                         struct readings *readings, struct http_exchange *exchange)
{
    if (sem_trywait(&routes->free_waiters) != 0)
        return HTTP_FAIL(exchange, HTTP_UNAVAILABLE,
                         "%d requests with seconds are waiting already; try later", MOST_WAITERS);
    enum http_status status = selection_read(selection, routes->fleet, readings, exchange);
    if (status == HTTP_OK && !http_wait(exchange, selection->seconds))
        status = HTTP_FAIL(exchange, HTTP_UNAVAILABLE, HUNG_UP);
    if (status == HTTP_OK) {
        struct selection same = {.process = readings->last_id};
        status = read_and_render(routes, route, &same, readings, exchange);
    }
    sem_post(&routes->free_waiters);
    return status;
}

static enum http_status serve_report(struct routes *routes, const struct route *route,
                                     struct http_exchange *exchange)
{
    struct selection selection;
    enum http_status status = selection_parse(&selection, exchange);
    if (status != HTTP_OK)
        return status;
    struct readings readings = {0};
    status = selection.seconds ? serve_difference(routes, route, &selection, &readings, exchange)
                               : read_and_render(routes, route, &selection, &readings, exchange);
    readings_free(&readings);
    return status;
}

enum http_status routes_handle(void *context, struct http_exchange *exchange)
{
    struct routes *routes = context;
    for (const struct route *route = table; route < table + sizeof table / sizeof *table; route++) {
        if (strcmp(route->path, exchange->path) != 0)
            continue;
        exchange->content_type = route->content_type;
        exchange->disposition = route->disposition;
        return route->write_overview ? serve_overview(routes->fleet, route, exchange)
                                     : serve_report(routes, route, exchange);
    }
    return HTTP_FAIL(exchange, HTTP_NOT_FOUND,
                     "there is no such page; there are /, /metrics, /report, /debug/pprof/heap, "
                     "/debug/pprof/allocs and /debug/pprof/memory");
}
