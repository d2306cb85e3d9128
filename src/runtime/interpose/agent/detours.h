/* The agent's stand-ins for the allocation functions. Each passes its call on to the function that
 * the process used before, and stays valid for ever: the program may have kept its address. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct detour {
    const char *name;
    void *replacement;
    /* The C++ library's operators end in malloc and free, and need no detour. */
    bool is_only_for_allocator;
    /* Set by redirect_prepare; NULL if the process has no such function. */
    void *original;
    const struct link_map *module;
    const ElfW(Sym) *symbol;
};

extern struct detour detours[];
extern const size_t detour_count;

/* The destructor of the tracker's thread-specific key. */
void detours_note_thread_exit(void *state);
/* Registers handlers for exit and fork. */
void detours_install_handlers(void);
