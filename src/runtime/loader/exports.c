#include "runtime/loader/exports.h"

#include "runtime/loader/symbols.h"
#include "runtime/os/sys.h"

#include <stdbool.h>
#include <sys/mman.h>

enum { MOST_EXPORTS = 1024 };

static struct symbol_table own;
/* By index in the own symbol table. */
static bool is_unbacked[MOST_EXPORTS];

/* By the first three letters of a name: whether an unbacked export may have it. A large program has
 * thousands of imports with long names, and this saves hashing nearly all of them. */
static bool is_unbacked_start[UINT8_MAX + 1];

static uint8_t start_of(const char *name)
{
    return name[0] && name[1] ? (uint8_t)(name[0] + 7 * name[1] + 29 * name[2]) : 0;
}

/* Returns the name's index in our own symbol table, or 0. */
static size_t index_of_export(const char *name)
{
    const ElfW(Sym) *symbol = own.symbols ? symbols_definition(&own, name) : NULL;
    size_t index = symbol ? (size_t)(symbol - own.symbols) : 0;
    return index < MOST_EXPORTS ? index : 0;
}

void exports_note_unbacked(const char *name)
{
    struct loaded_object object;
    if (!own.symbols && symbols_own_module() &&
        loader_find((uintptr_t)symbols_own_module(), &object))
        own = symbols_table_of(symbols_own_module(), object.link_map->l_addr);
    size_t index = index_of_export(name);
    is_unbacked[index] = index != 0;
    is_unbacked_start[start_of(name)] = true;
}

struct relocations {
    const ElfW(Rela) *entries;
    size_t count;
};

struct importer {
    struct symbol_table table;
    struct relocations of_calls, of_addresses;
    size_t relative_count; /* So many of_addresses come first and name no symbol. */
    bool is_bound_at_once, relocates_code;
    /* What the loader has made read-only since it relocated the module. */
    uintptr_t protected_start, protected_end;
};

static void read_dynamic(struct importer *importer, const ElfW(Dyn) *entry, uintptr_t load_bias)
{
    importer->table = symbols_table_of(entry, load_bias);
    for (; entry->d_tag != DT_NULL; entry++) {
        uint64_t value = entry->d_un.d_val;
        if (entry->d_tag == DT_JMPREL)
            importer->of_calls.entries = symbols_dynamic_pointer(entry, load_bias);
        else if (entry->d_tag == DT_PLTRELSZ)
            importer->of_calls.count = value / sizeof(ElfW(Rela));
        else if (entry->d_tag == DT_RELA)
            importer->of_addresses.entries = symbols_dynamic_pointer(entry, load_bias);
        else if (entry->d_tag == DT_RELACOUNT)
            importer->relative_count = value;
        else if (entry->d_tag == DT_RELASZ)
            importer->of_addresses.count = value / sizeof(ElfW(Rela));
        importer->relocates_code |=
            entry->d_tag == DT_TEXTREL || (entry->d_tag == DT_FLAGS && value & DF_TEXTREL);
        importer->is_bound_at_once |= entry->d_tag == DT_BIND_NOW ||
                                      (entry->d_tag == DT_FLAGS && value & DF_BIND_NOW) ||
                                      (entry->d_tag == DT_FLAGS_1 && value & DF_1_NOW);
    }
}

static const ElfW(Sym) *import_of(const struct importer *importer, const ElfW(Rela) *relocation)
{
    return &importer->table.symbols[ELF64_R_SYM(relocation->r_info)];
}

/* The address of the unbacked hook that a relocation asks for, or 0. */
static uintptr_t hook_for(const struct importer *importer, const ElfW(Rela) *relocation)
{
    const ElfW(Sym) *import = import_of(importer, relocation);
    if (!import->st_name || import->st_shndx != SHN_UNDEF)
        return 0;
    const char *name = importer->table.names + import->st_name;
    size_t index = is_unbacked_start[start_of(name)] ? index_of_export(name) : 0;
    return is_unbacked[index] ? own.load_bias + own.symbols[index].st_value : 0;
}

/* The loader would look these up at their first call, and by then find nothing. */
static void finish_lazy_bindings(const struct importer *importer)
{
    if (importer->is_bound_at_once || !importer->of_calls.entries)
        return;
    for (size_t i = 0; i < importer->of_calls.count; i++) {
        const ElfW(Rela) *relocation = &importer->of_calls.entries[i];
        uintptr_t hook = hook_for(importer, relocation);
        if (hook)
            *(uintptr_t *)(importer->table.load_bias + relocation->r_offset) = hook;
    }
}

static void clear_slot(const struct importer *importer, uintptr_t slot)
{
    bool is_protected = slot >= importer->protected_start && slot < importer->protected_end;
    if (is_protected && SYS_CALL(mprotect, sys_page_of(slot), 1, PROT_READ | PROT_WRITE) < 0)
        return;
    *(uintptr_t *)slot = 0;
    if (is_protected)
        SYS_CALL(mprotect, sys_page_of(slot), 1, PROT_READ);
}

/* This is done for the program alone, whose constructors are still to come. A library's may have
 * tested the reference already, and would then call a null pointer. */
static void clear_weak_references(const struct importer *importer)
{
    if (importer->relocates_code || !importer->of_addresses.entries)
        return;
    for (size_t i = importer->relative_count; i < importer->of_addresses.count; i++) {
        const ElfW(Rela) *relocation = &importer->of_addresses.entries[i];
        if (ELF64_ST_BIND(import_of(importer, relocation)->st_info) != STB_WEAK)
            continue;
        uintptr_t hook = hook_for(importer, relocation);
        uintptr_t slot = importer->table.load_bias + relocation->r_offset;
        if (hook && *(const uintptr_t *)slot == hook)
            clear_slot(importer, slot);
    }
}

/* Hides the unbacked exports from the loader, which ignores local symbols. */
static void make_local(uintptr_t segment, size_t bytes)
{
    bytes += segment - sys_page_of(segment);
    if (SYS_CALL(mprotect, sys_page_of(segment), bytes, PROT_READ | PROT_WRITE) < 0)
        return;
    ElfW(Sym) *symbols = (ElfW(Sym) *)own.symbols;
    for (size_t i = 0; i < MOST_EXPORTS; i++) {
        if (is_unbacked[i])
            symbols[i].st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    }
    SYS_CALL(mprotect, sys_page_of(segment), bytes, PROT_READ);
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    ElfW(Phdr) *symbol_segment = context;
    struct importer importer = {0};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            read_dynamic(&importer, (const ElfW(Dyn) *)start, info->dlpi_addr);
        if (segment->p_type == PT_GNU_RELRO) {
            importer.protected_start = sys_page_of(start);
            importer.protected_end = sys_page_of(start + segment->p_memsz);
        }
        if (segment->p_type == PT_LOAD && (uintptr_t)own.symbols - start < segment->p_memsz)
            *symbol_segment = *segment;
    }
    finish_lazy_bindings(&importer);
    if (info->dlpi_addr == loader_get()->program->l_addr)
        clear_weak_references(&importer);
    return 0;
}

void exports_withdraw_unbacked(void)
{
    ElfW(Phdr) segment = {0};
    loader_visit(visit_module, &segment);
    /* Where the linker has put the symbols beside code, they stay as they are. */
    if (segment.p_flags == PF_R)
        make_local(own.load_bias + segment.p_vaddr, segment.p_memsz);
}

static bool is_in_constants(const struct loaded_object *object, uintptr_t address)
{
    struct program_headers headers = loader_program_headers(object);
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *segment = &headers.entries[i];
        if (segment->p_type == PT_LOAD &&
            address - object->link_map->l_addr - segment->p_vaddr < segment->p_memsz)
            return segment->p_flags == PF_R;
    }
    return false;
}

void exports_replace_in_libc(const char *name, const void *next)
{
    const struct link_map *libc = loader_get()->glibc;
    uintptr_t hook = (uintptr_t)symbols_find_in(symbols_own_module(), name);
    struct loaded_object object;
    if (!libc || !hook || next != symbols_find_in(libc->l_ld, name) ||
        !loader_find((uintptr_t)libc->l_ld, &object))
        return;
    struct symbol_table table = symbols_table_of(libc->l_ld, libc->l_addr);
    ElfW(Addr) *value = (ElfW(Addr) *)&symbols_definition(&table, name)->st_value;
    uintptr_t page = sys_page_of((uintptr_t)value);
    if (!is_in_constants(&object, (uintptr_t)value) ||
        SYS_CALL(mprotect, page, 1, PROT_READ | PROT_WRITE) < 0)
        return;
    *value = hook - libc->l_addr;
    SYS_CALL(mprotect, page, 1, PROT_READ);
}
