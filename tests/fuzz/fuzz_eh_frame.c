/* Feeds each input to the .eh_frame interpreter: as a function's instructions within a sound
 * section, and as changes to that section's own bytes. */
#include "runtime/unwind/rule.h"

#include <assert.h>
#include <stdlib.h>

enum { CODE_OFFSET = 0x1000, CODE_BYTES = 0x100, LENGTH_OFFSET = 44, HEAD_BYTES = 61 };

/* clang-format off */
static const uint8_t head[HEAD_BYTES] = {
    1, 0x1b, 0x03, 0x3b, 16, 0, 0, 0, 1, 0, 0, 0,             /* The header, */
    0, 0x10, 0, 0, 44, 0, 0, 0,                               /* with one function. */
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16,     /* The common entry, */
    1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0,                       /* with x86-64's first row. */
    0, 0, 0, 0, 28, 0, 0, 0, 0xcc, 0x0f, 0, 0, 0, 1, 0, 0, 0, /* The function's entry. */
};
/* clang-format on */

/* What the quick steps of a walk rely on. */
static void check_rule(struct rule rule)
{
    if (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP)
        assert(rule.pc_offset <= -8 && (rule.fp_offset == 0 || rule.fp_offset <= -8));
    if (rule.kind == RULE_FROM_SP)
        assert(rule.cfa_offset >= -(int64_t)rule.pc_offset &&
               rule.cfa_offset >= -(int64_t)rule.fp_offset);
}

static struct rule try_section(const uint8_t *section, size_t bytes)
{
    uintptr_t start = (uintptr_t)section;
    struct eh_frame eh_frame = {.header = start, .start = start, .end = start + bytes};
    check_rule(
        rule_for(&eh_frame, start + CODE_OFFSET + CODE_BYTES - 1, &(struct rule_epilogue){0}));
    struct rule first = rule_for(&eh_frame, start + CODE_OFFSET, &(struct rule_epilogue){0});
    check_rule(first);
    return first;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *section = malloc(HEAD_BYTES + size);
    uint32_t entry_bytes = (uint32_t)(HEAD_BYTES + size - LENGTH_OFFSET - 4);
    memcpy(section, head, HEAD_BYTES);
    memcpy(section + LENGTH_OFFSET, &entry_bytes, sizeof entry_bytes);
    memcpy(section + HEAD_BYTES, data, size);
    struct rule rule = try_section(section, HEAD_BYTES + size);
    assert(size > 0 || (rule.kind == RULE_FROM_SP && rule.cfa_offset == 8));

    for (size_t i = 0; i + 1 < size && i < 8; i += 2)
        section[data[i] % HEAD_BYTES] = data[i + 1];
    try_section(section, HEAD_BYTES + size);
    free(section);
    return 0;
}
