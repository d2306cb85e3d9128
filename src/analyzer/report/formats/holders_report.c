#include "analyzer/report/formats/holders_report.h"

#include "analyzer/report/common/holders.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/json/holders_json.h"
#include "analyzer/report/json/json_parts.h"
#include "analyzer/report/text/holders_text.h"
#include "analyzer/util/string_pool.h"

#include <errno.h>
#include <stdlib.h>

static void write_text(FILE *stream, const struct analysis *analysis,
                       const struct holder_tree *tree, const struct report_options *options)
{
    struct layout layout = layout_for(stream, analysis, options->style);
    struct notes notes;
    notes_collect(analysis, 1U << VIEW_LOST, &notes);
    layout_write_process(&layout, "", &analysis->sources[0]);
    layout_write_totals(&layout);
    layout_write_notes(&layout, &notes, NOTE_WARNING);
    if (tree->has_holders)
        holders_text_write_held(&layout, tree, options->row_limit);
    holders_text_write_lost(&layout, tree, options->row_limit);
    if (notes.count && notes.items[notes.count - 1].level == NOTE_REMARK)
        fputc('\n', stream);
    layout_write_notes(&layout, &notes, NOTE_REMARK);
}

static void write_json(FILE *stream, const struct analysis *analysis,
                       const struct holder_tree *tree, size_t limit)
{
    const struct holder_amount *held = &tree->rows.items[HOLDER_TREE_HELD].retained;
    const struct holder_amount *lost = &tree->rows.items[HOLDER_TREE_LOST].retained;
    struct json_stream json = {.stream = stream};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "schema", JSON_SCHEMA_VERSION);
    json_write_processes(&json, analysis);
    json_stream_open(&json, "totals", '{');
    json_stream_optional(&json, "live_bytes", tree->has_holders, held->bytes + lost->bytes);
    json_stream_optional(&json, "live_blocks", tree->has_holders, held->blocks + lost->blocks);
    json_stream_optional(&json, "retained_bytes", tree->has_holders, held->bytes);
    json_stream_optional(&json, "retained_blocks", tree->has_holders, held->blocks);
    json_stream_integer(&json, "lost_bytes", lost->bytes);
    json_stream_integer(&json, "lost_blocks", lost->blocks);
    json_stream_close(&json, '}');
    holders_json_write(&json, analysis, tree, limit, HOLDERS_JSON_PLAIN);
    json_write_notes(&json, analysis, 1U << VIEW_LOST);
    json_stream_close(&json, '}');
}

/* Makes each row a frame, so that the rows above it are its stack. Row `id` has the frame and the
 * location `id`, and the node `id` after the roots. */
static bool add_rows(struct profile *profile, const struct analysis *analysis,
                     const struct holder_tree *tree)
{
    for (uint32_t id = 1; id < tree->rows.count; id++) {
        const struct holder_row *row = &tree->rows.items[id];
        char buffer[2 * NAME_BYTES];
        struct text name = TEXT_IN(buffer);
        if (row->parent)
            holders_add_name(&name, analysis, row);
        else
            text_add(&name, id == HOLDER_TREE_HELD ? "retained" : "lost");
        if (!(profile->locations[id].function = string_pool_add(profile->strings, name.data)))
            return false;
        const uint32_t node = FORMAT_FIRST_NODE - 1 + id;
        profile->frames[id] =
            (struct profile_frame){.address = id, .first_location = id, .location_count = 1};
        profile->nodes[node] = (struct format_node){
            row->parent ? FORMAT_FIRST_NODE - 1 + row->parent : FORMAT_ROOT_COMPLETE, id};
        const int64_t bytes = row->own.bytes, blocks = row->own.blocks * FORMAT_ONE_BLOCK;
        struct profile_figures figures = {bytes, blocks, bytes, bytes, bytes, blocks, 0};
        profile->accounts[id] =
            (struct profile_account){.node = node, .thread = 1, .figures = figures};
        profile_add_figures(&profile->totals, &figures);
    }
    profile->totals.max_bytes = profile->totals.live_bytes;
    profile->threads[1] = (struct profile_thread){.state = FORMAT_THREAD_RUNNING,
                                                  .name = profile->process.program,
                                                  .figures = profile->totals};
    return true;
}

static struct profile *as_stacks(const struct analysis *analysis, const struct holder_tree *tree)
{
    const struct profile_process *process = &analysis->sources[0].profile->process;
    const uint32_t count = (uint32_t)tree->rows.count;
    struct profile *profile = profile_create();
    if (!profile)
        return NULL;
    profile->process =
        (struct profile_process){.pid = process->pid,
                                 .program = string_pool_add(profile->strings, process->program),
                                 .mode = FORMAT_MODE_EXACT,
                                 .state = process->state,
                                 .start_unix_ns = process->start_unix_ns,
                                 .duration_ns = process->duration_ns};
    profile->has_names = true;
    profile->module_count = profile->label_count = profile->pool_count = 1;
    profile->modules = calloc(1, sizeof *profile->modules);
    profile->labels = calloc(1, sizeof *profile->labels);
    profile->threads = calloc(profile->thread_count = 2, sizeof *profile->threads);
    profile->frames = calloc(profile->frame_count = count, sizeof *profile->frames);
    profile->locations = calloc(profile->location_count = count, sizeof *profile->locations);
    profile->accounts = calloc(profile->account_count = count, sizeof *profile->accounts);
    profile->nodes =
        calloc(profile->node_count = FORMAT_FIRST_NODE - 1 + count, sizeof *profile->nodes);
    if (profile->process.program && profile->modules && profile->labels && profile->threads &&
        profile->frames && profile->locations && profile->accounts && profile->nodes &&
        add_rows(profile, analysis, tree))
        return profile;
    profile_free(profile);
    return NULL;
}

/* For the formats that know nothing but stacks. */
static int write_as_stacks(FILE *stream, const struct report_format *format,
                           const struct analysis *analysis, const struct holder_tree *tree,
                           struct error *error)
{
    struct profile *profile = as_stacks(analysis, tree);
    struct analysis *stacks;
    if (!profile)
        return error_no_memory(error);
    int result = analysis_create(&(const struct profile *){profile}, 1, NULL, &stacks, error);
    if (result == 0) {
        result = format->write(
            stream, stacks, &(struct report_options){.view = VIEW_LIVE, .view_given = true}, error);
        analysis_destroy(stacks);
    }
    profile_free(profile);
    return result;
}

int holders_report_write(FILE *stream, const struct report_format *format,
                         const struct analysis *analysis, const struct report_options *options,
                         struct error *error)
{
    if (!holder_tree_has_lost(analysis))
        return error_set(
            error, ENODATA,
            "the profile of %s has no scan; while the process runs, take one with "
            "'heaptally holders --pid PID -o FILE.tally', or use 'run --holders-at SIZE'",
            analysis->sources[0].profile->process.program);
    if (format->write == report_write_html)
        return format->write(stream, analysis, options, error);
    struct holder_tree tree;
    int result = holder_tree_build(analysis, &tree) ? 0 : error_no_memory(error);
    if (result == 0 && format->write == report_write_text)
        write_text(stream, analysis, &tree, options);
    else if (result == 0 && format->write == report_write_json)
        write_json(stream, analysis, &tree, options->row_limit);
    else if (result == 0)
        result = write_as_stacks(stream, format, analysis, &tree, error);
    free(tree.rows.items);
    return result;
}
