/* The library folder implements heaptally-report.h. It may use the analyzer's readers, symbols,
 * analysis and reports, and the runtime's public API. This header has what every one of its
 * functions does before and after its work. */
#pragma once

#include "analyzer/util/error.h"

#include <stddef.h>

struct library_call {
    int host_errno;
    int cancel_state;
    struct error error;
};

/* Until call_end, the thread is untracked and cannot be cancelled. */
void call_begin(struct library_call *call);
/* Returns `result`. After a failure, it keeps the message for heaptally_report_error. */
int call_end(struct library_call *call, int result);

/* Calls sized_read, and sets an error message if that fails. `type` is the struct's name. */
int call_read_struct(void *ours, size_t our_bytes, const void *theirs, const char *type,
                     struct error *error);
int call_refuse_null(const char *parameter, struct error *error);
