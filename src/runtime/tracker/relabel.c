#include "runtime/tracker/relabel.h"

#include "runtime/tracker/blocks.h"

enum { SPARSE_NODE_WORDS = sizeof(struct sparse_block) / sizeof(uint64_t) };

struct walk {
    struct tracker *tracker;
    const struct relabeler *relabeler;
    int64_t words_left;
};

static void relabel_entry(struct walk *walk, uint64_t *slot, uint64_t entry)
{
    struct block block = block_from_entry(entry);
    struct block_owner owner = {block.account, block.thread};
    if (!walk->relabeler->choose(walk->tracker, &owner))
        return;
    uint64_t bits =
        blocks_owner_of(&(struct block){.account = owner.account, .thread = owner.thread});
    if (REPLACE(*slot, entry, block_entry(entry, bits, block.bytes)))
        walk->relabeler->note_changed(walk->tracker, block, owner);
}

static void walk_word(struct walk *walk, uint64_t *slot, unsigned span_bits)
{
    uint64_t word = LOAD_ACQUIRE(*slot);
    walk->words_left--;
    if (!word)
        return;
    unsigned finer_bits;
    uint64_t *finer = block_words_below(word, span_bits, &finer_bits);
    if (finer) {
        for (size_t i = 0; i < (size_t)1 << (span_bits - finer_bits); i++)
            walk_word(walk, &finer[i], finer_bits);
    } else if (block_word_is_dense_entry(word)) {
        relabel_entry(walk, slot, word);
    }
}

static void relabel_node(struct walk *walk, struct sparse_block *node)
{
    struct block block;
    if (sparse_pin(walk->tracker, node, &block)) {
        struct block_owner owner = {block.account, block.thread};
        if (walk->relabeler->choose(walk->tracker, &owner) &&
            sparse_change_owner(node, &block, owner))
            walk->relabeler->note_changed(walk->tracker, block, owner);
    }
    sparse_unpin(walk->tracker);
}

static void walk_tree(struct walk *walk, struct sparse_block *node)
{
    for (walk->words_left--; node; node = LOAD_ACQUIRE(node->children[1])) {
        walk->words_left -= SPARSE_NODE_WORDS;
        relabel_node(walk, node);
        walk_tree(walk, LOAD_ACQUIRE(node->children[0]));
    }
}

/* A round takes the sparse part first, and then each region of the dense part. */
void relabel_some(struct tracker *tracker, const struct relabeler *relabeler,
                  struct relabel_cursor *cursor, int64_t words)
{
    for (struct walk walk = {tracker, relabeler, words}; walk.words_left > 0;) {
        struct block_region *region = cursor->region;
        if (region)
            walk_word(&walk, &region->words[cursor->index], BLOCK_TOP_SPAN_BITS);
        else
            walk_tree(&walk, LOAD_ACQUIRE(tracker->blocks->sparse[cursor->index]));
        if (++cursor->index == (region ? BLOCK_REGION_WORDS : 1 << BLOCK_SPARSE_BUCKET_BITS))
            *cursor = (struct relabel_cursor){
                .region = region ? region->older : LOAD_ACQUIRE(tracker->newest_region)};
    }
}
