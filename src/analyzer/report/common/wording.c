#include "analyzer/report/common/wording.h"

#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/util/strings.h"

#include <ctype.h>
#include <string.h>

#define SECOND_NS 1000000000ULL
#define HOUR_NS (3600 * SECOND_NS)

/* Durations of hours are too coarse to tell two times apart. */
static struct quantity time_in_run(const struct profile *profile, uint64_t time_ns)
{
    if (time_ns < HOUR_NS)
        return time_ns ? quantity_duration(time_ns) : (struct quantity){"0 s"};
    struct quantity time;
    struct text text = TEXT_IN(time.text);
    uint64_t left_ns = profile->process.duration_ns - time_ns, seconds = time_ns / SECOND_NS;
    if (left_ns < SECOND_NS / 20)
        text_add(&text, "the end");
    else if (left_ns < HOUR_NS)
        text_add_format(&text, "%s before the end", quantity_duration(left_ns).text);
    else
        text_add_format(&text, "%llu h %u min %u s", (unsigned long long)seconds / 3600,
                        (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
    return time;
}

void wording_add_window(struct text *text, const struct analysis *analysis)
{
    const struct profile *profile = analysis->sources[0].profile;
    const struct profile_window *window = &profile->window;
    if (analysis->source_count > 1)
        text_add(text, analysis->window == WINDOW_MOMENT ? "at that moment" : "in the window");
    else if (analysis->window == WINDOW_MOMENT)
        text_add_format(text, "at %s", time_in_run(profile, window->to_ns).text);
    else if (window->from_ns && window->to_ns == profile->process.duration_ns)
        text_add_format(text, "in the last %s",
                        quantity_duration(window->to_ns - window->from_ns).text);
    else
        text_add_format(text, "from %s to %s", time_in_run(profile, window->from_ns).text,
                        time_in_run(profile, window->to_ns).text);
}

void wording_add_title(struct text *text, const struct analysis *analysis, enum view_id view)
{
    if (!analysis->window) {
        text_add(text, views[view].title);
        return;
    }
    bool has_survivors = view == VIEW_LIVE && analysis->window == WINDOW_SPAN;
    text_add_format(text, "%s ",
                    has_survivors         ? "Allocated"
                    : view == VIEW_LIVE   ? "Live"
                    : view == VIEW_GROWTH ? "Rate of change"
                                          : views[view].title);
    wording_add_window(text, analysis);
    text_add(text, has_survivors ? " and not freed since" : "");
}

void wording_add_rise_times(struct text *text, const struct analysis *analysis,
                            const struct rise *rise)
{
    const struct profile *profile = analysis->sources[rise->source].profile;
    struct quantity from = time_in_run(profile, rise->from_ns),
                    to = time_in_run(profile, rise->to_ns);
    if (!rise->has_stopped)
        text_add_format(text, "since %s", from.text);
    else if (strcmp(from.text, to.text) == 0)
        text_add_format(text, "at %s, then stopped", to.text);
    else
        text_add_format(text, "%s to %s, then stopped", from.text, to.text);
    if (analysis->source_count > 1)
        text_add_format(text, ", in pid %u", profile->process.pid);
}

const char *wording_rises_title(enum rises_kind kind)
{
    return kind == RISES_OF_LAST_MINUTE ? "Grew in the last minute before the kill"
                                        : "Rose lately, or rose and stopped";
}

bool wording_add_rises(struct text *text, const struct analysis *analysis, enum rises_kind kind)
{
    enum { MOST_NAMED = 4, NAME_COLUMNS = 60 };
    struct rises rises;
    if (!rises_find(analysis, kind, &rises) || !rises.count)
        return false;
    text_add(text, wording_rises_title(kind));
    for (const struct rise *rise = rises.items;
         rise < rises.items + rises.count && rise < rises.items + MOST_NAMED; rise++) {
        text_add_format(text, "%s %s in ", rise == rises.items ? ":" : ";",
                        quantity_bytes(rise->bytes).text);
        if (rise->is_spread)
            text_add(text, "many small sites");
        else
            name_add_location(text, analysis, rise->site, NAME_COLUMNS);
        text_add(text, " (");
        wording_add_rise_times(text, analysis, rise);
        text_add(text, ")");
    }
    text_add(text, ".");
    return true;
}

const char *wording_why_empty(const struct analysis *analysis, enum view_id view)
{
    if (analysis->is_filtered && analysis->stack_count == 1)
        return "No stack matches.";
    if (analysis->is_diff)
        return analysis->stacks_estimated && view != VIEW_MAPPED ? "No sampled stack has changed."
                                                                 : "Nothing has changed.";
    if (analysis->window && view == VIEW_GROWTH)
        return "Nothing has changed.";
    if (analysis->window == WINDOW_MOMENT && !analysis->totals.value[MEASURE_LIVE_BYTES])
        return "Nothing.";
    struct rises rises;
    if (view == VIEW_GROWTH && (!rises_find(analysis, RISES_NOT_SUSTAINED, &rises) || rises.count))
        return "No rise has been steady for long, but see below.";
    if (view == VIEW_GROWTH)
        return analysis->sources[0].profile->process.children_remark
                   ? "This process itself does not grow; see below for its children."
                   : "Nothing keeps growing.";
    if (analysis->stacks_estimated && view != VIEW_MAPPED)
        return "No such block was sampled.";
    return view == VIEW_LOST ? "Nothing was lost." : "Nothing.";
}

const char *wording_without_stack(enum view_id view)
{
    return view == VIEW_GROWTH ? "spread over many sites; --last shows them"
                               : "in blocks without a stack";
}

const char *wording_difference(const struct analysis *analysis, enum view_id view)
{
    enum measure measure = views[view].measure;
    if (analysis->is_filtered || (int)measure >= MEASURE_HEAP_COUNT || measure_is_maximum(measure))
        return NULL;
    if (analysis->window)
        return "the total minus these estimates";
    if (analysis->stacks_estimated && !analysis->totals_estimated)
        return "the exact total minus these estimates";
    return view == VIEW_PEAK ? "the peak minus these rows; threads report to it in batches"
                             : "the total minus these rows; threads were in the middle of a call";
}

bool wording_add_wrapper_advice(struct text *text, const struct analysis_location *site)
{
    if (site->plumbing || !site->function || !strcasestr(site->function, "alloc"))
        return false;
    for (const char *letter = site->function; *letter; letter++)
        if (!isascii(*letter) || (!isalnum(*letter) && *letter != '_'))
            return false;
    text_add_format(text, "If the first site only wraps malloc, --ignore %s blames its callers.",
                    site->function);
    return true;
}

bool wording_add_debug_advice(struct text *text, const struct analysis *analysis)
{
    const char *program = analysis->sources[analysis->source_count - 1].profile->process.program;
    bool has_functions = false, is_rust = false;
    for (uint32_t id = 1; id < analysis->location_count; id++) {
        const struct analysis_location *location = &analysis->locations[id];
        const char *module = analysis->modules[location->module].path;
        if (!module || strcmp(base_name(module), program) != 0)
            continue;
        /* A stripped program has a warning of its own. */
        if (!location->library && (location->file || !location->function))
            return false;
        has_functions |= !location->library;
        is_rust |= location->function && starts_with(location->function, "std::rt::lang_start");
    }
    if (has_functions)
        text_add_format(text, "%s has no debug information. For lines, %s.", program,
                        is_rust ? "set debug = true in Cargo's profile, or pass -g to rustc"
                                : "compile it with -g");
    return has_functions;
}

bool wording_add_edited_sites(struct text *text, const struct analysis *analysis)
{
    enum { MOST_NAMES = 5, NAME_COLUMNS = 60 };
    uint32_t sites[MOST_NAMES + 1] = {0};
    size_t count = 0;
    for (uint32_t id = 1; analysis->is_diff && id < analysis->stack_count && count <= MOST_NAMES;
         id++) {
        size_t index = 0;
        sites[count] = analysis->stacks[id].site;
        while (sites[index] != sites[count])
            index++;
        count += index == count && analysis->locations[sites[index]].is_edited;
    }
    if (!count)
        return false;
    text_add(text, "The lines of these edited functions cannot be matched, so changes within each "
                   "are summed and may cancel out");
    for (size_t i = 0; i < count && i < MOST_NAMES; i++) {
        text_add(text, i ? ", " : ": ");
        name_add_location(text, analysis, sites[i], NAME_COLUMNS);
    }
    text_add(text, count > MOST_NAMES ? " and more." : ".");
    return true;
}
