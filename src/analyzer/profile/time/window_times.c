#include "analyzer/profile/time/window_times.h"

#include "shared/base/units.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define SECOND_NS 1000000000
/* A duration that a report has rounded still names a time of the run. */
#define ROUNDING_NS 1000000

static struct tm local_time(uint64_t unix_ns)
{
    struct tm local = {0};
    localtime_r(&(time_t){(time_t)(unix_ns / SECOND_NS)}, &local);
    return local;
}

static __int128 unix_ns_of(struct tm local)
{
    local.tm_isdst = -1;
    return (__int128)mktime(&local) * SECOND_NS;
}

/* A time without a date is the latest such time that is not after the end of the run. */
static bool parse_clock(const char *text, uint64_t end_ns, __int128 *unix_ns)
{
    static const char *const forms[] = {"%H:%M:%S", "%H:%M",       "%FT%H:%M:%S",
                                        "%FT%H:%M", "%F %H:%M:%S", "%F %H:%M"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        struct tm local = local_time(end_ns);
        local.tm_sec = 0;
        const char *rest = strptime(text, forms[i], &local);
        char fraction[32];
        uint64_t fraction_ns = 0;
        if (!rest || (*rest && !(*rest == '.' && strstr(forms[i], "%S") && rest[1] &&
                                 !rest[1 + strspn(rest + 1, "0123456789")] &&
                                 snprintf(fraction, sizeof fraction, "0%.9s", rest) > 0 &&
                                 units_parse_duration(fraction, &fraction_ns))))
            continue;
        if (!strstr(forms[i], "%F") && unix_ns_of(local) > end_ns)
            local.tm_mday--;
        *unix_ns = unix_ns_of(local) + fraction_ns;
        return true;
    }
    return false;
}

static bool parse_time(const char *text, struct unix_span run, __int128 *unix_ns)
{
    uint64_t duration_ns;
    if (!units_parse_duration(text + (*text == '-'), &duration_ns))
        return parse_clock(text, run.to_ns, unix_ns);
    *unix_ns =
        *text == '-' ? (__int128)run.to_ns - duration_ns : (__int128)run.from_ns + duration_ns;
    return true;
}

int window_check(const struct window_request *request, struct error *error)
{
    const char *prefix = request->prefix;
    if (request->at && (request->from || request->to || request->last))
        return error_set(error, EINVAL,
                         "%sat names a moment, so it cannot go with %sfrom, %sto or %slast", prefix,
                         prefix, prefix, prefix);
    if (request->last && (request->from || request->to))
        return error_set(error, EINVAL,
                         "%slast is a whole window, so it cannot go with %sfrom or %sto", prefix,
                         prefix, prefix);
    uint64_t last_ns;
    if (request->last && !(units_parse_duration(request->last, &last_ns) && last_ns))
        return error_set(error, EINVAL, "%slast: '%.80s' is not " UNITS_DURATION_HINT, prefix,
                         request->last);
    const char *const names[] = {"at", "from", "to"};
    const char *const texts[] = {request->at, request->from, request->to};
    __int128 unix_ns;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (texts[i] && !parse_time(texts[i], (struct unix_span){0}, &unix_ns))
            return error_set(
                error, EINVAL,
                "%s%s: '%.80s' is not a time such as 3s (since the start), -30s (before "
                "the end), 14:05 or 2026-03-01T14:05:30",
                prefix, names[i], texts[i]);
    return 0;
}

static int resolve_time(const struct window_request *request, const char *name, const char *text,
                        struct unix_span run, uint64_t *time_ns, struct error *error)
{
    __int128 unix_ns;
    if (!text || !parse_time(text, run, &unix_ns))
        return 0;
    if (unix_ns >= (__int128)run.from_ns - ROUNDING_NS &&
        unix_ns <= (__int128)run.to_ns + ROUNDING_NS) {
        *time_ns = unix_ns < run.from_ns ? run.from_ns
                   : unix_ns > run.to_ns ? run.to_ns
                                         : (uint64_t)unix_ns;
        return 0;
    }
    char first[32], last[32];
    struct tm start = local_time(run.from_ns), end = local_time(run.to_ns);
    strftime(first, sizeof first, "%FT%T", &start);
    strftime(last, sizeof last, "%FT%T", &end);
    unsigned long long milliseconds = (run.to_ns - run.from_ns) / 1000000;
    return error_set(
        error, ERANGE, "%s%s %.80s lies outside the run, which spans 0s to %llu.%03llus (%s to %s)",
        request->prefix, name, text, milliseconds / 1000, milliseconds % 1000, first, last);
}

int window_times_resolve(const struct window_request *request, struct unix_span run,
                         struct unix_span *window, struct error *error)
{
    *window = run;
    int result;
    if ((result = window_check(request, error)) ||
        (result = resolve_time(request, "at", request->at, run, &window->to_ns, error)) ||
        (result = resolve_time(request, "from", request->from, run, &window->from_ns, error)) ||
        (result = resolve_time(request, "to", request->to, run, &window->to_ns, error)))
        return result;
    uint64_t last_ns;
    if (request->last && units_parse_duration(request->last, &last_ns) &&
        last_ns < run.to_ns - run.from_ns)
        window->from_ns = run.to_ns - last_ns;
    if (!request->at && window->from_ns >= window->to_ns)
        return error_set(error, EINVAL,
                         "the window is empty: %sfrom must be earlier than %sto, or than the end",
                         request->prefix, request->prefix);
    return 0;
}
