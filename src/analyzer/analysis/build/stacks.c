/* Gathers the accounts of each profile into stacks, with their sites, maxima, losses and growth. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/analysis/build/trends.h"
#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/analysis/sites/site_finder.h"
#include "analyzer/util/array.h"

#include <math.h>
#include <stdlib.h>

/* One source's stacks, while they are made. */
struct gatherer {
    struct analysis *analysis;
    struct analysis_source *source;
    uint32_t first_stack;
    bool has_special_accounts; /* Some account may hold mappings, or lack a stack. */
    /* By the profile's node. Mappings and heap blocks never share a stack. */
    uint32_t *heap_stacks, *mapping_stacks;
};

static uint32_t *stack_slot(const struct gatherer *gatherer, uint32_t node,
                            enum format_account_kind kind)
{
    return &(kind == FORMAT_ACCOUNT_MAPPED ? gatherer->mapping_stacks
                                           : gatherer->heap_stacks)[node];
}

/* Untouched pages of a column cost nothing, and most stay untouched. */
static bool need_column(const struct analysis_source *source, int64_t **column)
{
    if (!*column)
        *column = calloc((size_t)source->profile->account_count + 1, sizeof **column);
    return *column;
}

static void chain_accounts(struct gatherer *gatherer)
{
    struct analysis *analysis = gatherer->analysis;
    const struct analysis_source *source = gatherer->source;
    const struct profile *profile = source->profile;
    for (uint32_t id = 1; id < profile->account_count; id++) {
        const struct profile_account *account = &profile->accounts[id];
        bool is_mapping = account->kind == FORMAT_ACCOUNT_MAPPED;
        gatherer->has_special_accounts |= is_mapping || account->node == FORMAT_NO_STACK;
        if (account->node == FORMAT_NO_STACK)
            continue;
        uint32_t *stack_id = stack_slot(gatherer, account->node, account->kind);
        if (!*stack_id) {
            *stack_id = analysis->stack_count++;
            analysis->stacks[*stack_id] = (struct analysis_stack){
                .node = source->nodes ? source->nodes[account->node] : account->node,
                .is_mapping = is_mapping,
            };
        }
        struct analysis_stack *stack = &analysis->stacks[*stack_id];
        analysis->shares[analysis->share_count] =
            (struct analysis_share){source - analysis->sources, id, stack->first_share};
        stack->first_share = analysis->share_count++;
    }
}

/* Makes the maxima of the stack's accounts add up to the most that the stack is known to have held.
 */
static bool correct_maximum(struct gatherer *gatherer, uint32_t stack, int64_t known_bytes)
{
    const struct analysis *analysis = gatherer->analysis;
    struct analysis_source *source = gatherer->source;
    bool is_mapping = analysis_stack_is_mapping(analysis, stack);
    enum measure maximum = is_mapping ? MEASURE_MAPPED_MAX_BYTES : MEASURE_MAX_BYTES;
    enum measure live = is_mapping ? MEASURE_MAPPED_BYTES : MEASURE_LIVE_BYTES;
    int64_t maxima = 0, live_bytes = 0, bytes_at_peak = 0;
    uint32_t first_share = analysis->stacks[stack].first_share;
    for (uint32_t id = first_share; id; id = analysis->shares[id].next) {
        uint32_t account = analysis->shares[id].account;
        int64_t max_bytes = account_value(source, account, maximum);
        known_bytes = larger(known_bytes, max_bytes);
        maxima = saturating_add(maxima, max_bytes);
        live_bytes = saturating_add(live_bytes, account_value(source, account, live));
        bytes_at_peak =
            saturating_add(bytes_at_peak, account_value(source, account, MEASURE_BYTES_AT_PEAK));
    }
    known_bytes = larger(known_bytes, larger(live_bytes, bytes_at_peak));
    if (!need_column(source, &source->max_corrections))
        return false;
    source->max_corrections[analysis->shares[first_share].account] =
        saturating_add(known_bytes, -maxima);
    return true;
}

static bool correct_maxima(struct gatherer *gatherer)
{
    const struct analysis *analysis = gatherer->analysis;
    const struct profile *profile = gatherer->source->profile;
    for (uint32_t stack = gatherer->first_stack; stack < analysis->stack_count; stack++)
        if (analysis->shares[analysis->stacks[stack].first_share].next &&
            !correct_maximum(gatherer, stack, 0))
            return false;
    for (uint32_t id = 1; id < profile->stack_maximum_count; id++) {
        const struct profile_stack_maximum *maximum = &profile->stack_maxima[id];
        uint32_t stack = *stack_slot(gatherer, maximum->node, maximum->kind);
        if (stack && !correct_maximum(gatherer, stack, maximum->max_bytes))
            return false;
    }
    return true;
}

static bool add_lost(struct analysis_source *source)
{
    for (uint32_t id = 1; id < source->profile->lost_count; id++) {
        const struct profile_lost *lost = &source->profile->lost[id];
        if (!need_column(source, &source->lost_bytes) || !need_column(source, &source->lost_blocks))
            return false;
        source->lost_bytes[lost->account] =
            saturating_add(source->lost_bytes[lost->account], lost->bytes);
        source->lost_blocks[lost->account] =
            saturating_add(source->lost_blocks[lost->account], lost->blocks);
    }
    return true;
}

/* The site of each account that has a heap stack, plus one. NULL if there is no memory. */
static uint32_t *sites_of_accounts(const struct gatherer *gatherer)
{
    struct analysis *analysis = gatherer->analysis;
    uint32_t *sites = array_allocate(gatherer->source->profile->account_count, sizeof *sites);
    for (uint32_t id = gatherer->first_stack; sites && id < analysis->stack_count; id++) {
        const struct analysis_stack *stack = &analysis->stacks[id];
        for (uint32_t share = stack->first_share; share && !stack->is_mapping;
             share = analysis->shares[share].next)
            sites[analysis->shares[share].account] = stack->site + 1;
    }
    return sites;
}

static void find_sites(const struct gatherer *gatherer, const struct site_finder *finder)
{
    struct analysis *analysis = gatherer->analysis;
    for (uint32_t id = gatherer->first_stack; id < analysis->stack_count; id++) {
        struct analysis_stack *stack = &analysis->stacks[id];
        stack->location = site_finder_location(finder, stack->node);
        uint32_t blamed =
            stack->location ? stack->location : plumbing_stand_in(analysis, stack->node);
        stack->site = analysis->locations[blamed].site;
    }
}

/* Each account takes over what rounding has left of the one before it at its site. Otherwise a slow
 * leak through thousands of stacks would round to nothing. */
static bool round_rates(const struct gatherer *gatherer, const uint32_t *sites, const double *rates)
{
    struct analysis_source *source = gatherer->source;
    double *left = array_allocate((size_t)gatherer->analysis->location_count + 1, sizeof *left);
    for (uint32_t id = 1; left && id < source->profile->account_count; id++) {
        if (!rates[id])
            continue;
        left[sites[id]] += fmax(fmin(rates[id], 0x1p52), -0x1p52);
        source->growth[id] = llround(left[sites[id]]);
        left[sites[id]] -= (double)source->growth[id];
    }
    free(left);
    return left;
}

/* In a window, growth is the plain rate of change. */
static bool add_growth(struct gatherer *gatherer)
{
    struct analysis_source *source = gatherer->source;
    const struct profile *profile = source->profile;
    if (!profile->history.point_count)
        return true;
    uint32_t *sites = sites_of_accounts(gatherer);
    double *trends = array_allocate(profile->account_count, sizeof *trends);
    bool ok = sites && trends && need_column(source, &source->growth) &&
              (profile->window.kind ||
               trends_find(profile, sites, gatherer->analysis->location_count + 1, trends)) &&
              round_rates(gatherer, sites, profile->window.kind ? profile->window.rates : trends);
    if (ok)
        source->stackless.value[MEASURE_GROWTH] = llround(trends[0]);
    free(sites);
    free(trends);
    return ok;
}

/* In exact mode, whatever the stacks do not cover has no stack. */
static void find_stackless_by_difference(struct analysis_source *source)
{
    const struct profile *profile = source->profile;
    struct figures rest = figures_of_heap(&profile->totals, NULL);
    for (uint32_t id = 1; id < profile->account_count; id++) {
        if (profile->accounts[id].node != FORMAT_NO_STACK) {
            struct figures figures = account_figures(source, id);
            figures_remove_part(&rest, &figures);
        }
    }
    for (int measure = 0; measure < MEASURE_HEAP_COUNT; measure++)
        if (measure != MEASURE_MAX_BYTES)
            source->stackless.value[measure] = rest.value[measure];
}

static void add_up_totals(const struct gatherer *gatherer)
{
    struct analysis_source *source = gatherer->source;
    const struct profile *profile = source->profile;
    bool has_more = gatherer->has_special_accounts || source->lost_blocks || source->growth;
    source->totals = figures_of_heap(&profile->totals, &profile->total_variances);
    source->totals.value[MEASURE_GROWTH] = source->stackless.value[MEASURE_GROWTH];
    /* Account 0 has the lost blocks that have no account. */
    for (uint32_t id = 0; has_more && id < profile->account_count; id++) {
        bool is_stackless = profile->accounts[id].node == FORMAT_NO_STACK;
        if (!is_stackless && !account_has_more_than_heap(source, id))
            continue;
        struct figures figures = account_figures(source, id);
        if (is_stackless)
            figures_add(&source->stackless, &figures, 1);
        figures_clear_heap(&figures);
        figures_add(&source->totals, &figures, 1);
    }
    if (profile->window.kind) {
        source->totals.value[MEASURE_GROWTH] =
            llround(fmax(fmin(profile->window.rates[0], 0x1p52), -0x1p52));
        source->totals.variance[MEASURE_GROWTH] = profile->window.rate_variances[0];
        source->totals.variance[MEASURE_MAX_BYTES] = profile->total_variances.bytes_at_peak;
    } else if (profile->process.mode == FORMAT_MODE_EXACT &&
               (profile->process.min_size_bytes || profile->process.gaps))
        find_stackless_by_difference(source);
}

static bool gather_source(struct analysis *analysis, struct analysis_source *source,
                          const struct site_finder *finder, bool without_stacks)
{
    size_t node_count = (size_t)source->profile->node_count + FORMAT_FIRST_NODE;
    struct gatherer gatherer = {
        .analysis = analysis,
        .source = source,
        .first_stack = analysis->stack_count,
        .has_special_accounts = without_stacks,
        .heap_stacks = (without_stacks ? calloc : array_allocate)(node_count, sizeof(uint32_t)),
        .mapping_stacks = calloc(node_count, sizeof(uint32_t)),
    };
    bool ok = gatherer.heap_stacks && gatherer.mapping_stacks;
    if (ok && !without_stacks) {
        chain_accounts(&gatherer);
        find_sites(&gatherer, finder);
    }
    ok = ok && correct_maxima(&gatherer) && add_lost(source) &&
         (without_stacks || source->profile->is_set_apart || add_growth(&gatherer));
    if (ok)
        add_up_totals(&gatherer);
    free(gatherer.heap_stacks);
    free(gatherer.mapping_stacks);
    return ok;
}

bool stacks_build(struct analysis *analysis, const struct analysis_options *options)
{
    size_t capacity = 1;
    for (uint32_t i = 0; !options->without_stacks && i < analysis->source_count; i++)
        capacity += analysis->sources[i].profile->account_count;
    if (capacity > UINT32_MAX)
        return false;
    analysis->stacks = array_allocate(capacity, sizeof *analysis->stacks);
    analysis->shares = array_allocate(capacity, sizeof *analysis->shares);
    analysis->stack_count = analysis->share_count = 1;
    struct site_finder finder = {0};
    bool ok = analysis->stacks && analysis->shares &&
              (options->without_stacks || site_finder_open(&finder, analysis));
    for (uint32_t i = 0; ok && i < analysis->source_count; i++)
        ok = gather_source(analysis, &analysis->sources[i], &finder, options->without_stacks);
    site_finder_close(&finder);
    return ok;
}
