#include "runtime/python/code.h"

enum { INSTRUCTION_BYTES = 2 };

static uintptr_t field(uintptr_t object, intptr_t offset)
{
    return object + python.head_bytes + (uintptr_t)offset;
}

/* In instructions. It is -1 before the first. */
static intptr_t instruction_of(struct python_step step)
{
    if (python.layout.minor_version == 10)
        return (int32_t)step.position;
    return (intptr_t)(step.position - field(step.code, python.layout.code_bytes)) /
           INSTRUCTION_BYTES;
}

bool python_step_is_running(struct python_step step)
{
    uint16_t first_traceable = python.layout.first_traceable;
    return python_word(field(step.code, PYTHON_OBJECT_TYPE)) == python.code_type &&
           (!first_traceable ||
            instruction_of(step) >= python_int(field(step.code, first_traceable)));
}

static void add_character(struct text *text, uint32_t code)
{
    enum { FIRST_ESCAPED_BYTE = 0xdc80, LAST_ESCAPED_BYTE = 0xdcff };
    bool is_byte = code < 0x80 || (code >= FIRST_ESCAPED_BYTE && code <= LAST_ESCAPED_BYTE);
    unsigned followers = is_byte ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    char bytes[4];
    for (unsigned i = followers; i; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(followers ? 0xff80 >> followers | code : code);
    text_add_bytes(text, bytes, followers + 1);
}

static void add_string(struct text *text, uintptr_t string)
{
    enum { KIND_MASK = 7, IS_COMPACT = 1 << 3, IS_ASCII = 1 << 4 };
    const struct python_layout *layout = &python.layout;
    uint32_t state = (uint32_t)python_int(field(string, PYTHON_STRING_STATE)) >> layout->kind_shift;
    size_t length = python_word(field(string, PYTHON_OBJECT_LENGTH));
    if (state & IS_COMPACT && state & IS_ASCII)
        return text_add_bytes(text, (const char *)field(string, layout->ascii_bytes), length);
    /* An instance of a subclass has a pointer where the others have their letters. */
    uintptr_t data = field(string, layout->compact_bytes);
    data = state & IS_COMPACT ? data : python_word(data);
    uint32_t width = state & KIND_MASK;
    for (size_t i = 0; data && i < length && !text->overflowed; i++)
        add_character(text, width == 4   ? ((const uint32_t *)data)[i]
                            : width == 2 ? ((const uint16_t *)data)[i]
                                         : ((const uint8_t *)data)[i]);
}

void python_code_add_function(uintptr_t code, struct text *text)
{
    add_string(text, python_word(field(code, python.layout.name)));
}

void python_code_add_file(uintptr_t code, struct text *text)
{
    add_string(text, python_word(field(code, python.layout.file)));
}

struct line_table {
    const uint8_t *bytes;
    size_t length;
    int32_t first_line;
};

static struct line_table line_table_of(uintptr_t code)
{
    uintptr_t table = python_word(field(code, python.layout.line_table));
    return (struct line_table){(const uint8_t *)field(table, PYTHON_BYTES_DATA),
                               python_word(field(table, PYTHON_OBJECT_LENGTH)),
                               python_int(field(code, python.layout.first_line))};
}

uint32_t python_code_hash(uintptr_t code)
{
    struct line_table table = line_table_of(code);
    uint32_t hash = (uint32_t)table.first_line;
    for (size_t i = 0; i < table.length; i++)
        hash = hash * 0x01000193 + table.bytes[i];
    return hash ? hash : 1;
}

/* 3.10 has pairs of bytes: a length in bytes, and a change of line. */
static void read_pair(struct line_table table, struct python_line_cursor *at)
{
    enum { NO_LINE = -128 };
    int change = (table.bytes[at->index + 1] ^ 0x80) - 0x80;
    at->offset += table.bytes[at->index] / INSTRUCTION_BYTES;
    at->line += change == NO_LINE ? 0 : change;
    at->index += 2;
}

/* From 3.11, an entry starts with the only one of its bytes that has the top bit set. That gives
 * its form, and its length in instructions. A long change of line follows, six bits to a byte. */
static void read_entry(struct line_table table, struct python_line_cursor *at)
{
    enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_LOCATION = 15, MORE = 0x40, START = 0x80 };
    uint8_t first = table.bytes[at->index++];
    unsigned form = first >> 3 & 0xf;
    at->offset += (first & 7) + 1;
    if (form > TWO_LINES_ON && form != NO_LOCATION) {
        uint32_t change = 0;
        for (unsigned shift = 0, byte = MORE; byte & MORE && shift < 32 && at->index < table.length;
             shift += 6) {
            byte = table.bytes[at->index++];
            change |= (byte & (MORE - 1)) << shift;
        }
        at->line += change & 1 ? -(int32_t)(change >> 1) : (int32_t)(change >> 1);
    } else if (form > SAME_LINE && form != NO_LOCATION) {
        at->line += (int32_t)form - SAME_LINE;
    }
    while (at->index < table.length && !(table.bytes[at->index] & START))
        at->index++;
}

/* An instruction without a line gets that of the one before. */
uint32_t python_step_line(struct python_step step, struct python_line_cursor *cursor)
{
    struct line_table table = line_table_of(step.code);
    intptr_t instruction = instruction_of(step);
    if (instruction < (intptr_t)cursor->offset)
        *cursor = (struct python_line_cursor){0};
    struct python_line_cursor next = *cursor;
    while ((intptr_t)next.offset <= instruction && next.index < table.length) {
        *cursor = next;
        (python.layout.minor_version == 10 ? read_pair : read_entry)(table, &next);
    }
    int64_t line = (int64_t)table.first_line + next.line;
    return line > 0 ? (uint32_t)line : 0;
}
