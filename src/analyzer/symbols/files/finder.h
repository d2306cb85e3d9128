/* Finds a module's binary and its debug file, and takes none without proof that it belongs to the
 * module. docs/symbols.md lists the places. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/symbols/files/debuginfod.h"
#include "analyzer/symbols/files/directories.h"

struct finder {
    struct directories directories;
    struct debuginfod debuginfod;
    pid_t pid;     /* Of the profile's process, or 0. */
    char root[32]; /* Where that process's files are, or empty. */
};

/* Either file may be closed. */
struct module_files {
    struct elf_file binary;
    struct elf_file debug; /* Looked for only if the binary has no DWARF. */
    bool debug_was_given;  /* It comes from a --symbols directory. */
    bool is_unproven;      /* The binary is taken on its name and size alone. */
    bool was_rebuilt;      /* Another binary has the module's path. */
    int open_error;        /* Why the module's path could not be opened, or 0. */
};

void finder_find_module(struct finder *finder, const struct profile_module *module,
                        struct module_files *files);
void module_files_close(struct module_files *files);

/* Finds the file of DWARF that dwz made several binaries share. `name` and `id` are from `user`. */
bool finder_find_shared_dwarf(struct finder *finder, const struct elf_file *user, const char *name,
                              struct build_id id, struct elf_file *file);

void finder_free(struct finder *finder);
