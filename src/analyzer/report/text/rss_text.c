#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"
#include "analyzer/report/common/rss.h"
#include "analyzer/report/text/layout.h"

#include <math.h>

enum { FIGURE_COLUMNS = 12, SHARE_COLUMNS = 8, PART_NAME_COLUMNS = 17, PLACE_COLUMNS = 32 };

static void write_part(const struct layout *layout, const struct rss_report *report,
                       enum rss_part part)
{
    const struct rss *rss = report->rss;
    bool is_estimate = report->analysis->totals_estimated &&
                       (part == RSS_LIVE_HEAP || part == RSS_ALLOCATOR_SLACK);
    struct quantity bytes = quantity_bytes(rss->parts[part]);
    fprintf(layout->stream, "%*s%*s  %-*s%s%s", FIGURE_COLUMNS,
            is_estimate ? quantity_marked(MARK_ESTIMATE, bytes).text : bytes.text, SHARE_COLUMNS,
            quantity_percent(rss->parts[part], rss->kernel_bytes).text, PART_NAME_COLUMNS,
            rss_parts[part].name, layout->faint, rss_parts[part].explanation);
    if (is_estimate && part == RSS_LIVE_HEAP)
        fprintf(layout->stream, ", ±%s", quantity_bytes(llround(sqrt(rss->live_variance))).text);
    fprintf(layout->stream, "%s\n", layout->plain);
}

static void write_parts(const struct layout *layout, const struct rss_report *report)
{
    const struct rss *rss = report->rss;
    fprintf(layout->stream, "\n%sResident%s: %s\n", layout->bold, layout->plain,
            quantity_bytes(rss->kernel_bytes).text);
    for (enum rss_part part = 0; part < RSS_PART_COUNT; part++)
        write_part(layout, report, part);
    int64_t unexplained_bytes = rss_unexplained_bytes(rss);
    if (unexplained_bytes)
        fprintf(layout->stream, "%s%*s%*s  not explained%s\n", layout->faint, FIGURE_COLUMNS,
                quantity_bytes(unexplained_bytes).text, SHARE_COLUMNS, "", layout->plain);
}

static void write_usage(const struct layout *layout, const struct rss_usage *usage)
{
    fprintf(layout->stream, "%*s%*s%*s  ", FIGURE_COLUMNS, quantity_bytes(usage->bytes).text,
            FIGURE_COLUMNS, quantity_bytes(usage->resident_bytes).text, SHARE_COLUMNS,
            quantity_percent(usage->resident_bytes, usage->bytes).text);
}

/* Sampled blocks give an estimate of what they pin, and no size. */
static void write_pinned(const struct layout *layout, const struct rss_usage *usage)
{
    struct quantity pinned = quantity_bytes(usage->pinned_bytes);
    bool is_estimate = layout->analysis->stacks_estimated;
    fprintf(layout->stream, "%*s%*s%*s  ", FIGURE_COLUMNS,
            is_estimate ? quantity_marked(MARK_ESTIMATE, pinned).text : pinned.text, FIGURE_COLUMNS,
            is_estimate ? "-" : quantity_bytes(usage->resident_bytes).text, SHARE_COLUMNS, "");
}

typedef void usage_writer(const struct layout *layout, const struct rss_usage *usage);

static void write_site(const struct layout *layout, const struct rss_site *site,
                       usage_writer *write)
{
    char name_buffer[NAME_BYTES], place_buffer[NAME_BYTES];
    struct text name = TEXT_IN(name_buffer), place = TEXT_IN(place_buffer);
    name_add_place(&place, layout->analysis, site->location, PLACE_COLUMNS);
    size_t used = 2 * FIGURE_COLUMNS + SHARE_COLUMNS + 4 + escape_columns(place.data);
    name_add_location(&name, layout->analysis, site->location, layout_room(layout, used));
    write(layout, &site->usage);
    fprintf(layout->stream, "%s%s%s%s%s\n", name.data, place.length ? "  " : "", layout->place,
            place.data, layout->plain);
}

static void write_sites(const struct layout *layout, const struct rss_sites *sites,
                        const char *title, const char *heading, usage_writer *write)
{
    if (!sites->all.count)
        return;
    fprintf(layout->stream, "\n%s%s%s\n%s%*s%*s%*s  site%s\n", layout->bold, title, layout->plain,
            layout->faint, FIGURE_COLUMNS, heading, FIGURE_COLUMNS, "resident", SHARE_COLUMNS, "",
            layout->plain);
    for (size_t i = 0; i < sites->shown_count; i++)
        write_site(layout, &sites->all.items[i], write);
    size_t omitted_count = sites->all.count - sites->shown_count;
    if (omitted_count) {
        write(layout, &sites->omitted);
        fprintf(layout->stream, "%s\n", quantity_counted((int64_t)omitted_count, "more site").text);
    }
}

/* Every process maps some files, so they are listed only where they matter. */
static void write_files(const struct layout *layout, const struct rss_report *report)
{
    const struct rss *rss = report->rss;
    if (rss->parts[RSS_MAPPED_FILES] < rss->kernel_bytes / 10)
        return;
    fprintf(layout->stream, "\n%sMapped files%s\n", layout->bold, layout->plain);
    for (size_t i = 0; i < report->shown_file_count; i++) {
        char buffer[NAME_BYTES];
        struct text path = TEXT_IN(buffer);
        name_add_path(&path, rss->files.items[i].path, layout_room(layout, FIGURE_COLUMNS + 2));
        fprintf(layout->stream, "%*s  %s\n", FIGURE_COLUMNS,
                quantity_bytes(rss->files.items[i].resident_bytes).text, path.data);
    }
    if (report->shown_file_count < rss->files.count)
        fprintf(layout->stream, "%*s  and %zu more\n", FIGURE_COLUMNS, "",
                rss->files.count - report->shown_file_count);
}

void rss_report_write_text(FILE *stream, const struct rss_report *report, struct report_style style)
{
    const struct notes *notes = &report->notes;
    struct layout layout = layout_for(stream, report->analysis, style);
    layout_write_process(&layout, "", &report->analysis->sources[0]);
    layout_write_totals(&layout);
    layout_write_notes(&layout, notes, NOTE_WARNING);
    write_parts(&layout, report);
    if (report->has_notable_pins)
        write_sites(&layout, &report->pins, "Slack that live blocks pin, by site", "pinned",
                    write_pinned);
    write_sites(&layout, &report->blocks, "Live heap, by site", "allocated", write_usage);
    write_sites(&layout, &report->mappings, "Anonymous mappings, by site", "mapped", write_usage);
    write_files(&layout, report);
    if (notes->count && notes->items[notes->count - 1].level == NOTE_REMARK)
        fputc('\n', stream);
    layout_write_notes(&layout, notes, NOTE_REMARK);
}
