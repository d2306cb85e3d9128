#include "analyzer/profile/time/window.h"

#include "analyzer/profile/time/history.h"
#include "analyzer/profile/time/window_times.h"
#include "analyzer/util/array.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Each array has an element for each account, and element 0 for the process. */
struct answers {
    struct history_amount *live, *peak, *allocated, *change;
    uint64_t peak_ns;
    bool has_recorded_peak; /* The window holds the process's peak, which needs no estimate. */
};

static int64_t rounded(double value)
{
    return llround(fmin(value, 0x1p61));
}

static bool find_answers(const struct profile *profile, bool is_outside, struct answers *answers)
{
    const struct profile_window *window = &profile->window;
    const struct profile_process *process = &profile->process;
    struct history_amount **arrays[] = {&answers->live, &answers->peak, &answers->allocated,
                                        &answers->change};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        if (!(*arrays[i] = array_allocate(profile->account_count, sizeof **arrays[i])))
            return false;
    if (is_outside)
        return true;
    uint64_t from_ns = window->from_ns, to_ns = window->to_ns;
    if (!history_live_at_highest(profile, from_ns, to_ns, &answers->peak_ns, answers->peak))
        return false;
    answers->has_recorded_peak = process->peak_ns >= from_ns && process->peak_ns <= to_ns &&
                                 (!(process->flags & FORMAT_WAS_RESET) ||
                                  (double)profile->totals.max_bytes >= answers->peak[0].bytes);
    return history_born_in(profile, from_ns, to_ns, false, answers->allocated) &&
           history_change(profile, from_ns, to_ns, answers->change) &&
           (window->kind == WINDOW_MOMENT
                ? history_live_at(profile, to_ns, answers->live)
                : history_born_in(profile, from_ns, to_ns, true, answers->live));
}

/* The accounts are about to change, so the last points need levels of their own. */
static bool keep_present(struct profile *profile)
{
    struct profile_history *history = &profile->history;
    uint32_t first = history->level_count;
    struct profile_level *levels =
        reallocarray(history->levels, (size_t)first + profile->account_count, sizeof *levels);
    if (!levels)
        return false;
    history->levels = levels;
    for (uint32_t id = 1; id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        if (account->kind == FORMAT_ACCOUNT_HEAP && account->figures.live_bytes > 0)
            levels[history->level_count++] = (struct profile_level){
                id, account->figures.live_bytes, account->figures.live_blocks,
                profile->account_variances ? profile->account_variances[id].live_bytes : 0};
    }
    for (struct profile_point *point = history->points;
         point < history->points + history->point_count; point++) {
        if (point->is_present) {
            point->is_present = false;
            point->first_level = first;
            point->level_count = history->level_count - first;
        }
    }
    return true;
}

static void set_figures(const struct answers *answers, uint32_t id, struct profile_figures *figures,
                        struct format_variances *variances)
{
    const struct history_amount *live = &answers->live[id], *allocated = &answers->allocated[id];
    bool is_recorded = answers->has_recorded_peak;
    int64_t peak_bytes = is_recorded ? figures->bytes_at_peak : rounded(answers->peak[id].bytes);
    *figures = (struct profile_figures){
        .live_bytes = rounded(live->bytes),
        .live_blocks = rounded(live->blocks * FORMAT_ONE_BLOCK),
        .bytes_at_peak = peak_bytes,
        .max_bytes = peak_bytes,
        .allocated_bytes = rounded(allocated->bytes),
        .allocated_blocks = rounded(allocated->blocks * FORMAT_ONE_BLOCK),
    };
    *variances = (struct format_variances){
        .live_bytes = live->bytes_variance,
        .live_blocks = live->blocks_variance,
        .bytes_at_peak = is_recorded ? variances->bytes_at_peak : answers->peak[id].bytes_variance,
        .allocated_bytes = allocated->bytes_variance,
        .allocated_blocks = allocated->blocks_variance,
    };
}

static void add_to_owner(const struct profile *profile, uint32_t account,
                         struct profile_figures *figures, struct format_variances *variances)
{
    profile_add_figures(figures, &profile->accounts[account].figures);
    profile_add_variances(variances, &profile->account_variances[account]);
    figures->max_bytes = figures->bytes_at_peak;
}

static void set_all_figures(struct profile *profile, const struct answers *answers)
{
    for (uint32_t id = 0; id < profile->thread_count; id++) {
        profile->threads[id].figures = (struct profile_figures){0};
        profile->threads[id].variances = (struct format_variances){0};
    }
    for (uint32_t id = 0; id < profile->label_count; id++)
        profile->labels[id] = (struct profile_label){.name = profile->labels[id].name};
    set_figures(answers, 0, &profile->totals, &profile->total_variances);
    for (uint32_t id = 1; id < profile->account_count; id++) {
        struct profile_account *account = &profile->accounts[id];
        if (account->kind != FORMAT_ACCOUNT_HEAP) {
            account->figures = (struct profile_figures){0};
            continue;
        }
        set_figures(answers, id, &account->figures, &profile->account_variances[id]);
        struct profile_thread *thread = &profile->threads[account->thread];
        struct profile_label *label = &profile->labels[account->label];
        add_to_owner(profile, id, &thread->figures, &thread->variances);
        if (account->label)
            add_to_owner(profile, id, &label->figures, &label->variances);
    }
    if (!answers->has_recorded_peak)
        profile->process.peak_ns = answers->peak_ns;
}

static bool set_rates(struct profile *profile, const struct answers *answers, uint64_t span_ns)
{
    struct profile_window *window = &profile->window;
    window->rates = array_allocate(profile->account_count, sizeof *window->rates);
    window->rate_variances = array_allocate(profile->account_count, sizeof *window->rates);
    if (!window->rates || !window->rate_variances)
        return false;
    double seconds = (double)span_ns / 1e9;
    for (uint32_t id = 0; span_ns && id < profile->account_count; id++) {
        window->rates[id] = answers->change[id].bytes / seconds;
        window->rate_variances[id] = answers->change[id].bytes_variance / seconds / seconds;
    }
    return true;
}

static void remove_the_untold(struct profile *profile)
{
    profile->pool_count = profile->stack_maximum_count = profile->lost_count = 1;
    profile->holder_count = profile->holding_count = 0;
    profile->counter_count = 0;
    profile->process.pause_ns = 0;
    profile->process.flags &=
        ~(uint32_t)(FORMAT_LOST_SCANNED | FORMAT_TRACKS_MAPPINGS | FORMAT_HAS_SHAPES);
}

static uint64_t time_in_run(const struct profile_process *process, uint64_t unix_ns)
{
    uint64_t time_ns = unix_ns > process->start_unix_ns ? unix_ns - process->start_unix_ns : 0;
    return time_ns < process->duration_ns ? time_ns : process->duration_ns;
}

static bool apply_to(struct profile *profile, enum window_kind kind, struct unix_span span)
{
    const struct profile_process *process = &profile->process;
    profile->window = (struct profile_window){.kind = kind,
                                              .from_ns = time_in_run(process, span.from_ns),
                                              .to_ns = time_in_run(process, span.to_ns)};
    /* One of several processes may have ended earlier, or started later. */
    uint64_t earliest_ns = kind == WINDOW_MOMENT ? span.to_ns : span.from_ns;
    bool is_outside = span.to_ns < process->start_unix_ns ||
                      earliest_ns > process->start_unix_ns + process->duration_ns;
    struct answers answers = {0};
    bool ok = find_answers(profile, is_outside, &answers) && keep_present(profile) &&
              set_rates(profile, &answers, span.to_ns - span.from_ns);
    if (ok && !profile->account_variances)
        ok = (profile->account_variances =
                  array_allocate(profile->account_count, sizeof(struct format_variances)));
    if (ok) {
        set_all_figures(profile, &answers);
        remove_the_untold(profile);
    }
    free(answers.live);
    free(answers.peak);
    free(answers.allocated);
    free(answers.change);
    return ok;
}

int window_apply(struct profile *const *profiles, uint32_t count,
                 const struct window_request *request, struct error *error)
{
    if (!window_is_wanted(request))
        return 0;
    struct unix_span run = {UINT64_MAX, 0}, window;
    for (uint32_t i = 0; i < count; i++) {
        const struct profile_process *process = &profiles[i]->process;
        if (!(process->flags & FORMAT_HAS_LIVES))
            return error_set(
                error, ENODATA,
                "the profile of %s (pid %u) lacks the history for a moment or a window, as those "
                "of earlier versions and of scopes do; record it again",
                process->program, process->pid);
        if (process->start_unix_ns < run.from_ns)
            run.from_ns = process->start_unix_ns;
        if (process->start_unix_ns + process->duration_ns > run.to_ns)
            run.to_ns = process->start_unix_ns + process->duration_ns;
    }
    int result = window_times_resolve(request, run, &window, error);
    for (uint32_t i = 0; !result && i < count; i++)
        if (!apply_to(profiles[i], request->at ? WINDOW_MOMENT : WINDOW_SPAN, window))
            result = error_no_memory(error);
    return result;
}
