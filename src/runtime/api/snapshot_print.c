/* A snapshot's tables as text, for programs that do not link the report library. */
#include "runtime/api/functions.h"
#include "runtime/api/snapshot.h"
#include "shared/base/text.h"

#include <errno.h>
#include <string.h>

enum { COLUMN_WIDTH = 14, LINE_BYTES = 1024 };

static void add_column(struct text *line, const char *cell)
{
    text_add(line, " ");
    for (size_t width = strlen(cell) + 1; width < COLUMN_WIDTH; width++)
        text_add(line, " ");
    text_add(line, cell);
}

static void add_number(struct text *line, uint64_t number)
{
    char buffer[24];
    struct text cell = TEXT_IN(buffer);
    text_add_decimal(&cell, number);
    add_column(line, cell.data);
}

static int write_line(struct text *line, int fd)
{
    if (line->overflowed)
        text_cut(line, line->length - 1);
    text_add(line, "\n");
    int result = image_write_bytes(fd, line->data, line->length);
    *line = text_in(line->data, line->capacity);
    return result;
}

static void add_heading(struct text *line, heaptally_table table)
{
    static const char *const columns[] = {"live bytes", "live blocks", "peak bytes", "allocated",
                                          "allocations"};
    static const char *const subjects[] = {"process", "stack", "thread", "label", "pool", "block"};
    size_t count = table == HEAPTALLY_TABLE_BLOCKS ? 1 : sizeof columns / sizeof *columns;
    for (size_t i = 0; i < count; i++)
        add_column(line, columns[i]);
    text_add(line, "  ");
    text_add(line, subjects[table]);
}

static void add_row(struct text *line, const heaptally_row *row)
{
    add_number(line, row->live_bytes);
    if (row->address) {
        text_add(line, "  0x");
        text_add_hex(line, (uintptr_t)row->address);
    } else {
        add_number(line, row->live_blocks);
        add_number(line, row->peak_bytes);
        add_number(line, row->allocated_bytes);
        add_number(line, row->allocated_blocks);
    }
    if (row->name) {
        text_add(line, "  ");
        text_add_printable(line, row->name);
    }
    if (row->tid) {
        text_add(line, " (tid ");
        text_add_decimal(line, (uint64_t)row->tid);
        text_add(line, ")");
    }
}

static int write_stack(const heaptally_snapshot *snapshot, uint32_t node, struct text *line, int fd)
{
    const struct image *image = &snapshot->image;
    int result = 0;
    for (const struct format_frame *frame;
         result == 0 && (frame = snapshot_next_frame(snapshot, &node));) {
        add_column(line, "at");
        text_add(line, " ");
        if (frame->module) {
            uint32_t path = IMAGE_TABLE(image, MODULES, struct format_module)[frame->module].path;
            text_add_printable(line, IMAGE_TABLE(image, TEXT, char) + path);
            text_add(line, "+");
        }
        text_add(line, "0x");
        text_add_hex(line, frame->address);
        result = write_line(line, fd);
    }
    return result;
}

int api_snapshot_print(const heaptally_snapshot *snapshot, heaptally_table table, size_t rows,
                       int fd)
{
    if (!snapshot || (unsigned)table > HEAPTALLY_TABLE_BLOCKS)
        return -EINVAL;
    char buffer[LINE_BYTES];
    struct text line = TEXT_IN(buffer);
    add_heading(&line, table);
    int result = write_line(&line, fd);
    heaptally_row row = {.size = sizeof row};
    for (size_t i = 0;
         result == 0 && (!rows || i < rows) && api_snapshot_row(snapshot, table, i, &row) == 0;
         i++) {
        add_row(&line, &row);
        result = write_line(&line, fd);
        if (result == 0)
            result = write_stack(snapshot, row.stack, &line, fd);
    }
    return result;
}
