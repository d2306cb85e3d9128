#include "analyzer/report/json/json_parts.h"

#include "analyzer/report/common/unseen.h"

#include "analyzer/report/common/quantity.h"

#include <inttypes.h>

static void write_command(struct json_stream *json, const struct analysis_source *source)
{
    json_stream_open(json, "command", '[');
    for (uint32_t i = 0; i < source->profile->process.argument_count; i++)
        json_stream_string(json, NULL, source->arguments[i]);
    json_stream_close(json, ']');
}

void json_write_resident(struct json_stream *json, const struct analysis_source *sources,
                         uint32_t count)
{
    struct unseen_totals totals = unseen_totals_of(sources, count);
    json_stream_optional(json, "peak_resident_bytes", totals.has_peak_resident,
                         totals.peak_resident_bytes);
    json_stream_optional(json, "unseen_bytes", totals.has_unseen, totals.unseen_bytes);
}

static void write_process(struct json_stream *json, const char *key,
                          const struct analysis_source *source, bool is_complete)
{
    const struct profile_process *process = &source->profile->process;
    bool is_sampled = process->mode != FORMAT_MODE_EXACT;
    json_stream_open(json, key, '{');
    json_stream_integer(json, "pid", process->pid);
    write_command(json, source);
    json_stream_string(json, "program", process->program);
    if (source->sign < 0)
        json_stream_bool(json, "is_old", true);
    json_stream_string(json, "mode", notes_mode_name(process->mode));
    json_stream_string(json, "state", notes_state_name(process->state));
    json_stream_bool(json, "complete", is_complete);
    json_stream_optional(json, "parent_pid", process->parent_pid, process->parent_pid);
    json_stream_optional(json, "exit_code", process->flags & FORMAT_HAS_EXIT_CODE,
                         process->exit_code);
    json_stream_optional(json, "exit_signal", process->exit_signal, process->exit_signal);
    json_stream_integer(json, "start_unix_ms", (int64_t)(process->start_unix_ns / 1000000));
    json_stream_integer(json, "duration_ms", (int64_t)(process->duration_ns / 1000000));
    json_stream_integer(json, "peak_bytes", source->totals.value[MEASURE_MAX_BYTES]);
    json_stream_optional(json, "interval_bytes", is_sampled, (int64_t)process->interval_bytes);
    json_stream_string(json, "counted_since",
                       process->flags & FORMAT_WAS_RESET  ? "reset"
                       : process->flags & FORMAT_FORKED   ? "fork"
                       : process->flags & FORMAT_ATTACHED ? "attach"
                                                          : "start");
    json_stream_bool(json, "was_paused", process->flags & FORMAT_WAS_PAUSED);
    json_stream_bool(json, "detached", process->flags & FORMAT_DETACHED);
    json_stream_optional(json, "unknown_frees", notes_knows_every_block(process),
                         (int64_t)process->unknown_frees);
    json_stream_close(json, '}');
}

static bool have_same_command(const struct analysis_source *left,
                              const struct analysis_source *right)
{
    size_t i = 0;
    while (left->arguments[i] && left->arguments[i] == right->arguments[i])
        i++;
    return left->arguments[i] == right->arguments[i];
}

/* What the processes have in common, and the least exact of their modes. */
static void write_merged_process(struct json_stream *json, const struct analysis *analysis)
{
    const struct analysis_source *first = analysis_new_side(analysis);
    enum format_mode mode = FORMAT_MODE_EXACT;
    bool same_command = true, same_state = true;
    for (uint32_t i = analysis->old_count; i < analysis->source_count; i++) {
        const struct profile_process *process = &analysis->sources[i].profile->process;
        mode = process->mode > mode ? process->mode : mode;
        same_command &= have_same_command(first, &analysis->sources[i]);
        same_state &= process->state == first->profile->process.state;
    }
    json_stream_open(json, "process", '{');
    json_stream_literal(json, "pid", "null");
    if (same_command)
        write_command(json, first);
    else
        json_stream_literal(json, "command", "null");
    json_stream_string(json, "mode", notes_mode_name(mode));
    json_stream_string(json, "state",
                       same_state ? notes_state_name(first->profile->process.state) : NULL);
    json_stream_bool(json, "complete", analysis->is_complete);
    json_stream_close(json, '}');
}

void json_write_processes(struct json_stream *json, const struct analysis *analysis)
{
    if (analysis->source_count > analysis->old_count + 1)
        write_merged_process(json, analysis);
    else
        write_process(json, "process", &analysis->sources[analysis->source_count - 1],
                      analysis->is_complete);
    if (analysis->source_count == 1)
        return;
    json_stream_open(json, "processes", '[');
    for (uint32_t i = 0; i < analysis->source_count; i++)
        write_process(json, NULL, &analysis->sources[i],
                      !analysis->sources[i].profile->process.gaps);
    json_stream_close(json, ']');
}

void json_write_process_group(struct json_stream *json, const struct analysis *analysis,
                              enum grouping_id grouping, uint32_t id)
{
    const struct analysis_process *group = &analysis->processes[id];
    const struct analysis_source *source = &analysis->sources[id - 1];
    uint32_t count = grouping == GROUPING_PROGRAM ? group->program_count : group->alike_count;
    json_stream_string(json, "name", group->program);
    json_stream_integer(json, "process_count", count);
    if (grouping == GROUPING_PROGRAM)
        return;
    const struct profile_process *process = &source->profile->process;
    json_stream_optional(json, "pid", count == 1, process->pid);
    json_stream_string(json, "state", count == 1 ? notes_state_name(process->state) : NULL);
    write_command(json, source);
}

void json_write_note_list(struct json_stream *json, const struct notes *notes)
{
    for (enum note_level level = NOTE_WARNING; level <= NOTE_REMARK; level++) {
        json_stream_open(json, level == NOTE_WARNING ? "warnings" : "remarks", '[');
        for (size_t i = 0; i < notes->count; i++)
            if (notes->items[i].level == level)
                json_stream_string(json, NULL, notes->items[i].text);
        json_stream_close(json, ']');
    }
}

void json_write_notes(struct json_stream *json, const struct analysis *analysis, unsigned view_mask)
{
    struct notes notes;
    notes_collect(analysis, view_mask, &notes);
    json_write_note_list(json, &notes);
}

void json_write_location(struct json_stream *json, const struct analysis *analysis,
                         uint32_t location)
{
    static const char *const languages[] = {
        [FORMAT_NATIVE] = "native", [FORMAT_PYTHON] = "python", [FORMAT_JIT] = "jit"};
    const struct analysis_location *found = &analysis->locations[location];
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, found->address);
    json_stream_string(json, "function", found->function);
    json_stream_string(json, "file", found->file);
    json_stream_optional(json, "line", found->line, found->line);
    json_stream_string(json, "module", analysis->modules[found->module].path);
    json_stream_string(json, "address",
                       location && found->language != FORMAT_PYTHON ? address : NULL);
    json_stream_bool(json, "inlined", found->inlined);
    json_stream_bool(json, "guessed", found->guessed);
    json_stream_string(json, "language", languages[found->language]);
}

void json_write_figure(struct json_stream *json, const char *key, const struct figures *figures,
                       enum measure measure, bool is_estimate)
{
    json_stream_integer(json, key, measure_whole(measure, figures->value[measure]));
    if (!is_estimate || measure_is_maximum(measure))
        return;
    char error_key[64];
    snprintf(error_key, sizeof error_key, "%s_error", key);
    double error = figures_error(figures, measure);
    bool is_unknown = measure == MEASURE_LOST_BLOCKS || (measure == MEASURE_GROWTH && error == 0);
    json_stream_literal(json, error_key,
                        is_unknown ? "null" : quantity_decimal(error, error < 100 ? 2 : 0).text);
}
