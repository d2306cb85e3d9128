/* Finds the unwind instructions for an address in a module's .eh_frame. */
#pragma once

#include "runtime/unwind/cursor.h"

/* Nothing outside of [start, end) is read, whatever the data says. */
struct eh_frame {
    uintptr_t header; /* .eh_frame_hdr; 0 if the module has none. */
    uintptr_t start, end;
};

/* One function's entry (FDE), with what it inherits from its common entry (CIE). */
struct eh_function {
    uintptr_t start, code_bytes;
    struct cursor common_instructions, instructions;
    uint64_t code_alignment, data_alignment;
    uint64_t return_register;
    uint8_t pointer_encoding;
    bool is_signal_trampoline;
};

bool eh_frame_find(const struct eh_frame *eh_frame, uintptr_t address,
                   struct eh_function *function);
