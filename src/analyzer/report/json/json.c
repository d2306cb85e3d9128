/* docs/report.schema.json describes what this writes. */
#include "analyzer/analysis/model/values.h"
#include "analyzer/report/common/advice.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/report.h"
#include "analyzer/report/common/several.h"
#include "analyzer/report/json/holders_json.h"
#include "analyzer/report/json/json_parts.h"
#include "analyzer/report/json/shape_json.h"
#include "analyzer/report/json/time_json.h"

#include "analyzer/analysis/queries/overlap.h"
#include <stdlib.h>

struct writer {
    struct json_stream *json;
    const struct analysis *analysis;
    enum view_id view;
    bool lists_threads; /* As its groups. */
};

enum { NOT_MEASURED = MEASURE_COUNT };

/* In the mapped view, a stack's usual fields are about its mappings. */
static const int mapping_measures[MEASURE_HEAP_COUNT] = {
    [MEASURE_LIVE_BYTES] = MEASURE_MAPPED_BYTES,
    [MEASURE_LIVE_BLOCKS] = MEASURE_MAPPED_BLOCKS,
    [MEASURE_BYTES_AT_PEAK] = NOT_MEASURED,
    [MEASURE_MAX_BYTES] = MEASURE_MAPPED_MAX_BYTES,
    [MEASURE_ALLOCATED_BYTES] = MEASURE_MAPPED_ALLOCATED_BYTES,
    [MEASURE_ALLOCATED_BLOCKS] = MEASURE_MAPPED_ALLOCATED_BLOCKS,
    [MEASURE_TEMPORARY_BLOCKS] = NOT_MEASURED,
};

static void write_measure(const struct writer *writer, const struct figures *figures,
                          enum measure measure, bool is_estimate)
{
    /* The history knows neither of these for a window. */
    if (writer->analysis->window &&
        (measure == MEASURE_TEMPORARY_BLOCKS || measure == MEASURE_MAX_BYTES))
        json_stream_literal(writer->json, measures[measure].name, "null");
    else if (writer->analysis->window && measure == MEASURE_GROWTH)
        json_write_rate_of_change(writer->json, figures);
    else
        json_write_figure(writer->json, measures[measure].name, figures, measure, is_estimate);
}

/* The figures that only their own view has. */
static void write_view_figures(const struct writer *writer, const struct figures *figures)
{
    enum measure measure = views[writer->view].measure;
    bool is_estimate = writer->analysis->stacks_estimated && writer->view != VIEW_MAPPED;
    if (view_shows_shapes(writer->view)) {
        write_measure(writer, figures, MEASURE_REALLOC_CALLS, is_estimate);
        write_measure(writer, figures, MEASURE_REALLOC_MOVED_BYTES, is_estimate);
    } else if ((int)measure >= MEASURE_HEAP_COUNT) {
        write_measure(writer, figures, measure, is_estimate);
    }
    if (writer->view == VIEW_LOST)
        write_measure(writer, figures, MEASURE_LOST_BLOCKS, is_estimate);
}

/* In count mode, a thread's figures are exact, except for its bytes at the peak, which come from
 * samples. Without any sample from then, nothing is known of them. */
static bool is_unsampled_thread(const struct writer *writer, const struct figures *figures,
                                bool is_estimate)
{
    return writer->lists_threads && writer->analysis->stacks_estimated && !is_estimate &&
           !figures->value[MEASURE_BYTES_AT_PEAK] && figures->value[MEASURE_MAX_BYTES];
}

static void write_blocks_at_peak(const struct writer *writer, const struct figures *figures,
                                 bool is_known)
{
    if (is_known && writer->analysis->has_shapes)
        write_measure(writer, figures, MEASURE_BLOCKS_AT_PEAK, writer->analysis->stacks_estimated);
    else
        json_stream_literal(writer->json, measures[MEASURE_BLOCKS_AT_PEAK].name, "null");
}

/* Writes the figures of a stack or a group. Bytes at the peak always come from stacks. */
static void write_row_figures(const struct writer *writer, const struct figures *figures,
                              bool is_estimate)
{
    for (int measure = 0; measure < MEASURE_HEAP_COUNT; measure++) {
        const char *key = measures[measure].name;
        if ((measure == MEASURE_BYTES_AT_PEAK &&
             is_unsampled_thread(writer, figures, is_estimate)) ||
            (writer->view == VIEW_MAPPED && mapping_measures[measure] == NOT_MEASURED))
            json_stream_literal(writer->json, key, "null");
        else if (writer->view != VIEW_MAPPED)
            write_measure(writer, figures, measure,
                          measure == MEASURE_BYTES_AT_PEAK ? writer->analysis->stacks_estimated
                                                           : is_estimate);
        else
            json_write_figure(writer->json, key, figures, mapping_measures[measure], false);
    }
    write_blocks_at_peak(writer, figures,
                         writer->view != VIEW_MAPPED &&
                             !is_unsampled_thread(writer, figures, is_estimate));
    write_view_figures(writer, figures);
}

/* The maximum of a process, a thread, a label or a pool is called its peak. */
static const char *owner_key(enum measure measure)
{
    return measure == MEASURE_MAX_BYTES ? "peak_bytes" : measures[measure].name;
}

static void write_owner_figures(const struct writer *writer, const struct figures *figures,
                                bool is_estimate)
{
    for (int measure = 0; measure < MEASURE_HEAP_COUNT; measure++)
        if (measure == MEASURE_MAX_BYTES)
            json_write_figure(writer->json, owner_key(measure), figures, measure, is_estimate);
        else if (measure != MEASURE_BYTES_AT_PEAK)
            write_measure(writer, figures, measure, is_estimate);
}

static void write_totals(const struct writer *writer)
{
    const struct analysis *analysis = writer->analysis;
    struct json_stream *json = writer->json;
    json_stream_open(json, "totals", '{');
    write_owner_figures(writer, &analysis->totals, analysis->totals_estimated);
    write_blocks_at_peak(writer, &analysis->totals, true);
    json_stream_integer(json, "own_bytes", analysis->own_bytes);
    json_write_resident(json, analysis->sources, analysis->source_count);
    write_view_figures(writer, &analysis->totals);
    json_stream_bool(json, "peak_is_upper_bound", analysis_adds_peaks(analysis));
    int64_t at_once = overlap_peak_bytes(analysis);
    json_stream_optional(json, "peak_at_once_bytes", at_once != 0, at_once);
    struct ended_totals ended = ended_totals_of(analysis->sources, analysis->source_count);
    json_stream_optional(json, "held_by_ended_bytes", ended.count, ended.held_bytes);
    json_stream_close(json, '}');
    if (analysis->is_diff) {
        json_stream_open(json, "totals_before", '{');
        write_owner_figures(writer, &analysis->totals_before, analysis->totals_estimated);
        json_write_resident(json, analysis->sources, analysis->old_count);
        write_view_figures(writer, &analysis->totals_before);
        json_stream_close(json, '}');
    }
    struct figures without_stack = analysis_figures_without_stack(analysis);
    json_stream_open(json, "without_stack", '{');
    for (int measure = 0; measure < MEASURE_HEAP_COUNT; measure++)
        if (measure != MEASURE_MAX_BYTES)
            write_measure(writer, &without_stack, measure, analysis->stacks_estimated);
    write_blocks_at_peak(writer, &without_stack, true);
    write_view_figures(writer, &without_stack);
    json_stream_close(json, '}');
}

static void write_frames(const struct writer *writer, uint32_t node, uint32_t site)
{
    static const char *const ends[FORMAT_FIRST_NODE] = {[FORMAT_ROOT_COMPLETE] = "complete",
                                                        [FORMAT_ROOT_TRUNCATED] = "truncated",
                                                        [FORMAT_ROOT_BROKEN] = "broken"};
    struct json_stream *json = writer->json;
    struct stack_walk walk = stack_walk_from(writer->analysis, node);
    int64_t site_index = 0;
    while (site && stack_walk_next(&walk) != site)
        site_index++;
    json_stream_optional(json, "site", site, site_index);

    walk = stack_walk_from(writer->analysis, node);
    json_stream_open(json, "frames", '[');
    for (uint32_t location; (location = stack_walk_next(&walk));) {
        json_stream_open(json, NULL, '{');
        json_write_location(json, writer->analysis, location);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
    json_stream_string(json, "end", ends[walk.node]);
}

static void write_threads(const struct writer *writer)
{
    const struct analysis *analysis = writer->analysis;
    struct json_stream *json = writer->json;
    json_stream_open(json, "threads", '[');
    for (uint32_t id = 1; id < analysis->thread_count; id++) {
        const struct analysis_thread *thread = &analysis->threads[id];
        json_stream_open(json, NULL, '{');
        json_stream_optional(json, "tid", thread->tid, thread->tid);
        json_stream_string(json, "name", *thread->name ? thread->name : NULL);
        write_owner_figures(writer, &thread->figures, analysis->totals_estimated);
        json_stream_integer(json, "pid", thread->pid);
        json_stream_integer(json, "thread_count", (int64_t)thread->thread_count);
        json_stream_bool(json, "exited", thread->state != FORMAT_THREAD_RUNNING);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_labels(const struct writer *writer)
{
    const struct analysis *analysis = writer->analysis;
    json_stream_open(writer->json, "labels", '[');
    for (uint32_t id = 1; id < analysis->label_count; id++) {
        json_stream_open(writer->json, NULL, '{');
        json_stream_string(writer->json, "name", analysis->labels[id].name);
        write_owner_figures(writer, &analysis->labels[id].figures, analysis->totals_estimated);
        json_stream_close(writer->json, '}');
    }
    json_stream_close(writer->json, ']');
}

static void write_pools(const struct writer *writer)
{
    const struct analysis *analysis = writer->analysis;
    json_stream_open(writer->json, "pools", '[');
    for (uint32_t id = 1; id < analysis->pool_count; id++) {
        const struct analysis_pool *pool = &analysis->pools[id];
        json_stream_open(writer->json, NULL, '{');
        json_stream_string(writer->json, "name", pool->name);
        for (int measure = 0; measure <= MEASURE_ALLOCATED_BLOCKS; measure++)
            if (measure != MEASURE_BYTES_AT_PEAK)
                json_write_figure(writer->json, owner_key(measure), &pool->figures, measure, false);
        struct stack_walk walk = stack_walk_from(analysis, pool->node);
        uint32_t site = stack_walk_next(&walk);
        while (site && analysis->locations[site].plumbing)
            site = stack_walk_next(&walk);
        write_frames(writer, pool->node, site);
        json_stream_close(writer->json, '}');
    }
    json_stream_close(writer->json, ']');
}

static void write_row(const struct writer *writer, const struct row *row, bool is_estimate)
{
    write_row_figures(writer, &row->figures, is_estimate);
    json_stream_bool(writer->json, "max_is_upper_bound", row->max_is_bound);
    if (!writer->analysis->is_diff)
        return;
    enum measure measure = views[writer->view].measure;
    int64_t after = saturating_add(row->before, row->figures.value[measure]);
    json_stream_integer(writer->json, "before", measure_whole(measure, row->before));
    json_stream_integer(writer->json, "after", measure_whole(measure, after));
    json_stream_bool(writer->json, "within_noise", figures_within_error(&row->figures, measure));
}

static int write_stacks(const struct writer *writer, const struct rows_query *query,
                        struct error *error)
{
    const struct analysis *analysis = writer->analysis;
    uint32_t *stacks;
    size_t count, omitted_count;
    int status = rows_rank_stacks(analysis, query, &stacks, &count, &omitted_count, error);
    if (status < 0)
        return status;
    json_stream_integer(writer->json, "omitted_stacks", (int64_t)omitted_count);
    json_stream_open(writer->json, "stacks", '[');
    for (size_t i = 0; i < count && !ferror(writer->json->stream); i++) {
        const struct analysis_stack *stack = &analysis->stacks[stacks[i]];
        struct row row = {
            .max_is_bound = stack->max_is_bound,
            .before =
                analysis_stack_value(analysis, stacks[i], views[writer->view].measure, SIDE_BEFORE),
        };
        analysis_stack_figures(analysis, stacks[i], SIDE_NET, &row.figures);
        json_stream_open(writer->json, NULL, '{');
        write_row(writer, &row, analysis->stacks_estimated);
        if (view_shows_shapes(writer->view)) {
            struct shape shape;
            shape_clear(&shape);
            shape_add_stack(&shape, analysis, stacks[i]);
            shape_json_write(writer->json, analysis, stacks[i], &row.figures, &shape);
        }
        write_frames(writer, stack->node, stack->location);
        json_stream_close(writer->json, '}');
    }
    json_stream_close(writer->json, ']');
    free(stacks);
    return 0;
}

static void write_code_subject(const struct writer *writer, enum grouping_id grouping,
                               const struct row *row)
{
    const struct analysis *analysis = writer->analysis;
    struct json_stream *json = writer->json;
    uint32_t id = rows_location(analysis, grouping, row);
    const struct analysis_location *location = &analysis->locations[id];
    const char *module = analysis->modules[location->module].path;
    char address[NAME_BYTES];
    struct text text = TEXT_IN(address);
    if (id && !location->function)
        name_add_location(&text, analysis, id, sizeof address / 4);
    const char *function = *address ? address : location->function;
    json_stream_string(json, "name",
                       grouping == GROUPING_MODULE ? module
                       : grouping == GROUPING_FILE ? location->file
                                                   : function);
    if (grouping <= GROUPING_STACK) {
        json_write_location(json, analysis, id);
        return;
    }
    if (grouping == GROUPING_FUNCTION)
        json_stream_string(json, "function", location->function);
    if (grouping != GROUPING_MODULE)
        json_stream_string(json, "file", location->file);
    json_stream_string(json, "module", module);
}

static void write_subject(const struct writer *writer, enum grouping_id grouping,
                          const struct row *row)
{
    const struct analysis *analysis = writer->analysis;
    if (grouping == GROUPING_THREAD) {
        const struct analysis_thread *thread = &analysis->threads[row->subject];
        json_stream_string(writer->json, "name", thread->name);
        json_stream_optional(writer->json, "tid", thread->tid && analysis->source_count == 1,
                             thread->tid);
    } else if (grouping == GROUPING_LABEL) {
        json_stream_string(writer->json, "name", analysis->labels[row->subject].name);
    } else if (grouping_is_by_process(grouping)) {
        json_write_process_group(writer->json, analysis, grouping, row->subject);
    } else {
        write_code_subject(writer, grouping, row);
    }
}

static int write_groups(const struct writer *writer, const struct rows_query *query,
                        struct error *error)
{
    const struct analysis *analysis = writer->analysis;
    struct json_stream *json = writer->json;
    struct rows rows;
    int status = rows_select(analysis, query, &rows, error);
    if (status < 0)
        return status;
    bool is_estimate = rows_have_own_figures(analysis, query) ? analysis->totals_estimated
                                                              : analysis->stacks_estimated;
    json_stream_string(json, "by", groupings[query->grouping].name);
    json_stream_integer(json, "omitted_groups", (int64_t)rows.omitted_count);
    json_stream_open(json, "groups", '[');
    for (size_t i = 0; i < rows.count && !ferror(json->stream); i++) {
        json_stream_open(json, NULL, '{');
        write_subject(writer, query->grouping, &rows.items[i]);
        json_stream_integer(json, "stack_count", rows.items[i].stack_count);
        write_row(writer, &rows.items[i], is_estimate);
        uint32_t stack = query->grouping <= GROUPING_STACK ? rows.items[i].heaviest_stack : 0;
        if (stack)
            json_stream_string(json, "calls",
                               analysis->locations[advice_callee(analysis, stack)].function);
        if (query->with_shares) {
            struct shape shape;
            rows_shape(analysis, &rows, &rows.items[i], &shape);
            shape_json_write(json, analysis, stack, &rows.items[i].figures, &shape);
        }
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
    rows_free(&rows);
    return 0;
}

static int write_scan(const struct writer *writer, size_t limit, struct error *error)
{
    struct holder_tree tree;
    bool has_memory = holder_tree_build(writer->analysis, &tree);
    if (has_memory)
        holders_json_write(writer->json, writer->analysis, &tree, limit, HOLDERS_JSON_PLAIN);
    free(tree.rows.items);
    return has_memory ? 0 : error_no_memory(error);
}

int report_write_json(FILE *stream, const struct analysis *analysis,
                      const struct report_options *options, struct error *error)
{
    struct json_stream json = {.stream = stream};
    struct writer writer = {&json, analysis, options->view, options->grouping == GROUPING_THREAD};
    struct rows_query query = {.view = options->view,
                               .grouping = options->grouping,
                               .limit = options->row_limit,
                               .keep_zeros = true,
                               .with_shares = view_shows_shapes(options->view)};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "schema", JSON_SCHEMA_VERSION);
    json_stream_string(&json, "view", views[options->view].name);
    json_write_processes(&json, analysis);
    json_write_notes(&json, analysis, 1U << options->view);
    write_totals(&writer);
    write_threads(&writer);
    write_labels(&writer);
    write_pools(&writer);
    int status = options->grouping_given ? write_groups(&writer, &query, error) : 0;
    if (status == 0)
        status = write_stacks(&writer, &query, error);
    if (status == 0 && holder_tree_has_lost(analysis))
        status = write_scan(&writer, options->row_limit, error);
    if (status == 0 && !time_json_write(&json, analysis, options->view))
        status = error_no_memory(error);
    if (status == 0)
        json_stream_close(&json, '}');
    return status;
}
