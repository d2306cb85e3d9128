#include "analyzer/report/text/shape_text.h"

#include "analyzer/report/common/advice.h"
#include "analyzer/report/common/names.h"

#include <stdlib.h>

typedef struct quantity value_shower(int64_t value);

/* One character for each class, as high as its share of the fullest class's blocks. */
static void write_bars(FILE *stream, const struct histogram *histogram,
                       const struct histogram_summary *summary)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int64_t most = 0;
    for (unsigned index = summary->first; index <= summary->last; index++)
        if (histogram_class(histogram, index))
            most = larger(most, histogram->classes[index].blocks);
    for (unsigned index = summary->first; index <= summary->last; index++) {
        const struct histogram_class *found = histogram_class(histogram, index);
        fputs(found ? bars[(int)((double)found->blocks / (double)most * 7.49)] : "·", stream);
    }
}

static void write_summary(const struct layout *layout, const struct histogram *histogram,
                          value_shower *show, bool is_estimate)
{
    struct histogram_summary summary = histogram_summarize(histogram);
    bool is_constant = summary.lowest == summary.highest && !is_estimate;
    fprintf(layout->stream, "%s %s%s%s%s", is_constant ? "always" : "usually", layout->bold,
            is_estimate ? MARK_ESTIMATE : "", show(summary.usual).text, layout->plain);
    if (summary.lowest == summary.highest)
        return;
    fprintf(layout->stream, ", from %s%s ", summary.is_lowest_loose ? "≥" : "",
            show(summary.lowest).text);
    if (summary.first != summary.last) {
        write_bars(layout->stream, histogram, &summary);
        fputc(' ', layout->stream);
    }
    fprintf(layout->stream, "to %s%s", summary.is_highest_loose ? MARK_UPPER_BOUND : "",
            show(summary.highest).text);
}

/* A difference has classes of either sign, so it names the one that changed most. */
static void write_change(const struct layout *layout, const struct histogram *histogram,
                         value_shower *show)
{
    unsigned most = 0;
    int64_t change = 0;
    for (unsigned index = 0; index < HISTOGRAM_CLASSES; index++) {
        const struct histogram_class *found = histogram_class(histogram, index);
        if (found && llabs(found->blocks) > llabs(change))
            change = histogram->classes[most = index].blocks;
    }
    if (change)
        fprintf(layout->stream, "most changed: %s blocks from %s to %s",
                quantity_of_change(MEASURE_ALLOCATED_BLOCKS, change).text,
                show((int64_t)1 << most >> 1).text, show((int64_t)1 << most).text);
    else
        fputs("no class has changed", layout->stream);
}

void shape_text_write_histogram(const struct layout *layout, enum view_id view,
                                const struct rows *rows, const struct row *row, size_t indent)
{
    const struct analysis *analysis = layout->analysis;
    struct shape shape;
    rows_shape(analysis, rows, row, &shape);
    bool is_time = view == VIEW_LIFETIMES;
    const struct histogram *histogram = shape_in_view(&shape, view);
    value_shower *show = is_time ? advice_lifetime : quantity_bytes;
    fprintf(layout->stream, "%*s", (int)indent, "");
    if (analysis->is_diff && histogram->used)
        write_change(layout, histogram, show);
    else if (histogram_summarize(histogram).blocks)
        write_summary(layout, histogram, show, is_time || analysis->stacks_estimated);
    else if (is_time && row->figures.value[MEASURE_LIVE_BLOCKS] >=
                            row->figures.value[MEASURE_ALLOCATED_BLOCKS])
        fputs("none has been freed", layout->stream);
    else
        fputs(is_time ? "no freed block was sampled" : "no block was sampled", layout->stream);
    fputc('\n', layout->stream);
}

void shape_text_write_advice(const struct layout *layout, const struct rows *rows,
                             const struct row *row, size_t indent)
{
    struct shape shape;
    rows_shape(layout->analysis, rows, row, &shape);
    char advice[NAME_BYTES];
    struct text text = TEXT_IN(advice);
    if (advice_add(&text, layout->analysis, row->heaviest_stack, &row->figures, &shape))
        fprintf(layout->stream, "%*s%s%s%s\n", (int)indent, "", layout->good, advice,
                layout->plain);
}
