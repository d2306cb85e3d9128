#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/wording.h"
#include "analyzer/report/text/holders_text.h"
#include "analyzer/report/text/rises_text.h"
#include "analyzer/report/text/table.h"

#include <stdlib.h>

enum { MOST_PROCESS_LINES = 5, POOL_NAME_COLUMNS = 40 };

/* "nginx: 4 running, 500 exited" */
static void write_program(const struct layout *layout, const struct analysis_source *first,
                          uint32_t count, uint32_t group)
{
    const struct analysis *analysis = layout->analysis;
    char buffer[NAME_BYTES];
    struct text text = TEXT_IN(buffer);
    name_add_fitted(&text, analysis->processes[group].program, POOL_NAME_COLUMNS);
    const char *separator = ": ";
    for (enum format_state state = FORMAT_STATE_RUNNING; state <= FORMAT_STATE_KILLED; state++) {
        int64_t in_state = 0;
        for (const struct analysis_source *each = first; each < first + count; each++)
            in_state += analysis->processes[each - analysis->sources + 1].program_group == group &&
                        each->profile->process.state == state;
        if (!in_state)
            continue;
        text_add_format(&text, "%s%s %s", separator, quantity_count(in_state).text,
                        state == FORMAT_STATE_REPLACED ? "called exec" : notes_state_name(state));
        separator = ", ";
    }
    fprintf(layout->stream, "  %s\n", buffer);
}

/* Many processes are listed by program. */
static void write_side(const struct layout *layout, const char *lead,
                       const struct analysis_source *first, uint32_t count)
{
    const struct analysis *analysis = layout->analysis;
    if (count > 1)
        fprintf(layout->stream, "%s%u profiles, merged:\n", lead, count);
    for (uint32_t i = 0; count <= MOST_PROCESS_LINES && i < count; i++)
        layout_write_process(layout, count > 1 ? "  " : lead, &first[i]);
    uint32_t groups[MOST_PROCESS_LINES], group_count = 0, other_count = 0;
    for (uint32_t i = 0; count > MOST_PROCESS_LINES && i < count; i++) {
        uint32_t group = analysis->processes[first + i - analysis->sources + 1].program_group;
        uint32_t known = 0;
        while (known < group_count && groups[known] != group)
            known++;
        if (known == MOST_PROCESS_LINES)
            other_count++;
        else if (known == group_count)
            write_program(layout, first, count, groups[group_count++] = group);
    }
    if (other_count)
        fprintf(layout->stream, "  and %u more (--by program)\n", other_count);
}

static void write_processes(const struct layout *layout)
{
    const struct analysis *analysis = layout->analysis;
    if (analysis->is_diff)
        write_side(layout, "old: ", analysis->sources, analysis->old_count);
    write_side(layout, analysis->is_diff ? "new: " : "", analysis_new_side(analysis),
               analysis->source_count - analysis->old_count);
}

static const char *mark_of_total(const struct analysis *analysis, const struct rows_query *query)
{
    if (query->view == VIEW_PEAK && analysis_is_merge(analysis))
        return MARK_UPPER_BOUND;
    bool is_sum_of_stacks =
        analysis->is_filtered || (int)views[query->view].measure >= MEASURE_HEAP_COUNT;
    bool is_estimate = is_sum_of_stacks ? analysis->stacks_estimated : analysis->totals_estimated;
    return is_estimate && query->view != VIEW_MAPPED ? MARK_ESTIMATE : "";
}

static void write_title(const struct layout *layout, const struct rows_query *query,
                        const struct rows *rows)
{
    const struct analysis *analysis = layout->analysis;
    const struct view *view = &views[query->view];
    char title[NAME_BYTES];
    struct text text = TEXT_IN(title);
    wording_add_title(&text, analysis, query->view);
    fprintf(layout->stream, "\n%s%s, by %s%s", layout->bold, title, groupings[query->grouping].name,
            layout->plain);
    int64_t total =
        analysis->is_filtered ? rows->total_value : analysis->totals.value[view->measure];
    if (total && !measure_is_maximum(view->measure))
        fprintf(layout->stream, ": %s%s%s", mark_of_total(analysis, query),
                (analysis->is_diff ? quantity_of_change : quantity_of)(view->measure, total).text,
                analysis->is_filtered ? " in the stacks that match" : "");
    uint64_t peak_ns = analysis->sources[0].profile->process.peak_ns;
    if (query->view == VIEW_PEAK && analysis->source_count == 1 && peak_ns)
        fprintf(layout->stream, ", after %s", quantity_duration(peak_ns).text);
    fputc('\n', layout->stream);
}

static void write_pools(const struct layout *layout, size_t limit)
{
    const struct analysis *analysis = layout->analysis;
    if (analysis->pool_count == 1)
        return;
    fprintf(layout->stream, "\n%sPools, which are not in the totals%s\n%s%12s%12s%13s  pool%s\n",
            layout->bold, layout->plain, layout->faint, "live", "highest", "allocations",
            layout->plain);
    struct quantity (*show)(enum measure, int64_t) =
        analysis->is_diff ? quantity_of_change : quantity_of;
    uint32_t id = 1;
    for (; id < analysis->pool_count && (!limit || id <= limit); id++) {
        const int64_t *values = analysis->pools[id].figures.value;
        char name[NAME_BYTES];
        struct text text = TEXT_IN(name);
        name_add_fitted(&text, analysis->pools[id].name, POOL_NAME_COLUMNS);
        fprintf(layout->stream, "%12s%12s%13s  %s\n",
                show(MEASURE_LIVE_BYTES, values[MEASURE_LIVE_BYTES]).text,
                show(MEASURE_MAX_BYTES, values[MEASURE_MAX_BYTES]).text,
                show(MEASURE_ALLOCATED_BLOCKS, values[MEASURE_ALLOCATED_BLOCKS]).text, name);
    }
    if (id < analysis->pool_count)
        fprintf(layout->stream, "%37s  and %u more\n", "", analysis->pool_count - id);
}

static void suggest_ignoring(const struct layout *layout, const struct rows_query *query,
                             const struct rows *rows)
{
    char advice[NAME_BYTES];
    struct text text = TEXT_IN(advice);
    if (query->grouping == GROUPING_SITE && rows->count && rows->items[0].contributing_count > 1 &&
        wording_add_wrapper_advice(&text, &layout->analysis->locations[rows->items[0].subject]))
        fprintf(layout->stream, "\n%s%s%s\n", layout->faint, advice, layout->plain);
}

/* A diff of two scans shows which holder grew, and the lost view shows what structures are lost. */
static int write_scan(const struct layout *layout, const struct report_options *options,
                      struct error *error)
{
    const struct analysis *analysis = layout->analysis;
    const bool shows_holders = analysis->is_diff && holder_tree_has_holders(analysis);
    if (!shows_holders && !(options->view == VIEW_LOST && holder_tree_has_lost(analysis)))
        return 0;
    struct holder_tree tree;
    bool has_memory = holder_tree_build(analysis, &tree);
    if (has_memory && shows_holders)
        holders_text_write_held(layout, &tree, options->row_limit);
    if (has_memory && tree.rows.items[HOLDER_TREE_LOST].first_child)
        holders_text_write_lost(layout, &tree, options->row_limit);
    free(tree.rows.items);
    return has_memory ? 0 : error_no_memory(error);
}

static bool write_rises(const struct layout *layout, enum rises_kind kind, size_t limit)
{
    struct rises rises;
    if (!rises_find(layout->analysis, kind, &rises))
        return false;
    fputs(kind == RISES_OF_LAST_MINUTE ? "\n" : "", layout->stream);
    rises_text_write(layout, kind, &rises, limit);
    return true;
}

int report_write_text(FILE *stream, const struct analysis *analysis,
                      const struct report_options *options, struct error *error)
{
    /* The views of what comes and goes also say what to try. */
    bool has_advice = analysis->has_shapes &&
                      (view_shows_shapes(options->view) || options->view == VIEW_ALLOCATED ||
                       options->view == VIEW_ALLOCATIONS || options->view == VIEW_TEMPORARY);
    struct rows_query query = {.view = options->view,
                               .grouping = options->grouping,
                               .limit = options->row_limit,
                               .brief = !has_advice,
                               .with_shares = has_advice};
    struct rows rows;
    int status = rows_select(analysis, &query, &rows, error);
    if (status < 0)
        return status;
    struct layout layout = layout_for(stream, analysis, options->style);
    struct notes notes;
    notes_collect(analysis, 1U << options->view, &notes);

    write_processes(&layout);
    layout_write_totals(&layout);
    layout_write_notes(&layout, &notes, NOTE_WARNING);
    bool has_memory = true;
    if (!options->view_given && rises_has_last_minute(analysis))
        has_memory = write_rises(&layout, RISES_OF_LAST_MINUTE, options->row_limit);
    write_title(&layout, &query, &rows);
    if (!table_write(&layout, &(struct text_table){&query, &rows, rows.count, false}))
        fprintf(stream, "  %s\n", wording_why_empty(analysis, options->view));
    if (has_memory && options->view == VIEW_GROWTH)
        has_memory = write_rises(&layout, RISES_NOT_SUSTAINED, options->row_limit);
    write_pools(&layout, options->row_limit);
    status = has_memory ? write_scan(&layout, options, error) : error_no_memory(error);
    suggest_ignoring(&layout, &query, &rows);
    if (notes.count && notes.items[notes.count - 1].level == NOTE_REMARK)
        fputc('\n', stream);
    layout_write_notes(&layout, &notes, NOTE_REMARK);
    rows_free(&rows);
    return status;
}
