#include "analyzer/symbols/files/directories.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

/* This limit keeps `--symbols /` quick. Files beyond it are still found by their usual names. */
enum { MOST_ENTRIES = 50000 };

int directories_add(struct directories *directories, const char *path, struct error *error)
{
    char *resolved = realpath(path, NULL);
    if (!resolved)
        return error_set_system(error, errno, "cannot look for symbols in %s", path);
    if (ARRAY_APPEND(&directories->paths, resolved))
        return 0;
    free(resolved);
    return error_no_memory(error);
}

static void index_file(struct directories *directories, const char *path)
{
    struct elf_file file = {0};
    if (elf_file_open(&file, path) != 0)
        return;
    struct indexed_file entry = {.path = file.path};
    build_id_format(file.build_id, entry.build_id);
    if (file.build_id.count && ARRAY_APPEND(&directories->files, entry))
        file.path = NULL;
    elf_file_close(&file);
}

static void index_directory(struct directories *directories, char *path)
{
    char *roots[] = {path, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!walk)
        return;
    const FTSENT *entry;
    for (size_t seen = 0; seen < MOST_ENTRIES && (entry = fts_read(walk)); seen++)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            index_file(directories, entry->fts_path);
    fts_close(walk);
}

const char *directories_next_file(struct directories *directories, struct build_id id,
                                  size_t *cursor)
{
    for (size_t i = 0; !directories->is_indexed && i < directories->paths.count; i++)
        index_directory(directories, directories->paths.items[i]);
    directories->is_indexed = true;
    char text[BUILD_ID_TEXT_BYTES];
    build_id_format(id, text);
    while (*cursor < directories->files.count) {
        const struct indexed_file *file = &directories->files.items[(*cursor)++];
        if (strcmp(file->build_id, text) == 0)
            return file->path;
    }
    return NULL;
}

void directories_free(struct directories *directories)
{
    for (size_t i = 0; i < directories->paths.count; i++)
        free(directories->paths.items[i]);
    for (size_t i = 0; i < directories->files.count; i++)
        free(directories->files.items[i].path);
    free(directories->paths.items);
    free(directories->files.items);
    *directories = (struct directories){0};
}
