#include "runtime/interpose/agent/python.h"

#include "runtime/interpose/agent/recorder.h"
#include "runtime/interpose/common/python_wrappers.h"
#include "runtime/python/interpreter.h"
#include "runtime/tracker/modules.h"

static __attribute__((noinline)) void *python_record(void *block, size_t bytes)
{
    return wrapper_is_tracking() ? wrapper_allocated(block, bytes, CALLER()) : block;
}

void python_attach(void)
{
    struct tracker *tracker = tracker_current();
    if (tracker->options.no_python)
        return python_hooks_remove();
    const ElfW(Dyn) *module = symbols_find_first(PYTHON_TELLTALE).module;
    enum format_module_flag flag =
        python_hooks_install(module, python_wrappers, true, tracker->options.mode);
    if (flag)
        modules_mark_here(tracker, module, flag);
}
