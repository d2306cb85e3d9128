#include "analyzer/report/text/summary.h"

#include "analyzer/analysis/queries/site_sums.h"
#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/text/rises_text.h"
#include "analyzer/report/text/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SCREEN_LINES = 23, /* The shell's prompt takes the last of 24. */
    MOST_ROWS = 5,
    LEAST_ROWS = 1,
    LEAST_LOSS_ROWS = 3,
    LEAST_TREE_LINES = 4,
    MOST_WARNINGS = 3,
};

static const enum view_id section_views[] = {VIEW_PEAK, VIEW_LIVE, VIEW_LOST, VIEW_MAPPED,
                                             VIEW_ALLOCATIONS};

#define MOST_SECTIONS (sizeof section_views / sizeof *section_views)

struct section {
    struct rows_query query;
    struct rows rows;
};

struct summary {
    const struct summary_profile *profiles;
    size_t count, subject;
    const struct losses *losses; /* NULL unless they replace the lost view of one process. */
    struct report_style style;
    struct site_sums sums;
    struct section sections[MOST_SECTIONS];
    size_t section_count;
    struct notes notes;
    struct analysis *of_kill; /* With stacks, which the last minute needs. NULL: no kill. */
    struct rises last_minute;
};

/* The user cannot free blocks that the system keeps, so such rows must not push a leak off the
 * screen. */
static void put_kept_rows_last(struct rows *rows)
{
    size_t first_kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        struct row row = rows->items[i];
        if (row.is_kept)
            continue;
        memmove(&rows->items[first_kept + 1], &rows->items[first_kept],
                (i - first_kept) * sizeof row);
        rows->items[first_kept++] = row;
    }
}

static int add_sections(struct summary *summary, struct error *error)
{
    for (size_t i = 0; i < MOST_SECTIONS; i++) {
        if (!analysis_has_view(summary->sums.analysis, section_views[i], NULL) ||
            (section_views[i] == VIEW_LOST && summary->losses))
            continue;
        struct section *section = &summary->sections[summary->section_count++];
        section->query = (struct rows_query){.view = section_views[i], .limit = 2 * MOST_ROWS};
        int status = site_sums_rank(&summary->sums, &section->query, &section->rows, error);
        if (status < 0)
            return status;
        if (section_views[i] == VIEW_LIVE || section_views[i] == VIEW_LOST)
            put_kept_rows_last(&section->rows);
    }
    return 0;
}

static int find_last_minute(struct summary *summary, struct error *error)
{
    if (!rises_has_last_minute(summary->sums.analysis))
        return 0;
    int status = analysis_create(&summary->profiles[summary->subject].profile, 1, NULL,
                                 &summary->of_kill, error);
    if (status == 0 && !rises_find(summary->of_kill, RISES_OF_LAST_MINUTE, &summary->last_minute))
        return error_no_memory(error);
    return status;
}

/* Keeps only the first warnings. The later ones are about names, and `report` shows them all. */
static void collect_notes(struct summary *summary)
{
    struct notes *notes = &summary->notes;
    notes_collect(summary->sums.analysis, 1U << VIEW_PEAK, notes);
    size_t kept = 0;
    for (size_t i = 0; i < notes->count; i++)
        if (i < MOST_WARNINGS || notes->items[i].level != NOTE_WARNING)
            notes->items[kept++] = notes->items[i];
    notes->count = kept;
}

static bool write_processes(const struct layout *layout, const struct summary *summary,
                            size_t row_count)
{
    if (summary->count == 1) {
        layout_write_process(layout, "heaptally: ", &summary->sums.analysis->sources[0]);
        return true;
    }
    const struct profile *started = summary->profiles[0].profile;
    struct analysis_source source = {.profile = started, .arguments = started->process.arguments};
    layout_write_process(layout, "heaptally: ", &source);
    fprintf(layout->stream, "%sPeak of each process%s\n", layout->bold, layout->plain);
    if (!process_tree_write(layout, summary->profiles, summary->count,
                            LEAST_TREE_LINES + row_count))
        return false;
    fputc('\n', layout->stream);
    if (summary->subject)
        layout_write_process(layout, "Highest: ", &summary->sums.analysis->sources[0]);
    else
        fputs("The started process had the highest peak:\n", layout->stream);
    return true;
}

static void write_section(const struct layout *layout, const struct section *section,
                          size_t row_count)
{
    const struct view *view = &views[section->query.view];
    int64_t total = layout->analysis->totals.value[view->measure];
    if (!section->rows.count && total)
        return;
    fprintf(layout->stream, "%s%s%s", layout->bold, view->title, layout->plain);
    if (!total)
        fputs(": nothing", layout->stream);
    else if ((int)view->measure >= MEASURE_HEAP_COUNT)
        fprintf(layout->stream, ": %s", quantity_of(view->measure, total).text);
    fputc('\n', layout->stream);
    size_t shown = row_count < section->rows.count ? row_count : section->rows.count;
    table_write(layout, &(struct text_table){&section->query, &section->rows, shown, true});
}

static void write_next_step(const struct layout *layout, const struct summary *summary)
{
    bool is_about_losses = summary->losses && summary->losses->losing_count;
    const char *path = summary->profiles[is_about_losses ? 0 : summary->subject].path;
    if (!path)
        return;
    char quoted[4 * NAME_BYTES];
    struct text text = TEXT_IN(quoted);
    name_add_command(&text, &path, 1, sizeof quoted);
    fprintf(layout->stream, "More: %sheaptally report %s%s%s", layout->bold,
            is_about_losses ? "--children --view lost " : "", quoted, layout->plain);
    if (summary->count > 1 && !is_about_losses)
        fprintf(layout->stream, "  (one of %zu profiles)", summary->count);
    fputc('\n', layout->stream);
}

/* The caller frees the result, which is NULL without memory. */
static char *render(const struct summary *summary, size_t row_count)
{
    char *screen = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&screen, &bytes);
    if (!stream)
        return NULL;
    struct layout layout = layout_for(stream, summary->sums.analysis, summary->style);
    const char *gap = summary->count == 1 ? "\n" : "";
    bool ok = write_processes(&layout, summary, row_count);
    layout_write_totals(&layout);
    if (summary->last_minute.count) {
        struct layout of_kill = layout_for(stream, summary->of_kill, summary->style);
        fputs(gap, stream);
        rises_text_write(&of_kill, RISES_OF_LAST_MINUTE, &summary->last_minute, row_count);
    }
    for (size_t i = 0; i < summary->section_count; i++) {
        const struct section *section = &summary->sections[i];
        /* The peak matters most, so its section gets one more row than the others. */
        size_t rows = i == 0 || row_count == LEAST_ROWS ? row_count : row_count - 1;
        fputs(section->rows.count || i == 0 ? gap : "", stream);
        write_section(&layout, section, rows);
    }
    if (summary->losses) {
        fputc('\n', stream);
        losses_write(&layout, summary->losses, MAX(row_count, LEAST_LOSS_ROWS));
    }
    fputs(gap, stream);
    layout_write_notes(&layout, &summary->notes, NOTE_WARNING);
    layout_write_notes(&layout, &summary->notes, NOTE_REMARK);
    write_next_step(&layout, summary);
    if (fclose(stream) == 0 && ok)
        return screen;
    free(screen);
    return NULL;
}

static size_t count_lines(const char *screen)
{
    size_t count = 0;
    for (; (screen = strchr(screen, '\n')); screen++)
        count++;
    return count;
}

static int write_screen(FILE *stream, const struct summary *summary, struct error *error)
{
    for (size_t row_count = MOST_ROWS;; row_count--) {
        char *screen = render(summary, row_count);
        if (!screen)
            return error_no_memory(error);
        bool is_final = count_lines(screen) <= SCREEN_LINES || row_count == LEAST_ROWS;
        if (is_final)
            fputs(screen, stream);
        free(screen);
        if (is_final)
            return 0;
    }
}

int summary_write(FILE *stream, const struct summary_profile *profiles, size_t count,
                  const struct losses *losses, struct report_style style, struct error *error)
{
    if (!count)
        return 0;
    struct summary summary = {
        .profiles = profiles,
        .count = count,
        .subject = summary_subject(profiles, count),
        .losses = count > 1 && losses && losses->scanned_count ? losses : NULL,
        .style = style,
    };
    int status = site_sums_create(profiles[summary.subject].profile, &(struct analysis_options){0},
                                  &summary.sums, error);
    if (status == 0)
        status = add_sections(&summary, error);
    if (status == 0)
        status = find_last_minute(&summary, error);
    if (status == 0) {
        collect_notes(&summary);
        status = write_screen(stream, &summary, error);
    }
    for (size_t i = 0; i < summary.section_count; i++)
        rows_free(&summary.sections[i].rows);
    analysis_destroy(summary.of_kill);
    site_sums_free(&summary.sums);
    return status;
}
