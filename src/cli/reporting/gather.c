#include "cli/reporting/gather.h"

#include "analyzer/profile/model/ended.h"
#include "analyzer/util/string_pool.h"
#include "cli/reporting/children.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_WARNINGS = 5 };

const struct flag_group process_flags = {
    .title = "Several processes",
    .flags =
        (const struct flag[]){
            {"children", .help = "Add the descendants of each named profile or process"},
            {"program", 0, "GLOB", VALUE_TEXT, "Keep only the processes of such programs",
             .repeats = true},
            {"running", .help = "Keep only the processes that are still recording"},
            {"ended", .help = "Keep only the processes that have ended"},
            {"no-killed", .help = "Leave out the processes that were killed or crashed"},
            {0},
        },
};

static int add_argument(const struct arguments *arguments, const struct argument *argument,
                        struct roster *roster, struct error *error)
{
    struct stat status;
    const char *path = argument->flag ? NULL : argument->text;
    if (path && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return roster_add_directory(roster, path, error);
    int result = roster_add_named(roster, path, (pid_t)argument->number, error);
    if (result == 0 && arguments_has(arguments, "children"))
        result = roster_add_descendants(roster, roster->entries.count - 1, error);
    return result;
}

static int apply_filters(const struct arguments *arguments, struct roster *roster,
                         struct error *error)
{
    ARRAY(const char *) globs = {0};
    bool ok = true;
    for (const struct argument *each = NULL;
         ok && (each = arguments_next(arguments, "program", each));)
        ok = ARRAY_APPEND(&globs, each->text);
    size_t count = roster->entries.count;
    struct roster_filter filter = {
        .globs = globs.items,
        .glob_count = globs.count,
        .only_running = arguments_has(arguments, "running"),
        .only_ended = arguments_has(arguments, "ended"),
        .without_killed = arguments_has(arguments, "no-killed"),
    };
    ok = ok && roster_filter(roster, &filter);
    free(globs.items);
    if (!ok)
        return error_no_memory(error);
    if (roster->entries.count)
        return 0;
    return error_set(error, ENODATA,
                     "no process passes the filters; without them, 'heaptally report --by process' "
                     "lists what is in the %zu profile%s",
                     count, count == 1 ? "" : "s");
}

int gather_roster(const struct arguments *arguments, const struct argument *first, size_t count,
                  struct roster *roster)
{
    if (arguments_has(arguments, "running") && arguments_has(arguments, "ended"))
        return fail_usage(arguments, "--running and --ended contradict each other");
    struct error error;
    int result = 0;
    progress_show("looking for profiles");
    for (const struct argument *each = first; result == 0 && each < first + count; each++)
        if (inputs_names_a_profile(each))
            result = add_argument(arguments, each, roster, &error);
    progress_end();
    if (result == 0)
        result = apply_filters(arguments, roster, &error);
    return result < 0 ? fail(&error) : STATUS_DONE;
}

int gather_read(struct inputs *inputs, const struct roster_entry *entry, struct error *error)
{
    uint32_t index = inputs->count;
    int result = inputs_add(inputs, entry->path, entry->pid, error);
    if (result == 0) {
        progress_show("reading %s", input_name(&inputs->items[index]));
        result = inputs_read(inputs, index, error);
    }
    if (result < 0 && inputs->count > index)
        inputs_drop_last(inputs);
    return !entry->is_named && (result == -ENOENT || result == -ESRCH) ? 1 : result;
}

static void warn_of_skipped(const char *message, size_t *count)
{
    if (++*count <= MOST_WARNINGS)
        print_warning("skipped: %s", message);
}

int gather_read_all(struct inputs *inputs, const struct roster *roster)
{
    struct error error;
    size_t skipped_count = 0;
    uint32_t first = inputs->count;
    for (size_t i = 0; i < roster->problems.count; i++)
        warn_of_skipped(roster->problems.items[i], &skipped_count);
    for (size_t i = 0; i < roster->entries.count; i++) {
        int result = gather_read(inputs, &roster->entries.items[i], &error);
        if (result < 0 && (roster->entries.items[i].is_named || result == -ENOMEM)) {
            progress_end();
            return fail(&error);
        }
        if (result < 0)
            warn_of_skipped(error.message, &skipped_count);
    }
    progress_end();
    if (skipped_count > MOST_WARNINGS)
        print_hint("So were %zu more.", skipped_count - MOST_WARNINGS);
    return inputs->count > first ? STATUS_DONE : fail(&error);
}

void gather_mention_children(const struct arguments *arguments, const struct roster *roster,
                             struct profile *profile)
{
    char buffer[CHILDREN_REMARK_BYTES];
    struct text text = TEXT_IN(buffer);
    if (roster->entries.count == 1 && roster->entries.items[0].is_named &&
        !arguments_has(arguments, "children") &&
        children_add_remark(&text, &roster->entries.items[0]))
        profile->process.children_remark = string_pool_add(profile->strings, buffer);
}

struct window_request gather_window(const struct arguments *arguments)
{
    return (struct window_request){
        arguments_text(arguments, "at"), arguments_text(arguments, "from"),
        arguments_text(arguments, "to"), arguments_text(arguments, "last"), "--"};
}

static int gather_side(struct gathering *gathering, const struct arguments *arguments,
                       const struct argument *first, size_t count, struct roster *roster)
{
    struct inputs *inputs = &gathering->inputs;
    uint32_t start = inputs->count;
    int status = gather_roster(arguments, first, count, roster);
    if (status == STATUS_DONE)
        status = gather_read_all(inputs, roster);
    /* What has ended by now may have been running in a window. */
    struct window_request window = gather_window(arguments);
    if (status == STATUS_DONE && !window_is_wanted(&window))
        ended_set_apart(inputs->profiles + start, inputs->count - start);
    return status;
}

int gather(struct gathering *gathering, const struct arguments *arguments, bool is_diff)
{
    *gathering = (struct gathering){0};
    struct inputs *inputs = &gathering->inputs;
    struct roster *side = gathering->sides;
    int status = inputs_begin(inputs, arguments, is_diff ? 2 : 1, is_diff ? 2 : INPUTS_ANY_NUMBER);
    if (status == STATUS_DONE && !is_diff)
        status = gather_side(gathering, arguments, arguments->items, arguments->count, side);
    if (status == STATUS_DONE && !is_diff)
        gather_mention_children(arguments, side, inputs->profiles[0]);
    for (size_t i = 0; is_diff && status == STATUS_DONE && i < arguments->count; i++) {
        if (!inputs_names_a_profile(&arguments->items[i]))
            continue;
        gathering->old_count = inputs->count;
        status = gather_side(gathering, arguments, &arguments->items[i], 1, side++);
    }
    return status;
}

void gathering_free(struct gathering *gathering)
{
    inputs_free(&gathering->inputs);
    roster_free(&gathering->sides[0]);
    roster_free(&gathering->sides[1]);
}
