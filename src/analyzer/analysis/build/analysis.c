#include "analyzer/analysis/build/build.h"

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/util/string_pool.h"

#include <errno.h>
#include <stdlib.h>

static bool add_source(struct analysis *analysis, const struct profile *profile, bool strip_home)
{
    const struct profile_process *process = &profile->process;
    struct analysis_source *source = &analysis->sources[analysis->source_count++];
    source->profile = profile;
    source->sign = analysis->source_count <= analysis->old_count ? -1 : 1;
    analysis->is_complete &= !process->gaps;
    analysis->window = profile->window.kind;
    analysis->stacks_estimated |= process->mode != FORMAT_MODE_EXACT || analysis->window;
    analysis->totals_estimated |= process->mode == FORMAT_MODE_SAMPLE || analysis->window;
    analysis->own_bytes = saturating_add(analysis->own_bytes,
                                         source->sign * (int64_t)(process->own_bytes & INT64_MAX));
    source->arguments = calloc((size_t)process->argument_count + 1, sizeof *source->arguments);
    bool ok = source->arguments;
    for (uint32_t i = 0; ok && i < process->argument_count; i++)
        ok = (source->arguments[i] =
                  import_shown(analysis->strings, process->arguments[i], strip_home));
    return ok;
}

static bool add_warnings(struct analysis *analysis, bool strip_home)
{
    size_t capacity = 1;
    for (uint32_t i = 0; i < analysis->source_count; i++)
        capacity += analysis->sources[i].profile->warning_count;
    analysis->warnings = calloc(capacity, sizeof *analysis->warnings);
    struct map seen = {0};
    bool ok = analysis->warnings;
    for (uint32_t i = 0; ok && i < analysis->source_count; i++) {
        const struct profile *profile = analysis->sources[i].profile;
        for (uint32_t j = 0; ok && j < profile->warning_count; j++) {
            const char *warning = import_shown(analysis->strings, profile->warnings[j], strip_home);
            if (!map_get(&seen, (uintptr_t)warning, 0))
                analysis->warnings[analysis->warning_count++] = warning;
            ok = warning && map_put(&seen, (uintptr_t)warning, 0, true);
        }
    }
    map_free(&seen);
    return ok;
}

static void add_totals(struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        const struct analysis_source *source = &analysis->sources[i];
        figures_add(&analysis->totals, &source->totals, source->sign);
        figures_add(&analysis->stackless, &source->stackless, source->sign);
        if (source->sign < 0)
            figures_add(&analysis->totals_before, &source->totals, 1);
    }
}

static bool build(struct analysis *analysis, const struct profile *const *profiles, uint32_t count,
                  const struct analysis_options *options)
{
    analysis->is_diff = options->diff;
    analysis->old_count = options->diff ? options->old_count ?: 1 : 0;
    analysis->is_focused = options->focus && options->focus->count;
    analysis->is_filtered = analysis->is_focused || options->thread;
    analysis->is_complete = true;
    analysis->strings = string_pool_create();
    analysis->sources = calloc(count, sizeof *analysis->sources);
    bool ok = analysis->strings && analysis->sources;
    for (uint32_t i = 0; ok && i < count; i++)
        ok = add_source(analysis, profiles[i], options->strip_home);
    if (!ok || !add_warnings(analysis, options->strip_home) || !tree_build(analysis, options) ||
        !owners_build(analysis, options) || !stacks_build(analysis, options) ||
        !stacks_select(analysis, options) || !shapes_build(analysis, options) ||
        !processes_build(analysis))
        return false;
    owners_complete(analysis);
    add_totals(analysis);
    return true;
}

int analysis_create(const struct profile *const *profiles, uint32_t profile_count,
                    const struct analysis_options *options, struct analysis **analysis,
                    struct error *error)
{
    static const struct analysis_options defaults = {0};
    options = options ? options : &defaults;
    *analysis = NULL;
    if (options->diff &&
        (options->old_count ? profile_count <= options->old_count : profile_count != 2))
        return error_set(error, EINVAL, "a diff takes two profiles: the old one and the new one");
    if (!profile_count)
        return error_set(error, EINVAL, "there is no profile to analyse");
    struct analysis *created = calloc(1, sizeof *created);
    if (!created || !build(created, profiles, profile_count, options)) {
        analysis_destroy(created);
        return error_no_memory(error);
    }
    *analysis = created;
    return 0;
}

static void free_source(struct analysis_source *source)
{
    free(source->arguments);
    free(source->nodes);
    free(source->threads);
    free(source->labels);
    free(source->max_corrections);
    free(source->lost_bytes);
    free(source->lost_blocks);
    free(source->growth);
    free(source->first_counters);
    free(source->first_lives);
    free(source->next_lives);
}

void analysis_destroy(struct analysis *analysis)
{
    if (!analysis)
        return;
    for (uint32_t i = 0; i < analysis->source_count; i++)
        free_source(&analysis->sources[i]);
    free(analysis->sources);
    free(analysis->modules);
    free(analysis->locations);
    free(analysis->frames);
    free(analysis->merged_nodes);
    free(analysis->stacks);
    free(analysis->shares);
    free(analysis->threads);
    free(analysis->labels);
    free(analysis->pools);
    free(analysis->processes);
    free(analysis->warnings);
    string_pool_free(analysis->strings);
    free(analysis);
}

#define THIS_VERSION "this version of `heaptally run`"

/* The views that rest on something that not every profile has. */
static const struct {
    enum view_id view;
    enum format_process_flag flag;
    const char *lack, *remedy;
} requirements[] = {
    {VIEW_LOST, FORMAT_LOST_SCANNED, "was not scanned for unreachable blocks",
     "`heaptally run --find-lost` and let it exit normally, or scan it while it runs with "
     "`heaptally holders --pid PID -o FILE.tally`"},
    {VIEW_MAPPED, FORMAT_TRACKS_MAPPINGS, "was recorded without its mappings",
     "`heaptally run --mmap`"},
    {VIEW_SIZES, FORMAT_HAS_SHAPES, "has no sizes of blocks in its profile", THIS_VERSION},
    {VIEW_LIFETIMES, FORMAT_HAS_SHAPES, "has no lifetimes of blocks in its profile", THIS_VERSION},
    {VIEW_REALLOCS, FORMAT_HAS_SHAPES, "has no counts of reallocs in its profile", THIS_VERSION},
};

/* A process that was killed, or went on to exec, has no scan. It must not hide the losses of the
 * others on its side, and the notes tell of it. */
static bool may_lack_scan(const struct analysis *analysis, const struct analysis_source *source)
{
    const struct profile_process *process = &source->profile->process;
    bool was_asked = process->flags & FORMAT_FINDS_LOST;
    for (uint32_t i = 0; was_asked && i < analysis->source_count; i++)
        if (analysis->sources[i].sign == source->sign &&
            analysis->sources[i].profile->process.flags & FORMAT_LOST_SCANNED)
            return true;
    return false;
}

static bool window_has_view(enum window_kind window, enum view_id view, struct error *error)
{
    bool is_about_span = view == VIEW_PEAK || view == VIEW_ALLOCATED || view == VIEW_ALLOCATIONS ||
                         view == VIEW_GROWTH;
    if (!window || view == VIEW_LIVE || (window == WINDOW_SPAN && is_about_span))
        return true;
    if (error && window == WINDOW_MOMENT)
        error_set(error, EINVAL,
                  "a moment has only the live view, not %s; --from and --to give a window",
                  views[view].name);
    else if (error)
        error_set(
            error, EINVAL,
            "a window has the views live, peak, allocated, allocations and growth, but not %s",
            views[view].name);
    return false;
}

bool analysis_has_view(const struct analysis *analysis, enum view_id view, struct error *error)
{
    if (!window_has_view(analysis->window, view, error))
        return false;
    for (size_t i = 0; i < sizeof requirements / sizeof *requirements; i++) {
        for (uint32_t j = 0; requirements[i].view == view && j < analysis->source_count; j++) {
            const struct profile_process *process = &analysis->sources[j].profile->process;
            if (process->flags & requirements[i].flag ||
                (view == VIEW_LOST && may_lack_scan(analysis, &analysis->sources[j])))
                continue;
            if (error && view == VIEW_LOST && process->flags & FORMAT_FINDS_LOST)
                error_set(error, ENODATA, "%s (pid %u) %s: %s", process->program, process->pid,
                          requirements[i].lack, profile_why_not_scanned(process));
            else if (error)
                error_set(error, ENODATA, "%s (pid %u) %s; record it with %s", process->program,
                          process->pid, requirements[i].lack, requirements[i].remedy);
            return false;
        }
    }
    return true;
}
