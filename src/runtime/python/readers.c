#include "runtime/python/readers.h"

#include "runtime/os/sys.h"
#include "runtime/python/interpreter.h"

#include <sys/param.h>

enum { MOST_READERS = 256, POLL_NS = 1000 * 1000, MOST_POLLS = 1000 };

static struct python_reader readers[MOST_READERS];
static uint32_t reader_count;

struct python_reader *python_new_reader(void)
{
    return &readers[FETCH_ADD(reader_count, 1) % MOST_READERS];
}

void python_await_readers(void)
{
    /* An interpreter may be initialized again, and then finalizes again. */
    static bool has_waited;
    bool is_finalizing = python.is_finalizing();
    if (is_finalizing == LOAD(has_waited))
        return;
    uint32_t pid = (uint32_t)SYS_CALL(getpid), count = MIN(LOAD(reader_count), MOST_READERS);
    for (uint32_t i = 0, polls = 0; is_finalizing && i < count; i++) {
        for (; LOAD(readers[i].pid) == pid && polls < MOST_POLLS; polls++)
            SYS_CALL(nanosleep, &(struct timespec){.tv_nsec = POLL_NS}, NULL);
    }
    STORE(has_waited, is_finalizing);
}
