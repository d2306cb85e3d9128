#include "analyzer/symbols/dwarf/line_table.h"

#include "analyzer/symbols/names/lookup.h"

#include <dwarf.h>
#include <string.h>

/* Reading past the end gives zeroes. */
struct input {
    const uint8_t *next, *end;
};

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

static struct input take_bytes(struct input *input, uint64_t count)
{
    size_t room = (size_t)(input->end - input->next);
    struct input part = {input->next, input->next + (count < room ? count : room)};
    input->next = part.end;
    return part;
}

static uint64_t take_fixed(struct input *input, size_t bytes)
{
    struct input part = take_bytes(input, bytes);
    uint64_t value = 0;
    memcpy(&value, part.next, (size_t)(part.end - part.next));
    return value;
}

static uint64_t take_leb128(struct input *input, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; input->next < input->end && shift < 64;) {
        uint8_t byte = *input->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    return value;
}

/* Leaves `input` around the opcodes. */
static bool read_header(struct input *input, struct header *header)
{
    uint64_t length = take_fixed(input, 4);
    size_t offset_bytes = length == DWARF3_LENGTH_64_BIT ? 8 : 4;
    *input = take_bytes(input, offset_bytes == 8 ? take_fixed(input, 8) : length);
    uint64_t version = take_fixed(input, 2);
    take_bytes(input, version >= 5 ? 2 : 0); /* address_size, segment_selector_size */
    struct input fields = take_bytes(input, take_fixed(input, offset_bytes));
    header->instruction_bytes = (uint8_t)take_fixed(&fields, 1);
    take_bytes(&fields, version >= 4 ? 2 : 1); /* maximum_operations, default_is_stmt */
    header->line_base = (int8_t)take_fixed(&fields, 1);
    header->line_range = (uint8_t)take_fixed(&fields, 1);
    header->opcode_base = (uint8_t)take_fixed(&fields, 1);
    header->operand_counts = fields.next;
    return version >= 2 && version <= 5 && header->line_range && header->opcode_base &&
           fields.end - fields.next >= header->opcode_base - 1;
}

/* A row holds until the next one's address. */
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

static void run_extended(struct machine *machine, struct input instruction)
{
    uint64_t opcode = take_fixed(&instruction, 1);
    if (opcode == DW_LNE_end_sequence) {
        emit_row(machine);
        machine->row = first_row;
        machine->in_sequence = machine->is_discarded = false;
    } else if (opcode == DW_LNE_set_address) {
        machine->row.address = take_fixed(&instruction, sizeof(uint64_t));
        machine->is_discarded |= is_discarded_address(machine->row.address);
    }
}

static void run_standard(struct machine *machine, uint8_t opcode, struct input *input)
{
    const struct header *header = &machine->header;
    struct row *row = &machine->row;
    switch (opcode) {
    case DW_LNS_copy:
        emit_row(machine);
        break;
    case DW_LNS_advance_pc:
        row->address += take_leb128(input, false) * header->instruction_bytes;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)take_leb128(input, true);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)take_leb128(input, false);
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)((UINT8_MAX - header->opcode_base) / header->line_range) *
                        header->instruction_bytes;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += take_fixed(input, 2);
        break;
    default:
        for (uint8_t i = 0; i < header->operand_counts[opcode - 1]; i++)
            take_leb128(input, false);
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
    struct input input = {program, program + bytes};
    struct machine machine = {
        .row = first_row, .addresses = addresses, .count = count, .lines = lines};
    if (!read_header(&input, &machine.header))
        return;
    while (input.next < input.end) {
        uint8_t opcode = *input.next++;
        if (opcode >= machine.header.opcode_base)
            run_special(&machine, opcode);
        else if (opcode)
            run_standard(&machine, opcode, &input);
        else
            run_extended(&machine, take_bytes(&input, take_leb128(&input, false)));
    }
}
