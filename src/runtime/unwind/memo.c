#include "runtime/unwind/memo.h"

#include <string.h>

void memo_clear(struct stack_memo *memo)
{
    if (memo->used_cells)
        memset(memo->slots, 0, sizeof memo->slots);
    memo->used_cells = 0;
}

void memo_add(struct stack_memo *memo, const struct unwinder *unwinder, const struct caller *caller,
              uint32_t number)
{
    const struct word_check *checks = unwinder->frames[unwinder->count].checks;
    size_t count = (size_t)(unwinder->last_check - checks);
    if (!unwinder->is_checkable || unwinder->has_unconfirmed_code || count > MEMO_CELLS / 2)
        return;
    if (memo->generation != unwinder->generation || memo->used_cells + count + 2 >= MEMO_CELLS) {
        memo_clear(memo);
        memo->generation = unwinder->generation;
    }
    *memo->vacancy = (uint16_t)(memo->used_cells + 1);
    union memo_cell *cell = &memo->cells[memo->used_cells + 1];
    memo->used_cells += (uint32_t)count + 2;
    cell[0] = (union memo_cell){.caller = {caller->pc, caller->sp}};
    cell[count + 1].check = (struct word_check){&check_zero, number};
    memcpy(cell + 1, checks, count * sizeof *checks);
}
