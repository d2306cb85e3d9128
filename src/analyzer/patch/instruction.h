/* One x86-64 instruction, reduced to what planning a patch needs. Zydis does the decoding. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_PADDING,
    INSTRUCTION_LANDING, /* endbr64, which has to stay where indirect calls arrive. */
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH, /* A conditional jump. */
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP,
    INSTRUCTION_SPECIAL, /* Control flow that cannot be moved, such as `loop` or `xbegin`. */
};

/* How an instruction uses its `target`. */
enum target_use {
    TARGET_NONE,
    TARGET_GOES,
    TARGET_READS,
    TARGET_WRITES,
    TARGET_UPDATES,
    TARGET_TAKES_ADDRESS
};

enum { REGISTER_COUNT = 16, REGISTER_NONE = -1, REGISTER_RAX = 0, REGISTER_RSP = 4 };

struct instruction {
    uint64_t address, end;
    const uint8_t *bytes;
    enum instruction_kind kind;
    /* An address relative to the instruction. For a jump or call through memory, that of the word.
     */
    uint64_t target;
    enum target_use use;
    uint8_t displacement_offset, modrm_offset;
    uint8_t condition;      /* Of a branch: the low four bits of its opcode. */
    uint64_t table;         /* The absolute address that an operand is indexed from, or 0. */
    uint16_t reads, writes; /* General registers, each as the bit 1 << its number. */
    bool writes_memory;     /* Other than by a push. */
    int copied_register;    /* The source of a `mov` between whole registers, or REGISTER_NONE. */
    bool is_thread_local_call; /* The call of a TLS descriptor, which changes no register. */
};

/* False if the bytes hold no valid instruction. */
bool instruction_decode(const uint8_t *bytes, size_t count, uint64_t address,
                        struct instruction *instruction);

static inline bool instruction_falls_through(const struct instruction *instruction)
{
    return instruction->kind != INSTRUCTION_JUMP && instruction->kind != INSTRUCTION_RETURN &&
           instruction->kind != INSTRUCTION_TRAP;
}

/* The register that holds a function's argument, counted from 0. */
int register_of_argument(size_t index);
