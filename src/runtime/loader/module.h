/* The executables and libraries that stacks pass through.
 *
 * No loader lock is taken and dlclose is not hooked. Instead, a module that could be unloaded is
 * checked against the loader whenever a stack enters it. That cannot race, because code stays
 * loaded while it is on the stack. */
#pragma once

#include "runtime/os/memory.h"

enum { MODULE_BUILD_ID_BYTES = 32 };

/* Never changed or freed. The same file at the same address is the same module, also after being
 * unloaded in between. */
struct module {
    const struct module *next;
    uint32_t number; /* From 1; 0 for the module of all code that is in no file. */
    bool may_unload;
    bool is_go; /* Go's linker made it. */
    const void *link_map;
    uintptr_t load_bias, start, end;
    uintptr_t first_segment_end;    /* Of the part that is mapped from the file. */
    uintptr_t eh_frame_header;      /* 0 if the module has none. */
    const uint8_t *loaded_build_id; /* NULL unless it is in the first page. */
    uint32_t build_id_bytes;
    uint8_t build_id[MODULE_BUILD_ID_BYTES];
    char name[]; /* The loader's: empty for the executable, and maybe relative. */
};

/* `address` must be in code that is on the calling thread's stack. `guess` is NULL, or a loaded
 * module that is likely to hold it. Returns NULL if there is no memory. */
const struct module *module_at(struct arena *arena, uintptr_t address, const struct module *guess);
bool module_is_at(const struct module *module, uintptr_t address);
