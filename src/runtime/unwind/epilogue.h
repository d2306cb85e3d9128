/* Finds the rule for a frame that has no unwind data, from its machine code. musl is built without
 * such data, so a stack would otherwise end in strdup or fopen, and never reach their caller.
 *
 * The code is followed from the return address to the function's own return, adding up what it
 * does to the stack pointer. Only x86-64 is understood. */
#pragma once

#include "runtime/unwind/rule.h"

/* Reads only readable code in [start, end). A function that never returns is RULE_OUTERMOST. */
struct rule epilogue_rule(uintptr_t return_address, uintptr_t start, uintptr_t end);
