#include "analyzer/profile/model/ended.h"

/* A snapshot counts as running, and so does a process that heaptally has detached from. */
static bool has_ended(const struct profile_process *process)
{
    return process->state != FORMAT_STATE_RUNNING && !(process->flags & FORMAT_DETACHED);
}

static void clear_live(struct profile_figures *figures, struct format_variances *variances)
{
    if (figures->live_bytes > figures->max_bytes)
        figures->max_bytes = figures->live_bytes;
    figures->live_bytes = figures->live_blocks = 0;
    if (variances)
        variances->live_bytes = variances->live_blocks = 0;
}

static void set_apart(struct profile *profile)
{
    profile->is_set_apart = true;
    profile->held_at_end_bytes = profile->totals.live_bytes;
    clear_live(&profile->totals, &profile->total_variances);
    for (uint32_t id = 1; id < profile->account_count; id++)
        clear_live(&profile->accounts[id].figures,
                   profile->account_variances ? &profile->account_variances[id] : NULL);
    for (uint32_t id = 1; id < profile->thread_count; id++)
        clear_live(&profile->threads[id].figures, &profile->threads[id].variances);
    for (uint32_t id = 1; id < profile->label_count; id++)
        clear_live(&profile->labels[id].figures, &profile->labels[id].variances);
    for (uint32_t id = 1; id < profile->pool_count; id++)
        clear_live(&profile->pools[id].figures, NULL);
}

void ended_set_apart(struct profile *const *profiles, uint32_t count)
{
    bool some_run = false;
    for (uint32_t i = 0; i < count; i++)
        some_run |= !has_ended(&profiles[i]->process);
    for (uint32_t i = 0; some_run && i < count; i++)
        if (has_ended(&profiles[i]->process))
            set_apart(profiles[i]);
}
