#include "analyzer/report/text/callers.h"

#include "analyzer/analysis/sites/python.h"
#include "analyzer/report/common/advice.h"
#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/recursion.h"

#include <stdlib.h>

enum { MOST_CALLERS = 4, LEAST_CALLER_COLUMNS = 16, CALLER_COLUMNS = 40, PLACE_COLUMNS = 32 };

#define ARROW "← "

/* A walk whose next location is the caller of the stack's site. */
static struct stack_walk walk_from_site(const struct analysis *analysis, uint32_t stack)
{
    struct stack_walk walk = stack_walk_from(analysis, analysis->stacks[stack].node);
    uint32_t site = analysis->stacks[stack].location;
    site = site ? site : python_innermost_location(analysis, walk.node);
    uint32_t location = stack_walk_next(&walk);
    while (site && location != site)
        location = stack_walk_next(&walk);
    return walk;
}

static void add_callers(struct text *text, const struct analysis *analysis, uint32_t stack,
                        size_t columns)
{
    struct stack_walk walk = walk_from_site(analysis, stack);
    const char *callee = analysis->locations[analysis->stacks[stack].site].function;
    size_t count = 0;
    for (uint32_t id; count < MOST_CALLERS && (id = stack_walk_next(&walk));) {
        const struct analysis_location *location = &analysis->locations[id];
        if (location->plumbing || (callee && location->function == callee))
            continue;
        size_t used = escape_columns(text->data) + escape_columns(" " ARROW);
        if (used + LEAST_CALLER_COLUMNS > columns)
            break;
        text_add(text, count++ ? " " ARROW : ARROW);
        name_add_location(text, analysis, id,
                          columns - used < CALLER_COLUMNS ? columns - used : CALLER_COLUMNS);
        callee = location->function;
    }
}

/* Of the plumbing inside a site, only the function that the site itself calls is worth a line. */
static void write_callee(const struct layout *layout, uint32_t stack, size_t indent)
{
    uint32_t callee = advice_callee(layout->analysis, stack);
    if (!callee)
        return;
    char name[NAME_BYTES];
    struct text text = TEXT_IN(name);
    name_add_location(&text, layout->analysis, callee,
                      layout_room(layout, indent + sizeof "calls"));
    fprintf(layout->stream, "%*s%scalls %s%s\n", (int)indent, "", layout->faint, name,
            layout->plain);
}

void callers_write_line(const struct layout *layout, const struct row *row, enum measure measure,
                        size_t indent)
{
    const struct analysis *analysis = layout->analysis;
    int64_t value = row->figures.value[measure];
    int64_t heaviest = analysis_stack_value(analysis, row->heaviest_stack, measure, SIDE_NET);
    char others[64] = "", callers[NAME_BYTES];
    if (heaviest != value)
        snprintf(others, sizeof others, "  (largest of %.24s stacks)",
                 quantity_count(row->contributing_count).text);
    write_callee(layout, row->heaviest_stack, indent);
    struct text text = TEXT_IN(callers);
    add_callers(&text, analysis, row->heaviest_stack,
                layout_room(layout, indent + escape_columns(others)));
    if (*callers)
        fprintf(layout->stream, "%*s%s%s%s%s\n", (int)indent, "", layout->faint, callers, others,
                layout->plain);
}

static void write_frame(const struct layout *layout, uint32_t id, size_t repeats, size_t indent)
{
    const struct analysis *analysis = layout->analysis;
    char name[NAME_BYTES], place[NAME_BYTES];
    struct text name_text = TEXT_IN(name), place_text = TEXT_IN(place);
    name_add_place(&place_text, analysis, id, PLACE_COLUMNS);
    if (analysis->locations[id].guessed)
        text_add(&place_text, *place ? "  (guessed)" : "(guessed)");
    if (repeats > 1)
        text_add_format(&place_text, "  (%zu times)", repeats);
    name_add_location(&name_text, analysis, id,
                      layout_room(layout, indent + escape_columns(ARROW "  ") + place_text.length));
    bool is_faint = analysis->locations[id].plumbing;
    fprintf(layout->stream, "%*s%s" ARROW "%s%s%s%s%s\n", (int)indent, "",
            is_faint ? layout->faint : "", name, *place ? "  " : "", is_faint ? "" : layout->place,
            place, layout->plain);
}

/* Counts the frames, leaving out the library's outermost ones, which start a process or a thread.
 */
static size_t count_shown_frames(struct stack_walk walk, bool has_site)
{
    size_t count = 0, shown = 0;
    for (uint32_t id; (id = stack_walk_next(&walk));) {
        count++;
        if (!has_site || !walk.analysis->locations[id].library)
            shown = count;
    }
    return walk.node == FORMAT_ROOT_COMPLETE ? shown : count;
}

void callers_write_stack(const struct layout *layout, uint32_t stack, size_t indent)
{
    const struct analysis *analysis = layout->analysis;
    struct stack_walk walk = walk_from_site(analysis, stack);
    size_t left = count_shown_frames(walk, analysis->stacks[stack].location);
    write_callee(layout, stack, indent);
    struct recursion recursion = recursion_from(walk, stack, left);
    for (struct recursion_step step; (step = recursion_next(&recursion)).frame_count;) {
        if (step.location)
            write_frame(layout, step.location, step.frame_count, indent);
        else
            fprintf(layout->stream,
                    "%*s%s" ARROW "(%zu more frames of recursion through the lines above)%s\n",
                    (int)indent, "", layout->faint, step.frame_count, layout->plain);
    }
    recursion_free(&recursion);
    while (stack_walk_next(&walk)) {
    }
    if (walk.node == FORMAT_ROOT_TRUNCATED || walk.node == FORMAT_ROOT_BROKEN)
        fprintf(layout->stream, "%*s%s" ARROW "(%s)%s\n", (int)indent, "", layout->faint,
                walk.node == FORMAT_ROOT_TRUNCATED ? "cut off at --max-frames"
                                                   : "no unwind data beyond this frame",
                layout->plain);
    fputc('\n', layout->stream);
}
