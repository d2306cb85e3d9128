#include "analyzer/report/text/losses.h"

#include "analyzer/analysis/queries/site_sums.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/several.h"

#include <sys/param.h>

enum { COMMAND_COLUMNS = 32, SITE_COLUMNS = 32, PLACE_COLUMNS = 24, MOST_ARGUMENTS = 8 };

/* The program's directory is left out, so that its arguments have room. */
static void name_command(struct loss *loss, const struct profile_process *process)
{
    const char *words[MOST_ARGUMENTS] = {process->program};
    size_t count = 1;
    for (; count < MIN(process->argument_count, MOST_ARGUMENTS); count++)
        words[count] = process->arguments[count];
    struct text text = TEXT_IN(loss->command);
    name_add_command(&text, words, count, COMMAND_COLUMNS);
}

/* Without memory, the loss is still counted, but has no site. */
static void find_site(struct loss *loss, const struct profile *profile)
{
    struct site_sums sums;
    struct rows rows = {0};
    struct error ignored;
    if (site_sums_create(profile, &(struct analysis_options){0}, &sums, &ignored) < 0)
        return;
    site_sums_rank(&sums, &(struct rows_query){.view = VIEW_LOST}, &rows, &ignored);
    for (const struct row *row = rows.items; row < rows.items + rows.count; row++) {
        if (row->is_kept) {
            loss->bytes -= row->figures.value[MEASURE_LOST_BYTES];
        } else if (!loss->site[0]) {
            struct text site = TEXT_IN(loss->site), place = TEXT_IN(loss->place);
            name_add_location(&site, sums.analysis, row->subject, SITE_COLUMNS);
            name_add_place(&place, sums.analysis, row->subject, PLACE_COLUMNS);
        }
    }
    rows_free(&rows);
    site_sums_free(&sums);
}

void losses_add(struct losses *losses, const struct profile *profile)
{
    losses->scanned_count += (profile->process.flags & FORMAT_LOST_SCANNED) != 0;
    losses->unscanned_count += profile_misses_scan(&profile->process);
    struct loss loss = {.pid = profile->process.pid};
    for (uint32_t id = 1; id < profile->lost_count; id++)
        loss.bytes = saturating_add(loss.bytes, profile->lost[id].bytes);
    if (loss.bytes > 0)
        find_site(&loss, profile);
    if (loss.bytes <= 0)
        return;
    name_command(&loss, &profile->process);
    losses->bytes = saturating_add(losses->bytes, loss.bytes);
    size_t at = MIN(losses->losing_count, LOSSES_MOST_LISTED);
    losses->losing_count++;
    for (; at > 0 && losses->largest[at - 1].bytes < loss.bytes; at--)
        if (at < LOSSES_MOST_LISTED)
            losses->largest[at] = losses->largest[at - 1];
    if (at < LOSSES_MOST_LISTED)
        losses->largest[at] = loss;
}

void losses_write(const struct layout *layout, const struct losses *losses, size_t row_count)
{
    FILE *stream = layout->stream;
    fprintf(stream, "%s%s%s: ", layout->bold, views[VIEW_LOST].title, layout->plain);
    if (losses->losing_count)
        fprintf(stream, "%s in %zu of ", quantity_bytes(losses->bytes).text, losses->losing_count);
    else
        fputs("nothing in ", stream);
    fputs(several_counted(losses->scanned_count, "").text, stream);
    if (losses->unscanned_count)
        fprintf(stream, "; %s%zu more not scanned%s", layout->warning, losses->unscanned_count,
                layout->plain);
    fputc('\n', stream);
    for (size_t i = 0; i < MIN(MIN(row_count, LOSSES_MOST_LISTED), losses->losing_count); i++) {
        const struct loss *loss = &losses->largest[i];
        fprintf(stream, "%s%12s%s  %s  %spid %u%s  %s  %s%s%s\n", layout->bold,
                quantity_bytes(loss->bytes).text, layout->plain, loss->command, layout->faint,
                loss->pid, layout->plain, loss->site, layout->place, loss->place, layout->plain);
    }
}
