/* Runs each input as a DWARF line program. */
#include "analyzer/symbols/dwarf/line_table.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t addresses[] = {0, 2, 0x1000, 0x1008, 0x2000, UINT64_MAX};
    enum { COUNT = sizeof addresses / sizeof *addresses };
    struct line lines[COUNT] = {0};
    line_table_find(data, size, addresses, COUNT, lines);
    assert(!lines[COUNT - 1].is_known); /* No row can come after it. */
    return 0;
}
