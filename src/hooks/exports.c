#include "hooks/exports.h"

#include "base/sys.h"
#include "hooks/symbols.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <sys/mman.h>

enum { MOST_EXPORTS = 1024 };

static struct symbol_table own;
/* By index in the own symbol table. */
static bool is_unbacked[MOST_EXPORTS];

/* 0 if there is none. */
static size_t index_of_export(const char *name)
{
    const ElfW(Sym) *symbol = own.symbols ? symbols_definition(&own, name) : NULL;
    size_t index = symbol ? (size_t)(symbol - own.symbols) : 0;
    return index < MOST_EXPORTS ? index : 0;
}

void exports_note_unbacked(const char *name)
{
    struct dl_find_object object;
    if (!own.symbols && _dl_find_object(&own, &object) == 0)
        own = symbols_table_of(symbols_own_module(), object.dlfo_link_map->l_addr);
    size_t index = index_of_export(name);
    is_unbacked[index] = index != 0;
}

/* The loader would look these up at their first call, and by then find nothing. */
static void finish_lazy_bindings(const ElfW(Dyn) *module, uintptr_t load_bias)
{
    const ElfW(Rela) *relocations = NULL;
    size_t count = 0;
    for (const ElfW(Dyn) *entry = module; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_JMPREL)
            relocations = symbols_dynamic_pointer(entry, load_bias);
        else if (entry->d_tag == DT_PLTRELSZ)
            count = entry->d_un.d_val / sizeof *relocations;
        else if ((entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_BIND_NOW) ||
                 (entry->d_tag == DT_FLAGS_1 && entry->d_un.d_val & DF_1_NOW) ||
                 entry->d_tag == DT_BIND_NOW)
            return;
    }
    struct symbol_table table = symbols_table_of(module, load_bias);
    for (size_t i = 0; relocations && i < count; i++) {
        const ElfW(Sym) *import = &table.symbols[ELF64_R_SYM(relocations[i].r_info)];
        size_t index = import->st_shndx ? 0 : index_of_export(table.names + import->st_name);
        uintptr_t *slot = (uintptr_t *)(load_bias + relocations[i].r_offset);
        if (is_unbacked[index])
            *slot = own.load_bias + own.symbols[index].st_value;
    }
}

/* The loader passes over local symbols. */
static void make_local(uintptr_t segment, size_t bytes)
{
    bytes += segment % sys_page_bytes();
    segment -= segment % sys_page_bytes();
    if (SYS_CALL(mprotect, segment, bytes, PROT_READ | PROT_WRITE) < 0)
        return;
    ElfW(Sym) *symbols = (ElfW(Sym) *)own.symbols;
    for (size_t i = 0; i < MOST_EXPORTS; i++) {
        if (is_unbacked[i])
            symbols[i].st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
    }
    SYS_CALL(mprotect, segment, bytes, PROT_READ);
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    ElfW(Phdr) *symbol_segment = context;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            finish_lazy_bindings((const ElfW(Dyn) *)start, info->dlpi_addr);
        if (segment->p_type == PT_LOAD && (uintptr_t)own.symbols - start < segment->p_memsz)
            *symbol_segment = *segment;
    }
    return 0;
}

void exports_withdraw_unbacked(void)
{
    ElfW(Phdr) segment = {0};
    symbols_visit_modules(visit_module, &segment);
    /* Where the linker has put the symbols beside code, they stay as they are. */
    if (segment.p_flags == PF_R)
        make_local(own.load_bias + segment.p_vaddr, segment.p_memsz);
}
