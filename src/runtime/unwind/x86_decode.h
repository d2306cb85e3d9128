/* Splits an x86-64 instruction into its parts. It knows the lengths of what compilers emit, but not
 * the vector instructions from AVX on. The runtime cannot link a disassembler. */
#pragma once

#include "shared/base/cursor.h"

enum { X86_TWO_BYTES = 0x0f00, X86_LONGEST_BYTES = 15 };

struct x86_instruction {
    uint16_t opcode;   /* With X86_TWO_BYTES after the escape byte. */
    uint8_t reg, rm;   /* Register numbers up to 15. `reg` may extend the opcode instead. */
    bool has_operands; /* There is a ModRM byte. Without one, `rm` is the opcode's own register. */
    bool rm_is_memory; /* Then `rm` is the base register, or X86_NO_REGISTER. */
    int64_t displacement, immediate;
};

enum { X86_RSP = 4, X86_RBP = 5, X86_NO_REGISTER = 16 };

/* Moves past one instruction. Returns false if it is unknown, invalid or cut off. */
bool x86_decode(struct cursor *code, struct x86_instruction *instruction);
