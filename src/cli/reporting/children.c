#include "cli/reporting/children.h"

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/process/inspect/find.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/util/text_format.h"

#include <stdlib.h>
#include <unistd.h>

/* Each child that is looked at must be read whole, so only so many are. */
enum { MOST_READ = 500, MOST_NAMED = 3 };

/* A shorter life is mostly start-up, which is no sign of a leak. */
#define LEAST_LIFE_NS 1000000000U

struct child {
    const struct roster_entry *entry;
    int64_t rate;
};

static int read_entry(const struct roster_entry *entry, struct profile **profile)
{
    struct error ignored;
    if (entry->path)
        return profile_read(entry->path, profile, &ignored);
    int descriptor, result = process_open_profile(entry->pid, &descriptor, &ignored);
    if (result < 0)
        return result;
    result = profile_read_descriptor(descriptor, "", profile, &ignored);
    close(descriptor);
    return result;
}

/* In bytes a second. */
static int64_t growth_of(const struct roster_entry *entry)
{
    struct profile *profile = NULL;
    struct analysis *analysis = NULL;
    struct error ignored;
    if (read_entry(entry, &profile) == 0)
        analysis_create((const struct profile *const *)&profile, 1, NULL, &analysis, &ignored);
    int64_t rate = analysis ? analysis->totals.value[MEASURE_GROWTH] : 0;
    analysis_destroy(analysis);
    profile_free(profile);
    return rate;
}

/* By growth, then the running ones, and then by peak. */
static int compare_children(const void *left_child, const void *right_child)
{
    const struct child *left = left_child, *right = right_child;
    const struct profile_peek *left_peek = &left->entry->peek, *right_peek = &right->entry->peek;
    if (left->rate != right->rate)
        return left->rate > right->rate ? -1 : 1;
    if (process_is_recording(left_peek) != process_is_recording(right_peek))
        return process_is_recording(left_peek) ? -1 : 1;
    return (left_peek->peak_bytes < right_peek->peak_bytes) -
           (left_peek->peak_bytes > right_peek->peak_bytes);
}

static void add_growth(struct text *text, struct child *children, size_t count)
{
    size_t growing_count = 0;
    qsort(children, count, sizeof *children, compare_children);
    for (size_t i = 0; i < count && i < MOST_READ; i++)
        growing_count += (children[i].rate = growth_of(children[i].entry)) > 0;
    qsort(children, count, sizeof *children, compare_children);
    if (count > MOST_READ)
        text_add_format(text, " Only %d were looked at for growth.", MOST_READ);
    if (!growing_count)
        text_add(text, " None keeps growing.");
    for (size_t i = 0; i < growing_count && i < MOST_NAMED; i++) {
        const struct profile_peek *peek = &children[i].entry->peek;
        text_add_format(text, "%s%.64s (pid %u%s) by %s", i ? ", " : " Growing: ", peek->program,
                        peek->pid, process_is_recording(peek) ? "" : ", ended",
                        quantity_of(MEASURE_GROWTH, children[i].rate).text);
    }
    if (growing_count > MOST_NAMED)
        text_add_format(text, " and %zu more", growing_count - MOST_NAMED);
    text_add(text, growing_count ? "." : "");
}

/* The roster's first entry is the parent. `lasting` has room for all entries. */
static bool describe(struct text *text, const struct roster *family, struct child *lasting)
{
    const struct profile_peek *parent = &family->entries.items[0].peek;
    size_t count = 0, running_count = 0, lasting_count = 0;
    for (size_t i = 1; i < family->entries.count; i++) {
        const struct profile_peek *peek = &family->entries.items[i].peek;
        /* A process that called exec counts once, as its last program. */
        if (peek->state == FORMAT_STATE_REPLACED ||
            (peek->pid == parent->pid && peek->pid_namespace == parent->pid_namespace))
            continue;
        count++;
        running_count += process_is_recording(peek);
        if (peek->duration_ns >= LEAST_LIFE_NS)
            lasting[lasting_count++].entry = &family->entries.items[i];
    }
    if (!count)
        return false;
    text_add_format(text, "This process has %s tracked %s", quantity_count((int64_t)count).text,
                    count == 1 ? "child" : "children");
    if (running_count)
        text_add_format(text, " (%s running)", quantity_count((int64_t)running_count).text);
    text_add(text, ", which --children would include.");
    if (lasting_count)
        add_growth(text, lasting, lasting_count);
    return true;
}

bool children_add_remark(struct text *text, const struct roster_entry *parent)
{
    struct roster family = {0};
    struct error ignored;
    struct child *lasting = NULL;
    if (roster_add_named(&family, parent->path, parent->pid, &ignored) == 0 &&
        roster_add_descendants(&family, 0, &ignored) == 0)
        lasting = calloc(family.entries.count, sizeof *lasting);
    bool has_children = lasting && describe(text, &family, lasting);
    free(lasting);
    roster_free(&family);
    return has_children;
}
