#include "analyzer/report/text/layout.h"

#include "analyzer/analysis/queries/overlap.h"
#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/several.h"
#include "analyzer/report/common/wording.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    FILE_COLUMNS = 160,
    DEFAULT_TERMINAL_COLUMNS = 80,
    MOST_COLUMNS = 240,
    LEAST_ROOM_COLUMNS = 24,
};

struct report_style report_style_of(FILE *stream)
{
    int descriptor = fileno(stream);
    if (descriptor < 0 || !isatty(descriptor))
        return (struct report_style){0};
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    struct winsize size;
    bool has_size = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col;
    return (struct report_style){
        .colour = !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0),
        .columns = has_size ? size.ws_col : DEFAULT_TERMINAL_COLUMNS,
    };
}

struct layout layout_for(FILE *stream, const struct analysis *analysis, struct report_style style)
{
    size_t columns = style.columns ? style.columns : FILE_COLUMNS;
    return (struct layout){
        .stream = stream,
        .analysis = analysis,
        .is_terminal = style.columns,
        .columns = columns < MOST_COLUMNS ? columns : MOST_COLUMNS,
        .bold = style.colour ? "\033[1m" : "",
        .faint = style.colour ? "\033[2m" : "",
        .place = style.colour ? "\033[36m" : "",
        .good = style.colour ? "\033[32m" : "",
        .bad = style.colour ? "\033[31m" : "",
        .warning = style.colour ? "\033[33m" : "",
        .plain = style.colour ? "\033[0m" : "",
    };
}

size_t layout_room(const struct layout *layout, size_t used)
{
    return layout->columns > used + LEAST_ROOM_COLUMNS ? layout->columns - used
                                                       : LEAST_ROOM_COLUMNS;
}

void layout_write_process(const struct layout *layout, const char *lead,
                          const struct analysis_source *source)
{
    const struct profile_process *process = &source->profile->process;
    char ending[NAME_BYTES], command[NAME_BYTES];
    struct text ending_text = TEXT_IN(ending), command_text = TEXT_IN(command);
    text_add_format(&ending_text, " (pid %u", process->pid);
    if (process->mode != FORMAT_MODE_EXACT)
        text_add_format(&ending_text, ", %s mode", notes_mode_name(process->mode));
    text_add(&ending_text, ") ");
    notes_add_ending(&ending_text, process);

    size_t room = layout_room(layout, strlen(lead) + ending_text.length);
    name_add_process(&command_text, source, room);
    fprintf(layout->stream, "%s%s%s%s%s\n", lead, layout->bold, command, layout->plain, ending);
}

static struct quantity total_of(const struct analysis *analysis, enum measure measure)
{
    const char *mark = analysis->totals_estimated ? MARK_ESTIMATE : "";
    if (measure_is_maximum(measure) && analysis_is_merge(analysis))
        mark = MARK_UPPER_BOUND;
    return quantity_marked(mark, quantity_of(measure, analysis->totals.value[measure]));
}

static struct quantity total_count(const struct analysis *analysis, enum measure measure,
                                   const char *noun)
{
    int64_t count = measure_whole(measure, analysis->totals.value[measure]);
    return quantity_marked(analysis->totals_estimated ? MARK_ESTIMATE : "",
                           quantity_counted(count, noun));
}

static void write_changed_total(const struct layout *layout, const char *name, enum measure measure)
{
    const struct analysis *analysis = layout->analysis;
    int64_t before = analysis->totals_before.value[measure];
    int64_t change = analysis->totals.value[measure];
    fprintf(layout->stream, "  %-12s %13s → %13s  ", name, quantity_of(measure, before).text,
            quantity_of(measure, saturating_add(before, change)).text);
    if (!change) {
        fputs("no change\n", layout->stream);
        return;
    }
    bool is_noise = figures_within_error(&analysis->totals, measure);
    const char *colour = change > 0 ? layout->bad : layout->good;
    fprintf(layout->stream, "%s%s", is_noise ? layout->faint : colour,
            quantity_of_change(measure, change).text);
    if (before)
        fprintf(layout->stream, " (%s)", quantity_percent(llabs(change), before).text);
    fprintf(layout->stream, "%s%s\n", is_noise ? ", within the sampling error" : "", layout->plain);
}

void layout_write_totals(const struct layout *layout)
{
    const struct analysis *analysis = layout->analysis;
    if (analysis->is_diff) {
        write_changed_total(layout, "peak", MEASURE_MAX_BYTES);
        write_changed_total(layout, "live", MEASURE_LIVE_BYTES);
        write_changed_total(layout, "allocated", MEASURE_ALLOCATED_BYTES);
        write_changed_total(layout, "allocations", MEASURE_ALLOCATED_BLOCKS);
        return;
    }
    if (analysis->window) {
        char window[NAME_BYTES];
        struct text text = TEXT_IN(window);
        wording_add_window(&text, analysis);
        fprintf(layout->stream, "%s: ", window);
    }
    if (analysis->window == WINDOW_MOMENT) {
        fprintf(layout->stream, "live %s%s%s in %s\n", layout->bold,
                total_of(analysis, MEASURE_LIVE_BYTES).text, layout->plain,
                total_count(analysis, MEASURE_LIVE_BLOCKS, "block").text);
        return;
    }
    fprintf(layout->stream, "peak %s%s%s · %s %s%s%s in %s · allocated %s%s%s in %s\n",
            layout->bold, total_of(analysis, MEASURE_MAX_BYTES).text, layout->plain,
            analysis->window ? "left behind" : "live", layout->bold,
            total_of(analysis, MEASURE_LIVE_BYTES).text, layout->plain,
            total_count(analysis, MEASURE_LIVE_BLOCKS, "block").text, layout->bold,
            total_of(analysis, MEASURE_ALLOCATED_BYTES).text, layout->plain,
            total_count(analysis, MEASURE_ALLOCATED_BLOCKS, "call").text);
    int64_t at_once = overlap_peak_bytes(analysis);
    if (at_once && at_once < analysis->totals.value[MEASURE_MAX_BYTES] / 10 * 9)
        fprintf(layout->stream, "at any one time: %s%s%s, as not all of them ran together\n",
                layout->bold, quantity_marked(MARK_UPPER_BOUND, quantity_bytes(at_once)).text,
                layout->plain);
    struct ended_totals ended =
        ended_totals_of(analysis_new_side(analysis), analysis->source_count);
    if (ended.count)
        fprintf(layout->stream, "not counted as live: %s%s%s that %s held at %s end (--ended)\n",
                layout->bold,
                quantity_marked(analysis->totals_estimated ? MARK_ESTIMATE : "",
                                quantity_bytes(ended.held_bytes))
                    .text,
                layout->plain, several_counted(ended.count, "ended ").text,
                ended.count == 1 ? "its" : "their");
}

static void write_wrapped(const struct layout *layout, const char *sentence)
{
    size_t room = layout->columns;
    while (layout->is_terminal && escape_columns(sentence) > room) {
        const char *space = memrchr(sentence, ' ', escape_bytes_within(sentence, room + 1));
        if (!space && !(space = strchr(sentence, ' ')))
            break;
        fprintf(layout->stream, "%.*s\n  ", (int)(space - sentence), sentence);
        sentence = space + 1;
        room = layout_room(layout, 2);
    }
    fputs(sentence, layout->stream);
}

size_t layout_write_notes(const struct layout *layout, const struct notes *notes,
                          enum note_level level)
{
    size_t count = 0;
    for (size_t i = 0; i < notes->count; i++) {
        if (notes->items[i].level != level)
            continue;
        char sentence[2 * NOTE_BYTES];
        struct text text = TEXT_IN(sentence);
        text_add(&text, level == NOTE_WARNING ? "warning: " : "");
        escape_add_terminal(&text, notes->items[i].text);
        fputs(level == NOTE_WARNING ? layout->warning : layout->faint, layout->stream);
        write_wrapped(layout, sentence);
        fprintf(layout->stream, "%s\n", layout->plain);
        count++;
    }
    return count;
}
