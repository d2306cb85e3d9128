#include "analyzer/report/common/several.h"

#include "analyzer/util/text_format.h"

struct quantity several_counted(size_t count, const char *adjective)
{
    struct quantity result = quantity_count((int64_t)count);
    struct quantity number = result;
    struct text text = TEXT_IN(result.text);
    text_add_format(&text, "%s %sprocess%s", number.text, adjective, count == 1 ? "" : "es");
    return result;
}

struct ended_totals ended_totals_of(const struct analysis_source *sources, uint32_t count)
{
    struct ended_totals totals = {0};
    for (const struct analysis_source *source = sources; source < sources + count; source++) {
        totals.count += source->profile->is_set_apart;
        totals.held_bytes =
            saturating_add(totals.held_bytes,
                           source->sign * saturating_add(0, source->profile->held_at_end_bytes));
    }
    return totals;
}

bool several_add_missing_scans(struct text *text, const struct analysis *analysis)
{
    const struct profile_process *first = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct profile_process *process = &analysis->sources[i].profile->process;
        if (profile_misses_scan(process) && !count++)
            first = process;
    }
    if (!first || !analysis_has_view(analysis, VIEW_LOST, NULL))
        return false;
    text_add_format(text, "the losses of %s (pid %u) are not included: %s", first->program,
                    first->pid, profile_why_not_scanned(first));
    if (count > 1)
        text_add_format(text, "; nor are those of %s", several_counted(count - 1, "more ").text);
    return true;
}

const char *several_remark_on_live(const struct analysis *analysis, unsigned view_mask)
{
    bool some_run = false;
    for (uint32_t i = 0; i < analysis->source_count; i++)
        some_run |= analysis->sources[i].profile->process.state == FORMAT_STATE_RUNNING;
    if (ended_totals_of(analysis->sources, analysis->source_count).count)
        return "Live figures and growth are those of the running processes alone.";
    return !some_run && !analysis->window && analysis_adds_peaks(analysis) &&
                   view_mask & 1U << VIEW_LIVE
               ? "The processes have ended, so live figures add up what each held at its end."
               : NULL;
}
