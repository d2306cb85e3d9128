/* The *total* of a stack or a label has its maximum over all threads. An account tells its total
 * only of whole steps of FORMAT_TOTAL_STEP_BYTES, so that threads rarely write to the same
 * record. */
#pragma once

#include "runtime/tracker/state.h"

/* The label or the stack whose total the account belongs to. 0 if it has none. */
static inline uint32_t totals_subject(const struct format_account *key)
{
    return key->kind == FORMAT_ACCOUNT_LABEL ? key->label : key->node;
}

static ALWAYS_INLINE bool totals_cross_step(int64_t before, int64_t after)
{
    return (uint64_t)(before ^ after) >= FORMAT_TOTAL_STEP_BYTES;
}

/* Call this when the live bytes of an account have crossed a step. */
void totals_report_step(struct tracker *tracker, uint32_t account, int64_t before, int64_t after);

/* Raises a total's maximum to its live bytes, plus what its accounts have not reported. */
void totals_raise(struct tracker *tracker, enum format_account_kind kind, uint32_t subject,
                  int64_t unreported_bytes);
