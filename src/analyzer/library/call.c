#include "analyzer/library/call.h"

#include "heaptally-report.h"
#include "shared/base/sized.h"

#include <errno.h>
#include <pthread.h>

static __thread struct error latest_error;

void call_begin(struct library_call *call)
{
    call->host_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call->cancel_state);
    heaptally_untracked_begin();
}

int call_end(struct library_call *call, int result)
{
    if (result < 0)
        latest_error = call->error;
    heaptally_untracked_end();
    pthread_setcancelstate(call->cancel_state, NULL);
    errno = call->host_errno;
    return result;
}

/* In a library that was opened late, the first use of thread-local data allocates. */
const char *heaptally_report_error(void)
{
    heaptally_untracked_begin();
    const char *volatile message = latest_error.message;
    heaptally_untracked_end();
    return message;
}

int call_read_struct(void *ours, size_t our_bytes, const void *theirs, const char *type,
                     struct error *error)
{
    int result = sized_read(ours, our_bytes, theirs);
    if (result == -E2BIG)
        return error_set(error, E2BIG, "%s sets a field that needs a newer heaptally", type);
    return result ? error_set(error, EINVAL, "the size of %s must be its sizeof", type) : 0;
}

int call_refuse_null(const char *parameter, struct error *error)
{
    return error_set(error, EINVAL, "`%s` is NULL", parameter);
}
