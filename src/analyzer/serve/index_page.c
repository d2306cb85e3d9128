#include "analyzer/serve/index_page.h"

#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/notes.h"
#include "analyzer/report/common/quantity.h"

#include <inttypes.h>
#include <time.h>

enum { MOST_ROWS = 2000, MOST_PROBLEMS = 100 };

static const char page_start[] =
    "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<title>Processes - heaptally</title><link rel=\"icon\" href=\"data:,\">\n"
    "<style>\n"
    ":root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }\n"
    "body { max-width: 80rem; margin: 2rem auto; padding: 0 1rem }\n"
    "table { width: 100%; border-collapse: collapse }\n"
    "th, td { padding: .4rem .6rem; border-bottom: 1px solid #8884; text-align: left }\n"
    ".figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }\n"
    ".name, li { overflow-wrap: anywhere }\n"
    "@media (max-width: 60rem) {\n"
    "  table, tbody { display: block }\n"
    "  tr { display: flex; flex-wrap: wrap; gap: 0 1rem; padding: .6rem 0; "
    "border-bottom: 1px solid #8884 }\n"
    "  td { padding: 0; border: 0 }\n"
    "  tr:first-child { display: none }\n"
    "  td:first-child { flex-basis: 100%; font-weight: 600 }\n"
    "  td[data-label]::before { content: attr(data-label) ' '; opacity: .6 }\n"
    "}\n"
    "</style></head><body>\n<h1>Processes</h1>\n";

static const char table_start[] =
    "<table>\n<tr><th>Program<th class=\"figure\">PID<th>State<th>Mode<th>Started (UTC)"
    "<th class=\"figure\">Peak<th class=\"figure\">Live<th class=\"figure\">Resident"
    "<th>Largest site<th>pprof\n";

/* For the content of an element, not for an attribute. */
static void write_text(FILE *stream, const char *string)
{
    char safe[4 * NAME_BYTES];
    struct text text = TEXT_IN(safe);
    escape_add_terminal(&text, string);
    for (const char *each = safe; *each; each++) {
        if (*each == '<' || *each == '>' || *each == '&')
            fprintf(stream, "&#%d;", *each);
        else
            fputc(*each, stream);
    }
}

static void write_start_time(FILE *stream, uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / 1000000000U);
    struct tm parts;
    char text[32] = "";
    if (gmtime_r(&seconds, &parts))
        strftime(text, sizeof text, "%F %T", &parts);
    fprintf(stream, "<td data-label=\"Started\">%s", text);
}

/* On a narrow screen, the label stands in for the column's heading. */
static void write_bytes(FILE *stream, const char *label, const char *mark, int64_t bytes)
{
    fprintf(stream, "<td class=\"figure\" data-label=\"%s\">%s", label,
            quantity_marked(mark, quantity_bytes(bytes)).text);
}

static void write_largest_site(FILE *stream, const struct member *member)
{
    const struct part *largest = NULL;
    for (size_t i = 0; i < member->digest.breakdowns[BREAKDOWN_SITE_LIVE].count; i++) {
        const struct part *part = &member->digest.breakdowns[BREAKDOWN_SITE_LIVE].items[i];
        if (part->bytes > (largest ? largest->bytes : 0))
            largest = part;
    }
    fputs("<td class=\"name\" data-label=\"Largest site\">", stream);
    write_text(stream, largest ? largest->name : "none");
}

/* Only the processes in the metrics are read. Of the others, the file's header gives the peak. */
static void write_figures(FILE *stream, const struct fleet *fleet, const struct member *member)
{
    const struct digest *digest = &member->digest;
    const char *mark = member->peek.mode == FORMAT_MODE_SAMPLE ? MARK_ESTIMATE : "";
    if (!member->digest_is_current) {
        write_bytes(stream, "Peak", mark, member->peek.peak_bytes);
        fprintf(stream, "<td colspan=\"3\"><em>Left out by <code>%s</code>: see its report</em>",
                member->has_expired                              ? "--keep-ended"
                : admission_qualifies(&fleet->admission, member) ? "--max-processes"
                                                                 : "--min-age");
        return;
    }
    write_bytes(stream, "Peak", mark, digest->totals.value[MEASURE_MAX_BYTES]);
    write_bytes(stream, "Live", mark, digest->totals.value[MEASURE_LIVE_BYTES]);
    if (digest->resident_bytes)
        write_bytes(stream, "Resident", "", digest->resident_bytes);
    else
        fputs("<td class=\"figure\" data-label=\"Resident\">unknown", stream);
    write_largest_site(stream, member);
}

static void write_row(FILE *stream, const struct fleet *fleet, const struct member *member)
{
    const struct profile_peek *peek = &member->peek;
    const struct digest *digest = member->digest_is_current ? &member->digest : NULL;
    const char *mark =
        peek->gaps || (digest && !digest->is_complete) ? ", <strong>incomplete</strong>"
        : digest && digest->has_much_unseen            ? ", <strong>much memory not seen</strong>"
                                                       : "";
    fprintf(stream, "<tr><td class=\"name\"><a href=\"report?process=%s\">", member->id);
    write_text(stream, peek->program[0] ? peek->program : "(unnamed)");
    fprintf(stream, "</a><td class=\"figure\" data-label=\"PID\">%" PRIu32 "<td>%s%s<td>%s",
            peek->pid, member_state_name(member), mark, notes_mode_name(peek->mode));
    write_start_time(stream, peek->start_unix_ns);
    write_figures(stream, fleet, member);
    fprintf(stream,
            "<td><a href=\"debug/pprof/heap?process=%s\">heap</a> "
            "<a href=\"debug/pprof/allocs?process=%s\">allocs</a>\n",
            member->id, member->id);
}

static void write_processes(FILE *stream, const struct fleet *fleet)
{
    size_t count = fleet->processes.count;
    if (!count) {
        fputs("<p>There are no profiles yet. Start a program with <code>HEAPTALLY_OUTPUT</code> "
              "set to a watched directory.</p>\n",
              stream);
        return;
    }
    fputs(table_start, stream);
    for (size_t i = 0; i < count && i < MOST_ROWS; i++)
        write_row(stream, fleet, fleet->processes.items[i]);
    fputs("</table>\n", stream);
    if (count > MOST_ROWS)
        fprintf(stream, "<p>And %zu more.</p>\n", count - MOST_ROWS);
}

static void write_problems(FILE *stream, const struct fleet *fleet)
{
    size_t count = fleet_skipped_count(fleet);
    if (!count)
        return;
    fprintf(stream, "<h2>%s skipped</h2>\n<ul>\n", quantity_counted((int64_t)count, "file").text);
    for (size_t i = 0, written = 0; i < fleet->members.count && written < MOST_PROBLEMS; i++) {
        if (!fleet->members.items[i]->problem)
            continue;
        fputs("<li>", stream);
        write_text(stream, fleet->members.items[i]->problem);
        fputs("\n", stream);
        written++;
    }
    fputs("</ul>\n", stream);
}

void index_page_write(FILE *stream, const struct fleet *fleet)
{
    fputs(page_start, stream);
    write_processes(stream, fleet);
    write_problems(stream, fleet);
    fputs("<p><a href=\"metrics\">Metrics</a> &middot; heaptally " HEAPTALLY_VERSION
          "</p>\n</body></html>\n",
          stream);
}
