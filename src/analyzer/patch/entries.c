#include "analyzer/patch/entries.h"

#include "analyzer/util/map.h"
#include "analyzer/util/strings.h"
#include "shared/heap/operators.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct row {
    enum entry_shape shape;
    const char *name, *signature;
};

#define ROW(shape, name, signature) {ENTRY_##shape, #name, signature},
#define NEW_ROW(name, ...) ROW(NEW, name, "n--")
#define DELETE_ROW(name, ...) ROW(FREE, name, "p--")

/* clang-format off */
/* Redis has added the last four to its copy. */
static const struct row jemalloc_rows[] = {
    STANDARD_ENTRY_POINTS(ROW, )
    JEMALLOC_ENTRY_POINTS(ROW)
    ROW(FREE, free_sized, "p-")
    ROW(FREE, free_aligned_sized, "p--")
    ROW(ALLOCATE, malloc_with_usize, "n-")
    ROW(ALLOCATE, calloc_with_usize, "cn-")
    ROW(MOVE, realloc_with_usize, "pn--")
    ROW(FREE, free_with_usize, "p-")
    {0},
};

/* Redis and Valkey are built so that jemalloc's fast paths may be inlined into these. */
static const struct row wrapper_rows[] = {
    ROW(ALLOCATE, zmalloc, "n")
    ROW(ALLOCATE, ztrymalloc, "n")
    ROW(ALLOCATE, zmalloc_usable, "n-")
    ROW(ALLOCATE, ztrymalloc_usable, "n-")
    ROW(ALLOCATE, valkey_malloc, "n")
    ROW(ALLOCATE, zcalloc, "n")
    ROW(ALLOCATE, ztrycalloc, "n")
    ROW(ALLOCATE, zcalloc_usable, "n-")
    ROW(ALLOCATE, ztrycalloc_usable, "n-")
    ROW(ALLOCATE, zcalloc_num, "cn")
    ROW(ALLOCATE, RM_TryCalloc, "cn")
    ROW(MOVE, ztryrealloc_usable_internal, "pn--")
    ROW(MOVE, zrealloc_with_flags, "pnf")
    ROW(FREE, zfree, "p")
    ROW(FREE, zfree.part.0, "p")
    ROW(FREE, zfree_usable, "p-")
    ROW(FREE, zfree_with_size, "p-")
    ROW(FREE, valkey_free, "p")
    ROW(FREE, valkey_free.part.0, "p")
    {0},
};

static const struct row tbb_rows[] = {
    ROW(ALLOCATE, scalable_malloc, "n")
    ROW(ALLOCATE, scalable_calloc, "cn")
    ROW(ALLOCATE, scalable_aligned_malloc, "na")
    ROW(STATUS, scalable_posix_memalign, "ran")
    ROW(MOVE, scalable_realloc, "pn")
    ROW(MOVE, scalable_aligned_realloc, "pna")
    ROW(MOVE, __TBB_malloc_safer_realloc, "pn-")
    ROW(MOVE, __TBB_malloc_safer_aligned_realloc, "pna-")
    ROW(FREE, scalable_free, "p")
    ROW(FREE, scalable_aligned_free, "p")
    ROW(FREE, __TBB_malloc_safer_free, "p-")
    {0},
};

static const struct row rust_rows[] = {
    ROW(ALLOCATE, __rust_alloc, "n-")
    ROW(ALLOCATE, __rust_alloc_zeroed, "n-")
    ROW(MOVE, __rust_realloc, "p--n")
    ROW(FREE, __rust_dealloc, "p--")
    {0},
};

static const struct row mimalloc_rows[] = {MIMALLOC_ENTRY_POINTS(ROW) {0}};
static const struct row tcmalloc_rows[] = {TCMALLOC_ENTRY_POINTS(ROW) {0}};
static const struct row malloc_rows[] = {
    STANDARD_ENTRY_POINTS(ROW, )
    DERIVED_ENTRY_POINTS(ROW, )
    NEW_OPERATORS(NEW_ROW)
    DELETE_OPERATORS(DELETE_ROW)
    ROW(MOVE, reallocarray, "pcn")
    {0},
};
/* clang-format on */

static const struct {
    const struct row *rows;
    /* Short prefixes are used by other libraries too, so a text of the allocator has to be there.
     */
    const char *proof;
} families[FAMILY_COUNT] = {
    [FAMILY_JEMALLOC] = {jemalloc_rows, "<jemalloc>"},
    [FAMILY_MIMALLOC] = {mimalloc_rows, "mimalloc"},
    [FAMILY_TCMALLOC] = {tcmalloc_rows, "TCMALLOC_"},
    [FAMILY_TBB] = {tbb_rows, NULL},
    [FAMILY_MALLOC] = {malloc_rows, NULL},
    [FAMILY_RUST] = {rust_rows, NULL},
};

/* A module with one of these is a C library, a sanitizer or a copy of heaptally. */
static const char *const forbidding_names[] = {"gnu_get_libc_version", "__libc_start_main",
                                               "__tls_get_addr", "__sanitizer_get_allocated_size",
                                               "heaptally_start"};

/* Maps the hash of a name to its row and family. */
struct catalog {
    struct map rows;
    bool lacks_memory;
};

/* Takes off a symbol's version, and the mangling that Rust 1.88 and later put around its shims. */
static uint64_t hash_of_symbol(const char *name, const char **plain)
{
    const char *shim = starts_with(name, "_RNvC") ? strstr(name, "___rust_") : NULL;
    const char *last = shim ? strstr(shim + 1, "___rust_") : NULL;
    *plain = shim ? (last ? last : shim) + 1 : name;
    return map_hash_bytes(0, *plain, strcspn(*plain, "@"));
}

static void add_rows(struct catalog *catalog, enum allocator_family family, const char *prefix,
                     size_t prefix_bytes)
{
    for (const struct row *row = families[family].rows; row->name; row++) {
        char name[128];
        int length = snprintf(name, sizeof name, "%.*s%s", (int)prefix_bytes, prefix, row->name);
        if (length < (int)sizeof name)
            catalog->lacks_memory |= !map_put(
                &catalog->rows, map_hash_bytes(0, name, (size_t)length), family, (uintptr_t)row);
    }
}

/* Nearly all symbols of a large C++ library are members of a class or a namespace. No entry point
 * is, and the program waits while they are looked through. */
static bool is_nested_name(const char *symbol)
{
    return starts_with(symbol, "_ZN");
}

/* jemalloc can be built with any prefix, which its own two functions give away. Returns whether the
 * module has one of them. */
static bool add_jemalloc_prefixes(struct catalog *catalog, const struct symbol_table *symbols)
{
    bool is_found = false;
    add_rows(catalog, FAMILY_JEMALLOC, "je_", strlen("je_"));
    add_rows(catalog, FAMILY_JEMALLOC, "_rjem_", strlen("_rjem_"));
    for (size_t i = 0; i < symbols->symbols.count; i++) {
        const char *name = symbols->symbols.items[i].name;
        if (is_nested_name(name))
            continue;
        const char *stem = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
        if (strcmp(stem, "mallocx") == 0 || strcmp(stem, "sdallocx") == 0) {
            add_rows(catalog, FAMILY_JEMALLOC, name, (size_t)(stem - name));
            is_found = true;
        }
    }
    return is_found;
}

static bool has_text(const struct code *code, const char *text)
{
    for (size_t i = 0; i < code->segment_count; i++) {
        const Elf64_Phdr *segment = &code->segments[i];
        const uint8_t *bytes = code_bytes_at(code, segment->p_vaddr, segment->p_filesz);
        if (segment->p_type == PT_LOAD && bytes &&
            memmem(bytes, segment->p_filesz, text, strlen(text)))
            return true;
    }
    return false;
}

static bool is_forbidding(const char *name)
{
    for (size_t i = 0; i < sizeof forbidding_names / sizeof *forbidding_names; i++) {
        if (strcmp(name, forbidding_names[i]) == 0)
            return true;
    }
    return false;
}

static bool has_shape(const struct entries *entries, enum allocator_family family,
                      enum entry_shape shape)
{
    for (size_t i = 0; i < entries->list.count; i++) {
        if (entries->list.items[i].family == family && entries->list.items[i].shape == shape)
            return true;
    }
    return false;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *first = left, *second = right;
    return first->family != second->family ? (int)first->family - (int)second->family
                                           : strcmp(first->name, second->name);
}

void entries_sort(struct entries *entries)
{
    qsort(entries->list.items, entries->list.count, sizeof *entries->list.items, compare_entries);
}

bool entries_have(const struct entries *entries, enum allocator_family family)
{
    return has_shape(entries, family, ENTRY_ALLOCATE);
}

void entries_drop(struct entries *entries, enum allocator_family family)
{
    size_t kept = 0;
    for (size_t i = 0; i < entries->list.count; i++) {
        if (entries->list.items[i].family != family)
            entries->list.items[kept++] = entries->list.items[i];
    }
    entries->list.count = kept;
}

static bool add_entry(struct entries *entries, const struct row *row, uint64_t address,
                      enum allocator_family family)
{
    struct entry *entry = ARRAY_PUSH(&entries->list);
    if (entry) {
        *entry = (struct entry){row->name, address, family, row->shape, ""};
        memcpy(entry->signature, row->signature, strlen(row->signature));
    }
    return entry;
}

bool entries_add_wrapper(struct entries *entries, const struct symbol *symbol)
{
    /* GCC gives this suffix to a static function, which it otherwise leaves as it is. */
    const char *suffix = strstr(symbol->name, ".lto_priv.");
    size_t bytes = suffix ? (size_t)(suffix - symbol->name) : strlen(symbol->name);
    const struct row *row = wrapper_rows;
    while (row->name && (strlen(row->name) != bytes || memcmp(row->name, symbol->name, bytes) != 0))
        row++;
    return row->name && add_entry(entries, row, symbol->start, FAMILY_JEMALLOC);
}

/* Returns false if the module must be left alone. */
static bool match_symbols(struct catalog *catalog, const struct symbol_table *symbols,
                          struct entries *entries)
{
    bool has_malloc = false, has_default_rust = false, is_python = false;
    for (size_t i = 0; i < symbols->symbols.count; i++) {
        const struct symbol *symbol = &symbols->symbols.items[i];
        if (is_nested_name(symbol->name))
            continue;
        const char *name;
        uint64_t hash = hash_of_symbol(symbol->name, &name);
        if (is_forbidding(name))
            return false;
        has_malloc |= strcmp(name, "malloc") == 0 || starts_with(name, "malloc@");
        has_default_rust |= strstr(name, "__rdl_alloc") && !strstr(name, "error");
        is_python |= strcmp(name, "PyMem_Malloc") == 0;
        if (strcmp(name, ENTRY_HEAP_VISITOR) == 0)
            entries->heap_visitor = symbol->start;
        for (int family = 0; family < FAMILY_COUNT && !symbol->is_indirect; family++) {
            const struct row *row =
                (const struct row *)map_get(&catalog->rows, hash, (uint64_t)family);
            catalog->lacks_memory |= row && !add_entry(entries, row, symbol->start, family);
        }
    }
    /* Without a malloc, these are the C++ library's operators, and Rust's way to libc. */
    if (!has_malloc)
        entries_drop(entries, FAMILY_MALLOC);
    if (has_default_rust)
        entries_drop(entries, FAMILY_RUST);
    /* CPython compiles its copy together with its own allocation functions. */
    if (is_python)
        entries_drop(entries, FAMILY_MIMALLOC);
    return true;
}

void entries_find(struct code *code, const struct symbol_table *symbols, bool is_stripped,
                  struct entries *entries)
{
    struct catalog catalog = {0};
    *entries = (struct entries){0};
    bool has_own_jemalloc_names = add_jemalloc_prefixes(&catalog, symbols);
    for (int family = FAMILY_JEMALLOC + 1; family < FAMILY_COUNT; family++)
        add_rows(&catalog, family, "", 0);
    if (!match_symbols(&catalog, symbols, entries))
        entries->list.count = 0;
    for (int family = 0; family < FAMILY_COUNT; family++) {
        if (!entries_have(entries, family) || !has_shape(entries, family, ENTRY_FREE) ||
            (families[family].proof && !has_text(code, families[family].proof)))
            entries_drop(entries, family);
    }
    /* Rust and C++ programs free with sdallocx what they have taken from jemalloc's malloc. */
    entries->lacks_symbols = is_stripped && entries->list.count && !has_own_jemalloc_names &&
                             has_text(code, families[FAMILY_JEMALLOC].proof);
    code->lacks_memory |= catalog.lacks_memory;
    map_free(&catalog.rows);
}
