/* This folder holds all that the runtime asks of the dynamic loader. It may use runtime/os.
 *
 * This header finds the executable or library that holds an address. It hides the differences
 * between the loaders of glibc 2.35 and later, older glibc and musl, and a static program. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The layout is that of glibc's struct dl_find_object, which older headers lack. */
struct loaded_object {
    uint64_t flags;
    uintptr_t start, end;
    const struct link_map *link_map;
    uintptr_t eh_frame_header; /* 0 if the object has none. */
    uint64_t reserved[7];
};

struct program_headers {
    const ElfW(Phdr) *entries;
    size_t count;
};

/* What stays the same for the life of the process. */
struct loader {
    const struct link_map *program;
    const struct link_map *glibc; /* NULL with musl, and in a static program. */
    bool is_static, has_musl;
};

/* The first call may take the lock of dl_iterate_phdr, so make it when the runtime starts. */
const struct loader *loader_get(void);

/* Takes no lock. The object must not be unloaded meanwhile, which holds for code that is on the
 * caller's stack. In a library that was opened late, the address must be in its code or be that of
 * its dynamic section. Returns false if the address is in no object. */
bool loader_find(uintptr_t address, struct loaded_object *object);

/* Whether dlclose could remove the object. */
bool loader_may_unload(const struct link_map *object);

/* The count is 0 if the headers are not in memory. */
struct program_headers loader_program_headers(const struct loaded_object *object);

/* Calls libc's own dl_iterate_phdr. */
void loader_visit(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context);
