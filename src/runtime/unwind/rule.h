/* Reduces a function's unwind instructions to one small rule for one address. Only the stack
 * pointer, the frame pointer and the return address are followed: compilers need no more at a call.
 */
#pragma once

#include "runtime/unwind/eh_frame.h"

/* How to get the CFA, which is the caller's stack pointer. */
enum rule_kind {
    RULE_FROM_SP,   /* sp + cfa_offset */
    RULE_FROM_FP,   /* fp + cfa_offset */
    RULE_REALIGNED, /* Stored at fp + cfa_offset; the caller's fp is stored at fp. */
    RULE_LEAF,      /* As RULE_FROM_SP, but the return address is still in the link register. */
    RULE_SIGNAL,    /* All registers are in a signal context. */
    RULE_OUTERMOST, /* There is no caller. */
    RULE_UNKNOWN,   /* No data, or data that needs other registers. */
};

/* With the first two kinds, saved registers lie below the CFA; with RULE_FROM_SP also above sp. */
struct rule {
    int32_t cfa_offset;
    int32_t pc_offset; /* Where the return address is, from the CFA. */
    int32_t fp_offset; /* The same for the caller's frame pointer; 0 if it is not saved. */
    uint8_t kind;
    /* The frame's size depends on its frame pointer, and may differ from one call to the next. */
    bool may_vary;
    bool loses_fp : 1;   /* The caller's frame pointer is somewhere that we do not follow. */
    bool changes_fp : 1; /* The caller's frame pointer is saved or lost, and so not the frame's own.
                          */
    bool is_guessed : 1; /* There is no data: see runtime/unwind/guess.h. */
};

/* Whether all that a step reads lies between the register that the rule starts from and the CFA. */
static inline bool rule_is_simple(const struct rule *rule)
{
    return rule->kind <= RULE_FROM_FP && !rule->loses_fp &&
           (int64_t)rule->cfa_offset + rule->pc_offset >= 0 &&
           (int64_t)rule->cfa_offset + rule->fp_offset >= 0;
}

/* Where a function starts, and where its first epilogue has restored the frame pointer, or 0. */
struct rule_epilogue {
    uintptr_t function, end;
};

/* `address` lies within the instruction: for a return address, pass one less. `epilogue` may be
 * NULL, and is filled in only for RULE_FROM_FP. */
struct rule rule_for(const struct eh_frame *eh_frame, uintptr_t address,
                     struct rule_epilogue *epilogue);

/* The guessed rule of a frame that keeps a frame pointer. */
extern __attribute__((visibility("hidden"))) const struct rule rule_of_frame_pointer;

/* That rule, or RULE_UNKNOWN if there is unwind data for the return address after all. */
struct rule rule_guess(const struct eh_frame *eh_frame, uintptr_t return_address);
