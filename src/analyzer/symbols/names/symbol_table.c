#include "analyzer/symbols/names/symbol_table.h"

#include <stdlib.h>
#include <string.h>

/* How many symbols before an address are considered: its aliases, and any that enclose it. */
enum { MOST_CANDIDATES = 4096 };

static enum symbol_kind kind_of(int type)
{
    if (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE)
        return SYMBOL_CODE;
    return type == STT_OBJECT ? SYMBOL_DATA
           : type == STT_TLS  ? SYMBOL_THREAD_LOCAL
                              : SYMBOL_KIND_COUNT;
}

bool symbol_table_add(struct symbol_table *table, const struct elf_file *file)
{
    Elf_Scn *section = elf_file_section(file, elf_file_has_symbols(file) ? ".symtab" : ".dynsym");
    GElf_Shdr header;
    Elf_Data *data = section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    table->is_sorted = false;
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        table->has_local_functions |= type == STT_FUNC && GELF_ST_BIND(entry.st_info) == STB_LOCAL;
        if (kind_of(type) != table->kind || entry.st_shndx == SHN_UNDEF || !entry.st_size)
            continue;
        struct symbol symbol = {.start = entry.st_value,
                                .end = entry.st_value + entry.st_size,
                                .name = elf_strptr(file->elf, header.sh_link, entry.st_name),
                                .is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL,
                                .is_indirect = type == STT_GNU_IFUNC};
        if (symbol.name && entry.st_name && !ARRAY_APPEND(&table->symbols, symbol))
            return false;
    }
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    uint64_t first = ((const struct symbol *)left)->start;
    uint64_t second = ((const struct symbol *)right)->start;
    return (first > second) - (first < second);
}

static void sort(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.items;
    qsort(symbols, table->symbols.count, sizeof *symbols, compare_starts);
    uint64_t reach = 0;
    for (size_t i = 0; i < table->symbols.count; i++)
        symbols[i].reach = reach = symbols[i].end > reach ? symbols[i].end : reach;
    table->is_sorted = true;
}

static bool is_better(const struct symbol *candidate, const struct symbol *best)
{
    if (candidate->start != best->start)
        return candidate->start > best->start;
    if (candidate->is_local != best->is_local)
        return best->is_local;
    size_t underscores = strspn(candidate->name, "_"), best_underscores = strspn(best->name, "_");
    if (underscores != best_underscores)
        return underscores < best_underscores;
    size_t length = strcspn(candidate->name, "@"), best_length = strcspn(best->name, "@");
    if (length != best_length)
        return length < best_length;
    return strcmp(candidate->name, best->name) < 0;
}

const struct symbol *symbol_table_at(struct symbol_table *table, uint64_t address)
{
    if (!table->symbols.count)
        return NULL;
    if (!table->is_sorted)
        sort(table);
    const struct symbol *symbols = table->symbols.items, *best = NULL;
    size_t after = 0;
    for (size_t high = table->symbols.count; after < high;) {
        size_t middle = after + (high - after) / 2;
        if (symbols[middle].start <= address)
            after = middle + 1;
        else
            high = middle;
    }
    for (size_t i = after; i && after - i < MOST_CANDIDATES && symbols[i - 1].reach > address; i--)
        if (symbols[i - 1].end > address && (!best || is_better(&symbols[i - 1], best)))
            best = &symbols[i - 1];
    return best;
}

const char *symbol_table_find(struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_at(table, address);
    return symbol ? symbol->name : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    free(table->symbols.items);
    *table = (struct symbol_table){0};
}
