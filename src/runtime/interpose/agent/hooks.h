/* The agent's wrappers of the allocation functions. Each passes its call on to the function that
 * the process used before, and stays valid for ever: the program may have kept its address. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hook {
    const char *name;
    void *replacement;
    /* The C++ library's operators end in malloc and free, and need no hook. */
    bool is_only_for_allocator;
    /* Set by redirect_prepare; NULL if the process has no such function. */
    void *original;
    const struct link_map *module;
    const ElfW(Sym) *symbol;
};

extern struct hook hooks[];
extern const size_t hook_count;

/* The destructor of the tracker's thread-specific key. */
void hooks_note_thread_exit(void *state);
/* Registers handlers for exit and fork. */
void hooks_install_handlers(void);
