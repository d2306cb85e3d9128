/* A frame of `top` for a pipe: as text, or as one line of JSON. */
#include "cli/top/top.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"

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

static void write_json_number(FILE *out, const char *name, int64_t value, bool is_known)
{
    if (is_known)
        fprintf(out, "\"%s\": %" PRId64, name, value);
    else
        fprintf(out, "\"%s\": null", name);
}

static void write_json_string(FILE *out, const char *name, const char *value)
{
    fprintf(out, "\"%s\": ", name);
    escape_write_json(out, value);
    fputs(", ", out);
}

static void write_json_values(FILE *out, const struct top_frame *frame, const struct top_row *row,
                              bool is_estimate)
{
    if (is_estimate)
        fprintf(out, "\"live_bytes_error\": %" PRId64 ", ", row->live_bytes_error);
    for (enum top_column column = 0; column < TOP_COLUMN_COUNT; column++) {
        fputs(column ? ", " : "", out);
        write_json_number(out, top_columns[column].json_name, row->values[column],
                          top_has_value(frame, column));
    }
}

static void write_json_subject(FILE *out, const struct analysis *analysis, enum top_table_id id,
                               uint32_t subject)
{
    if (id == TOP_THREADS) {
        const struct analysis_thread *thread = &analysis->threads[subject];
        write_json_string(out, "name", thread->name);
        write_json_number(out, "tid", thread->tid, thread->tid != 0);
    } else {
        const struct analysis_location *site = &analysis->locations[subject];
        write_json_string(out, "function", site->function);
        write_json_string(out, "module", analysis->modules[site->module].path);
        fprintf(out, "\"address\": \"0x%" PRIx64 "\", ", site->address);
        write_json_string(out, "file", site->file);
        write_json_number(out, "line", site->line, site->line != 0);
    }
    fputs(", ", out);
}

void top_write_json(FILE *out, const struct top *top)
{
    const struct top_frame *frame = &top->frame;
    const struct profile_process *process = &frame->profile->process;
    fprintf(out, "{\"schema\": %d, \"process\": {\"pid\": %u, ", JSON_SCHEMA, process->pid);
    write_json_string(out, "mode", notes_mode_name(process->mode));
    write_json_string(out, "state", notes_state_name(process->state));
    fprintf(out, "\"complete\": %s}, \"rates\": \"%s\", \"totals\": {",
            frame->analysis->is_complete ? "true" : "false",
            frame->is_average ? "average" : "current");
    write_json_number(out, "peak_bytes", frame->total.values[TOP_AT_PEAK], true);
    fputs(", ", out);
    write_json_values(out, frame, &frame->total, frame->analysis->totals_estimated);
    fputc('}', out);
    for (enum top_table_id id = 0; id < TOP_TABLE_COUNT; id++) {
        fprintf(out, ", \"%s\": [", id == TOP_SITES ? "sites" : "threads");
        for (size_t i = 0; i < shown_count(top, id); i++) {
            const struct top_row *row = &frame->tables[id].rows[i];
            fputs(i ? ", {" : "{", out);
            write_json_subject(out, frame->analysis, id, row->subject);
            write_json_values(out, frame, row,
                              id == TOP_SITES ? frame->analysis->stacks_estimated
                                              : frame->analysis->totals_estimated);
            fputc('}', out);
        }
        fputc(']', out);
    }
    fputs("}\n", out);
}
