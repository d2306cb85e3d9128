/* This folder gives a captured graph the names that a programmer knows: of the variables that are
 * its roots, of the types of its blocks, and of the members that its edges start from. It may use
 * analyzer/holders/capture, analyzer/symbols and analyzer/report/common.
 *
 * Running out of memory is only noted, in `names`, and the naming goes on without harm. */
#pragma once

#include "analyzer/holders/capture/capture.h"
#include "analyzer/holders/names/types.h"

/* What an edge's label stands for: a root, or a member of a block's type. */
struct label {
    const char *name;       /* "main's s (Server) . audit_", or for a member just "audit_". */
    const char *short_name; /* For lists: "s.audit_". */
    enum holder_kind kind;
    /* Where there is no debug information, a label is an offset within a symbol or a frame. */
    const char *base;
    uint64_t offset;
};

/* How a block's words are to be read. */
struct block_layout {
    const char *type_name;   /* The program's own type that is in the block, or NULL. */
    const struct type *type; /* May be NULL, even with a name. */
    uint32_t offset;         /* Where the first element starts. */
    bool is_array;
};

struct naming {
    struct capture *capture;
    struct names names;
    struct debug_info debug;
    struct types types;

    ARRAY(struct label) labels; /* From 1. */
    struct map label_of_name;
    uint32_t *layout_ids;               /* By block. */
    ARRAY(struct block_layout) layouts; /* Layout 0 tells nothing. */
    struct map layout_of_key;
    ARRAY(uint32_t) newly_typed;      /* Blocks whose edges have no labels yet. */
    ARRAY(uint32_t) edges_to_numbers; /* From pointers to numbers or characters. */
};

/* Adds the roots and the top to the capture's graph, and turns the edges' labels into IDs of
 * `labels`. Strings go into the pool. Call naming_free either way. */
bool naming_run(struct naming *naming, struct capture *capture, struct finder *finder,
                struct string_pool *strings);
void naming_free(struct naming *naming);
