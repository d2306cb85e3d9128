/* A plan: how to lead the allocator inside one module through the tracker. The analyzer makes plans
 * and proves them safe; the runtime only checks that the code is the same, and carries them out.
 * docs/allocators.md describes the method. Addresses are those in the module's file.
 *
 * A plan travels in one datagram from `run`, in the agent's memory from `attach`, or in a file of
 * plans, one after the other, from `heaptally plan`. */
#pragma once

#include "shared/format/format.h"

#include <stddef.h>

/* The last letter is the version. Plans are not kept across releases. */
#define PATCH_PLAN_MAGIC "htplan\n1"

enum {
    PATCH_JUMP_BYTES = 5,
    PATCH_CODE_BYTES = 64,
    PATCH_MOST_FIXUPS = 4,
    PATCH_MOST_PATCHES = 256,
    PATCH_MOST_MAPPERS = 16,
};

struct patch {
    uint64_t checksum; /* See patch_checksum. */
    uint64_t function;
    uint32_t function_bytes;
    uint8_t jump_offset; /* Where in the function the jump goes. */
    uint8_t shape;       /* enum entry_shape, of shared/heap/entry_points.h */
    /* Callers may count on registers that the calling convention lets a function change. */
    uint8_t keeps_registers;
    uint8_t fixup_count;
    char signature[8];
    /* The instructions that the jump overwrites, and a jump back. They are assembled for address 0,
     * so the 32-bit distance at each offset in `fixups` has to be corrected. */
    uint8_t code[PATCH_CODE_BYTES];
    uint8_t fixups[PATCH_MOST_FIXUPS];
    uint32_t calls_no_allocator; /* Neither another entry point nor malloc. */
};

enum patch_plan_flag {
    PATCH_PLAN_REPLACES_MALLOC = 1 << 0,
    PATCH_PLAN_HAS_PRIVATE_BLOCKS = 1 << 1, /* The allocator frees blocks that no patch saw. */
};

struct patch_range {
    uint64_t start, end;
};

/* Only the first `count` patches are sent or stored. */
struct patch_plan {
    char magic[8];
    uint64_t module_key;   /* patch_hash of the module's program headers. */
    uint64_t heap_visitor; /* ENTRY_HEAP_VISITOR, or 0. */
    uint16_t outcome;      /* enum format_patch_outcome, if the runtime has no objection. */
    uint16_t flags;
    uint32_t count;
    /* The allocator's functions that call mmap, which they also do when it sets itself up. */
    struct patch_range mappers[PATCH_MOST_MAPPERS];
    struct patch patches[PATCH_MOST_PATCHES];
};

/* What the runtime has made of a patch: the bytes to change in the process. */
struct patch_jump {
    uint64_t address;
    uint8_t before[PATCH_JUMP_BYTES], after[PATCH_JUMP_BYTES];
};

static inline size_t patch_plan_bytes(uint32_t count)
{
    return offsetof(struct patch_plan, patches) + count * sizeof(struct patch);
}

/* FNV-1a. It guards against accidents only: a plan is code, and is trusted like the program. */
static inline uint64_t patch_hash(uint64_t hash, const void *bytes, size_t count)
{
    hash ^= 0xcbf29ce484222325;
    for (const uint8_t *byte = bytes; count--; byte++)
        hash = (hash ^ *byte) * 0x100000001b3;
    return hash;
}

/* Covers the rest of the patch, and all the code of its function. */
static inline uint64_t patch_checksum(const struct patch *patch, const void *function)
{
    uint64_t hash = patch_hash(0, &patch->function, sizeof *patch - sizeof patch->checksum);
    return patch_hash(hash, function, patch->function_bytes);
}
