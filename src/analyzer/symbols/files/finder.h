/* The files folder finds and opens a module's binary and its debug file. It accepts a file only if
 * its build ID, or else its size and time, match the module's. docs/symbols.md lists the places
 * that are searched. The folder may use profile/model and util. */
#pragma once

#include "analyzer/profile/model/profile.h"
#include "analyzer/symbols/files/debuginfod.h"
#include "analyzer/symbols/files/directories.h"

struct finder {
    struct directories directories;
    struct debuginfod debuginfod;
    pid_t pid;     /* The profiled process, or 0. */
    char root[32]; /* The path of that process's root directory, or empty. */
    /* The process had another mount namespace or root than ours, and `root` does not lead there. */
    bool lacks_process_files;
};

/* Either file may be closed. */
struct module_files {
    struct elf_file binary;
    struct elf_file debug; /* Looked for only if the binary has no DWARF. */
    bool debug_was_given;  /* It comes from a --symbols directory. */
    bool is_unverified;    /* Only the binary's name and size were matched. */
    bool was_rebuilt;      /* Another binary has the module's path. */
    int open_error;        /* Why the module's path could not be opened, or 0. */
};

void finder_find_module(struct finder *finder, const struct profile_module *module,
                        struct module_files *files);
void module_files_close(struct module_files *files);

/* Finds the DWARF file that dwz has made several binaries share. `user` is one of those binaries,
 * and `name` and `id` come from its link to the shared file. */
bool finder_find_shared_dwarf(struct finder *finder, const struct elf_file *user, const char *name,
                              struct build_id id, struct elf_file *file);

void finder_free(struct finder *finder);
