/* The holders of an analysis's profiles as one tree, with what each retains. Rows of several
 * profiles are matched by their names and sites. Under a filter, only the blocks of matching stacks
 * count. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/util/array.h"

struct holder_amount {
    int64_t bytes, blocks;
};

/* See struct profile_holder. */
struct holder_row {
    uint32_t parent, first_child, next_sibling; /* Children are linked largest first. 0: none. */
    enum holder_kind kind;
    uint32_t flags;
    const char *name, *path; /* Either may be NULL. */
    uint32_t site;           /* Of most of its own blocks; for a lost structure, of its root. */
    int64_t structure_count;
    /* In a diff these are changes, and `before` is what the old profile had. */
    struct holder_amount own, retained, before;
};

enum { HOLDER_TREE_HELD = 1, HOLDER_TREE_LOST = 2 };

struct holder_tree {
    ARRAY(struct holder_row) rows; /* All others descend from the two that are named above. */
    bool has_holders;              /* A scan at exit gives only what is lost. */
};

/* Whether every profile has the scan of a running process, and whether it has any kind of scan that
 * knows lost structures. */
bool holder_tree_has_holders(const struct analysis *analysis);
bool holder_tree_has_lost(const struct analysis *analysis);

/* False if there is no memory. The caller frees the rows' items either way. */
bool holder_tree_build(const struct analysis *analysis, struct holder_tree *tree);
