#include "runtime/python/interpreter.h"

#include <string.h>

enum { PROBED_WALKS = 8 };

struct python python;

/* An executable that is not position-independent has its own copies of the variables it uses. */
static void *find(const ElfW(Dyn) *module, const char *name)
{
    void *copy = symbols_find_in(loader_get()->program->l_ld, name);
    return copy ? copy : symbols_find_in(module, name);
}

void *python_symbol(const char *name)
{
    return find(python.module, name);
}

/* Before 3.11 the version comes only as text, such as "3.10.4 (main, ...". */
static uint32_t version_of(const ElfW(Dyn) *module)
{
    enum { FINAL_RELEASE = 0xf0 };
    const unsigned long *number = find(module, "Py_Version");
    if (number)
        return (uint32_t)*number;
    const char *(*describe)(void) = find(module, "Py_GetVersion");
    const char *text = describe ? describe() : NULL;
    return text && strncmp(text, "3.10.", strlen("3.10.")) == 0 ? 0x030a0000 | FINAL_RELEASE : 0;
}

enum python_verdict python_inspect(const ElfW(Dyn) *module)
{
    struct loaded_object object;
    void *thread_state = symbols_find_in(module, PYTHON_TELLTALE);
    if (!thread_state || !loader_find((uintptr_t)module, &object))
        return PYTHON_ABSENT;
    uint32_t version = version_of(module);
    if (!python_layout_is_known(version))
        return PYTHON_UNKNOWN;

    void *is_finalizing = find(module, "Py_IsFinalizing");
    is_finalizing = is_finalizing ? is_finalizing : find(module, "_Py_IsFinalizing");
    uintptr_t code_type = (uintptr_t)find(module, "PyCode_Type");
    uintptr_t type_type = (uintptr_t)find(module, "PyType_Type");
    uint32_t head_bytes;
    const struct python_layout *layout =
        is_finalizing && code_type && type_type
            ? python_layout_find(version, code_type, type_type, &head_bytes)
            : NULL;
    if (!layout)
        return PYTHON_MISMATCHED;

    python.layout = *layout;
    python.head_bytes = head_bytes;
    python.probed_walks_left = PROBED_WALKS;
    python.code_type = code_type;
    python.thread_state = thread_state;
    python.is_finalizing = is_finalizing;
    python.link_map = object.link_map;
    python.module = module;
    python.may_unload = loader_may_unload(object.link_map);
    /* The code objects of an earlier interpreter have gone with it. */
    for (size_t i = 0; i < PYTHON_DEATH_COUNTS; i++)
        python.deaths[i]++;
    python.all_deaths++;
    return PYTHON_FOLLOWED;
}

bool python_is_loaded(void)
{
    struct loaded_object object;
    return python.module &&
           (!python.may_unload ||
            (loader_find((uintptr_t)python.module, &object) && object.link_map == python.link_map &&
             object.link_map->l_ld == python.module));
}
