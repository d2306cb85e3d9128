#include "analyzer/patch/code.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

/* Compares addresses, and anything that starts with one. */
static int compare_addresses(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

void address_list_sort(address_list *list)
{
    if (!list->count)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_addresses);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (list->items[i] != list->items[kept - 1])
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

size_t address_list_rank(const address_list *list, uint64_t address)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle] < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool address_list_has(const address_list *list, uint64_t first, uint64_t last)
{
    size_t rank = address_list_rank(list, first);
    return rank < list->count && list->items[rank] <= last;
}

void code_append(struct code *code, address_list *list, uint64_t address)
{
    code->lacks_memory |= !ARRAY_APPEND(list, address);
}

bool code_open(struct code *code, const struct elf_file *file)
{
    *code = (struct code){.elf = file->elf};
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    code->segments = elf64_getphdr(file->elf);
    code->file = (const uint8_t *)elf_rawfile(file->elf, &code->file_bytes);
    return header && header->e_machine == EM_X86_64 && code->segments && code->file &&
           elf_getphdrnum(file->elf, &code->segment_count) == 0;
}

void code_close(struct code *code)
{
    free(code->starts.items);
    free(code->slots.items);
}

static const Elf64_Phdr *segment_at(const struct code *code, uint64_t address)
{
    for (size_t i = 0; i < code->segment_count; i++) {
        const Elf64_Phdr *segment = &code->segments[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz &&
            segment->p_offset <= code->file_bytes &&
            segment->p_filesz <= code->file_bytes - segment->p_offset)
            return segment;
    }
    return NULL;
}

const uint8_t *code_bytes_at(const struct code *code, uint64_t address, size_t count)
{
    const Elf64_Phdr *segment = segment_at(code, address);
    uint64_t offset = segment ? address - segment->p_vaddr : 0;
    if (!segment || offset > segment->p_filesz || count > segment->p_filesz - offset)
        return NULL;
    return code->file + segment->p_offset + offset;
}

uint32_t code_flags_at(const struct code *code, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(code, address);
    return segment ? segment->p_flags : 0;
}

bool code_is_variable(const struct code *code, uint64_t address)
{
    for (size_t i = 0; i < code->segment_count; i++) {
        const Elf64_Phdr *segment = &code->segments[i];
        if (segment->p_type == PT_GNU_RELRO && address - segment->p_vaddr < segment->p_memsz)
            return false;
    }
    return code_flags_at(code, address) & PF_W;
}

/* The search table of .eh_frame_hdr lists the functions even of a stripped module. */
static void add_unwound_functions(struct code *code, uint64_t address)
{
    struct {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        uint32_t pointer, count;
    } header;
    struct {
        int32_t function, entry;
    } row;
    const uint8_t *bytes = code_bytes_at(code, address, sizeof header);
    if (!bytes)
        return;
    memcpy(&header, bytes, sizeof header);
    if (header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
        !code_bytes_at(code, address, sizeof header + header.count * sizeof row))
        return;
    for (size_t i = 0; i < header.count; i++) {
        memcpy(&row, bytes + sizeof header + i * sizeof row, sizeof row);
        code_append(code, &code->starts, address + (uint64_t)row.function);
    }
}

static void add_slots(struct code *code, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Scn *symbol_section = elf_getscn(code->elf, header->sh_link);
    Elf_Data *relocations = elf_getdata(section, NULL),
             *symbols = elf_getdata(symbol_section, NULL);
    GElf_Shdr symbol_header;
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        struct code_slot slot = {.address = relocation.r_offset};
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        if (type == R_X86_64_RELATIVE) {
            slot.function = (uint64_t)relocation.r_addend;
        } else if ((type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT) &&
                   gelf_getshdr(symbol_section, &symbol_header) &&
                   gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)) {
            if (symbol.st_shndx == SHN_UNDEF)
                slot.import = elf_strptr(code->elf, symbol_header.sh_link, symbol.st_name);
            else
                slot.function = symbol.st_value;
        }
        if (slot.import || code_flags_at(code, slot.function) & PF_X)
            code->lacks_memory |= !ARRAY_APPEND(&code->slots, slot);
    }
}

void code_index(struct code *code, const struct symbol_table *symbols)
{
    for (size_t i = 0; i < symbols->symbols.count; i++)
        code_append(code, &code->starts, symbols->symbols.items[i].start);
    for (size_t i = 0; i < code->segment_count; i++) {
        if (code->segments[i].p_type == PT_GNU_EH_FRAME)
            add_unwound_functions(code, code->segments[i].p_vaddr);
    }
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC))
            continue;
        if (header.sh_flags & SHF_EXECINSTR)
            code_append(code, &code->starts, header.sh_addr);
        if (header.sh_type == SHT_RELA)
            add_slots(code, section, &header);
    }
    address_list_sort(&code->starts);
    if (code->slots.count)
        qsort(code->slots.items, code->slots.count, sizeof *code->slots.items, compare_addresses);
}

uint64_t code_function_at(const struct code *code, uint64_t address)
{
    size_t rank = address_list_rank(&code->starts, address + 1);
    uint64_t start = rank ? code->starts.items[rank - 1] : 0;
    return segment_at(code, start) == segment_at(code, address) ? start : 0;
}

uint64_t code_function_end(const struct code *code, uint64_t address)
{
    const Elf64_Phdr *segment = segment_at(code, address);
    if (!segment || !(segment->p_flags & PF_X) || !code_bytes_at(code, address, 1))
        return address;
    uint64_t end = segment->p_vaddr + segment->p_filesz;
    size_t rank = address_list_rank(&code->starts, address + 1);
    return rank < code->starts.count && code->starts.items[rank] < end ? code->starts.items[rank]
                                                                       : end;
}

const struct code_slot *code_slot_at(const struct code *code, uint64_t address)
{
    if (!code->slots.count)
        return NULL;
    return bsearch(&address, code->slots.items, code->slots.count, sizeof *code->slots.items,
                   compare_addresses);
}

struct sweep sweep_from(const struct code *code, uint64_t address)
{
    return (struct sweep){.code = code, .next = address, .end = code_function_end(code, address)};
}

bool sweep_next(struct sweep *sweep)
{
    size_t count = sweep->end - sweep->next;
    const uint8_t *bytes = count ? code_bytes_at(sweep->code, sweep->next, count) : NULL;
    if (!bytes || !instruction_decode(bytes, count, sweep->next, &sweep->at))
        return false;
    sweep->next = sweep->at.end;
    return true;
}

static void search_segment(struct code *code, const Elf64_Phdr *segment,
                           const address_list *targets, size_t slack_bytes, address_list *functions)
{
    const uint8_t *bytes = code_bytes_at(code, segment->p_vaddr, segment->p_filesz);
    uint64_t lowest = targets->items[0] - slack_bytes;
    uint64_t span = targets->items[targets->count - 1] - lowest;
    int32_t distance;
    for (size_t i = 0; bytes && i + sizeof distance <= segment->p_filesz; i++) {
        memcpy(&distance, bytes + i, sizeof distance);
        uint64_t target = segment->p_vaddr + i + sizeof distance + (uint64_t)distance;
        if (target - lowest <= span && address_list_has(targets, target, target + slack_bytes))
            code_append(code, functions, code_function_at(code, segment->p_vaddr + i));
    }
}

void code_find_referrers(struct code *code, const address_list *targets, size_t slack_bytes,
                         address_list *functions)
{
    for (size_t i = 0; targets->count && i < code->segment_count; i++) {
        if (code->segments[i].p_type == PT_LOAD && code->segments[i].p_flags & PF_X)
            search_segment(code, &code->segments[i], targets, slack_bytes, functions);
    }
    address_list_sort(functions);
}
