#include "runtime/interpose/common/python_reuse.h"

#include "runtime/os/sys.h"
#include "runtime/python/interpreter.h"

#include <string.h>

typedef void destructor(void *object);

enum kind { TUPLE, LIST, DICTIONARY, KIND_COUNT };

static struct container {
    uintptr_t type;
    destructor *next;
    _Alignas(16) char copy[PYTHON_LONG_HEAD_BYTES + PYTHON_TYPE_BYTES];
} containers[KIND_COUNT];

static destructor **destructor_of(uintptr_t type)
{
    return (destructor **)(type + python.head_bytes + PYTHON_TYPE_DEALLOC);
}

static ALWAYS_INLINE void destroy(void *object, struct container *container, destructor *ours)
{
    uintptr_t *type = (uintptr_t *)((char *)object + python.head_bytes + PYTHON_OBJECT_TYPE);
    if (LIKELY(*type == container->type))
        STORE(*type, (uintptr_t)container->copy);
    /* A destructor guards against deep nesting only if it is the type's own. So a subclass that has
     * inherited ours gets the original back. */
    else if (UNLIKELY(LOAD(*destructor_of(*type)) == ours))
        STORE(*destructor_of(*type), container->next);
    container->next(object);
}

static void destroy_tuple(void *object)
{
    destroy(object, &containers[TUPLE], destroy_tuple);
}

static void destroy_list(void *object)
{
    destroy(object, &containers[LIST], destroy_list);
}

/* From 3.12, a dictionary's watchers see it as it dies, and may revive it. */
static void destroy_dictionary(void *object)
{
    const uint8_t *watchers = (uint8_t *)object + python.head_bytes + PYTHON_DICTIONARY_WATCHERS;
    if (python.layout.minor_version >= 12 && UNLIKELY(*watchers))
        containers[DICTIONARY].next(object);
    else
        destroy(object, &containers[DICTIONARY], destroy_dictionary);
}

static const struct {
    const char *type_name;
    destructor *ours;
} kinds[KIND_COUNT] = {
    [TUPLE] = {"PyTuple_Type", destroy_tuple},
    [LIST] = {"PyList_Type", destroy_list},
    [DICTIONARY] = {"PyDict_Type", destroy_dictionary},
};

void python_reuse_prevent(void)
{
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        struct container *container = &containers[kind];
        uintptr_t type = (uintptr_t)python_symbol(kinds[kind].type_name);
        if (!type || !sys_is_writable((uintptr_t)destructor_of(type)))
            continue;
        destructor *current = LOAD(*destructor_of(type));
        /* After an earlier attachment, ours may still be there, or be wrapped by someone else. */
        if (container->type == type && container->next != current)
            continue;
        if (container->type != type)
            memcpy(container->copy, (const void *)type, python.head_bytes + PYTHON_TYPE_BYTES);
        container->type = type;
        container->next = current;
        PUBLISH(*destructor_of(type), kinds[kind].ours);
    }
}

void python_reuse_allow(void)
{
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        destructor *ours = kinds[kind].ours;
        if (containers[kind].type)
            REPLACE(*destructor_of(containers[kind].type), ours, containers[kind].next);
    }
}

void python_reuse_forget(void)
{
    memset(containers, 0, sizeof containers);
}
