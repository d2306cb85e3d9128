#include "analyzer/report/formats/verdicts.h"

#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/json/json_parts.h"
#include "analyzer/report/text/table.h"

#include <math.h>
#include <string.h>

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
                          const struct verdict *verdict)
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

void verdicts_write_text(FILE *stream, const struct judgement *judgement, struct report_style style)
{
    struct layout layout = layout_for(stream, judgement->analysis, style);
    struct notes notes;
    notes_collect(judgement->analysis, 0, &notes);
    layout_write_process(&layout, "", &judgement->analysis->sources[0]);
    layout_write_notes(&layout, &notes, NOTE_WARNING);
    layout_write_notes(&layout, &notes, NOTE_REMARK);
    fputc('\n', stream);
    for (size_t i = 0; i < judgement->verdict_count; i++)
        write_verdict(&layout, judgement, &judgement->verdicts[i]);
    for (size_t i = 0; i < judgement->verdict_count; i++)
        if (judgement->verdicts[i].is_exceeded && judgement->verdicts[i].budget != BUDGET_RESIDENT)
            write_sites(stream, &judgement->verdicts[i], style);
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

void verdicts_write_json(FILE *stream, const struct judgement *judgement)
{
    struct json_stream json = {.stream = stream};
    json_stream_open(&json, NULL, '{');
    json_stream_integer(&json, "schema", JSON_SCHEMA_VERSION);
    json_stream_bool(&json, "passed", !judgement->exceeded_count);
    json_write_processes(&json, judgement->analysis);
    json_write_notes(&json, judgement->analysis, 0);
    json_stream_open(&json, "budgets", '[');
    for (size_t i = 0; i < judgement->verdict_count; i++)
        write_json_verdict(&json, &judgement->verdicts[i]);
    json_stream_close(&json, ']');
    json_stream_close(&json, '}');
}
