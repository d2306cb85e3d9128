#include "analyzer/analysis/queries/site_sums.h"

#include "analyzer/analysis/model/values.h"
#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/analysis/sites/site_finder.h"

#include <stdlib.h>

struct site_sum {
    uint32_t site;
    bool is_mapping;
    unsigned
        own_views; /* Has the bit 1 << view if the site has blocks that the system does not keep. */
    struct profile_figures heap;
    struct format_variances heap_variances;
    struct figures others; /* The measures from MEASURE_HEAP_COUNT on. */
};

/* The views, apart from the `known` ones, in which an account has something. */
static unsigned views_of(const struct analysis_source *source, uint32_t account, unsigned known)
{
    unsigned found = 0;
    for (enum view_id view = 0; view < VIEW_COUNT; view++)
        if (!(known & 1U << view) && account_value(source, account, views[view].measure))
            found |= 1U << view;
    return found;
}

static void add_account(const struct analysis *analysis, struct site_sum *sum, uint32_t id)
{
    const struct analysis_source *source = &analysis->sources[0];
    const struct profile *profile = source->profile;
    profile_add_figures(&sum->heap, &profile->accounts[id].figures);
    if (profile->account_variances)
        profile_add_variances(&sum->heap_variances, &profile->account_variances[id]);
    unsigned skipped_views = sum->own_views | 1U << VIEW_REALLOCS;
    if (account_has_more_than_heap(source, id)) {
        struct figures figures = account_figures(source, id);
        figures_clear_heap(&figures);
        figures_add(&sum->others, &figures, 1);
    } else {
        skipped_views |= 1U << VIEW_LOST | 1U << VIEW_MAPPED | 1U << VIEW_GROWTH;
    }
    unsigned new_views = views_of(source, id, skipped_views);
    if (new_views && (sum->is_mapping || !plumbing_keeps(analysis, profile->accounts[id].node)))
        sum->own_views |= new_views;
}

static bool sum_accounts(struct site_sums *sums)
{
    const struct analysis *analysis = sums->analysis;
    const struct profile *profile = analysis->sources[0].profile;
    struct site_finder finder;
    /* By site, and by whether it holds mappings: the index of its sum plus one. */
    uint32_t(*numbers)[2] = calloc(analysis->location_count, sizeof *numbers);
    bool ok = site_finder_open(&finder, analysis) && numbers;
    for (uint32_t id = 1; ok && id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        if (account->node == FORMAT_NO_STACK)
            continue;
        uint32_t location = site_finder_location(&finder, account->node);
        if (!location)
            location = plumbing_stand_in(analysis, account->node);
        bool is_mapping = account->kind == FORMAT_ACCOUNT_MAPPED;
        uint32_t site = analysis->locations[location].site;
        uint32_t *number = &numbers[site][is_mapping];
        if (!*number) {
            ok = ARRAY_APPEND(&sums->sites,
                              (struct site_sum){.site = site, .is_mapping = is_mapping});
            *number = sums->sites.count;
        }
        if (ok)
            add_account(analysis, &sums->sites.items[*number - 1], id);
    }
    site_finder_close(&finder);
    free(numbers);
    return ok;
}

int site_sums_create(const struct profile *profile, const struct analysis_options *options,
                     struct site_sums *sums, struct error *error)
{
    struct analysis_options naming = {
        .ignore = options->ignore, .strip_home = options->strip_home, .without_stacks = true};
    *sums = (struct site_sums){0};
    int status = analysis_create(&profile, 1, &naming, &sums->analysis, error);
    if (status < 0 || sum_accounts(sums))
        return status;
    site_sums_free(sums);
    return error_no_memory(error);
}

void site_sums_free(struct site_sums *sums)
{
    analysis_destroy(sums->analysis);
    free(sums->sites.items);
    *sums = (struct site_sums){0};
}

static struct row row_of(const struct site_sum *sum, enum view_id view)
{
    struct row row = {.subject = sum->site, .figures = sum->others};
    struct figures heap = figures_of_heap(&sum->heap, &sum->heap_variances);
    if (!sum->is_mapping)
        figures_add(&row.figures, &heap, 1);
    row.is_kept = row.figures.value[views[view].measure] && !(sum->own_views & 1U << view);
    return row;
}

static int compare_rows(const void *left_pointer, const void *right_pointer, void *measure_pointer)
{
    const struct row *left = left_pointer, *right = right_pointer;
    enum measure measure = *(enum measure *)measure_pointer;
    if (left->figures.value[measure] != right->figures.value[measure])
        return left->figures.value[measure] > right->figures.value[measure] ? -1 : 1;
    return (left->subject > right->subject) - (left->subject < right->subject);
}

int site_sums_rank(const struct site_sums *sums, const struct rows_query *query, struct rows *rows,
                   struct error *error)
{
    enum measure measure = views[query->view].measure;
    *rows = (struct rows){.items = calloc(sums->sites.count + 1, sizeof *rows->items)};
    if (!rows->items)
        return error_no_memory(error);
    for (size_t i = 0; i < sums->sites.count; i++) {
        struct row row = row_of(&sums->sites.items[i], query->view);
        if (sums->sites.items[i].is_mapping == (query->view == VIEW_MAPPED) &&
            (row.figures.value[measure] || query->keep_zeros))
            rows->items[rows->count++] = row;
        rows->total_value = saturating_add(rows->total_value, row.figures.value[measure]);
    }
    qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows, &measure);
    for (; query->limit && rows->count > query->limit; rows->omitted_count++)
        rows->omitted_value =
            saturating_add(rows->omitted_value, rows->items[--rows->count].figures.value[measure]);
    return 0;
}
