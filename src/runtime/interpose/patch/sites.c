#include "runtime/interpose/patch/sites.h"

#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"
#include "shared/heap/entry_points.h"

#include <string.h>
#include <sys/mman.h>

enum { OPCODE_JUMP = 0xe9, NEAR_BYTES = 1 << 30 };

static const struct patched_module *built_modules;

bool sites_is_mapper(uintptr_t return_address)
{
    for (const struct patched_module *module = LOAD_ACQUIRE(built_modules); module;
         module = module->next) {
        uintptr_t address = return_address - module->load_bias;
        for (size_t i = 0; i < PATCH_MOST_MAPPERS; i++) {
            if (address > module->mappers[i].start && address <= module->mappers[i].end)
                return true;
        }
    }
    return false;
}

uint64_t sites_module_key(const struct loaded_object *object)
{
    struct program_headers headers = loader_program_headers(object);
    return patch_hash(0, headers.entries, headers.count * sizeof *headers.entries);
}

static bool is_code(const struct loaded_object *object, uint64_t address, uint64_t bytes)
{
    struct program_headers headers = loader_program_headers(object);
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *segment = &headers.entries[i];
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) &&
            offset < segment->p_filesz && bytes <= segment->p_filesz - offset)
            return true;
    }
    return false;
}

static bool is_as_planned(const struct loaded_object *object, const struct patch *patch)
{
    return is_code(object, patch->function, patch->function_bytes) &&
           patch->checksum ==
               patch_checksum(patch, (void *)(object->link_map->l_addr + patch->function));
}

/* The kernel takes a hint only where the space is free. Space above a program is left to brk. */
static void *map_near(const struct loaded_object *object, size_t bytes)
{
    for (uintptr_t gap = bytes; gap < NEAR_BYTES && gap < object->start; gap += gap / 2) {
        long start = SYS_CALL(mmap, sys_page_of(object->start - gap), bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start < 0)
            break;
        if ((uintptr_t)start - object->start + NEAR_BYTES < 2UL * NEAR_BYTES)
            return (void *)start;
        SYS_CALL(munmap, start, bytes);
    }
    return NULL;
}

/* Adds to a 32-bit distance in code. False if the sum does not fit. */
static bool add_distance(uint8_t *field, intptr_t change)
{
    int32_t distance;
    memcpy(&distance, field, sizeof distance);
    bool fits = !__builtin_add_overflow(distance, change, &distance);
    memcpy(field, &distance, sizeof distance);
    return fits;
}

/* Writes an instruction that ends in the distance to `target`, and returns its end. */
static uint8_t *put_relative(uint8_t *at, const char *opcode, const void *target)
{
    uint8_t *field = mempcpy(at, opcode, strlen(opcode)), *end = field + sizeof(int32_t);
    add_distance(field, (intptr_t)target - (intptr_t)end);
    return end;
}

static bool has_form(const struct patch *patch, enum entry_shape shape, const char *signature)
{
    return patch->shape == shape && entry_signatures_agree(patch->signature, signature) &&
           strlen(patch->signature) <= strlen(signature);
}

static enum patch_form form_of(const struct patch *patch)
{
    if (patch->calls_no_allocator && has_form(patch, ENTRY_ALLOCATE, "n---"))
        return PATCH_FORM_PLAIN_MALLOC;
    if (patch->calls_no_allocator && has_form(patch, ENTRY_FREE, "p--"))
        return patch->signature[1] ? PATCH_FORM_PLAIN_SIZED_FREE : PATCH_FORM_PLAIN_FREE;
#define MATCH(name, kind, letters)                                                                 \
    if (has_form(patch, ENTRY_##kind, letters))                                                    \
        return PATCH_FORM_##name;
    PATCH_USUAL_FORMS(MATCH)
    return PATCH_FORM_ANY;
}

static bool needs_careful_wrapper(const struct patch *patch)
{
    return patch->keeps_registers || strlen(patch->signature) == ENTRY_MOST_ARGUMENTS;
}

static void write_stub(struct patch_site *site, const struct patch *patch,
                       const struct patch_wrappers *wrappers)
{
    if (needs_careful_wrapper(patch)) {
        uint8_t *end = put_relative(site->stub, "\xff\x35", &site->self); /* push SELF(%rip) */
        put_relative(end, "\xff\x25", &site->careful_wrapper);            /* jmp *WRAPPER(%rip) */
        return;
    }
    const void *wrapper = &wrappers->of_form[form_of(patch)];
    uint8_t *end = put_relative(site->stub, "\x4c\x8d\x0d", site);        /* lea SITE(%rip), %r9 */
    end = mempcpy(mempcpy(end, "\x49\xbb", 2), &wrapper, sizeof wrapper); /* mov $WRAPPER, %r11 */
    memcpy(end, (const uint8_t[]){0x41, 0xff, 0x23}, 3);                  /* jmp *(%r11) */
}

static bool fill_site(struct patch_site *site, const struct patch *patch, uintptr_t load_bias)
{
    memcpy(site->code, patch->code, sizeof site->code);
    bool fits = true;
    for (size_t i = 0; i < patch->fixup_count; i++)
        fits &=
            add_distance(site->code + patch->fixups[i], (intptr_t)(load_bias - (uintptr_t)site));
    memset(site->signature, '-', ENTRY_MOST_ARGUMENTS);
    memcpy(site->signature, patch->signature, strlen(patch->signature));
    site->shape = patch->shape;
    site->self = site;

    struct patch_jump *jump = &site->jump;
    jump->address = load_bias + patch->function + patch->jump_offset;
    memcpy(jump->before, (const void *)jump->address, PATCH_JUMP_BYTES);
    jump->after[0] = OPCODE_JUMP;
    return fits && add_distance(jump->after + 1, (intptr_t)((uintptr_t)site->stub - jump->address -
                                                            PATCH_JUMP_BYTES));
}

static uint64_t checksum_of(const struct patch_plan *plan)
{
    return patch_hash(0, plan->patches, plan->count * sizeof *plan->patches);
}

static enum format_patch_outcome build(const struct loaded_object *object,
                                       const struct patch_plan *plan,
                                       const struct patch_wrappers *wrappers)
{
    size_t bytes =
        sys_round_to_pages(sizeof(struct patched_module) + plan->count * sizeof(struct patch_site));
    struct patched_module *module = map_near(object, bytes);
    if (!module)
        return FORMAT_PATCH_NO_ROOM;
    uintptr_t load_bias = object->link_map->l_addr;
    *module =
        (struct patched_module){built_modules, load_bias, checksum_of(plan), .count = plan->count};
    memcpy(module->mappers, plan->mappers, sizeof plan->mappers);
    bool fits = true;
    for (size_t i = 0; i < plan->count; i++) {
        struct patch_site *site = &module->sites[i];
        site->heap_visitor = plan->heap_visitor ? (void *)(load_bias + plan->heap_visitor) : NULL;
        site->careful_wrapper = processor_call_carefully;
        site->careful_handler = wrappers->careful_handler;
        write_stub(site, &plan->patches[i], wrappers);
        fits &= fill_site(site, &plan->patches[i], load_bias);
    }
    if (fits && SYS_CALL(mprotect, module, bytes, PROT_READ | PROT_EXEC) == 0) {
        PUBLISH(built_modules, module);
        return FORMAT_PATCH_DONE;
    }
    SYS_CALL(munmap, module, bytes);
    return fits ? FORMAT_PATCH_NOT_PERMITTED : FORMAT_PATCH_NO_ROOM;
}

/* A library that comes back at the same address, and a second attach, use the same sites again. */
static const struct patched_module *find_built(const struct loaded_object *object,
                                               const struct patch_plan *plan)
{
    const struct patched_module *module = built_modules;
    while (module &&
           (module->load_bias != object->link_map->l_addr || module->checksum != checksum_of(plan)))
        module = module->next;
    return module;
}

static bool has_jump(const struct patch_site *site)
{
    return memcmp((const void *)site->jump.address, site->jump.after, PATCH_JUMP_BYTES) == 0;
}

enum format_patch_outcome sites_build(const struct loaded_object *object,
                                      const struct patch_plan *plan,
                                      const struct patch_wrappers *wrappers,
                                      const struct patched_module **module)
{
    *module = NULL;
    if (plan->outcome != FORMAT_PATCH_NONE && plan->module_key != sites_module_key(object))
        return FORMAT_PATCH_OTHER_CODE;
    if (!plan->count)
        return plan->outcome;
    if (!processor_allows_patches())
        return FORMAT_PATCH_NOT_PERMITTED;
    const struct patched_module *built = find_built(object, plan);
    for (size_t i = 0; i < plan->count; i++) {
        if (!is_as_planned(object, &plan->patches[i]) && !(built && has_jump(&built->sites[i])))
            return FORMAT_PATCH_OTHER_CODE;
    }
    enum format_patch_outcome outcome = built ? FORMAT_PATCH_DONE : build(object, plan, wrappers);
    if (outcome != FORMAT_PATCH_DONE)
        return outcome;
    *module = built ? built : built_modules;
    return plan->outcome;
}
