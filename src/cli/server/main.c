/* heaptally-serve, the executable that `heaptally serve` starts: see cli/commands/serve.h. It may
 * use the commands' folders and analyzer/serve. */
#include "analyzer/serve/keeper.h"
#include "analyzer/serve/routes.h"
#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/clock.h"
#include "cli/commands/serve.h"
#include "cli/reporting/reporting.h"
#include "cli/terminal/interrupt.h"
#include "cli/terminal/messages.h"

#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_KEEP_ENDED_NS (3600 * 1000000000ULL)
#define DEFAULT_MIN_AGE_NS (60 * 1000000000ULL)

enum {
    DEFAULT_TOP = 10,
    DEFAULT_MAX_PROCESSES = 200,
    TICK_NS = 250000000,
    STOP_PATIENCE_US = 500000
};

static int check_arguments(const struct arguments *arguments)
{
    if (!arguments_next(arguments, NULL, NULL) && !arguments_has(arguments, "pid"))
        return fail_usage(arguments, "serve needs a directory, a profile or --pid PID to watch");
    if (arguments_number(arguments, "max-processes", 1) == 0)
        return fail_usage(arguments, "--max-processes must be 1 or more");
    if (strchr(arguments_text(arguments, "keep-files") ?: "", '%'))
        return fail_usage(arguments, "--keep-files takes a size, such as 500MiB, or unlimited");
    if (arguments_has(arguments, "token-file") && arguments_has(arguments, "no-auth"))
        return fail_usage(arguments, "--token-file and --no-auth contradict each other");
    return STATUS_DONE;
}

static int read_access(const struct arguments *arguments, struct access *access)
{
    const char *given = arguments_text(arguments, "listen");
    const char *address = given ? given : SERVE_DEFAULT_ADDRESS;
    const char *token_path = arguments_text(arguments, "token-file");
    struct error error;
    if (!address_parse(address, &access->address))
        return fail_usage(arguments,
                          "--listen takes an IP address and a port, such as " SERVE_DEFAULT_ADDRESS
                          " or [::1]:8255, not '%s'",
                          address);
    if (token_path)
        return access_read_token(access, token_path, &error) < 0 ? fail(&error) : STATUS_DONE;
    if (address_is_loopback(&access->address) || arguments_has(arguments, "no-auth"))
        return STATUS_DONE;
    return fail_usage(arguments,
                      "%s is not a loopback address, and profiles show command lines and names; "
                      "ask for a token with --token-file FILE, or go without by --no-auth",
                      address);
}

static void warn_of_skipped_file(const char *message)
{
    print_warning("skipped: %s", message);
}

static int watch_arguments(struct fleet *fleet, const struct arguments *arguments,
                           struct error *error)
{
    int result = 0;
    const struct argument *each = NULL;
    while (result == 0 && (each = arguments_next(arguments, NULL, each)))
        result = fleet_add_path(fleet, each->text, error);
    while (result == 0 && (each = arguments_next(arguments, "pid", each)))
        result = fleet_add_process(fleet, (pid_t)each->number, error);
    return result < 0 ? result : fleet_refresh(fleet, error);
}

static void end_now(int number)
{
    (void)number;
    _exit(STATUS_DONE);
}

/* A large report takes seconds and cannot be interrupted. The server replaces a file only in one
 * step, so it need not wait for that. */
static void end_soon(void)
{
    signal(SIGALRM, end_now);
    ualarm(STOP_PATIENCE_US, 0);
}

static int serve_until_interrupted(const struct arguments *arguments, struct fleet *fleet,
                                   struct access *access, struct error *error)
{
    /* Each request has a new thread. With one arena, it reuses what the last one freed. */
    mallopt(M_ARENA_MAX, 1);
    signal(SIGPIPE, SIG_IGN);
    interrupt_catch();

    struct routes routes;
    struct http_server *server;
    routes_init(&routes, fleet);
    int result = http_start(access, routes_handle, &routes, &server, error);
    if (result < 0)
        return result;
    struct keeper keeper;
    bool keep_files = arguments_has(arguments, "keep-files");
    uint64_t most_bytes = arguments_number(arguments, "keep-files", 0);
    if (keep_files && (result = keeper_start(&keeper, fleet, most_bytes, error)) < 0) {
        http_stop(server);
        return result;
    }
    char address[ACCESS_ADDRESS_TEXT_BYTES];
    address_format(&access->address, address);
    print_note("serving on http://%s/", address);

    while (interrupt_sleep_until(clock_ns(CLOCK_MONOTONIC) + TICK_NS)) {
        http_expire_connections(server);
        fleet_follow_processes(fleet);
    }
    end_soon();
    http_stop(server);
    if (keep_files)
        keeper_stop(&keeper);
    return 0;
}

static int serve(const struct arguments *arguments, struct access *access,
                 const struct analysis_options *analysis)
{
    struct fleet_options options = {
        .analysis = *analysis,
        .most_processes = arguments_number(arguments, "max-processes", DEFAULT_MAX_PROCESSES),
        .most_parts = arguments_number(arguments, "top", DEFAULT_TOP),
        .keep_ended_ns = arguments_number(arguments, "keep-ended", DEFAULT_KEEP_ENDED_NS),
        .least_age_ns = arguments_number(arguments, "min-age", DEFAULT_MIN_AGE_NS),
        .report_problem = warn_of_skipped_file,
    };
    struct error error;
    if (inputs_create_symbolizer(arguments, &options.symbolizer, &error) < 0)
        return fail(&error);
    struct fleet fleet;
    fleet_init(&fleet, &options);
    int result = watch_arguments(&fleet, arguments, &error);
    if (result == 0)
        result = serve_until_interrupted(arguments, &fleet, access, &error);
    fleet_free(&fleet);
    symbolizer_free(options.symbolizer);
    return result < 0 ? fail(&error) : STATUS_DONE;
}

static int run_serve(const struct arguments *arguments)
{
    struct access access = {0};
    struct reporting_filters filters = {0};
    int status = check_arguments(arguments);
    if (status == STATUS_DONE)
        status = read_access(arguments, &access);
    if (status == STATUS_DONE)
        status = reporting_read_filters(&filters, arguments);
    if (status == STATUS_DONE)
        status = serve(arguments, &access, &filters.options);
    reporting_free_filters(&filters);
    return status;
}

int main(int count, char **words)
{
    struct arguments arguments;
    bool is_valid = arguments_parse(&arguments, &serve_command, words + (count > 0));
    int status = is_valid ? run_serve(&arguments) : STATUS_ERROR;
    arguments_free(&arguments);
    return status;
}
