/* Looks for copies of an allocator's functions that a compiler has inlined into other code. Such
 * calls pass no entry point, and so no patch. `reach` is that of the entry points. */
#pragma once

#include "analyzer/patch/flow.h"

/* With link-time optimization, the fast paths of jemalloc and mimalloc can be inlined. Each copy
 * calls a slow path, and this appends the functions that do. */
void inlining_find_fast_paths(struct code *code, struct symbol_table *functions,
                              const struct reach *reach, address_list *allocating,
                              address_list *freeing);

/* For a program's own malloc: whether other code updates all the variables that an entry point
 * does. Code that only sets them up, or only reads them, does not count. */
bool inlining_repeats_updates(struct code *code, const address_list *entries,
                              const struct reach *reach);

/* For a Rust allocator, which keeps its state in a static: whether other code changes one that an
 * entry point changes, or takes its address. */
bool inlining_shares_statics(struct code *code, struct symbol_table *variables,
                             const address_list *entries, const struct reach *reach);
