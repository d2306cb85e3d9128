#include "analyzer/serve/selection.h"

#include "shared/base/text.h"
#include "shared/base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SECONDS = 3600, MOST_SUGGESTIONS = 8 };

static enum http_status parse_number(const struct http_parameter *parameter, uint32_t most,
                                     uint64_t *number, struct http_exchange *exchange)
{
    if (units_parse_count(parameter->value, number) && *number >= 1 && *number <= most)
        return HTTP_OK;
    return HTTP_FAIL(exchange, HTTP_BAD_REQUEST, "%s must be a whole number from 1 to %u",
                     parameter->name, most);
}

/* An unknown parameter is an error, so that a typing mistake does not select every process. Go's gc
 * and debug parameters are ignored. */
static enum http_status parse_parameter(struct selection *selection,
                                        const struct http_parameter *parameter,
                                        struct http_exchange *exchange)
{
    const char *name = parameter->name;
    if (strcmp(name, "pid") == 0)
        return parse_number(parameter, INT32_MAX, &selection->pid, exchange);
    if (strcmp(name, "seconds") == 0)
        return parse_number(parameter, MOST_SECONDS, &selection->seconds, exchange);
    if (strcmp(name, "process") == 0)
        selection->process = parameter->value;
    else if (strcmp(name, "program") == 0)
        selection->program = parameter->value;
    else if (strcmp(name, "at") == 0)
        selection->window.at = parameter->value;
    else if (strcmp(name, "from") == 0)
        selection->window.from = parameter->value;
    else if (strcmp(name, "to") == 0)
        selection->window.to = parameter->value;
    else if (strcmp(name, "last") == 0)
        selection->window.last = parameter->value;
    else if (strcmp(name, "gc") != 0 && strcmp(name, "debug") != 0)
        return HTTP_FAIL(exchange, HTTP_BAD_REQUEST,
                         "there is no parameter '%.40s'; use pid, process, program, seconds, at, "
                         "from, to or last",
                         name);
    return HTTP_OK;
}

enum http_status selection_parse(struct selection *selection, struct http_exchange *exchange)
{
    *selection = (struct selection){.window.prefix = ""};
    enum http_status status = HTTP_OK;
    for (size_t i = 0; i < exchange->parameter_count && status == HTTP_OK; i++)
        status = parse_parameter(selection, &exchange->parameters[i], exchange);
    if (status != HTTP_OK || !window_is_wanted(&selection->window))
        return status;
    if (selection->seconds)
        return HTTP_FAIL(exchange, HTTP_BAD_REQUEST,
                         "seconds waits for a window, so it cannot go with at, from, to or last");
    return window_check(&selection->window, &exchange->error) < 0 ? HTTP_BAD_REQUEST : HTTP_OK;
}

static bool matches(const struct selection *selection, const struct member *member)
{
    return (!selection->process || strcmp(selection->process, member->id) == 0) &&
           (!selection->program || strcmp(selection->program, member->peek.program) == 0) &&
           (!selection->pid || selection->pid == member->peek.pid ||
            selection->pid == (uint64_t)member->visible_pid);
}

/* Relies on the order of the fleet's processes. `chosen` has room for them all. */
static size_t choose(const struct selection *selection, const struct fleet *fleet,
                     struct member **chosen)
{
    size_t count = 0;
    for (size_t i = 0; i < fleet->processes.count; i++) {
        struct member *member = fleet->processes.items[i];
        if (matches(selection, member) && (count == 0 || member_is_running(member)))
            chosen[count++] = member;
    }
    return count;
}

static enum http_status refuse_as_ambiguous(struct member *const *chosen, size_t count,
                                            struct http_exchange *exchange)
{
    char list[MOST_SUGGESTIONS * (MEMBER_ID_BYTES + 2)];
    struct text text = TEXT_IN(list);
    for (size_t i = 0; i < count && i < MOST_SUGGESTIONS; i++) {
        text_add(&text, i ? ", " : "");
        text_add(&text, chosen[i]->id);
    }
    return HTTP_FAIL(exchange, HTTP_BAD_REQUEST,
                     "%zu processes match, too many for this request; pick one with pid=PID or "
                     "process=ID, where ID is %s%s",
                     count, list, count > MOST_SUGGESTIONS ? ", ..." : "");
}

static enum http_status read_chosen(struct fleet *fleet, struct member *const *chosen, size_t count,
                                    struct readings *readings, struct http_exchange *exchange)
{
    if (!ARRAY_RESERVE(&readings->profiles, readings->profiles.count + count))
        return HTTP_FAIL(exchange, HTTP_SERVER_ERROR, "there is not enough memory");
    size_t read_count = 0;
    int result = 0;
    for (size_t i = 0; i < count; i++) {
        struct profile *profile;
        result = member_read(chosen[i], fleet->options.symbolizer, &profile, &exchange->error);
        if (result == -ENOMEM)
            return HTTP_SERVER_ERROR;
        if (result < 0)
            continue;
        readings->profiles.items[readings->profiles.count++] = profile;
        memcpy(readings->last_id, chosen[i]->id, MEMBER_ID_BYTES);
        read_count++;
    }
    /* As in the metrics, one bad file does not fail the request for the others. */
    return read_count ? HTTP_OK : result == -ESTALE ? HTTP_UNAVAILABLE : HTTP_SERVER_ERROR;
}

static enum http_status read_locked(const struct selection *selection, struct fleet *fleet,
                                    struct readings *readings, struct http_exchange *exchange)
{
    if (fleet_refresh(fleet, &exchange->error) < 0)
        return HTTP_SERVER_ERROR;
    struct member **chosen = array_allocate(fleet->processes.count, sizeof(struct member *));
    if (!chosen)
        return HTTP_FAIL(exchange, HTTP_SERVER_ERROR, "there is not enough memory");
    size_t count = choose(selection, fleet, chosen);
    enum http_status status;
    if (count == 0)
        status = HTTP_FAIL(exchange, HTTP_NOT_FOUND, "no process matches; / lists them");
    else if (count > (selection->seconds ? 1 : fleet->options.most_processes))
        status = refuse_as_ambiguous(chosen, count, exchange);
    else
        status = read_chosen(fleet, chosen, count, readings, exchange);
    free(chosen);
    return status;
}

enum http_status selection_read(const struct selection *selection, struct fleet *fleet,
                                struct readings *readings, struct http_exchange *exchange)
{
    pthread_mutex_lock(&fleet->mutex);
    enum http_status status = read_locked(selection, fleet, readings, exchange);
    pthread_mutex_unlock(&fleet->mutex);
    if (status != HTTP_OK)
        return status;
    int result = window_apply(readings->profiles.items, (uint32_t)readings->profiles.count,
                              &selection->window, &exchange->error);
    return result == 0 ? HTTP_OK : result == -ENOMEM ? HTTP_SERVER_ERROR : HTTP_BAD_REQUEST;
}

void readings_free(struct readings *readings)
{
    for (size_t i = 0; i < readings->profiles.count; i++)
        profile_free(readings->profiles.items[i]);
    free(readings->profiles.items);
}
