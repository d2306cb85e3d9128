/* This folder describes what lies in a tracked process's private memory, for the runtime and for
 * commands that read it from outside. It may use shared/format and shared/base.
 *
 * This header describes the table of live blocks. It is in the process's private memory, not in the
 * file, but another process may read it from there, starting at format_process.block_table_address.
 *
 * The *dense* part is a trie over addresses. Each word is empty, or an entry for the one block that
 * starts in its span, or points to finer words. A word is split when a second block arrives, and
 * stays split, so every change is one compare-and-swap. Blocks that are close in memory are close
 * in the table, and threads with their own arenas share no cache line of it.
 *
 * The *sparse* part is a hash table of binary trees. It holds what does not fit an entry: sampled
 * blocks and very large ones. In sample mode it is the whole table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of a live block. */
struct block {
    uint64_t bytes;
    uint64_t draw;    /* 0 unless chance chose the block. See block_drawn_bytes and block_life. */
    uint32_t account; /* 0: none. */
    uint32_t thread;  /* Only if there is no account. */
};

enum { BLOCK_LIFE_SHIFT = 48 };

/* For a sample, the size by which it was drawn, plus one. 0 if the block stands for itself. */
static inline uint64_t block_drawn_bytes(const struct block *block)
{
    return block->draw % (1ULL << BLOCK_LIFE_SHIFT);
}

/* The ID of the format_life that the block was given, or 0. */
static inline uint32_t block_life(const struct block *block)
{
    return (uint32_t)(block->draw >> BLOCK_LIFE_SHIFT);
}

/* The last two fields of a block. */
struct block_owner {
    uint32_t account, thread;
};

enum {
    BLOCK_TABLE_LAYOUT = 2, /* The first differs only in that no block has a life. */
    BLOCK_REGION_BITS = 26,
    BLOCK_REGION_BYTES = 1 << BLOCK_REGION_BITS,
    BLOCK_REGION_BUCKETS = 1024,
    BLOCK_SPARSE_BUCKET_BITS = 14,
    BLOCK_TOP_SPAN_BITS = 9,
    BLOCK_REGION_WORDS = 1 << (BLOCK_REGION_BITS - BLOCK_TOP_SPAN_BITS),
    BLOCK_QUARTER_SPAN_BITS = 7,
    BLOCK_USUAL_SPAN_BITS = 5,
    /* An entry, from its lowest bit: the low bits of the offset, the kind, an ID, the size. */
    BLOCK_ENTRY_KIND_SHIFT = BLOCK_TOP_SPAN_BITS,
    BLOCK_ENTRY_ID_SHIFT = BLOCK_ENTRY_KIND_SHIFT + 2,
    BLOCK_ENTRY_BYTES_SHIFT = 40,
    BLOCK_ENTRY_MAX_BYTES = (1 << 23) - 1,
    BLOCK_ENTRY_OFFSET_MASK = (1 << BLOCK_TOP_SPAN_BITS) - 1,
    BLOCK_ENTRY_KIND_MASK = 3 << BLOCK_ENTRY_KIND_SHIFT,
    /* An empty word that may not be filled just now: see runtime/tracker/shrink.h. */
    BLOCK_SEALED_WORD = 1,
};

enum block_entry_kind { BLOCK_OF_THREAD = 1, BLOCK_OF_ACCOUNT, BLOCK_IS_SPARSE };

/* A block's *offset* is last_address minus its address. Counting down means that a region which a
 * fork has wiped contains no block, so the fast path needs no other check for a fork. */
struct block_region {
    uintptr_t last_address;
    struct block_region *next;  /* In its bucket. */
    struct block_region *older; /* Among all regions. */
    uint64_t words[] __attribute__((aligned(64)));
};

#define BLOCK_REGION_RECORD_BYTES                                                                  \
    (sizeof(struct block_region) + BLOCK_REGION_WORDS * sizeof(uint64_t))

/* A node is never unlinked. Any block whose hash leads through it may reuse it. */
struct sparse_block {
    uintptr_t address; /* 0: free. UINTPTR_MAX: being filled. */
    struct sparse_block *children[2];
    struct block block;
};

struct block_table {
    uint64_t layout; /* BLOCK_TABLE_LAYOUT */
    struct block_region *regions[BLOCK_REGION_BUCKETS];
    struct sparse_block *sparse[1 << BLOCK_SPARSE_BUCKET_BITS];
    uintptr_t address_space; /* See shared/heap/address_space.h. */
};

/* Spans are given as the number of address bits. A top-level word is usually split 16 ways. Where
 * equal blocks would leave most of those words empty, it is *quartered* first. */
static inline unsigned block_span_after_split(unsigned span_bits)
{
    return span_bits > BLOCK_USUAL_SPAN_BITS ? BLOCK_USUAL_SPAN_BITS : span_bits > 3 ? 3 : 0;
}

/* A split word has its top bit set, and holds the address of the finer words divided by 8. */
static inline bool block_word_is_split(uint64_t word)
{
    return (int64_t)word < 0;
}

static inline uint64_t block_split_word(const uint64_t *finer)
{
    return 1ULL << 63 | (uintptr_t)finer / sizeof *finer;
}

static inline uint64_t *block_words_of_split(uint64_t word)
{
    return (uint64_t *)(word * sizeof word);
}

/* For a word that is not split. A quartered one looks like an entry of no kind, which the fast
 * paths of count mode refuse without a test of its own. */
static inline bool block_word_is_quartered(uint64_t word)
{
    return word && word % (1 << BLOCK_ENTRY_ID_SHIFT) == 0;
}

static inline uint64_t block_quartered_word(const uint64_t *finer)
{
    return (uintptr_t)finer / (4 * sizeof *finer) << BLOCK_ENTRY_ID_SHIFT;
}

static inline uint64_t *block_words_of_quartered(uint64_t word)
{
    return (uint64_t *)((word >> BLOCK_ENTRY_ID_SHIFT) * 4 * sizeof word);
}

/* Among the finer words that replace one word, that of an offset. */
static inline uint64_t *block_finer_word(uint64_t *finer, unsigned span_bits, unsigned finer_bits,
                                         uint64_t offset)
{
    uint64_t index_bits = offset & ((1U << span_bits) - (1U << finer_bits));
    uint64_t bytes = finer_bits >= 3 ? index_bits >> (finer_bits - 3) : index_bits * sizeof *finer;
    return (uint64_t *)((uintptr_t)finer + bytes);
}

/* The finer words of a split or quartered word, and their span. NULL for any other word. */
static inline uint64_t *block_words_below(uint64_t word, unsigned span_bits, unsigned *finer_bits)
{
    bool is_split = block_word_is_split(word);
    *finer_bits = is_split ? block_span_after_split(span_bits) : BLOCK_QUARTER_SPAN_BITS;
    if (is_split)
        return block_words_of_split(word);
    return block_word_is_quartered(word) ? block_words_of_quartered(word) : NULL;
}

static inline uint64_t block_entry_owner(enum block_entry_kind kind, uint32_t id)
{
    return (uint64_t)kind << BLOCK_ENTRY_KIND_SHIFT | (uint64_t)id << BLOCK_ENTRY_ID_SHIFT;
}

static inline uint64_t block_entry(uint64_t offset, uint64_t owner, uint64_t bytes)
{
    return (offset & BLOCK_ENTRY_OFFSET_MASK) | owner | bytes << BLOCK_ENTRY_BYTES_SHIFT;
}

static inline enum block_entry_kind block_entry_kind(uint64_t entry)
{
    return (enum block_entry_kind)(entry >> BLOCK_ENTRY_KIND_SHIFT & 3);
}

/* For a word with no finer words: whether it describes a block all by itself. */
static inline bool block_word_is_dense_entry(uint64_t word)
{
    return block_entry_kind(word) == BLOCK_OF_THREAD || block_entry_kind(word) == BLOCK_OF_ACCOUNT;
}

static inline uint32_t block_entry_id(uint64_t entry)
{
    return (uint32_t)((entry % (1ULL << BLOCK_ENTRY_BYTES_SHIFT)) >> BLOCK_ENTRY_ID_SHIFT);
}

/* For an entry that is not BLOCK_IS_SPARSE. */
static inline struct block block_from_entry(uint64_t entry)
{
    uint32_t id = block_entry_id(entry);
    bool has_account = block_entry_kind(entry) == BLOCK_OF_ACCOUNT;
    return (struct block){.bytes = entry >> BLOCK_ENTRY_BYTES_SHIFT,
                          .account = has_account ? id : 0,
                          .thread = has_account ? 0 : id};
}

struct block_visitor {
    /* Copies from the process that owns the table, each word whole. NULL: it is this one. */
    bool (*read)(void *context, uintptr_t address, uint64_t *words, size_t count);
    /* Returns false to stop. */
    bool (*visit)(void *context, uintptr_t address, const struct block *block);
    void *context;
};

/* Visits each live block once, in no order, without stopping any thread: a block that comes or goes
 * meanwhile may be missed. False if a read failed, the layout is another, or the visitor stopped.
 */
bool block_table_visit(uintptr_t table_address, const struct block_visitor *visitor);
