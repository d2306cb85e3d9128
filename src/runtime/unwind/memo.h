/* Recognizes whole stacks that a thread has had lately, and gives a number that was stored with
 * each. It keeps a copy of each stack's checks, so a stack that is found is certainly the same.
 *
 * A hash of the caller's return address and stack pointer leads to a first guess. If one of its
 * checks fails, the word that was found instead joins the hash, and leads to the next guess. A
 * new stack goes into the first empty slot on its way, or else replaces the first guess. */
#pragma once

#include "runtime/loader/generation.h"
#include "runtime/unwind/unwind.h"

/* A larger memo finds more stacks, but loses as much time to the cache. */
enum { MEMO_SLOT_BITS = 12, MEMO_CELLS = 8 << 10, MEMO_GUESSES = 4 };

/* Starts zeroed. A stack takes one cell for its caller, one for each check, and one for a last
 * check, which fails and holds the number. When the cells run out, all stacks are forgotten. */
struct stack_memo {
    uint64_t generation; /* The loader's, for which the stacks hold. */
    uint16_t *vacancy;   /* The slot for the stack that was not found last. */
    uint32_t used_cells; /* After the first, which stays empty. */
    uint16_t slots[1 << MEMO_SLOT_BITS];
    union memo_cell {
        struct {
            uintptr_t pc, sp;
        } caller;
        struct word_check check;
    } cells[MEMO_CELLS];
};

static ALWAYS_INLINE uint16_t *memo_slot(struct stack_memo *memo, uint64_t *hash, uintptr_t word)
{
    *hash = (*hash + word) * 0x9e3779b97f4a7c15;
    return &memo->slots[*hash >> (64 - MEMO_SLOT_BITS)];
}

/* The number of the caller's stack, or 0. */
static ALWAYS_INLINE uint32_t memo_find(struct stack_memo *memo, struct unwinder *unwinder,
                                        const struct caller *caller)
{
    if (UNLIKELY(!memo))
        return 0;
    uint64_t hash = caller->sp << 20;
    uint16_t *slot = memo->vacancy = memo_slot(memo, &hash, caller->pc);
    if (UNLIKELY(memo->generation != LOAD(loader_generation.number)))
        return 0;
    unwinder->innermost_fp = caller->fp;
    for (int guesses = MEMO_GUESSES; guesses; guesses--) {
        const union memo_cell *cell = &memo->cells[*slot];
        uintptr_t found = 0;
        if (LIKELY(cell->caller.pc == caller->pc && cell->caller.sp == caller->sp)) {
            const struct word_check *failing = check_first_failing(&cell[1].check);
            if (LIKELY(failing->address == &check_zero))
                return (uint32_t)failing->value;
            found = *failing->address;
        } else if (!*slot) {
            memo->vacancy = slot;
            break;
        }
        slot = memo_slot(memo, &hash, found);
    }
    return 0;
}

/* Stores a number other than 0, after memo_find has failed and the unwinder has walked. */
void memo_add(struct stack_memo *memo, const struct unwinder *unwinder, const struct caller *caller,
              uint32_t number);

void memo_clear(struct stack_memo *memo);
