#include "runtime/interpose/preload/python.h"

#include "runtime/interpose/common/python_wrappers.h"
#include "runtime/interpose/preload/hooks.h"
#include "runtime/python/interpreter.h"
#include "runtime/tracker/modules.h"

static const struct path_functions *current_path;

static ALWAYS_INLINE void *python_record(void *block, size_t bytes)
{
    return current_path->record(block, bytes);
}

static bool is_wanted(void)
{
    const struct tracker *tracker = tracker_latest();
    return recorder_is_on() && tracker && !tracker->options.no_python;
}

static void follow(const struct path_functions *current, const ElfW(Dyn) *module)
{
    STORE(current_path, current);
    enum format_module_flag flag =
        python_hooks_install(module, python_wrappers, false, tracker_latest()->options.mode);
    if (flag)
        modules_mark(module, flag);
    /* A large object is freed twice over: once in the wrapper, and once in `free`. */
    struct tracker *tracker = tracker_current();
    if (flag == FORMAT_MODULE_PYTHON && tracker)
        SET_BITS(tracker->process->flags, FORMAT_EXPECTS_UNKNOWN_FREES);
}

void python_start(const struct path_functions *current)
{
    if (is_wanted())
        follow(current, symbols_find_first(PYTHON_TELLTALE).module);
}

void python_add_library(const struct path_functions *current, uintptr_t address)
{
    struct loaded_object object;
    if (is_wanted() && loader_find(address, &object) && loader_may_unload(object.link_map))
        follow(current, object.link_map->l_ld);
}
