#include "runtime/interpose/preload/python.h"

#include "runtime/interpose/common/python_wrappers.h"
#include "runtime/interpose/preload/start.h"
#include "runtime/python/interpreter.h"
#include "runtime/tracker/modules.h"

static ALWAYS_INLINE void *python_record(void *block, size_t bytes)
{
    return hooks_current.record(block, bytes);
}

static bool is_wanted(void)
{
    const struct tracker *tracker = tracker_latest();
    return recorder_is_on() && tracker && !tracker->options.no_python;
}

static void follow(const ElfW(Dyn) *module)
{
    enum format_module_flag flag =
        python_hooks_install(module, python_wrappers, false, tracker_latest()->options.mode);
    if (flag)
        modules_mark(module, flag);
    /* A large object is freed twice over: once in the wrapper, and once in `free`. */
    struct tracker *tracker = tracker_current();
    if (flag == FORMAT_MODULE_PYTHON && tracker)
        SET_BITS(tracker->process->flags, FORMAT_EXPECTS_UNKNOWN_FREES);
}

void python_start(void)
{
    if (is_wanted())
        follow(symbols_find_first(PYTHON_TELLTALE).module);
}

void python_add_library(uintptr_t address)
{
    struct loaded_object object;
    if (is_wanted() && loader_find(address, &object) && loader_may_unload(object.link_map))
        follow(object.link_map->l_ld);
}
