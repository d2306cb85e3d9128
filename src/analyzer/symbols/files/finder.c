#include "analyzer/symbols/files/finder.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* One search: what the file has to be, and the best that was found so far. */
struct search {
    struct finder *finder;
    enum { WANT_BINARY, WANT_DEBUG_FILE, WANT_SHARED_DWARF } wanted;
    struct build_id id;
    /* These identify a file that has no build ID. 0 means unknown. */
    uint64_t file_bytes, file_mtime_ns;
    uint32_t link_crc;

    struct elf_file *found;
    bool is_over;
    bool saw_other_file;
    int last_error;
};

static uint64_t mtime_ns(const struct stat *status)
{
    return (uint64_t)status->st_mtim.tv_sec * 1000000000U + (uint64_t)status->st_mtim.tv_nsec;
}

static bool is_wanted_file(const struct search *search, const struct elf_file *file)
{
    if (search->id.count)
        return build_id_equals(search->id, file->build_id);
    if (search->wanted != WANT_BINARY)
        return search->wanted == WANT_DEBUG_FILE && elf_file_crc(file) == search->link_crc;
    return !file->build_id.count &&
           (!search->file_bytes || search->file_bytes == (uint64_t)file->status.st_size) &&
           (!search->file_mtime_ns || search->file_mtime_ns == mtime_ns(&file->status));
}

/* A debug file that has only symbols is kept, while the search for one with DWARF goes on. */
static void try_path(struct search *search, const char *path)
{
    struct elf_file file = {0};
    if (search->is_over || (search->last_error = -elf_file_open(&file, path)))
        return;
    bool has_symbols = elf_file_has_symbols(&file) || elf_file_section(&file, ".gnu_debugdata");
    bool is_wanted = is_wanted_file(search, &file);
    search->saw_other_file |= !is_wanted;
    search->is_over = is_wanted && (search->wanted != WANT_DEBUG_FILE || elf_file_has_dwarf(&file));
    if (search->is_over || (is_wanted && !search->found->elf && has_symbols)) {
        elf_file_close(search->found);
        *search->found = file;
    } else {
        elf_file_close(&file);
    }
}

__attribute__((format(printf, 2, 3))) static void try_format(struct search *search,
                                                             const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length > 0 && (size_t)length < sizeof path)
        try_path(search, path);
}

/* Tries the path in our own root directory and in that of the profiled process. */
static void try_in_both_roots(struct search *search, const char *directory, const char *rest)
{
    try_format(search, "%s%s", directory, rest);
    if (search->finder->root[0])
        try_format(search, "%s%s%s", search->finder->root, directory, rest);
}

static void try_build_id_directory(struct search *search, const char *directory)
{
    char id[BUILD_ID_TEXT_BYTES], rest[sizeof id + sizeof "/.build-id//.debug"];
    if (!search->id.count)
        return;
    build_id_format(search->id, id);
    snprintf(rest, sizeof rest, "/.build-id/%.2s/%s.debug", id, id + 2);
    try_in_both_roots(search, directory, rest);
}

/* Searches the --symbols directories by the file's whole path, by its name and by its build ID. */
static void try_given_directories(struct search *search, const char *path)
{
    struct directories *directories = &search->finder->directories;
    for (size_t i = 0; i < directories->paths.count; i++) {
        const char *directory = directories->paths.items[i];
        try_format(search, "%s/%s", directory, path);
        try_format(search, "%s/%s", directory, basename(path));
        try_build_id_directory(search, directory);
        if (search->id.count || strcmp(basename(directory), basename(path)) == 0)
            try_path(search, directory);
    }
}

static void try_any_given_file(struct search *search)
{
    size_t cursor = 0;
    const char *path;
    while (!search->is_over && search->id.count &&
           (path = directories_next_file(&search->finder->directories, search->id, &cursor)))
        try_path(search, path);
}

static void try_servers(struct search *search, enum debuginfod_kind kind)
{
    char *path =
        search->is_over ? NULL : debuginfod_fetch(&search->finder->debuginfod, kind, search->id);
    if (path)
        try_path(search, path);
    free(path);
}

/* The links in /proc reach a file even after it was deleted. Those in map_files need privileges. */
static void try_process_mappings(struct search *search, const struct profile_module *module)
{
    char directory[64];
    snprintf(directory, sizeof directory, "/proc/%d/map_files", search->finder->pid);
    DIR *mappings = search->is_over ? NULL : opendir(directory);
    for (const struct dirent *entry; mappings && !search->is_over && (entry = readdir(mappings));) {
        uint64_t start = strtoull(entry->d_name, NULL, 16);
        if (start >= module->start && start < module->end)
            try_format(search, "%s/%s", directory, entry->d_name);
    }
    if (mappings)
        closedir(mappings);
    if (search->id.count || search->file_mtime_ns)
        try_format(search, "/proc/%d/exe", search->finder->pid);
}

static void find_binary(struct search search, const struct profile_module *module,
                        struct module_files *files)
{
    search.wanted = WANT_BINARY;
    search.found = &files->binary;
    search.file_bytes = module->file_bytes;
    search.file_mtime_ns = module->file_mtime_ns;
    if (search.finder->root[0])
        try_format(&search, "%s%s", search.finder->root, module->path);
    try_path(&search, module->path);
    files->was_rebuilt = search.saw_other_file;
    files->open_error = search.last_error;
    if (search.finder->pid)
        try_process_mappings(&search, module);
    try_given_directories(&search, module->path);
    if (!search.is_over && !search.id.count) {
        search.file_mtime_ns = 0; /* A copied file usually has a different time. */
        try_given_directories(&search, module->path);
    }
    files->is_unverified = search.is_over && !search.id.count && !search.file_mtime_ns;
}

/* `path` is that of the binary, which is also tried with its symbolic links resolved. */
static void try_debug_link(struct search *search, const char *path, const char *link)
{
    char *resolved = search->is_over ? NULL : realpath(path, NULL);
    const char *paths[] = {path, resolved && strcmp(resolved, path) != 0 ? resolved : NULL};
    for (size_t i = 0; i < sizeof paths / sizeof *paths && paths[i]; i++) {
        int length = (int)(basename(paths[i]) - paths[i]);
        char beside[PATH_MAX], hidden[PATH_MAX];
        snprintf(beside, sizeof beside, "%.*s%s", length, paths[i], link);
        snprintf(hidden, sizeof hidden, "%.*s.debug/%s", length, paths[i], link);
        try_in_both_roots(search, "", beside);
        try_in_both_roots(search, "", hidden);
        try_in_both_roots(search, SYSTEM_DEBUG_DIRECTORY, beside);
    }
    free(resolved);
}

static void find_debug_file(struct search search, const struct profile_module *module,
                            struct module_files *files)
{
    search.wanted = WANT_DEBUG_FILE;
    search.found = &files->debug;
    const char *link =
        files->binary.elf ? dwelf_elf_gnu_debuglink(files->binary.elf, &search.link_crc) : NULL;
    if (!link && !search.id.count)
        return;
    try_given_directories(&search, module->path);
    if (link)
        try_given_directories(&search, link);
    try_any_given_file(&search);
    files->debug_was_given = search.is_over;
    try_build_id_directory(&search, SYSTEM_DEBUG_DIRECTORY);
    if (link)
        try_debug_link(&search, module->path, link);
    try_servers(&search, DEBUGINFOD_DEBUG_FILE);
}

void finder_find_module(struct finder *finder, const struct profile_module *module,
                        struct module_files *files)
{
    *files = (struct module_files){0};
    struct search search = {.finder = finder, .id = {module->build_id, module->build_id_bytes}};
    find_binary(search, module, files);
    if (!elf_file_has_dwarf(&files->binary))
        find_debug_file(search, module, files);
    if (files->binary.elf || files->debug.elf)
        return;
    /* A stripped binary still has its dynamic symbols. */
    search.found = &files->binary;
    try_any_given_file(&search);
    try_servers(&search, DEBUGINFOD_EXECUTABLE);
}

void module_files_close(struct module_files *files)
{
    elf_file_close(&files->binary);
    elf_file_close(&files->debug);
}

bool finder_find_shared_dwarf(struct finder *finder, const struct elf_file *user, const char *name,
                              struct build_id id, struct elf_file *file)
{
    struct search search = {.finder = finder, .wanted = WANT_SHARED_DWARF, .id = id, .found = file};
    if (name[0] == '/')
        try_in_both_roots(&search, "", name);
    else
        try_debug_link(&search, user->path, name);
    try_build_id_directory(&search, SYSTEM_DEBUG_DIRECTORY);
    try_given_directories(&search, name);
    try_any_given_file(&search);
    try_servers(&search, DEBUGINFOD_DEBUG_FILE);
    return search.is_over;
}

void finder_free(struct finder *finder)
{
    directories_free(&finder->directories);
    debuginfod_close(&finder->debuginfod);
}
