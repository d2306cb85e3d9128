/* A frame of `top` for a pipe: as text, or as one line of JSON. */
#include "cli/top/top.h"

#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/json/json_parts.h"

#include <inttypes.h>
#include <sys/param.h>

enum { NAME_COLUMNS = 100, JSON_SCHEMA = 1 };

static size_t shown_count(const struct top *top, enum top_table_id id)
{
    size_t count = top->frame.tables[id].count;
    return top->row_limit ? MIN(count, top->row_limit) : count;
}

static void write_text_table(FILE *out, const struct top *top, enum top_table_id id)
{
    const struct top_frame *frame = &top->frame;
    fputc('\n', out);
    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++)
        fprintf(out, "%*s", TOP_CELL_COLUMNS, top_columns[column].title);
    fputs(id == TOP_SITES ? "  SITE\n" : "  THREAD\n", out);
    for (size_t i = 0; i < shown_count(top, id); i++) {
        const struct top_row *row = &frame->tables[id].rows[i];
        for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++)
            fprintf(out, " %*s", TOP_CELL_COLUMNS - 1, top_cell(frame, row, column).text);
        char buffer[2 * NAME_BYTES];
        struct text name = TEXT_IN(buffer);
        top_add_name(&name, frame, id, row, NAME_COLUMNS);
        text_add(&name, "  ");
        top_add_place(&name, frame, id, row, NAME_COLUMNS);
        fprintf(out, "  %s\n", name.data);
    }
    size_t omitted_count = frame->tables[id].count - shown_count(top, id);
    if (omitted_count)
        fprintf(out, "%*s  and %zu more\n", TOP_COLUMN_COUNT * TOP_CELL_COLUMNS, "", omitted_count);
}

void top_write_text(FILE *out, const struct top *top)
{
    const struct top_frame *frame = &top->frame;
    const struct profile_process *process = &frame->profile->process;
    char buffer[2 * NAME_BYTES];
    struct text heading = TEXT_IN(buffer);
    name_add_command(&heading, process->arguments, process->argument_count, NAME_COLUMNS);
    text_add(&heading, ": ");
    top_add_state(&heading, frame);
    text_add(&heading, "\n");
    top_add_totals(&heading, frame);
    text_add(&heading, "\n");
    top_add_rates(&heading, frame);
    fprintf(out, "%s\n", heading.data);
    for (enum top_table_id id = 0; id < TOP_TABLE_COUNT; id++)
        write_text_table(out, top, id);
}

static void write_json_values(struct json_stream *json, const struct top_frame *frame,
                              const struct top_row *row, bool is_estimate)
{
    if (is_estimate)
        json_stream_integer(json, "live_bytes_error", row->live_bytes_error);
    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++)
        json_stream_optional(json, top_columns[column].json_name, top_has_value(frame, column),
                             row->values[column]);
}

static void write_json_subject(struct json_stream *json, const struct analysis *analysis,
                               enum top_table_id id, uint32_t subject)
{
    if (id == TOP_THREADS) {
        const struct analysis_thread *thread = &analysis->threads[subject];
        json_stream_string(json, "name", thread->name);
        json_stream_optional(json, "tid", thread->tid != 0, thread->tid);
        return;
    }
    const struct analysis_location *site = &analysis->locations[subject];
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, site->address);
    json_stream_string(json, "function", site->function);
    json_stream_string(json, "module", analysis->modules[site->module].path);
    json_stream_string(json, "address", address);
    json_stream_string(json, "file", site->file);
    json_stream_optional(json, "line", site->line != 0, site->line);
}

static void write_json_table(struct json_stream *json, const struct top *top, enum top_table_id id)
{
    const struct analysis *analysis = top->frame.analysis;
    json_stream_open(json, id == TOP_SITES ? "sites" : "threads", '[');
    for (size_t i = 0; i < shown_count(top, id); i++) {
        const struct top_row *row = &top->frame.tables[id].rows[i];
        json_stream_open(json, NULL, '{');
        write_json_subject(json, analysis, id, row->subject);
        write_json_values(json, &top->frame, row,
                          id == TOP_SITES ? analysis->stacks_estimated
                                          : analysis->totals_estimated);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

void top_write_json(FILE *out, const struct top *top)
{
    const struct top_frame *frame = &top->frame;
    const struct profile_process *process = &frame->profile->process;
    struct json_stream json = {.stream = out, .is_one_line = true};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "schema", JSON_SCHEMA);
    json_stream_open(&json, "process", '{');
    json_stream_integer(&json, "pid", process->pid);
    json_stream_string(&json, "mode", notes_mode_name(process->mode));
    json_stream_string(&json, "state", notes_state_name(process->state));
    json_stream_bool(&json, "complete", frame->analysis->is_complete);
    json_stream_close(&json, '}');
    json_stream_string(&json, "rates", frame->is_average ? "average" : "current");
    json_stream_open(&json, "totals", '{');
    json_stream_integer(&json, "peak_bytes", frame->total.values[TOP_AT_PEAK]);
    write_json_values(&json, frame, &frame->total, frame->analysis->totals_estimated);
    json_write_resident(&json, frame->analysis->sources, 1);
    json_stream_close(&json, '}');
    json_write_notes(&json, frame->analysis, 1U << VIEW_LIVE);
    for (enum top_table_id id = 0; id < TOP_TABLE_COUNT; id++)
        write_json_table(&json, top, id);
    json_stream_close(&json, '}');
}
