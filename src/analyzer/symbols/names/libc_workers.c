#include "analyzer/symbols/names/libc_workers.h"

#include <dwarf.h>
#include <string.h>

/* In glibc, each of these public functions ends in a tail call to its worker, and has no other. */
static const struct {
    const char *public_name, *name;
} workers[] = {
    {"setenv", "__add_to_environ"},
    {"localtime_r", "__tz_convert"},
};

enum {
    X86_JUMP = 0xe9,
    X86_JUMP_BYTES = 5,
    AARCH64_JUMP = 0x05, /* In the top six bits. */
    AARCH64_INSTRUCTION_BYTES = 4,
};

/* .eh_frame_hdr, as linkers write it: the table lists the start of every function in order. */
struct unwind_index {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames_offset;
    uint32_t count;
};

struct unwind_index_entry {
    int32_t function_offset, description_offset;
};

struct section {
    const uint8_t *bytes;
    uint64_t address, size_bytes;
};

static struct section section_named(const struct elf_file *file, const char *name)
{
    Elf_Scn *section = elf_file_section(file, name);
    GElf_Shdr header;
    Elf_Data *data = section && gelf_getshdr(section, &header) ? elf_rawdata(section, NULL) : NULL;
    return data && data->d_buf ? (struct section){data->d_buf, header.sh_addr, data->d_size}
                               : (struct section){0};
}

/* Where the next function starts, or 0 unless one starts exactly at `start`. */
static uint64_t end_of_function(struct section index, uint64_t start)
{
    struct unwind_index header;
    struct unwind_index_entry pair[2];
    if (index.size_bytes < sizeof header)
        return 0;
    memcpy(&header, index.bytes, sizeof header);
    if (header.frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return 0;
    for (size_t at = sizeof header; at + sizeof pair <= index.size_bytes; at += sizeof *pair) {
        memcpy(pair, index.bytes + at, sizeof pair);
        if (index.address + (uint64_t)pair[0].function_offset == start)
            return index.address + (uint64_t)pair[1].function_offset;
    }
    return 0;
}

/* Where the bytes at `address` would jump to if they were an instruction, or 0. */
static uint64_t jump_target(struct section text, unsigned machine, uint64_t address)
{
    uint64_t offset = address - text.address;
    if (offset >= text.size_bytes || text.size_bytes - offset < X86_JUMP_BYTES)
        return 0;
    const uint8_t *code = text.bytes + offset;
    if (machine == EM_X86_64 && *code == X86_JUMP) {
        int32_t distance;
        memcpy(&distance, code + 1, sizeof distance);
        return address + X86_JUMP_BYTES + (uint64_t)distance;
    }
    uint32_t word;
    memcpy(&word, code, sizeof word);
    if (machine == EM_AARCH64 && address % AARCH64_INSTRUCTION_BYTES == 0 &&
        word >> 26 == AARCH64_JUMP)
        return address + (uint64_t)((int32_t)(word << 6) >> 4);
    return 0;
}

/* Tries every offset without decoding instructions. A match must lead to the exact start of a
 * nameless function, which bytes that only look like a jump do not. */
static bool find_worker(struct symbol_table *table, const struct elf_file *libc,
                        struct symbol caller, struct symbol *worker)
{
    struct section text = section_named(libc, ".text");
    struct section index = section_named(libc, ".eh_frame_hdr");
    GElf_Ehdr header;
    if (!gelf_getehdr(libc->elf, &header) || caller.end - caller.start > text.size_bytes)
        return false;
    for (uint64_t address = caller.start; address < caller.end; address++) {
        worker->start = jump_target(text, header.e_machine, address);
        worker->end = worker->start ? end_of_function(index, worker->start) : 0;
        if (worker->end > worker->start && !symbol_table_find(table, worker->start))
            return true;
    }
    return false;
}

static struct symbol symbol_named(const struct symbol_table *table, const char *name)
{
    for (size_t i = 0; i < table->symbols.count; i++)
        if (strcmp(table->symbols.items[i].name, name) == 0)
            return table->symbols.items[i];
    return (struct symbol){0};
}

bool libc_workers_add(struct symbol_table *table, const struct elf_file *libc)
{
    for (size_t i = 0; i < sizeof workers / sizeof *workers; i++) {
        struct symbol worker = {.name = workers[i].name, .is_local = true};
        if (!find_worker(table, libc, symbol_named(table, workers[i].public_name), &worker))
            continue;
        table->is_sorted = false;
        if (!ARRAY_APPEND(&table->symbols, worker))
            return false;
    }
    return true;
}
