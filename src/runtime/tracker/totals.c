#include "runtime/tracker/totals.h"

#include "runtime/tracker/branch.h"

/* Finds or adds a total. 0 if there is no subject, or no room. */
static uint32_t find_total(struct tracker *tracker, enum format_account_kind kind, uint32_t subject)
{
    if (!subject)
        return 0;
    struct branch_search search =
        branch_search(&tracker->roots[ROOT_TOTALS], branch_key(BRANCH_TOTAL + kind, subject));
    struct branch *branch = branch_find(tracker, &search);
    if (branch)
        return branch->value;

    uint32_t id = table_append(&tracker->store, &tracker->totals);
    branch = id ? branch_add(tracker, &search, id) : NULL;
    if (branch && branch->value == id) {
        struct format_total *total = TABLE_AT(tracker->totals, struct format_total, id);
        total->kind = kind;
        PUBLISH(total->subject, subject);
    }
    return branch ? branch->value : 0;
}

static struct format_total *total_at(const struct tracker *tracker, uint32_t id)
{
    return id ? TABLE_AT(tracker->totals, struct format_total, id) : NULL;
}

/* An account of large blocks crosses a step at every event, so it remembers its total. */
static struct format_total *total_of_account(struct tracker *tracker, uint32_t account)
{
    if (!table_reach(&tracker->store, &tracker->total_of_account, account))
        return NULL;
    uint32_t *known = TABLE_AT(tracker->total_of_account, uint32_t, account);
    uint32_t id = LOAD_ACQUIRE(*known);
    if (UNLIKELY(!id)) {
        const struct format_account *key = tracker_account(tracker, account);
        id = find_total(tracker, key->kind, totals_subject(key));
        PUBLISH(*known, id);
    }
    return total_at(tracker, id);
}

void totals_report_step(struct tracker *tracker, uint32_t account, int64_t before, int64_t after)
{
    const int64_t whole_steps = -(int64_t)FORMAT_TOTAL_STEP_BYTES;
    struct format_total *total = total_of_account(tracker, account);
    if (!total)
        return;
    int64_t change = (after & whole_steps) - (before & whole_steps);
    int64_t others = shared_fetch_add(&total->live_bytes, change) - (before & whole_steps);
    if (change > 0)
        shared_raise(&total->max_bytes, others + after);
}

void totals_raise(struct tracker *tracker, enum format_account_kind kind, uint32_t subject,
                  int64_t unreported_bytes)
{
    struct format_total *total = total_at(tracker, find_total(tracker, kind, subject));
    if (total)
        shared_raise(&total->max_bytes, LOAD(total->live_bytes) + unreported_bytes);
}
