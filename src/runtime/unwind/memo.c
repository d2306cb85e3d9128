#include "runtime/unwind/memo.h"

#include <string.h>
#include <sys/param.h>

enum {
    MOST_ENTRIES = MEMO_SLOTS / 2,
    /* A link takes about as long to follow as a few checks, so it must save more cells than that.
     */
    LEAST_LINKED_CHECKS = 12,
};

void memo_clear(struct stack_memo *memo)
{
    if (memo->entry_count)
        memset(memo->slots, 0, sizeof memo->slots);
    memo->entry_count = memo->used_cells = memo->base_start = memo->base_end = 0;
    memo->missing.place = 0;
}

/* The checks after the one at which the search failed. NULL if the walk has not read that word. */
static const struct word_check *remaining_checks(const struct word_check *check,
                                                 const struct word_check *end, struct memo_key key)
{
    const struct word_check *failed = (const void *)(key.place % (1ULL << MEMO_ADDRESS_BITS));
    while (check != end && check->address != failed->address)
        check++;
    return check != end ? check + 1 : NULL;
}

/* How many of the last checks are also the last of the base. 0 if they are too few for a link. */
static size_t count_shared(const struct stack_memo *memo, const struct word_check *end,
                           size_t count)
{
    const struct word_check *base = &memo->cells[memo->base_end].check;
    size_t most = MIN(count, memo->base_end - memo->base_start);
    size_t shared = MAX(LEAST_LINKED_CHECKS, count - count / 3);
    if (shared > most || memcmp(end - shared, base - shared, shared * sizeof *end) != 0)
        return 0;
    const struct word_check *check = end - shared, *limit = end - most;
    for (base -= shared; check != limit && check[-1].value == base[-1].value &&
                         check[-1].address == base[-1].address;
         base--)
        check--;
    return (size_t)(end - check);
}

static void add_entry(struct stack_memo *memo, struct memo_key key, const struct word_check *checks,
                      size_t count, uint32_t number)
{
    uint32_t entry = memo->used_cells + 1;
    size_t shared = count_shared(memo, checks + count, count);
    uint64_t link = 0;
    if (shared) {
        link = memo->base_end - shared;
        count -= shared;
    } else if (count >= LEAST_LINKED_CHECKS) {
        memo->base_start = entry + 1;
        memo->base_end = entry + 1 + (uint32_t)count;
    }
    union memo_cell *cell = &memo->cells[entry];
    cell[0].key = key;
    memcpy(cell + 1, checks, count * sizeof *checks);
    cell[count + 1].check = (struct word_check){&check_zero, link << 32 | number};
    memo->used_cells += (uint32_t)count + 2;
    memo->entry_count++;

    size_t slot = memo_first_slot(key);
    while (memo->slots[slot])
        slot = (slot + 1) % MEMO_SLOTS;
    memo->slots[slot] = (uint16_t)entry;
}

void memo_add(struct stack_memo *memo, const struct unwinder *unwinder, const struct caller *caller,
              uint32_t number)
{
    /* What lies beyond the limit of frames does not tell one stack from another. */
    uint32_t cut = unwinder->count - MIN(unwinder->count, unwinder->max_frames);
    const struct word_check *checks = unwinder->frames[unwinder->count].checks;
    const struct word_check *end = unwinder->frames[cut].checks;
    if (!unwinder->is_checkable || unwinder->has_unconfirmed_code || end - checks > MEMO_CELLS / 2)
        return;
    if (memo->generation != unwinder->generation || memo->entry_count == MOST_ENTRIES ||
        memo->used_cells + (end - checks) + 2 >= MEMO_CELLS) {
        memo_clear(memo);
        memo->generation = unwinder->generation;
    }
    struct memo_key key =
        memo->entry_count ? memo->missing : (struct memo_key){caller->sp, caller->pc};
    if (key.place != caller->sp)
        checks = key.place ? remaining_checks(checks, end, key) : NULL;
    if (checks)
        add_entry(memo, key, checks, (size_t)(end - checks), number);
    memo->missing.place = 0;
}
