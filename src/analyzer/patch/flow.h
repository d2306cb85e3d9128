/* Questions about where calls and values go in a module's code. */
#pragma once

#include "analyzer/patch/code.h"

/* All that some functions can come to by calls and jumps whose targets are known. */
struct reach {
    address_list functions; /* Sorted, with the first ones. The caller frees the items. */
    bool calls_malloc;      /* In another module. */
};

struct reach flow_reach(struct code *code, const address_list *functions);
/* The same, but no further than the functions that this one calls itself. */
struct reach flow_callees(struct code *code, uint64_t function);

bool flow_calls_mmap(const struct code *code, uint64_t function);

/* A compiler that sees all that a function does may let its callers count on registers which the
 * function happens to leave alone. It cannot if the function comes to a call through a pointer or
 * into another module, and that is what this looks for. */
bool flow_may_change_all_registers(struct code *code, uint64_t function);

/* If all that the function does is to pass arguments on to another of the module, returns that one,
 * and changes the signature to its order of arguments. Otherwise returns 0. */
uint64_t flow_forwarding_target(const struct code *code, uint64_t function, char signature[8]);

/* Whether the function uses an argument. If it does not, an optimizer may have dropped an earlier
 * one, and moved the others up. */
bool flow_uses_argument(const struct code *code, uint64_t function, size_t index);
