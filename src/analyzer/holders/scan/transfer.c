#include "analyzer/holders/scan/transfer.h"

#include "analyzer/util/array.h"
#include "analyzer/util/string_pool.h"

#include <stdlib.h>
#include <string.h>

bool transfer_is_possible(const struct profile *scanned, const struct profile *later)
{
    return scanned->process.pid == later->process.pid &&
           scanned->process.start_monotonic_ns == later->process.start_monotonic_ns &&
           scanned->node_count <= later->node_count;
}

static void *copy_of(const void *items, uint32_t count, size_t item_bytes)
{
    void *copy = array_allocate(count, item_bytes);
    return copy && count ? memcpy(copy, items, count * item_bytes) : copy;
}

static bool move_string(struct profile *later, const char **string)
{
    return !*string || (*string = string_pool_add(later->strings, *string));
}

/* A stack keeps its ID for the whole recording, but an account does not. */
static void renumber(const struct profile *scanned, const uint32_t *account_of_node,
                     uint32_t *account)
{
    *account = *account ? account_of_node[scanned->accounts[*account].node] : 0;
}

static bool copy_holders(const struct profile *scanned, struct profile *later,
                         const uint32_t *account_of_node)
{
    later->holders = copy_of(scanned->holders, scanned->holder_count, sizeof *later->holders);
    later->holdings = copy_of(scanned->holdings, scanned->holding_count, sizeof *later->holdings);
    later->process.why_not_copied = scanned->process.why_not_copied;
    bool has_memory =
        move_string(later, &later->process.why_not_copied) && later->holders && later->holdings;
    for (uint32_t id = 1; has_memory && id < scanned->holder_count; id++)
        has_memory = move_string(later, &later->holders[id].name) &&
                     move_string(later, &later->holders[id].path);
    if (!has_memory)
        return false;
    for (uint32_t id = 1; id < scanned->holding_count; id++)
        renumber(scanned, account_of_node, &later->holdings[id].account);
    later->holder_count = scanned->holder_count;
    later->holding_count = scanned->holding_count;
    later->process.pause_ns = scanned->process.pause_ns;
    later->process.scan_ns = scanned->process.scan_ns;
    later->process.unread_thread_count = scanned->process.unread_thread_count;
    return true;
}

static bool copy_lost(const struct profile *scanned, struct profile *later,
                      const uint32_t *account_of_node)
{
    struct profile_lost *lost = copy_of(scanned->lost, scanned->lost_count, sizeof *lost);
    if (!lost)
        return false;
    for (uint32_t id = 1; id < scanned->lost_count; id++) {
        renumber(scanned, account_of_node, &lost[id].account);
        renumber(scanned, account_of_node, &lost[id].root_account);
    }
    free(later->lost);
    later->lost = lost;
    later->lost_count = scanned->lost_count;
    later->process.flags |= FORMAT_LOST_SCANNED;
    return true;
}

bool transfer_scan(const struct profile *scanned, struct profile *later)
{
    uint32_t *account_of_node = array_allocate(later->node_count, sizeof *account_of_node);
    for (uint32_t id = 1; account_of_node && id < later->account_count; id++)
        if (later->accounts[id].kind == FORMAT_ACCOUNT_HEAP)
            account_of_node[later->accounts[id].node] = id;
    bool has_memory =
        account_of_node && copy_holders(scanned, later, account_of_node) &&
        (later->process.flags & FORMAT_FINDS_LOST || copy_lost(scanned, later, account_of_node));
    free(account_of_node);
    return has_memory;
}
