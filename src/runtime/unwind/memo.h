/* Recognizes whole stacks that a thread has had before, and gives a number that was stored with
 * each. It keeps each stack's checks, so a stack that is found is certainly the same.
 *
 * The stacks form a trie, from the innermost frame outward. The caller's registers lead to the
 * entry of the first stack that began so. If one of its checks fails, that check and the word that
 * was found instead lead to the entry of the first stack that turned off there, which holds only
 * the checks that remain. So no word is compared twice.
 *
 * Stacks also share their outer frames. An entry therefore ends with a link to the matching part of
 * an earlier entry, the *base*, or else becomes the base itself. */
#pragma once

#include "runtime/loader/generation.h"
#include "runtime/unwind/unwind.h"

enum { MEMO_SLOT_BITS = 14, MEMO_SLOTS = 1 << MEMO_SLOT_BITS, MEMO_CELLS = 63 << 10 };

/* For a first entry, the stack pointer and the return address. For a later one, the address of the
 * failed check and the word that was found. If that check was reached by a link, the position of
 * the entry, which is never 0, goes above that address. */
struct memo_key {
    uintptr_t place, word;
};

/* Starts zeroed. An entry takes one cell for its key, one for each check, and one for a last check.
 * That one fails, and its value holds the number, and above it the link or 0. When the cells or the
 * slots run out, all stacks are forgotten. */
struct stack_memo {
    union memo_cell {
        struct memo_key key;
        struct word_check check;
    } cells[MEMO_CELLS];
    uint64_t generation;     /* The loader's, for which the stacks hold. */
    struct memo_key missing; /* Where the latest search failed. */
    uint32_t entry_count;
    uint32_t used_cells;           /* After the first, which stays empty. */
    uint32_t base_start, base_end; /* The cells of the base's checks. */
    uint16_t slots[MEMO_SLOTS];    /* A hash table of entries. */
};

enum { MEMO_ADDRESS_BITS = 48 };

static ALWAYS_INLINE size_t memo_first_slot(struct memo_key key)
{
    return ((key.place * 8 + key.word) * 0x9e3779b97f4a7c15) >> (64 - MEMO_SLOT_BITS);
}

/* The entry's first cell, or NULL. */
static ALWAYS_INLINE const union memo_cell *memo_entry(const struct stack_memo *memo,
                                                       struct memo_key key)
{
    for (size_t slot = memo_first_slot(key);; slot = (slot + 1) % MEMO_SLOTS) {
        const union memo_cell *entry = &memo->cells[memo->slots[slot]];
        if (LIKELY(entry->key.word == key.word && entry->key.place == key.place))
            return entry;
        if (entry == memo->cells)
            return NULL;
    }
}

/* The number of the caller's stack, or 0. */
static ALWAYS_INLINE uint32_t memo_find(struct stack_memo *memo, struct unwinder *unwinder,
                                        const struct caller *caller)
{
    if (UNLIKELY(!memo || memo->generation != LOAD(loader_generation.number)))
        return 0;
    unwinder->innermost_fp = caller->fp;
    struct memo_key key = {caller->sp, caller->pc};
    for (const union memo_cell *entry; LIKELY(entry = memo_entry(memo, key));) {
        const struct word_check *failing = check_first_failing(&entry[1].check);
        key.place = (uintptr_t)failing;
        if (failing->address == &check_zero) {
            uint64_t end = failing->value;
            if (end >> 32)
                failing = check_first_failing(&memo->cells[end >> 32].check);
            if (LIKELY(failing->address == &check_zero))
                return (uint32_t)end;
            key.place = (uintptr_t)failing | (uintptr_t)(entry - memo->cells) << MEMO_ADDRESS_BITS;
        }
        key.word = *failing->address;
    }
    memo->missing = key;
    return 0;
}

/* Stores a number other than 0, after memo_find has failed and the unwinder has walked. */
void memo_add(struct stack_memo *memo, const struct unwinder *unwinder, const struct caller *caller,
              uint32_t number);

void memo_clear(struct stack_memo *memo);
