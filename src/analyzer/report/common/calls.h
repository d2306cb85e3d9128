/* Stacks by function alone, without lines or addresses: what a flame graph is made of. */
#pragma once

#include "analyzer/analysis/model/analysis.h"
#include "analyzer/util/array.h"

/* The first IDs are not functions of the program. They stand in for frames that are missing. */
enum {
    FUNCTION_ALL,       /* The root of a tree. */
    FUNCTION_OTHER,     /* Whatever was too small to keep. */
    FUNCTION_NO_STACK,  /* The blocks that got no stack. */
    FUNCTION_NO_FRAMES, /* Every frame was skipped. */
    FUNCTION_TRUNCATED, /* The callers beyond --max-frames. */
    FUNCTION_BROKEN,    /* The callers that could not be unwound. */
    FUNCTION_FIRST_NAMED,
};

struct function {
    const char *name;  /* In full, or "libfoo.so+0x1a2b". */
    uint32_t location; /* Its first location, or 0 for a stand-in. */
    bool shares_name;  /* Another function has the same name. */
};

struct functions {
    ARRAY(struct function) all;
    uint32_t *of_location;
    struct string_pool *strings;
};

enum function_identity {
    FUNCTIONS_BY_NAME, /* For formats in which a frame is nothing but a name. */
    /* Static functions of one name stay apart, and so do closures that the compiler did not number.
     * Nothing records where such a closure starts, so each of its lines counts as a function. */
    FUNCTIONS_BY_DEFINITION,
};

bool function_is_unnumbered_closure(const char *name);

/* False if there is no memory. Either way, functions_free() must follow. */
bool functions_collect(struct functions *functions, const struct analysis *analysis,
                       enum function_identity identity);
void functions_free(struct functions *functions);

/* The stand-in for the callers of a stack that ends at this root, or FUNCTION_ALL if it has none.
 */
uint32_t function_of_root(enum format_root root);

/* As analysis_stack_figures(), but stack 0 stands for the blocks that got no stack. */
void calls_stack_figures(const struct analysis *analysis, uint32_t stack, enum side side,
                         struct figures *figures);

struct call_node {
    uint32_t parent;
    uint32_t function;
};

/* Call 0 is the root, and a parent's ID is lower than its children's. */
struct call_tree {
    ARRAY(struct call_node) calls;
    uint32_t *of_stack; /* Where each stack ends. Stack 0 ends in FUNCTION_NO_STACK. */
};

enum call_plumbing {
    CALLS_WITH_PLUMBING,
    CALLS_WITHOUT_PLUMBING, /* Every stack ends in its site. */
};

/* Callers come first. False if there is no memory. Either way, call_tree_free() must follow. */
bool call_tree_build(struct call_tree *tree, const struct analysis *analysis,
                     const struct functions *functions, enum call_plumbing plumbing);
void call_tree_free(struct call_tree *tree);
