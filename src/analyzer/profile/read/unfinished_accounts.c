/* The accounts of an unfinished file, and the figures that follow from them. */
#include "analyzer/profile/model/limits.h"
#include "analyzer/profile/read/unfinished.h"
#include "analyzer/profile/read/validate.h"

#include <stdlib.h>

enum { BATCH_ACCOUNTS = 1024 };

struct batch {
    struct format_releases releases[BATCH_ACCOUNTS];
    struct format_baseline baselines[BATCH_ACCOUNTS];
    struct format_sums sums[BATCH_ACCOUNTS];
    struct format_variances variances[BATCH_ACCOUNTS];
    struct format_account accounts[BATCH_ACCOUNTS];
};

struct account_tables {
    struct file_table releases, baselines, sums, variances, accounts;
};

static double clamp_variance(double variance, int64_t figure)
{
    return figure == 0 || variance < 0 ? 0 : variance;
}

static struct format_variances convert_variances(const struct format_variances *record,
                                                 const struct profile_figures *figures,
                                                 bool saved_at_peak)
{
    double at_peak = saved_at_peak ? record->bytes_at_peak : record->live_bytes;
    return (struct format_variances){
        .live_bytes = clamp_variance(record->live_bytes, figures->live_bytes),
        .live_blocks = clamp_variance(record->live_blocks, figures->live_blocks),
        .bytes_at_peak = clamp_variance(at_peak, figures->bytes_at_peak),
        .allocated_bytes = clamp_variance(record->allocated_bytes, figures->allocated_bytes),
        .allocated_blocks = clamp_variance(record->allocated_blocks, figures->allocated_blocks),
        .temporary_blocks = clamp_variance(record->temporary_blocks, figures->temporary_blocks),
    };
}

/* Returns the account's ID in the profile, or 0 if it is left out. */
static uint32_t add_account(struct unfinished *load, const struct batch *batch, uint32_t index,
                            uint32_t runtime_id)
{
    const struct format_account *record = &batch->accounts[index];
    const struct format_sums *sums = &batch->sums[index];
    struct profile_figures figures = figures_of_account(sums, load->process.peak_number);
    if (!record->thread || record->kind > FORMAT_ACCOUNT_MAPPED ||
        (figures_are_empty(&figures) && !unfinished_has_reallocs(load, runtime_id)))
        return 0;

    struct profile *profile = load->profile;
    uint32_t id = profile->account_count++;
    profile->accounts[id] = (struct profile_account){record->node, record->thread, record->label,
                                                     record->kind, figures,        runtime_id};
    if (profile->account_variances)
        profile->account_variances[id] = convert_variances(
            &batch->variances[index], &figures, sums->peak_number >= load->process.peak_number);
    return id;
}

static int copy_batch(struct unfinished *load, struct account_tables *tables, struct batch *batch,
                      uint32_t first, uint32_t count)
{
    bool has_releases = first < tables->releases.count;
    int result = has_releases ? table_copy(&tables->releases, first, count, batch->releases) : 0;
    bool has_baselines = first < tables->baselines.count;
    if (!result && has_baselines)
        result = table_copy(&tables->baselines, first, count, batch->baselines);
    if (!result)
        result = table_copy(&tables->sums, first, count, batch->sums);
    if (!result && load->profile->account_variances)
        result = table_copy(&tables->variances, first, count, batch->variances);
    if (!result)
        result = table_copy_published(&tables->accounts, first, count, batch->accounts);
    array_prefault(load->profile->accounts + load->profile->account_count,
                   count * sizeof(struct profile_account));
    for (uint32_t i = 0; !result && i < count; i++) {
        if (batch->accounts[i].thread && first + i >= tables->sums.count && !load->source->locked)
            return source_damaged(load->source, "an account has no sums");
        result = unfinished_note_shape(load, first + i, &batch->sums[i],
                                       has_releases ? &batch->releases[i] : NULL);
        if (has_releases && (batch->releases[i].live_blocks || batch->releases[i].bytes_at_peak))
            format_add_releases(&batch->sums[i], &batch->releases[i], load->process.peak_number);
        if (has_baselines)
            format_subtract_baseline(&batch->sums[i], &batch->baselines[i]);
        load->account_ids[first + i] = add_account(load, batch, i, first + i);
    }
    return result;
}

static int allocate_accounts(struct unfinished *load, uint32_t count)
{
    struct profile *profile = load->profile;
    bool has_variances = load->process.mode != FORMAT_MODE_EXACT;
    /* Huge pages would not pay for an array that is mostly read in order. */
    profile->accounts = calloc(count, sizeof *profile->accounts);
    if (has_variances)
        profile->account_variances = array_allocate(count, sizeof *profile->account_variances);
    load->account_ids = array_allocate(count, sizeof *load->account_ids);
    if (!profile->accounts || (has_variances && !profile->account_variances) || !load->account_ids)
        return error_no_memory(load->source->error);
    profile->account_count = 1;
    load->file_account_count = count;
    return 0;
}

static int copy_all(struct unfinished *load, struct account_tables *tables)
{
    uint32_t count = tables->accounts.count;
    int result = allocate_accounts(load, count);
    if (result)
        return result;
    struct batch *batch = malloc(sizeof *batch);
    if (!batch)
        return error_no_memory(load->source->error);
    for (uint32_t first = 1; !result && first < count; first += BATCH_ACCOUNTS)
        result = copy_batch(load, tables, batch, first,
                            count - first < BATCH_ACCOUNTS ? count - first : BATCH_ACCOUNTS);
    free(batch);
    return result;
}

int unfinished_copy_accounts(struct unfinished *load)
{
    struct account_tables tables = {0};
    int result = table_open(&tables.accounts, load->source, FORMAT_CHUNK_ACCOUNTS);
    if (!result)
        result = table_check_holes(&tables.accounts);
    if (!result)
        result = table_open(&tables.sums, load->source, FORMAT_CHUNK_SUMS);
    if (!result)
        result = table_open(&tables.variances, load->source, FORMAT_CHUNK_VARIANCES);
    if (!result)
        result = table_open(&tables.releases, load->source, FORMAT_CHUNK_RELEASES);
    if (!result)
        result = table_open(&tables.baselines, load->source, FORMAT_CHUNK_BASELINES);
    if (!result)
        result = copy_all(load, &tables);
    table_close(&tables.baselines);
    table_close(&tables.releases);
    table_close(&tables.sums);
    table_close(&tables.variances);
    table_close(&tables.accounts);
    return result;
}

static void shift_counts(struct profile_figures *figures, unsigned shift)
{
    figures->allocated_blocks = (int64_t)((uint64_t)figures->allocated_blocks >> shift);
    figures->temporary_blocks = (int64_t)((uint64_t)figures->temporary_blocks >> shift);
}

/* A busy service outgrows fixed-point counts of allocations within months. Its other figures are
 * still right, so the counts are scaled down until they fit, and the profile is marked incomplete.
 */
static void fit_counts(struct unfinished *load)
{
    struct profile *profile = load->profile;
    unsigned __int128 total = 0;
    for (uint32_t id = 1; id < profile->thread_count; id++)
        total += (uint64_t)profile->threads[id].figures.allocated_blocks;
    /* The accounts' estimates may add up to a little more. */
    while (total >> load->count_shift > LIMIT_FIGURE - LIMIT_FIGURE / 16)
        load->count_shift++;
    if (!load->count_shift)
        return;
    profile->process.gaps |= FORMAT_GAP_DROPPED;
    for (uint32_t id = 1; id < profile->thread_count; id++)
        shift_counts(&profile->threads[id].figures, load->count_shift);
    for (uint32_t id = 1; id < profile->account_count; id++)
        shift_counts(&profile->accounts[id].figures, load->count_shift);
}

/* Returns true if the present is the peak. */
static bool sum_threads(struct profile *profile)
{
    struct profile_figures *totals = &profile->totals;
    for (uint32_t id = 1; id < profile->thread_count; id++) {
        profile_add_figures(totals, &profile->threads[id].figures);
        figures_clamp(&profile->threads[id].figures);
    }
    bool peak_is_now = figures_clamp_totals(totals);
    if (peak_is_now)
        profile->process.peak_ns = profile->process.duration_ns;
    return peak_is_now;
}

static void charge_thread(struct profile *profile, const struct profile_account *account,
                          const struct format_variances *variances)
{
    struct profile_thread *thread = &profile->threads[account->thread];
    thread->figures.bytes_at_peak =
        figure_add(thread->figures.bytes_at_peak, account->figures.bytes_at_peak);
    if (!variances)
        return;
    if (profile->process.mode == FORMAT_MODE_SAMPLE) {
        profile_add_variances(&thread->variances, variances);
        profile_add_variances(&profile->total_variances, variances);
    } else {
        thread->variances.bytes_at_peak += variances->bytes_at_peak;
    }
}

static void charge_label(struct profile *profile, const struct profile_account *account,
                         const struct format_variances *variances)
{
    struct profile_label *label = &profile->labels[account->label];
    profile_add_figures(&label->figures, &account->figures);
    figure_raise(&label->figures.max_bytes, label->figures.live_bytes);
    figure_raise(&label->figures.max_bytes, label->figures.bytes_at_peak);
    if (variances && profile->process.mode == FORMAT_MODE_SAMPLE)
        profile_add_variances(&label->variances, variances);
}

static void charge_owners(struct profile *profile, uint32_t id, bool peak_is_now)
{
    struct profile_account *account = &profile->accounts[id];
    struct format_variances *variances =
        profile->process.mode == FORMAT_MODE_EXACT ? NULL : &profile->account_variances[id];
    if (peak_is_now)
        account->figures.bytes_at_peak = account->figures.live_bytes;
    if (peak_is_now && variances)
        variances->bytes_at_peak = variances->live_bytes;
    if (account->kind == FORMAT_ACCOUNT_HEAP)
        charge_thread(profile, account, variances);
    else if (account->kind == FORMAT_ACCOUNT_LABEL && account->label)
        charge_label(profile, account, variances);
    /* The runtime was folding this thread into another record while the file was read. */
    if (profile->threads[account->thread].state == FORMAT_THREAD_UNUSED)
        profile->threads[account->thread].state = FORMAT_THREAD_EXITED;
}

static int drop_label_accounts(struct unfinished *load)
{
    struct profile *profile = load->profile;
    uint32_t *new_ids = calloc(profile->account_count, sizeof *new_ids);
    if (!new_ids)
        return error_no_memory(load->source->error);
    uint32_t count = 1;
    for (uint32_t id = 1; id < profile->account_count; id++) {
        if (profile->accounts[id].kind == FORMAT_ACCOUNT_LABEL)
            continue;
        profile->accounts[count] = profile->accounts[id];
        if (profile->account_variances)
            profile->account_variances[count] = profile->account_variances[id];
        new_ids[id] = count++;
    }
    profile->account_count = count;
    for (uint32_t id = 1; id < profile->lost_count; id++) {
        profile->lost[id].account = new_ids[profile->lost[id].account];
        profile->lost[id].root_account = new_ids[profile->lost[id].root_account];
    }
    struct profile_history *history = &profile->history;
    for (uint32_t i = 0; i < history->level_count; i++)
        history->levels[i].account = new_ids[history->levels[i].account];
    for (uint32_t i = 0; i < history->life_count; i++)
        history->lives[i].account = new_ids[history->lives[i].account];
    free(new_ids);
    return 0;
}

static int drop_unused_threads(struct unfinished *load)
{
    struct profile *profile = load->profile;
    uint32_t *new_ids = calloc(profile->thread_count, sizeof *new_ids);
    if (!new_ids)
        return error_no_memory(load->source->error);
    uint32_t count = 1;
    bool moved = false;
    for (uint32_t id = 1; id < profile->thread_count; id++) {
        if (profile->threads[id].state == FORMAT_THREAD_UNUSED)
            continue;
        moved = count != id;
        profile->threads[count] = profile->threads[id];
        new_ids[id] = count++;
    }
    profile->thread_count = count;
    for (uint32_t id = 1; moved && id < profile->account_count; id++)
        profile->accounts[id].thread = new_ids[profile->accounts[id].thread];
    free(new_ids);
    return 0;
}

int unfinished_sum_accounts(struct unfinished *load)
{
    struct profile *profile = load->profile;
    /* The sums may replace the recorded peak and its time, and would hide damage to them. */
    int result = validate_process(load->source, profile);
    if (result)
        return result;
    fit_counts(load);
    load->peak_is_now = sum_threads(profile);
    bool has_label_accounts = false;
    for (uint32_t id = 1; id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        if (account->thread >= profile->thread_count || account->label >= profile->label_count)
            return source_damaged(load->source, "an account has an unknown thread or label");
        charge_owners(profile, id, load->peak_is_now);
        has_label_accounts |= account->kind == FORMAT_ACCOUNT_LABEL;
    }
    result = has_label_accounts ? drop_label_accounts(load) : 0;
    return result ? result : drop_unused_threads(load);
}
