#include "runtime/interpose/agent/redirect.h"

#include "runtime/interpose/agent/hooks.h"
#include "runtime/loader/symbols.h"
#include "runtime/os/atomic.h"
#include "runtime/os/sys.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum direction { TO_HOOKS, TO_ORIGINALS };

/* Changes words of loaded modules, and keeps one page writable for as long as it is needed. */
struct editor {
    enum direction direction;
    uintptr_t page;
    int protection; /* To give back to the page; 0 if it was writable anyway. */
    int result;
};

static const struct link_map *first_module;

static void find_original(struct hook *hook, const struct link_map *libc)
{
    /* What comes before libc came with the program, is searched first, and is never unloaded. */
    for (const struct link_map *module = first_module; module != libc->l_next;
         module = module->l_next) {
        struct symbol_table table = symbols_table_of(module->l_ld, module->l_addr);
        const ElfW(Sym) *symbol = symbols_definition(&table, hook->name);
        if (!symbol)
            continue;
        if (!hook->is_only_for_allocator || symbols_definition(&table, "malloc")) {
            hook->original = symbols_find_in(module->l_ld, hook->name);
            hook->module = module;
            hook->symbol = symbol;
        }
        return;
    }
}

void redirect_prepare(void)
{
    static bool is_prepared;
    struct loaded_object libc;
    if (is_prepared || !loader_find((uintptr_t)loader_get()->glibc->l_ld, &libc))
        return;
    for (first_module = libc.link_map; first_module->l_prev;)
        first_module = first_module->l_prev;
    for (size_t i = 0; i < hook_count; i++)
        find_original(&hooks[i], libc.link_map);
    PUBLISH(is_prepared, true);
}

/* For a page that is not writable: code, constants, or data that was sealed after relocation. */
static int read_only_protection(const struct link_map *module, uintptr_t address)
{
    struct loaded_object object;
    if (!loader_find((uintptr_t)module->l_ld, &object))
        return -ENOEXEC;
    struct program_headers headers = loader_program_headers(&object);
    for (size_t i = 0; i < headers.count; i++) {
        const ElfW(Phdr) *segment = &headers.entries[i];
        if (segment->p_type == PT_LOAD &&
            address - module->l_addr - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return -ENOEXEC;
}

static int close_page(struct editor *editor)
{
    if (editor->protection)
        SYS_CALL(mprotect, editor->page, sys_page_bytes(), editor->protection);
    editor->page = editor->protection = 0;
    return editor->result;
}

static int open_page(struct editor *editor, const struct link_map *module, uintptr_t address)
{
    uintptr_t page = sys_page_of(address);
    if (page == editor->page)
        return 0;
    close_page(editor);
    /* The program may have changed the protection, so the kernel is asked. */
    if (!sys_is_writable(address)) {
        int protection = read_only_protection(module, address);
        long result = protection < 0
                          ? protection
                          : SYS_CALL(mprotect, page, sys_page_bytes(), protection | PROT_WRITE);
        if (result < 0)
            return (int)result;
        editor->protection = protection;
    }
    editor->page = page;
    return 0;
}

/* The word holds an address relative to `base`. If the program changes it meanwhile, the
 * program's value stays. */
static void edit(struct editor *editor, const struct link_map *module, const uintptr_t *word,
                 const struct hook *hook, uintptr_t base)
{
    bool is_forward = editor->direction == TO_HOOKS;
    uintptr_t from = (uintptr_t)(is_forward ? hook->original : hook->replacement) - base;
    uintptr_t to = (uintptr_t)(is_forward ? hook->replacement : hook->original) - base;
    if (LOAD(*word) != from)
        return;
    int result = open_page(editor, module, (uintptr_t)word);
    if (result == 0)
        REPLACE(*(uintptr_t *)word, from, to);
    else if (editor->result == 0)
        editor->result = result;
}

static int edit_definitions(enum direction direction)
{
    struct editor editor = {.direction = direction};
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if (hook->original)
            edit(&editor, hook->module, &hook->symbol->st_value, hook, hook->module->l_addr);
    }
    return close_page(&editor);
}

static const struct hook *hook_for(uintptr_t address, const char *name)
{
    for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
        if ((address == (uintptr_t)hook->original || address == (uintptr_t)hook->replacement) &&
            hook->original && strcmp(hook->name, name) == 0)
            return hook;
    }
    return NULL;
}

/* A relocation's type does not matter. Its symbol and the word's value identify the function. */
static void edit_relocations(struct editor *editor, const struct link_map *module,
                             ElfW(Sxword) table_tag, ElfW(Sxword) bytes_tag)
{
    const ElfW(Rela) *relocations = NULL;
    size_t count = 0;
    for (const ElfW(Dyn) *entry = module->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == table_tag)
            relocations = symbols_dynamic_pointer(entry, module->l_addr);
        else if (entry->d_tag == bytes_tag)
            count = entry->d_un.d_val / sizeof *relocations;
    }
    struct symbol_table table = symbols_table_of(module->l_ld, module->l_addr);
    for (size_t i = 0; relocations && table.symbols && i < count; i++) {
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        const uintptr_t *word = (const uintptr_t *)(module->l_addr + relocations[i].r_offset);
        if (!index || !relocations[i].r_offset || (uintptr_t)word % sizeof *word != 0)
            continue;
        const struct hook *hook = hook_for(LOAD(*word), table.names + table.symbols[index].st_name);
        if (hook)
            edit(editor, module, word, hook, 0);
    }
}

/* This does not use dl_iterate_phdr. If another thread forked meanwhile, its lock would stay taken
 * for ever in the child. */
static int edit_references(enum direction direction)
{
    struct editor editor = {.direction = direction};
    for (const struct link_map *module = first_module; module; module = module->l_next) {
        if (!module->l_ld || module->l_ld == symbols_own_module())
            continue;
        edit_relocations(&editor, module, DT_RELA, DT_RELASZ);
        edit_relocations(&editor, module, DT_JMPREL, DT_PLTRELSZ);
    }
    return close_page(&editor);
}

int redirect_definitions(void)
{
    return edit_definitions(TO_HOOKS);
}

int redirect_references(void)
{
    return edit_references(TO_HOOKS);
}

int redirect_undo(void)
{
    int definitions = edit_definitions(TO_ORIGINALS);
    int references = edit_references(TO_ORIGINALS);
    return definitions < 0 ? definitions : references;
}
