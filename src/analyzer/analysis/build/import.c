#include "analyzer/analysis/build/import.h"

#include "analyzer/util/string_pool.h"
#include "analyzer/util/strings.h"
#include "shared/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

/* The length of the home directory that the path starts with, or 0. */
static size_t home_length(const char *path)
{
    static const char *const parents[] = {"/home/", "/var/home/", "/Users/"};
    const char *const homes[] = {getenv("HOME"), "/root"};
    for (size_t i = 0; i < sizeof homes / sizeof *homes; i++) {
        size_t length = homes[i] ? strlen(homes[i]) : 0;
        if (length > 1 && starts_with(path, homes[i]) && (!path[length] || path[length] == '/'))
            return length;
    }
    for (size_t i = 0; i < sizeof parents / sizeof *parents; i++)
        if (starts_with(path, parents[i]))
            return strlen(parents[i]) + strcspn(path + strlen(parents[i]), "/ :");
    return 0;
}

const char *import_shown(struct string_pool *pool, const char *string, bool strip_home)
{
    if (!strip_home || !strchr(string, '/'))
        return string_pool_add(pool, string);
    char *stripped = malloc(strlen(string) + 1);
    if (!stripped)
        return NULL;
    size_t length = 0;
    while (*string) {
        size_t skipped = *string == '/' ? home_length(string) : 0;
        if (skipped)
            stripped[length++] = '~';
        string += skipped;
        /* The rest of a path is no new path, but one may follow a separator or a flag like -I. */
        size_t copied = *string == '/' ? strcspn(string, " :=,'\"") : strcspn(string, "/");
        memcpy(stripped + length, string, copied);
        length += copied;
        string += copied;
    }
    const char *pooled = string_pool_add_bytes(pool, stripped, length);
    free(stripped);
    return pooled;
}

static const char *import_string(struct importer *importer, const char *string, bool is_shown)
{
    if (!string)
        return NULL;
    bool strip_home = is_shown && importer->strip_home;
    const char **copies = strip_home ? importer->shown_strings : importer->strings;
    const char **copy = &copies[string_pool_number(string)];
    if (!*copy && !(*copy = import_shown(importer->analysis->strings, string, strip_home)))
        importer->failed = true;
    return *copy;
}

static const char *build_of(struct string_pool *pool, const struct profile_module *module)
{
    if (!module->build_id_bytes)
        return string_pool_format(pool, "%s %" PRIu64 " %" PRIu64, base_name(module->path),
                                  module->file_bytes, module->file_mtime_ns);
    char buffer[3 * FORMAT_BUILD_ID_BYTES + 1];
    struct text text = TEXT_IN(buffer);
    for (uint32_t i = 0; i < module->build_id_bytes; i++) {
        text_add_hex(&text, module->build_id[i]);
        text_add(&text, ".");
    }
    return string_pool_add(pool, buffer);
}

static uint32_t import_module(struct importer *importer, const struct profile_module *original,
                              struct map *module_ids)
{
    if (!original->path)
        return 0;
    struct analysis *analysis = importer->analysis;
    struct analysis_module module = {
        .path = import_string(importer, original->path, true),
        .original_path = import_string(importer, original->path, false),
        .build = build_of(analysis->strings, original),
        .original = original,
    };
    uint64_t *id = map_slot(module_ids, (uintptr_t)module.original_path, (uintptr_t)module.build);
    if (!id || !module.build) {
        importer->failed = true;
        return 0;
    }
    if (!*id) {
        *id = analysis->module_count++;
        analysis->modules[*id] = module;
    }
    return *id;
}

bool importer_open(struct importer *importer, struct analysis *analysis,
                   const struct profile *profile, bool strip_home, struct map *module_ids)
{
    size_t string_count = (size_t)string_pool_count(profile->strings) + 1;
    *importer = (struct importer){
        .analysis = analysis,
        .profile = profile,
        .strip_home = strip_home,
        .strings = calloc(string_count, sizeof(const char *)),
        .shown_strings = calloc(strip_home ? string_count : 1, sizeof(const char *)),
        .modules = calloc((size_t)profile->module_count + 1, sizeof(uint32_t)),
    };
    if (!importer->strings || !importer->shown_strings || !importer->modules)
        return false;
    for (uint32_t id = 1; id < profile->module_count; id++)
        importer->modules[id] = import_module(importer, &profile->modules[id], module_ids);
    return !importer->failed;
}

void importer_close(struct importer *importer)
{
    free(importer->strings);
    free(importer->shown_strings);
    free(importer->modules);
}

uint32_t importer_location_count(const struct importer *importer, uint32_t frame)
{
    uint32_t count = importer->profile->frames[frame].location_count;
    return count ? count : 1;
}

struct analysis_location importer_location(struct importer *importer, uint32_t frame,
                                           uint32_t offset)
{
    const struct profile_frame *original = &importer->profile->frames[frame];
    bool is_python = original->language == FORMAT_PYTHON;
    struct analysis_location location = {
        .address = is_python ? 0 : original->address,
        .code_hash = is_python ? (uint32_t)original->address : 0,
        .language = original->language,
        .module = importer->modules[original->module],
        .guessed = original->flags & FORMAT_FRAME_GUESSED,
    };
    if (original->location_count) {
        const struct profile_location *names =
            &importer->profile->locations[original->first_location + offset];
        location.function = import_string(importer, names->function, true);
        location.file = import_string(importer, names->file, true);
        location.source_path = import_string(importer, names->file, false);
        location.line = names->line;
        location.inlined = names->inlined;
    }
    return location;
}
