/* Folded stacks: "main;load;parse 4096", one line for each distinct run of functions. */
#include "analyzer/report/common/advice.h"
#include "analyzer/report/common/calls.h"
#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/report.h"
#include "analyzer/util/map.h"
#include "analyzer/util/string_pool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct line {
    const char *owner; /* The thread, label or process that comes before the stack, or NULL. */
    uint32_t call;
    uint32_t leaf;  /* The class of sizes or lifetimes that follows the stack, plus one; or 0. */
    uint32_t order; /* Settles ties. */
    int64_t change; /* The figure itself, unless this is a diff. */
    int64_t before;
};

struct folding {
    const struct analysis *analysis;
    const struct report_options *options;
    struct functions functions;
    struct call_tree tree;
    ARRAY(struct line) lines;
    struct map line_numbers; /* From an owner, a call and a leaf to the line's index plus one. */
    const char **safe_names; /* By function, once it has been written. */
    ARRAY(uint32_t) path;
};

static bool add_to_line(struct folding *folding, const char *owner, uint32_t stack, uint32_t leaf,
                        int64_t change, bool is_before)
{
    if (!change)
        return true;
    struct line empty = {owner, folding->tree.of_stack[stack], leaf, folding->lines.count, 0, 0};
    uint64_t *number =
        map_slot(&folding->line_numbers, (uintptr_t)owner, (uint64_t)leaf << 32 | empty.call);
    if (!number || (!*number && !ARRAY_APPEND(&folding->lines, empty)))
        return false;
    if (!*number)
        *number = folding->lines.count;
    struct line *line = &folding->lines.items[*number - 1];
    line->change = saturating_add(line->change, change);
    if (is_before)
        line->before = saturating_add(line->before, -change);
    return true;
}

/* NULL if there is no memory. */
static const char *owner_of(const struct folding *folding, uint32_t share)
{
    const struct analysis *analysis = folding->analysis;
    const struct analysis_process *owner = &analysis->processes[analysis->shares[share].source + 1];
    if (folding->options->grouping == GROUPING_PROGRAM)
        return owner->program;
    if (folding->options->grouping == GROUPING_PROCESS)
        return string_pool_format(folding->functions.strings, "%s (pid %u)", owner->program,
                                  analysis->sources[owner->process_group - 1].profile->process.pid);
    if (folding->options->grouping == GROUPING_THREAD) {
        const char *name = analysis->threads[analysis_share_thread(analysis, share)].name;
        return name ? name : "";
    }
    uint32_t label = analysis_share_label(analysis, share);
    return label ? analysis->labels[label].name : "(no label)";
}

static bool add_shares(struct folding *folding, uint32_t stack, enum measure measure)
{
    const struct analysis *analysis = folding->analysis;
    uint32_t share = analysis->stacks[stack].first_share;
    for (; share; share = analysis->shares[share].next) {
        const char *owner = owner_of(folding, share);
        if (!owner ||
            !add_to_line(folding, owner, stack, 0, analysis_share_value(analysis, share, measure),
                         analysis->sources[analysis->shares[share].source].sign < 0))
            return false;
    }
    return true;
}

static bool add_classes(struct folding *folding, uint32_t stack, bool by_owner)
{
    const struct analysis *analysis = folding->analysis;
    uint32_t share = analysis->stacks[stack].first_share;
    bool ok = true;
    for (; ok && share; share = analysis->shares[share].next) {
        struct shape shape;
        shape_clear(&shape);
        shape_add_share(&shape, analysis, share);
        const struct histogram *histogram = shape_in_view(&shape, folding->options->view);
        const char *owner = by_owner ? owner_of(folding, share) : NULL;
        bool is_before = analysis->sources[analysis->shares[share].source].sign < 0;
        ok = owner || !by_owner;
        for (unsigned index = 0; ok && index < HISTOGRAM_CLASSES; index++) {
            const struct histogram_class *found = histogram_class(histogram, index);
            ok = !found || add_to_line(folding, owner, stack, index + 1, found->bytes, is_before);
        }
    }
    return ok;
}

static bool add_stack(struct folding *folding, uint32_t stack, enum measure measure)
{
    struct figures before, after;
    calls_stack_figures(folding->analysis, stack, SIDE_BEFORE, &before);
    calls_stack_figures(folding->analysis, stack, SIDE_AFTER, &after);
    return add_to_line(folding, NULL, stack, 0, -before.value[measure], true) &&
           add_to_line(folding, NULL, stack, 0, after.value[measure], false);
}

static bool collect_lines(struct folding *folding)
{
    enum measure measure = views[folding->options->view].measure;
    bool by_owner = grouping_is_by_owner(folding->options->grouping);
    for (uint32_t stack = 0; stack < folding->analysis->stack_count; stack++)
        if (stack && view_has_histogram(folding->options->view)
                ? !add_classes(folding, stack, by_owner)
                : !(by_owner && stack ? add_shares : add_stack)(folding, stack, measure))
            return false;
    return true;
}

static int compare_lines(const void *left_line, const void *right_line)
{
    const struct line *left = left_line, *right = right_line;
    if (imaxabs(left->change) != imaxabs(right->change))
        return imaxabs(left->change) > imaxabs(right->change) ? -1 : 1;
    return left->order < right->order ? -1 : 1;
}

/* Readers split a line at semicolons, and take numbers at its end for figures. */
static const char *safe_name(struct string_pool *strings, const char *name)
{
    enum { LONGEST_ESCAPE_BYTES = 4 };
    size_t capacity = strlen(name) * LONGEST_ESCAPE_BYTES + sizeof("(unnamed)");
    char *buffer = malloc(capacity);
    if (!buffer)
        return NULL;
    struct text text = text_in(buffer, capacity);
    escape_add_terminal(&text, *name ? name : "(unnamed)");
    for (char *semicolon = buffer; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    for (size_t i = text.length; i-- > 0 && strchr("0123456789. ", buffer[i]);)
        if (buffer[i] == ' ')
            buffer[i] = '_';
    const char *safe = string_pool_add(strings, buffer);
    free(buffer);
    return safe;
}

static bool write_name(FILE *stream, const char *name, char separator)
{
    if (!name)
        return false;
    fputs_unlocked(name, stream);
    putc_unlocked(separator, stream);
    return true;
}

static bool write_stack(FILE *stream, struct folding *folding, const struct line *line)
{
    struct functions *functions = &folding->functions;
    const struct call_node *calls = folding->tree.calls.items;
    bool ok = !line->owner || write_name(stream, safe_name(functions->strings, line->owner), ';');
    for (uint32_t call = line->call; ok && call; call = calls[call].parent)
        ok = ARRAY_APPEND(&folding->path, calls[call].function);
    while (ok && folding->path.count) {
        uint32_t function = folding->path.items[--folding->path.count];
        const char **name = &folding->safe_names[function];
        if (!*name)
            *name = safe_name(functions->strings, functions->all.items[function].name);
        ok = write_name(stream, *name, folding->path.count || line->leaf ? ';' : ' ');
    }
    if (line->leaf)
        fprintf(stream, "(%s) ", advice_class_name(folding->options->view, line->leaf - 1).text);
    return ok;
}

/* The format has no negative figures, so stacks that shrink are absent from the growth view. */
static int64_t drawable(enum measure measure, int64_t value)
{
    return value > 0 ? measure_whole(measure, value) : 0;
}

static bool write_lines(FILE *stream, struct folding *folding)
{
    enum measure measure = views[folding->options->view].measure;
    size_t lines_left = folding->options->row_limit ? folding->options->row_limit : SIZE_MAX;
    if (folding->lines.count)
        qsort(folding->lines.items, folding->lines.count, sizeof(struct line), compare_lines);
    for (size_t i = 0; i < folding->lines.count && lines_left && !ferror(stream); i++) {
        const struct line *line = &folding->lines.items[i];
        int64_t before = drawable(measure, line->before);
        int64_t after = drawable(measure, saturating_add(line->before, line->change));
        if (!before && !after)
            continue;
        if (!write_stack(stream, folding, line))
            return false;
        if (folding->analysis->is_diff)
            fprintf(stream, "%" PRId64 " ", before);
        fprintf(stream, "%" PRId64 "\n", after);
        lines_left--;
    }
    return true;
}

int report_write_folded(FILE *stream, const struct analysis *analysis,
                        const struct report_options *options, struct error *error)
{
    struct folding folding = {.analysis = analysis, .options = options};
    bool ok = functions_collect(&folding.functions, analysis, FUNCTIONS_BY_NAME) &&
              call_tree_build(&folding.tree, analysis, &folding.functions, CALLS_WITH_PLUMBING) &&
              collect_lines(&folding);
    folding.safe_names = ok ? calloc(folding.functions.all.count, sizeof(const char *)) : NULL;
    ok = folding.safe_names && write_lines(stream, &folding);
    free(folding.path.items);
    free(folding.safe_names);
    free(folding.lines.items);
    map_free(&folding.line_numbers);
    call_tree_free(&folding.tree);
    functions_free(&folding.functions);
    return ok ? 0 : error_no_memory(error);
}
