#include "analyzer/symbols/dwarf/dwarf_unit.h"

#include "analyzer/symbols/dwarf/dwarf_tree.h"
#include "analyzer/symbols/dwarf/line_table.h"
#include "analyzer/symbols/dwarf/source_path.h"
#include "analyzer/symbols/names/demangle.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function or an inlined call that holds a wanted address. Numbered from 1. */
struct scope {
    Dwarf_Die entry;
    size_t caller; /* 0 for a function. */
};

struct search {
    struct function_namer *namer;
    struct names *names;
    Dwarf_Die *unit;

    /* The wanted addresses that lie in the unit. The next two arrays have an item for each. */
    ARRAY(uint64_t) addresses;
    size_t *innermost;
    struct line *lines;
    ARRAY(struct scope) scopes;

    Dwarf_Files *files;
    size_t file_count;
    const char **paths; /* The paths of the unit's files, each filled in at its first use. */
};

/* Steps through an entry's address ranges, leaving out discarded code. Starts zeroed. */
struct ranges {
    ptrdiff_t offset;
    Dwarf_Addr base, start, end;
};

static bool next_range(Dwarf_Die *entry, struct ranges *ranges)
{
    do
        ranges->offset =
            dwarf_ranges(entry, ranges->offset, &ranges->base, &ranges->start, &ranges->end);
    while (ranges->offset > 0 && is_discarded_address(ranges->start));
    return ranges->offset > 0;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static void collect_addresses(struct search *search, struct lookup lookup)
{
    for (struct ranges range = {0}; next_range(search->unit, &range);)
        for (size_t i = lookup_first_from(lookup.addresses, lookup.count, range.start);
             i < lookup.count && lookup.addresses[i] < range.end; i++)
            if (!lookup.answers[i].location_count)
                names_check(search->names, ARRAY_APPEND(&search->addresses, lookup.addresses[i]));
    if (search->addresses.count)
        qsort(search->addresses.items, search->addresses.count, sizeof(uint64_t),
              compare_addresses);
}

/* Makes the entry the innermost scope of each address that lies in it and whose scope so far is
 * `caller`. Returns the new scope's number, or 0 if there is no such address. */
static size_t claim_addresses(struct search *search, Dwarf_Die *entry, size_t caller)
{
    const uint64_t *addresses = search->addresses.items;
    size_t count = search->addresses.count, number = 0;
    for (struct ranges range = {0}; next_range(entry, &range);) {
        if (!caller)
            function_namer_note_code(search->namer, entry, range.start);
        for (size_t i = lookup_first_from(addresses, count, range.start);
             i < count && addresses[i] < range.end; i++) {
            if (search->innermost[i] != caller)
                continue;
            if (!number && names_check(search->names, ARRAY_APPEND(&search->scopes,
                                                                   (struct scope){*entry, caller})))
                number = search->scopes.count;
            search->innermost[i] = number;
        }
    }
    return number;
}

static bool visit_entry(void *context, Dwarf_Die *entry, uintptr_t *scope)
{
    switch (dwarf_tag(entry)) {
    case DW_TAG_subprogram:
        /* A function with no wanted address may still contain a lambda or local class that has one.
         */
        *scope = claim_addresses(context, entry, 0);
        return true;
    case DW_TAG_inlined_subroutine:
        *scope = *scope ? claim_addresses(context, entry, *scope) : 0;
        return *scope;
    default:
        return true;
    }
}

static bool is_special_file(const char *directory, int directory_length, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof path, "%.*s/%s", name[0] == '/' ? 0 : directory_length, directory, name);
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* libdw looks for a split unit beside the binary and where it was compiled, and checks its ID. The
 * paths are checked first, because libdw would wait for ever on a FIFO. */
static bool find_entries(Dwarf_Die *unit, const char *file_path, Dwarf_Die *root)
{
    uint8_t type;
    *root = *unit;
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) != 0 ||
        type != DW_UT_skeleton)
        return true;
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &attribute));
    if (!name)
        name = dwarf_formstring(dwarf_attr(unit, DW_AT_GNU_dwo_name, &attribute));
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (!name || is_special_file(file_path, (int)(basename(file_path) - file_path), name) ||
        (directory && is_special_file(directory, PATH_MAX, name)))
        return false;
    return dwarf_cu_info(unit->cu, NULL, NULL, NULL, root, NULL, NULL, NULL) == 0 && root->addr;
}

static void find_lines(struct search *search, const Elf_Data *section)
{
    uint64_t offset = dwarf_tree_number(search->unit, DW_AT_stmt_list);
    if (!section || !dwarf_hasattr(search->unit, DW_AT_stmt_list) || offset >= section->d_size ||
        dwarf_getsrcfiles(search->unit, &search->files, &search->file_count) != 0)
        return;
    search->paths = array_allocate(search->file_count, sizeof *search->paths);
    if (names_check(search->names, search->paths))
        line_table_find((const uint8_t *)section->d_buf + offset, section->d_size - offset,
                        search->addresses.items, search->addresses.count, search->lines);
}

static const char *path_of(struct search *search, struct line line)
{
    if (!line.is_known || !search->paths || line.file >= search->file_count)
        return NULL;
    if (search->paths[line.file])
        return search->paths[line.file];
    const char *name = dwarf_filesrc(search->files, line.file, NULL, NULL);
    if (!name || strcmp(name, "???") == 0)
        return NULL;
    return search->paths[line.file] =
               source_path(search->names, dwarf_tree_string(search->unit, DW_AT_comp_dir), name);
}

static struct line call_line(Dwarf_Die *call)
{
    return (struct line){.file = (uint32_t)dwarf_tree_number(call, DW_AT_call_file),
                         .number = (uint32_t)dwarf_tree_number(call, DW_AT_call_line),
                         .is_known = dwarf_hasattr(call, DW_AT_call_file)};
}

/* gcc may split a function, and inline one part back into the other. That shows as a call to itself
 * from the very place where it is declared. */
static bool is_part_of_caller(Dwarf_Die *call, Dwarf_Die *caller)
{
    int line = 0, column = 0;
    if (dwarf_tree_declaration(call).addr != dwarf_tree_declaration(caller).addr)
        return false;
    dwarf_decl_line(call, &line);
    dwarf_decl_column(call, &column);
    return dwarf_tree_number(call, DW_AT_call_line) == (uint64_t)line &&
           dwarf_tree_number(call, DW_AT_call_column) == (uint64_t)column;
}

static void add_location(struct search *search, struct answer *answer, const char *function,
                         struct line line, bool inlined)
{
    const char *file = path_of(search, line);
    names_extend_answer(search->names, answer,
                        (struct profile_location){function, file, file ? line.number : 0, inlined});
}

static void answer_address(struct search *search, size_t index, struct answer *answer)
{
    struct line line = search->lines[index];
    size_t number = search->innermost[index];
    struct scope *scope = number ? &search->scopes.items[number - 1] : NULL;
    for (struct scope *caller; scope && scope->caller; scope = caller) {
        caller = &search->scopes.items[scope->caller - 1];
        if (is_part_of_caller(&scope->entry, &caller->entry))
            continue;
        add_location(search, answer, function_namer_name(search->namer, &scope->entry), line, true);
        line = call_line(&scope->entry);
    }
    if (!scope && !line.is_known)
        return;
    const char *function = scope ? function_namer_name(search->namer, &scope->entry) : NULL;
    const char *symbol =
        function ? NULL : symbol_table_find(search->namer->symbols, search->addresses.items[index]);
    add_location(search, answer, symbol ? demangle(search->names, symbol) : function, line, false);
}

static bool search_unit(struct search *search, const Elf_Data *lines, const char *file_path,
                        struct lookup lookup)
{
    size_t count = search->addresses.count;
    search->innermost = calloc(count, sizeof *search->innermost);
    search->lines = calloc(count, sizeof *search->lines);
    if (!search->innermost || !search->lines)
        return names_check(search->names, false);
    Dwarf_Die root;
    /* Without the unit's entries, a line could belong to an inlined function, so none is given. */
    if (!find_entries(search->unit, file_path, &root))
        return false;
    dwarf_tree_walk(&root, visit_entry, search);
    find_lines(search, lines);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = search->addresses.items[i];
        struct answer *answer =
            &lookup.answers[lookup_first_from(lookup.addresses, lookup.count, address)];
        if (!answer->location_count)
            answer_address(search, i, answer);
    }
    return true;
}

bool dwarf_unit_look_up(Dwarf_Die *unit, const Elf_Data *lines, const char *file_path,
                        struct function_namer *namer, struct lookup lookup)
{
    struct search search = {.namer = namer, .names = namer->names, .unit = unit};
    collect_addresses(&search, lookup);
    bool is_whole = !search.addresses.count || search_unit(&search, lines, file_path, lookup);
    free(search.addresses.items);
    free(search.innermost);
    free(search.lines);
    free(search.scopes.items);
    free(search.paths);
    return is_whole;
}
