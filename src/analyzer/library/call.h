/* What every function of heaptally-report.h does around its work. */
#pragma once

#include "analyzer/util/error.h"

#include <stddef.h>

struct call {
    int host_errno;
    int cancel_state;
    struct error error;
};

/* Until call_end, the thread is untracked and cannot be cancelled. */
void call_begin(struct call *call);
/* Returns the result. For a failure it keeps the sentence, for heaptally_report_error. */
int call_end(struct call *call, int result);

/* sized_read with a sentence. `type` names the struct. */
int call_read_struct(void *ours, size_t our_bytes, const void *theirs, const char *type,
                     struct error *error);
int call_refuse_null(const char *parameter, struct error *error);
