/* A table by site costs several passes over the accounts, and there may be millions. The summary
 * after a run counts in the cost of that run, so it sums them by site in one pass beforehand. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/analysis/sites/site_finder.h"
#include "analyzer/util/array.h"

#include <stdlib.h>

struct condenser {
    const struct analysis *analysis;
    const struct profile *profile;
    struct site_finder finder;
    uint64_t *ids_by_frame; /* Of heap accounts whose innermost frame is their site. */
    struct map other_ids;
    ARRAY(struct profile_account) accounts;
    ARRAY(struct format_variances) variances;
};

static uint64_t *id_slot(struct condenser *condenser, const struct profile_account *account)
{
    if (account->node < FORMAT_FIRST_NODE)
        return map_slot(&condenser->other_ids, account->node, account->kind);
    uint32_t frame = condenser->profile->nodes[account->node].frame;
    if (condenser->finder.of_frame[frame] && account->kind == FORMAT_ACCOUNT_HEAP)
        return &condenser->ids_by_frame[frame];
    uint64_t location = site_finder_location(&condenser->finder, account->node);
    if (!location)
        location = plumbing_stand_in(condenser->analysis, account->node);
    return map_slot(&condenser->other_ids, (uint64_t)frame << 32 | location, account->kind);
}

/* The condensed account that this one goes into, or 0 if there is no memory. */
static uint32_t condensed_id(struct condenser *condenser, const struct profile_account *account)
{
    uint64_t *id = id_slot(condenser, account);
    if (!id || *id)
        return id ? *id : 0;
    struct profile_account empty = *account;
    empty.figures = (struct profile_figures){0};
    if (ARRAY_PUSH(&condenser->variances) && ARRAY_APPEND(&condenser->accounts, empty))
        *id = condenser->accounts.count - 1;
    return *id;
}

static bool sum_accounts(struct condenser *condenser)
{
    const struct profile *profile = condenser->profile;
    for (uint32_t account = 1; account < profile->account_count; account++) {
        uint32_t id = condensed_id(condenser, &profile->accounts[account]);
        if (!id)
            return false;
        profile_add_figures(&condenser->accounts.items[id].figures,
                            &profile->accounts[account].figures);
        if (profile->account_variances)
            profile_add_variances(&condenser->variances.items[id],
                                  &profile->account_variances[account]);
    }
    return true;
}

static bool copy_lost(struct condenser *condenser, struct profile_lost *copies)
{
    const struct profile *profile = condenser->profile;
    for (uint32_t id = 1; id < profile->lost_count; id++) {
        copies[id] = profile->lost[id];
        copies[id].account = condensed_id(condenser, &profile->accounts[copies[id].account]);
        if (!copies[id].account)
            return false;
    }
    return true;
}

bool condense_source(struct analysis *analysis)
{
    const struct profile *profile = analysis->sources[0].profile;
    struct profile *condensed = analysis->condensed = malloc(sizeof *condensed);
    if (!condensed)
        return false;
    *condensed = *profile;
    condensed->lost = calloc((size_t)profile->lost_count + 1, sizeof *condensed->lost);
    condensed->stack_maximum_count = 0;
    condensed->history = (struct profile_history){0};

    struct condenser condenser = {
        .analysis = analysis,
        .profile = profile,
        .ids_by_frame = calloc((size_t)profile->frame_count + 1, sizeof(uint64_t)),
    };
    bool ok = site_finder_open(&condenser.finder, analysis) && condenser.ids_by_frame &&
              condensed->lost && ARRAY_PUSH(&condenser.accounts) &&
              ARRAY_PUSH(&condenser.variances) && sum_accounts(&condenser) &&
              copy_lost(&condenser, condensed->lost);
    condensed->accounts = condenser.accounts.items;
    condensed->account_variances = condenser.variances.items;
    condensed->account_count = condenser.accounts.count;
    analysis->sources[0].profile = condensed;
    site_finder_close(&condenser.finder);
    map_free(&condenser.other_ids);
    free(condenser.ids_by_frame);
    return ok;
}

void condensed_free(struct profile *condensed)
{
    if (!condensed)
        return;
    free(condensed->accounts);
    free(condensed->account_variances);
    free(condensed->lost);
    free(condensed);
}
