#include "runtime/tracker/maxima.h"

#include "runtime/tracker/accounts.h"

/* Where the remainders of the account's stack or label are added up. NULL if it has neither, or if
 * there is no room. */
static int64_t *sum_for(struct tracker *tracker, const struct format_account *key)
{
    uint32_t subject = totals_subject(key);
    if (!subject)
        return NULL;
    struct table *sums = &tracker->maxima.remainders[key->kind];
    if (!sums->record_bytes)
        table_init(sums, TABLE_PRIVATE, sizeof(int64_t), 512);
    return table_reach(&tracker->store, sums, subject) ? TABLE_AT(*sums, int64_t, subject) : NULL;
}

static void update(struct tracker *tracker)
{
    uint32_t end = table_end(&tracker->accounts);
    for (uint32_t id = 1; id < end; id++) {
        const struct format_account *key = tracker_account(tracker, id);
        int64_t bytes = LOAD_ACQUIRE(key->thread) ? accounts_unreported_bytes(tracker, id) : 0;
        int64_t *sum = bytes ? sum_for(tracker, key) : NULL;
        if (sum)
            *sum += bytes;
    }
    for (uint32_t kind = 0; kind <= FORMAT_ACCOUNT_MAPPED; kind++) {
        const struct table *sums = &tracker->maxima.remainders[kind];
        for (uint32_t subject = 1; subject < sums->usable; subject++) {
            int64_t *sum = TABLE_AT(*sums, int64_t, subject);
            /* One account's own maximum covers whatever it alone leaves unreported. */
            if (*sum >= 2 * FORMAT_TOTAL_STEP_BYTES)
                totals_raise(tracker, kind, subject, *sum);
            *sum = 0;
        }
    }
}

void maxima_update(struct tracker *tracker)
{
    struct maxima *maxima = &tracker->maxima;
    if (EXCHANGE(maxima->is_busy, true))
        return;
    /* A fork from a signal handler would wipe the tables under this code. */
    uint64_t signal_mask = sys_block_signals();
    uint64_t start_ns = pace_begin();
    if (tracker == tracker_current())
        update(tracker);
    pace_end(&maxima->pace, start_ns);
    sys_restore_signals(signal_mask);
    PUBLISH(maxima->is_busy, false);
}
