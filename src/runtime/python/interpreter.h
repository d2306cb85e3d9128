/* This folder reads the structures of a CPython interpreter from inside its process. It neither
 * links libpython nor needs the GIL, and it may use runtime/loader and runtime/os.
 *
 * This header finds the interpreter. A process has one at most. */
#pragma once

#include "runtime/loader/symbols.h"
#include "runtime/os/atomic.h"
#include "runtime/python/layout.h"

enum { PYTHON_DEATH_COUNTS = 4096 };

struct python {
    bool is_followed; /* Publishes the rest. */
    struct python_layout layout;
    uint32_t head_bytes;
    uint32_t probed_walks_left; /* The first walks probe each pointer before they follow it. */
    uintptr_t code_type;
    uintptr_t (*thread_state)(void);
    int (*is_finalizing)(void);

    const struct link_map *link_map;
    const ElfW(Dyn) *module;
    bool may_unload;

    /* A new code object may get the address of one that has died. So what is known about an address
     * holds only while its count of deaths is unchanged. */
    uint32_t all_deaths;
    uint32_t deaths[PYTHON_DEATH_COUNTS];
};

extern __attribute__((visibility("hidden"))) struct python python;

enum python_verdict { PYTHON_ABSENT, PYTHON_FOLLOWED, PYTHON_UNKNOWN, PYTHON_MISMATCHED };

/* Every CPython exports this. */
#define PYTHON_TELLTALE "PyGILState_GetThisThreadState"

/* Checks whether a module is an interpreter that can be read, and if so fills in `python`, all but
 * is_followed. It changes nothing in the interpreter. */
enum python_verdict python_inspect(const ElfW(Dyn) *module);

/* Whether the module that python_inspect accepted is still loaded. */
bool python_is_loaded(void);

/* A function or a variable of that module, or NULL. */
void *python_symbol(const char *name);

static ALWAYS_INLINE uint32_t *python_deaths_at(uintptr_t code)
{
    return &python.deaths[code / 16 % PYTHON_DEATH_COUNTS];
}

static inline void python_note_death(uintptr_t code)
{
    FETCH_ADD(*python_deaths_at(code), 1);
    FETCH_ADD(python.all_deaths, 1);
}
