#include "analyzer/report/formats/verdicts.h"

#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/several.h"
#include "analyzer/report/json/json_parts.h"
#include "analyzer/report/text/table.h"

#include <math.h>
#include <string.h>

enum { MOST_FAILURES_IN_FULL = 10 };

static enum measure measure_of(const struct verdict *verdict)
{
    return views[budget_kinds[verdict->budget].view].measure;
}

static struct quantity amount(const struct verdict *verdict, int64_t whole)
{
    bool is_count = measures[measure_of(verdict)].unit == UNIT_BLOCKS;
    return is_count ? quantity_count(whole) : quantity_bytes(whole);
}

static void add_limit(struct text *text, const struct judgement *judgement,
                      const struct verdict *verdict)
{
    if (verdict->limit == INT64_MAX && !verdict->has_baseline) {
        text_add(text, "unlimited");
        return;
    }
    if (verdict->is_exceeded)
        text_add_format(text, "%s over",
                        amount(verdict, verdict->figure.counted - verdict->limit).text);
    else
        text_add(text, "within");
    if (!verdict->has_baseline) {
        text_add_format(text, " the limit of %s", amount(verdict, verdict->limit).text);
        return;
    }
    text_add_format(text, " the baseline of %s", amount(verdict, verdict->baseline).text);
    uint64_t millionths = judgement->tolerance_millionths;
    if (millionths)
        text_add_format(
            text, " plus %s%%",
            quantity_decimal((double)millionths / 1e4, millionths % 10000 ? 2 : 0).text);
}

static void write_verdict(const struct layout *layout, const struct judgement *judgement,
                          const struct verdict *verdict, const char *process)
{
    const struct budget_figure *figure = &verdict->figure;
    char detail[NAME_BYTES];
    struct text text = TEXT_IN(detail);
    add_limit(&text, judgement, verdict);
    if (figure->error > 0)
        text_add_format(&text, "; an estimate, ±%s", amount(verdict, llround(figure->error)).text);
    if (figure->kept)
        text_add_format(&text, "; without %s kept by the system",
                        amount(verdict, figure->kept).text);
    if (figure->suppressed)
        text_add_format(&text, "; %s suppressed", amount(verdict, figure->suppressed).text);
    if (process)
        text_add_format(&text, "; highest in %s", process);
    const char *mark = figure->is_estimate ? MARK_ESTIMATE : "";
    fprintf(layout->stream, "%s%-4s%s  %-11s %s%11s%s  %s\n",
            verdict->is_exceeded ? layout->bad : layout->good, verdict->is_exceeded ? "FAIL" : "ok",
            layout->plain, budget_kinds[verdict->budget].name, layout->bold,
            quantity_marked(mark, amount(verdict, figure->counted)).text, layout->plain, detail);
}

static void write_sites(FILE *stream, const struct verdict *verdict, struct report_style style)
{
    struct layout layout = layout_for(stream, verdict->analysis, style);
    fprintf(stream, "\n%s%s%s%s\n", layout.bold, views[verdict->query.view].title,
            verdict->has_baseline ? ": the sites that grew" : "", layout.plain);
    struct text_table table = {&verdict->query, &verdict->sites, verdict->sites.count, false};
    if (!table_write(&layout, &table))
        fprintf(stream, "  No stack shows it%s.\n",
                verdict->analysis->stacks_estimated ? "; record with --mode exact to find the sites"
                                                    : "");
}

static void write_judgement(FILE *stream, const struct judgement *judgement,
                            struct report_style style, bool has_remarks)
{
    struct layout layout = layout_for(stream, judgement->analysis, style);
    struct notes notes;
    notes_collect(judgement->analysis, 0, &notes);
    layout_write_process(&layout, "", &judgement->analysis->sources[0]);
    layout_write_notes(&layout, &notes, NOTE_WARNING);
    if (has_remarks) {
        layout_write_notes(&layout, &notes, NOTE_REMARK);
        fputc('\n', stream);
    }
    for (size_t i = 0; i < judgement->verdict_count; i++)
        write_verdict(&layout, judgement, &judgement->verdicts[i], NULL);
    for (size_t i = 0; i < judgement->verdict_count; i++)
        if (judgement->verdicts[i].is_exceeded && judgement->verdicts[i].budget != BUDGET_RESIDENT)
            write_sites(stream, &judgement->verdicts[i], style);
}

void verdicts_write_text(FILE *stream, const struct judgement *judgement, struct report_style style)
{
    write_judgement(stream, judgement, style, true);
}

static void write_failure_briefly(const struct layout *layout, const struct judgement *judgement)
{
    const struct verdict *verdict = judgement->verdicts;
    while (!verdict->is_exceeded)
        verdict++;
    char lead[NAME_BYTES];
    snprintf(lead, sizeof lead, "FAIL  %-11s %11s  ", budget_kinds[verdict->budget].name,
             amount(verdict, verdict->figure.counted).text);
    layout_write_process(layout, lead, &judgement->analysis->sources[0]);
}

/* The verdict comes last, where a CI log is read. */
void verdicts_write_joint_text(FILE *stream, const struct joint_verdict *joint,
                               struct report_style style)
{
    const struct judgement *shown = joint->shown.items;
    struct layout layout = layout_for(stream, shown->analysis, style);
    for (size_t i = 0; i < joint->failed_count && i < MOST_FAILURES_IN_FULL; i++) {
        write_judgement(stream, &shown[i], style, false);
        fputc('\n', stream);
    }
    for (size_t i = MOST_FAILURES_IN_FULL; i < joint->failed_count; i++)
        write_failure_briefly(&layout, &shown[i]);
    layout_write_notes(&layout, &joint->notes, NOTE_WARNING);
    for (size_t i = 0; i < sizeof joint->highest / sizeof *joint->highest; i++) {
        const struct joint_highest *highest = &joint->highest[i];
        if (highest->is_set)
            write_verdict(&layout, shown, &highest->verdict,
                          highest->verdict.figure.counted ? highest->process : NULL);
    }
    struct quantity judged = several_counted(joint->judged_count, "");
    if (joint->failed_count)
        fprintf(stream, "%sFAIL%s  %zu of %s over budget\n", layout.bad, layout.plain,
                joint->failed_count, judged.text);
    else
        fprintf(stream, "%sok%s    %s within budget\n", layout.good, layout.plain, judged.text);
}

static void write_json_sites(struct json_stream *json, const struct verdict *verdict)
{
    enum measure measure = measure_of(verdict);
    json_stream_integer(json, "omitted_sites", (int64_t)verdict->sites.omitted_count);
    json_stream_open(json, "sites", '[');
    for (size_t i = 0; i < verdict->sites.count; i++) {
        const struct row *row = &verdict->sites.items[i];
        json_stream_open(json, NULL, '{');
        json_write_location(json, verdict->analysis, row->subject);
        json_write_figure(json, "value", &row->figures, measure,
                          verdict->analysis->stacks_estimated);
        json_stream_close(json, '}');
    }
    json_stream_close(json, ']');
}

static void write_json_verdict(struct json_stream *json, const struct verdict *verdict)
{
    const struct budget_figure *figure = &verdict->figure;
    json_stream_open(json, NULL, '{');
    json_stream_string(json, "name", budget_kinds[verdict->budget].name);
    json_stream_bool(json, "passed", !verdict->is_exceeded);
    json_stream_integer(json, "value", figure->counted);
    if (figure->is_estimate)
        json_stream_integer(json, "value_error", llround(figure->error));
    json_stream_integer(json, "limit", verdict->limit);
    json_stream_optional(json, "baseline", verdict->has_baseline, verdict->baseline);
    json_stream_integer(json, "kept", figure->kept);
    json_stream_integer(json, "suppressed", figure->suppressed);
    write_json_sites(json, verdict);
    json_stream_close(json, '}');
}

static void write_json_judgement(struct json_stream *json, const struct judgement *judgement,
                                 const struct notes *more_notes)
{
    struct notes notes;
    notes_collect(judgement->analysis, 0, &notes);
    for (size_t i = 0; more_notes && i < more_notes->count; i++)
        notes_add(&notes, more_notes->items[i].level, "%s", more_notes->items[i].text);
    json_write_processes(json, judgement->analysis);
    json_write_note_list(json, &notes);
    json_stream_open(json, "budgets", '[');
    for (size_t i = 0; i < judgement->verdict_count; i++)
        write_json_verdict(json, &judgement->verdicts[i]);
    json_stream_close(json, ']');
}

void verdicts_write_json(FILE *stream, const struct judgement *judgement)
{
    struct json_stream json = {.stream = stream};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "schema", JSON_SCHEMA_VERSION);
    json_stream_bool(&json, "passed", !judgement->exceeded_count);
    write_json_judgement(&json, judgement, NULL);
    json_stream_close(&json, '}');
}

void verdicts_write_joint_json(FILE *stream, const struct joint_verdict *joint)
{
    struct json_stream json = {.stream = stream};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "schema", JSON_SCHEMA_VERSION);
    json_stream_bool(&json, "passed", !joint->failed_count);
    write_json_judgement(&json, joint->shown.items, &joint->notes);
    json_stream_integer(&json, "process_count", (int64_t)joint->judged_count);
    json_stream_open(&json, "failures", '[');
    for (size_t i = 0; i < joint->failed_count; i++) {
        json_stream_open(&json, NULL, '{');
        write_json_judgement(&json, &joint->shown.items[i], NULL);
        json_stream_close(&json, '}');
    }
    json_stream_close(&json, ']');
    json_stream_open(&json, "missing_evidence", '[');
    for (size_t i = 0; i < joint->gaps.count; i++)
        json_stream_string(&json, NULL, joint->gaps.items[i]);
    json_stream_close(&json, ']');
    json_stream_close(&json, '}');
}
