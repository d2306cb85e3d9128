/* Reads the calling process's own mappings, without allocating. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct maps_entry {
    uintptr_t start, end;
    const char *details; /* From the permissions on. A long path is cut short. */
};

/* Returns false to stop. */
typedef bool maps_visitor(void *context, const struct maps_entry *entry);

/* Returns 0 or -errno. */
int maps_visit(maps_visitor *visit, void *context);

/* The file that is mapped at an address, by the name that it has or last had. */
bool maps_path_at(uintptr_t address, char *path, size_t capacity);

/* The same for the mapping with exactly these bounds, without reading the list of all mappings. */
bool maps_path_of(uintptr_t start, uintptr_t end, char *path, size_t capacity);

/* Removes what the kernel appends to the name of a deleted file. */
void maps_strip_deleted(char *path);
