#include "analyzer/symbols/dwarf/line_table.h"

#include "analyzer/symbols/names/lookup.h"
#include "shared/base/cursor.h"

#include <dwarf.h>

struct header {
    uint8_t instruction_bytes;
    int8_t line_base;
    uint8_t line_range, opcode_base;
    const uint8_t *operand_counts;
};

struct row {
    uint64_t address;
    uint32_t file, line;
};

struct machine {
    struct header header;
    struct row row, previous;
    bool in_sequence, is_discarded;
    size_t next_wanted; /* The first address that this sequence has not passed. */

    const uint64_t *addresses;
    size_t count;
    struct line *lines;
};

static const struct row first_row = {.file = 1, .line = 1};

/* Narrows `input` to the opcodes that follow the header. */
static bool read_header(struct cursor *input, struct header *header)
{
    uint64_t length = cursor_unsigned(input, 4);
    size_t offset_bytes = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
    *input = cursor_take(input, offset_bytes == 8 ? cursor_unsigned(input, 8) : length);
    uint64_t version = cursor_unsigned(input, 2);
    cursor_take(input, version >= 5 ? 2 : 0); /* address_size, segment_selector_size */
    struct cursor fields = cursor_take(input, cursor_unsigned(input, offset_bytes));
    header->instruction_bytes = cursor_byte(&fields);
    cursor_take(&fields, version >= 4 ? 2 : 1); /* maximum_operations, default_is_stmt */
    header->line_base = (int8_t)cursor_byte(&fields);
    header->line_range = cursor_byte(&fields);
    header->opcode_base = cursor_byte(&fields);
    header->operand_counts = (const uint8_t *)cursor_take(&fields, header->opcode_base - 1U).at;
    return version >= 2 && version <= 5 && header->line_range && !fields.failed;
}

/* A row covers the addresses up to the next row, so each new row answers for the previous one. */
static void emit_row(struct machine *machine)
{
    uint64_t address = machine->row.address;
    if (machine->is_discarded)
        return;
    if (!machine->in_sequence)
        machine->next_wanted = lookup_first_from(machine->addresses, machine->count, address);
    while (machine->next_wanted < machine->count &&
           machine->addresses[machine->next_wanted] < address)
        machine->lines[machine->next_wanted++] =
            (struct line){machine->previous.file, machine->previous.line, true};
    machine->previous = machine->row;
    machine->in_sequence = true;
}

static void run_extended(struct machine *machine, struct cursor instruction)
{
    uint64_t opcode = cursor_byte(&instruction);
    if (opcode == DW_LNE_end_sequence) {
        emit_row(machine);
        machine->row = first_row;
        machine->in_sequence = machine->is_discarded = false;
    } else if (opcode == DW_LNE_set_address) {
        size_t address_bytes = instruction.end - instruction.at;
        machine->row.address = cursor_unsigned(&instruction, address_bytes < 8 ? address_bytes : 8);
        machine->is_discarded |= is_discarded_address(machine->row.address);
    }
}

static void run_standard(struct machine *machine, uint8_t opcode, struct cursor *input)
{
    const struct header *header = &machine->header;
    struct row *row = &machine->row;
    switch (opcode) {
    case DW_LNS_copy:
        emit_row(machine);
        break;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(input) * header->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(input);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb(input);
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)((UINT8_MAX - header->opcode_base) / header->line_range) *
                        header->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_unsigned(input, 2);
        break;
    default:
        for (uint8_t i = 0; i < header->operand_counts[opcode - 1]; i++)
            cursor_uleb(input);
    }
}

static void run_special(struct machine *machine, uint8_t opcode)
{
    const struct header *header = &machine->header;
    int step = opcode - header->opcode_base;
    machine->row.address += (uint64_t)(step / header->line_range) * header->instruction_bytes;
    machine->row.line += (uint32_t)(header->line_base + step % header->line_range);
    emit_row(machine);
}

void line_table_find(const uint8_t *program, size_t bytes, const uint64_t *addresses, size_t count,
                     struct line *lines)
{
    struct cursor input = cursor_over(program, bytes);
    struct machine machine = {
        .row = first_row, .addresses = addresses, .count = count, .lines = lines};
    if (!read_header(&input, &machine.header))
        return;
    while (cursor_has_more(&input)) {
        uint8_t opcode = cursor_byte(&input);
        if (opcode >= machine.header.opcode_base)
            run_special(&machine, opcode);
        else if (opcode)
            run_standard(&machine, opcode, &input);
        else
            run_extended(&machine, cursor_take(&input, cursor_uleb(&input)));
    }
}
