/* An interpreter that finalizes frees the states of its daemon threads, and even the names of the
 * code that they are in. No walk begins from then on, but one may be under way. So each thread
 * marks its walks, and the thread that finalizes waits a little for those. */
#pragma once

#include "runtime/os/atomic.h"

struct python_reader {
    /* 0, or the ID of the process, so that a child of fork waits for none of its parent's threads.
     */
    OWN_CACHE_LINE uint32_t pid;
};

/* With very many threads, some share one. */
struct python_reader *python_new_reader(void);

/* The wait comes long after the interpreter has said that it finalizes, so no fence is needed. */
static ALWAYS_INLINE void python_mark_reader(struct python_reader *reader, uint32_t pid)
{
    SIGNAL_FENCE();
    STORE(reader->pid, pid);
    SIGNAL_FENCE();
}

/* Call this before the interpreter frees raw memory or a code object. It does nothing unless the
 * interpreter is finalizing. */
void python_await_readers(void);
