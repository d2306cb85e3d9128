#include "runtime/unwind/module.h"

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

enum { BUCKET_COUNT = 256, SMALLEST_PAGE_BYTES = 4096 };

static const struct module no_file = {.may_unload = true};
static const struct module *buckets[BUCKET_COUNT];
static uint32_t module_count;

static bool matches(const struct module *module, const struct dl_find_object *object)
{
    const struct link_map *map = object->dlfo_link_map;
    if (module->load_bias != map->l_addr ||
        module->eh_frame.header != (uintptr_t)object->dlfo_eh_frame)
        return false;
    if (!module->may_unload)
        return module->link_map == map;
    return module->start == (uintptr_t)object->dlfo_map_start &&
           module->end == (uintptr_t)object->dlfo_map_end && !strcmp(module->name, map->l_name) &&
           (!module->loaded_build_id ||
            !memcmp(module->loaded_build_id, module->build_id, module->build_id_bytes));
}

bool module_is_at(const struct module *module, uintptr_t address)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return module == &no_file;
    return module != &no_file && matches(module, &object);
}

/* dlopen appends to the loader's list, so all up to the loader's own entry came with the program,
 * and stays. Some later entries stay too; they only cost a check. */
static bool came_with_program(const struct link_map *map)
{
    struct dl_find_object loader;
    if (_dl_find_object((void *)getauxval(AT_BASE), &loader) != 0)
        return map->l_name[0] == '\0';
    for (const struct link_map *entry = loader.dlfo_link_map; entry; entry = entry->l_prev) {
        if (entry == map)
            return true;
    }
    return false;
}

static struct program_headers headers_at(uintptr_t address)
{
    const ElfW(Ehdr) *elf = (const void *)address;
    if (!sys_is_readable(address) || memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
        elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) > SMALLEST_PAGE_BYTES)
        return (struct program_headers){0};
    return (struct program_headers){(const void *)(address + elf->e_phoff), elf->e_phnum};
}

/* Where the kernel left gaps between segments, the loader reports only one segment's range. */
struct program_headers module_program_headers(const struct dl_find_object *object)
{
    if (object->dlfo_link_map->l_name[0] == '\0')
        return (struct program_headers){(const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
    struct program_headers headers = headers_at((uintptr_t)object->dlfo_map_start);
    return headers.count ? headers : headers_at(object->dlfo_link_map->l_addr);
}

static void read_build_id(struct module *module, struct cursor notes, uint64_t alignment)
{
    while (!notes.failed && notes.at < notes.end) {
        uint64_t name_bytes = cursor_unsigned(&notes, 4);
        uint64_t value_bytes = cursor_unsigned(&notes, 4);
        uint64_t type = cursor_unsigned(&notes, 4);
        struct cursor name = cursor_take(&notes, name_bytes);
        cursor_take(&notes, -notes.at % alignment);
        struct cursor value = cursor_take(&notes, value_bytes);
        cursor_take(&notes, -notes.at % alignment);
        if (value.failed || type != NT_GNU_BUILD_ID || name_bytes != sizeof "GNU" ||
            memcmp((const void *)name.at, "GNU", sizeof "GNU") != 0 ||
            value_bytes > MODULE_BUILD_ID_BYTES)
            continue;
        module->build_id_bytes = (uint32_t)value_bytes;
        memcpy(module->build_id, (const void *)value.at, value_bytes);
        if (value.end - module->start <= SMALLEST_PAGE_BYTES)
            module->loaded_build_id = (const uint8_t *)value.at;
    }
}

static void read_segments(struct module *module, struct program_headers headers)
{
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *segment = &headers.entries[i];
        uintptr_t start = module->load_bias + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_NOTE && sys_is_readable(start))
            read_build_id(module, (struct cursor){start, end, false},
                          segment->p_align == 8 ? 8 : 4);
        if (segment->p_type != PT_LOAD || module->may_unload)
            continue;
        module->start = start < module->start ? start : module->start;
        module->end = end > module->end ? end : module->end;
    }
    module->eh_frame.start = module->start;
    module->eh_frame.end = module->end;
}

static struct module *describe(struct arena *arena, const struct dl_find_object *object)
{
    const struct link_map *map = object->dlfo_link_map;
    size_t name_bytes = strlen(map->l_name) + 1;
    struct module *module = arena_allocate(arena, sizeof *module + name_bytes);
    if (!module)
        return NULL;
    module->number = FETCH_ADD(module_count, 1) + 1;
    module->may_unload = !came_with_program(map);
    module->link_map = map;
    module->load_bias = map->l_addr;
    module->start = (uintptr_t)object->dlfo_map_start;
    module->end = (uintptr_t)object->dlfo_map_end;
    module->eh_frame.header = (uintptr_t)object->dlfo_eh_frame;
    memcpy(module->name, map->l_name, name_bytes);
    read_segments(module, module_program_headers(object));
    return module;
}

const struct module *module_at(struct arena *arena, uintptr_t address)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return &no_file;
    const struct module **bucket =
        &buckets[object.dlfo_link_map->l_addr / SMALLEST_PAGE_BYTES % BUCKET_COUNT];
    const struct module *first = LOAD_ACQUIRE(*bucket);
    struct module *added = NULL;
    do {
        for (const struct module *module = first; module; module = module->next) {
            if (matches(module, &object))
                return module;
        }
        added = added ? added : describe(arena, &object);
        if (!added)
            return NULL;
        added->next = first;
    } while (!REPLACE(*bucket, first, added));
    return added;
}
