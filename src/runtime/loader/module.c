#include "runtime/loader/module.h"

#include "runtime/loader/objects.h"
#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"
#include "shared/base/cursor.h"

#include <string.h>

enum { BUCKET_COUNT = 1024, SMALLEST_PAGE_BYTES = 4096 };

static const struct module no_file = {.may_unload = true};
static const struct module *buckets[BUCKET_COUNT];
static uint32_t module_count;

static bool matches(const struct module *module, const struct loaded_object *object)
{
    const struct link_map *map = object->link_map;
    if (module->load_bias != map->l_addr || module->eh_frame_header != object->eh_frame_header)
        return false;
    if (!module->may_unload)
        return module->link_map == map;
    return module->start == object->start && module->end == object->end &&
           !strcmp(module->name, map->l_name) &&
           (!module->loaded_build_id ||
            !memcmp(module->loaded_build_id, module->build_id, module->build_id_bytes));
}

bool module_is_at(const struct module *module, uintptr_t address)
{
    struct loaded_object object;
    if (!loader_find(address, &object))
        return module == &no_file;
    return module != &no_file && matches(module, &object);
}

static void read_notes(struct module *module, struct cursor notes, uint64_t alignment)
{
    while (!notes.failed && notes.at < notes.end) {
        uint64_t name_bytes = cursor_unsigned(&notes, 4);
        uint64_t value_bytes = cursor_unsigned(&notes, 4);
        uint64_t type = cursor_unsigned(&notes, 4);
        struct cursor name = cursor_take(&notes, name_bytes);
        cursor_take(&notes, -notes.at % alignment);
        struct cursor value = cursor_take(&notes, value_bytes);
        cursor_take(&notes, -notes.at % alignment);
        module->is_go |= !value.failed && name_bytes >= sizeof "Go" &&
                         memcmp((const void *)name.at, "Go", sizeof "Go") == 0;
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
            read_notes(module, (struct cursor){start, end, false}, segment->p_align == 8 ? 8 : 4);
        if (segment->p_type == PT_LOAD && !module->first_segment_end)
            module->first_segment_end = start + segment->p_filesz;
        if (segment->p_type != PT_LOAD || module->may_unload)
            continue;
        module->start = start < module->start ? start : module->start;
        module->end = end > module->end ? end : module->end;
    }
}

static struct module *describe(struct arena *arena, const struct loaded_object *object)
{
    const struct link_map *map = object->link_map;
    const char *name = map == loader_get()->program ? "" : map->l_name;
    size_t name_bytes = strlen(name) + 1;
    struct module *module = arena_allocate(arena, sizeof *module + name_bytes);
    if (!module)
        return NULL;
    module->number = FETCH_ADD(module_count, 1) + 1;
    module->may_unload = loader_may_unload(map);
    module->link_map = map;
    module->load_bias = map->l_addr;
    module->start = object->start;
    module->end = object->end;
    module->eh_frame_header = object->eh_frame_header;
    memcpy(module->name, name, name_bytes);
    read_segments(module, loader_program_headers(object));
    return module;
}

/* The name counts too, because libraries that come and go mostly get the same address. */
static const struct module **bucket_of(const struct link_map *map)
{
    uint64_t hash = map->l_addr / SMALLEST_PAGE_BYTES;
    for (const char *letter = map->l_name; letter && *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    return &buckets[hash % BUCKET_COUNT];
}

const struct module *module_at(struct arena *arena, uintptr_t address, const struct module *guess)
{
    struct loaded_object object;
    if (!loader_find(address, &object))
        return &no_file;
    if (guess && guess != &no_file && matches(guess, &object))
        return guess;
    const struct module **bucket = bucket_of(object.link_map);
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
