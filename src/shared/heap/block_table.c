#include "shared/heap/block_table.h"

#include <string.h>

enum { BATCH_WORDS = 256, MOST_FINER_WORDS = 16, MAX_TREE_DEPTH = 64, MAX_CHAIN = 4096 };

static bool read_words(const struct block_visitor *visitor, uintptr_t address, uint64_t *words,
                       size_t count)
{
    if (visitor->read)
        return visitor->read(visitor->context, address, words, count);
    for (size_t i = 0; i < count; i++)
        words[i] = __atomic_load_n((const uint64_t *)address + i, __ATOMIC_ACQUIRE);
    return true;
}

/* `top` is the highest address in the span of the top-level word. */
static bool visit_word(const struct block_visitor *visitor, uint64_t word, unsigned span_bits,
                       uintptr_t top)
{
    unsigned finer_bits;
    uint64_t *words = block_words_below(word, span_bits, &finer_bits);
    if (!words) {
        if (!block_word_is_dense_entry(word))
            return true;
        struct block block = block_from_entry(word);
        return visitor->visit(visitor->context, top - (word & BLOCK_ENTRY_OFFSET_MASK), &block);
    }
    if (finer_bits >= span_bits)
        return false;
    uint64_t finer[MOST_FINER_WORDS];
    size_t count = (size_t)1 << (span_bits - finer_bits);
    if (!read_words(visitor, (uintptr_t)words, finer, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!visit_word(visitor, finer[i], finer_bits, top))
            return false;
    }
    return true;
}

static bool visit_region(const struct block_visitor *visitor, uintptr_t region, uintptr_t top)
{
    uintptr_t address = region + offsetof(struct block_region, words);
    for (size_t left = BLOCK_REGION_WORDS; left; left -= BATCH_WORDS) {
        uint64_t words[BATCH_WORDS];
        if (!read_words(visitor, address, words, BATCH_WORDS))
            return false;
        for (size_t i = 0; i < BATCH_WORDS; i++, top -= 1 << BLOCK_TOP_SPAN_BITS) {
            if (words[i] && !visit_word(visitor, words[i], BLOCK_TOP_SPAN_BITS, top))
                return false;
        }
        address += sizeof words;
    }
    return true;
}

static bool visit_regions(const struct block_visitor *visitor, uintptr_t region)
{
    for (unsigned length = 0; region; length++) {
        uint64_t last_address_and_next[2];
        if (length == MAX_CHAIN || !read_words(visitor, region, last_address_and_next, 2) ||
            !visit_region(visitor, region, last_address_and_next[0]))
            return false;
        region = last_address_and_next[1];
    }
    return true;
}

static bool visit_subtree(const struct block_visitor *visitor, uintptr_t address, unsigned depth)
{
    if (!address)
        return true;
    struct sparse_block node;
    uint64_t words[sizeof node / sizeof(uint64_t)];
    uint64_t address_again;
    if (depth == MAX_TREE_DEPTH ||
        !read_words(visitor, address, words, sizeof words / sizeof *words) ||
        !read_words(visitor, address, &address_again, 1))
        return false;
    memcpy(&node, words, sizeof node);
    bool is_live = node.address && node.address != UINTPTR_MAX && node.address == address_again;
    return (!is_live || visitor->visit(visitor->context, node.address, &node.block)) &&
           visit_subtree(visitor, (uintptr_t)node.children[0], depth + 1) &&
           visit_subtree(visitor, (uintptr_t)node.children[1], depth + 1);
}

static bool visit_tree(const struct block_visitor *visitor, uintptr_t root)
{
    return visit_subtree(visitor, root, 0);
}

static bool visit_buckets(const struct block_visitor *visitor, uintptr_t address, size_t count,
                          bool (*visit_bucket)(const struct block_visitor *, uintptr_t))
{
    for (uint64_t buckets[BATCH_WORDS]; count; count -= BATCH_WORDS, address += sizeof buckets) {
        if (!read_words(visitor, address, buckets, BATCH_WORDS))
            return false;
        for (size_t i = 0; i < BATCH_WORDS; i++) {
            if (!visit_bucket(visitor, buckets[i]))
                return false;
        }
    }
    return true;
}

bool block_table_visit(uintptr_t table_address, const struct block_visitor *visitor)
{
    uint64_t layout;
    return read_words(visitor, table_address, &layout, 1) && layout &&
           layout <= BLOCK_TABLE_LAYOUT &&
           visit_buckets(visitor, table_address + offsetof(struct block_table, regions),
                         BLOCK_REGION_BUCKETS, visit_regions) &&
           visit_buckets(visitor, table_address + offsetof(struct block_table, sparse),
                         1 << BLOCK_SPARSE_BUCKET_BITS, visit_tree);
}
