#include "analyzer/symbols/resolve/inner_allocator.h"

#include "analyzer/util/string_pool.h"

#include <string.h>

static const struct signature {
    const char *allocator;
    const char *text;
    /* A module that exports this has the allocator, but does not use it. */
    const char *unless_symbol;
    /* A module that exports this can be patched even if it is stripped. */
    const char *entry_point;
} signatures[] = {
    {"jemalloc", .text = "<jemalloc>: "},
    {"mimalloc", "mimalloc: ", "PyMem_Malloc", "mi_malloc"},
    {"tcmalloc", .text = "TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD", .entry_point = "tc_malloc"},
    {"tcmalloc", .text = "tcmalloc.pageheap_free_bytes"},
    {"TBB's allocator", .text = "TBBmalloc: ", .entry_point = "scalable_malloc"},
    {"snmalloc", .text = "snmalloc::"},
    /* This one is in every Rust program, and counts only if the program hardly calls malloc. */
    {"a Rust #[global_allocator]", .text = "memory allocation of "},
};

enum { SIGNATURE_COUNT = sizeof signatures / sizeof *signatures, RUST = SIGNATURE_COUNT - 1 };
enum { RUST_UNSEEN_TO_ALLOCATED = 16 };

/* What the cache holds: 1 + the index of the signature, and these bits. */
enum { FOUND_INDEX_MASK = 0xff, FOUND_STRIPPED = 0x100, FOUND_NOTHING = 0x200 };

static bool section_holds(const struct elf_file *file, const char *section, const char *text)
{
    const Elf_Data *data = elf_rawdata(elf_file_section(file, section), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

static uint64_t search_files(const struct module_files *files)
{
    for (size_t i = 0; i < SIGNATURE_COUNT; i++) {
        const char *symbol = signatures[i].unless_symbol;
        if (!section_holds(&files->binary, ".rodata", signatures[i].text) ||
            (symbol && section_holds(&files->binary, ".dynstr", symbol)))
            continue;
        const char *entry_point = signatures[i].entry_point;
        bool has_symbols = elf_file_has_symbols(&files->binary) ||
                           elf_file_has_symbols(&files->debug) ||
                           (entry_point && section_holds(&files->binary, ".dynstr", entry_point));
        return (i + 1) | (has_symbols ? 0 : FOUND_STRIPPED);
    }
    return FOUND_NOTHING;
}

static uint64_t search_module(struct finder *finder, struct map *cache,
                              const struct profile_module *module)
{
    uint64_t path = map_hash_string(module->path);
    uint64_t version = map_hash_bytes(module->file_mtime_ns, (const char *)module->build_id,
                                      sizeof module->build_id);
    uint64_t found = map_get(cache, path, version);
    if (found)
        return found;
    struct module_files files;
    finder_find_module(finder, module, &files);
    if (files.binary.elf)
        map_put(cache, path, version, found = search_files(&files));
    module_files_close(&files);
    return found;
}

/* An attach does not see mappings being made, so there the executable is always suspect. */
static bool shows_use(const struct profile_process *process, const struct profile_module *module)
{
    if (module->flags & FORMAT_MODULE_ALLOCATOR_TRACKED)
        return false;
    if (module->flags & FORMAT_MODULE_DEFINES_MALLOC)
        return process->gaps & FORMAT_GAP_OWN_MALLOC;
    return module->anonymous_bytes ||
           (module->flags & FORMAT_MODULE_EXECUTABLE &&
            (process->flags & FORMAT_ATTACHED || profile_has_much_unseen(process)));
}

static bool hardly_calls_malloc(const struct profile *profile)
{
    const struct profile_process *process = &profile->process;
    return profile_has_much_unseen(process) && !(process->flags & FORMAT_WAS_PAUSED) &&
           profile->totals.allocated_bytes <
               process->resident.unseen_bytes / RUST_UNSEEN_TO_ALLOCATED;
}

/* The symbols have shown an allocator, so less evidence of its use is needed. */
static bool misses_patches(const struct profile_process *process,
                           const struct profile_module *module)
{
    enum format_patch_outcome outcome = format_patch_outcome_in(module->flags);
    return outcome != FORMAT_PATCH_NONE && !(module->flags & FORMAT_MODULE_ALLOCATOR_TRACKED) &&
           (outcome == FORMAT_PATCH_PARTLY_INLINED || module->flags & FORMAT_MODULE_EXECUTABLE ||
            process->flags & FORMAT_ATTACHED || shows_use(process, module));
}

void inner_allocator_detect(struct finder *finder, struct map *cache, struct profile *profile)
{
    struct profile_process *process = &profile->process;
    /* A program that reports blocks itself has taken care of its allocator. */
    if (process->flags & (FORMAT_REPORTED_ONLY | FORMAT_REPORTS_BLOCKS))
        return;
    for (uint32_t id = 1; id < profile->module_count; id++) {
        struct profile_module *module = &profile->modules[id];
        bool is_certain = misses_patches(process, module);
        process->gaps |= is_certain ? FORMAT_GAP_INNER_ALLOCATOR : 0;
        uint64_t found =
            is_certain || shows_use(process, module) ? search_module(finder, cache, module) : 0;
        size_t index = (found & FOUND_INDEX_MASK) - 1;
        if (index >= SIGNATURE_COUNT ||
            (index == RUST &&
             !(module->flags & FORMAT_MODULE_EXECUTABLE && hardly_calls_malloc(profile))))
            continue;
        module->allocator = string_pool_add(profile->strings, signatures[index].allocator);
        module->flags |= found & FOUND_STRIPPED ? FORMAT_MODULE_STRIPPED : 0;
        process->gaps |= FORMAT_GAP_INNER_ALLOCATOR;
    }
}
