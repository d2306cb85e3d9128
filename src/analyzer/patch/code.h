/* The machine code of an x86-64 module, as its file has it, divided into functions. */
#pragma once

#include "analyzer/patch/instruction.h"
#include "analyzer/symbols/names/symbol_table.h"

typedef ARRAY(uint64_t) address_list;

/* Sorts the list, and drops what it has twice. */
void address_list_sort(address_list *list);
/* How many addresses of a sorted list are below this one. */
size_t address_list_rank(const address_list *list, uint64_t address);
/* Whether a sorted list has an address from `first` to `last`. */
bool address_list_has(const address_list *list, uint64_t first, uint64_t last);

/* A word that the loader fills with the address of a function. */
struct code_slot {
    uint64_t address;
    uint64_t function;  /* 0 if it is in another module. */
    const char *import; /* Its name, if it is in another module. */
};

struct code {
    Elf *elf;
    const uint8_t *file;
    size_t file_bytes;
    const Elf64_Phdr *segments;
    size_t segment_count;
    address_list starts; /* Of all functions that have a symbol or unwind data. Sorted. */
    ARRAY(struct code_slot) slots;
    bool lacks_memory; /* Some list is incomplete, so nothing can be proved. */
};

/* False if the file is no x86-64 program or library. The file has to stay open. */
bool code_open(struct code *code, const struct elf_file *file);
/* Finds the functions and the slots, which the calls below need. */
void code_index(struct code *code, const struct symbol_table *symbols);
void code_close(struct code *code);

/* Appends an address, or notes in `code` that there is no memory. */
void code_append(struct code *code, address_list *list, uint64_t address);

/* The file's bytes for an address, or NULL if it does not hold `count` of them. */
const uint8_t *code_bytes_at(const struct code *code, uint64_t address, size_t count);
/* The flags (PF_X, PF_W) of the segment that has the address, or 0. */
uint32_t code_flags_at(const struct code *code, uint64_t address);
/* Whether the address is in data that stays writable. */
bool code_is_variable(const struct code *code, uint64_t address);

/* The start of the function that has the address, or 0. */
uint64_t code_function_at(const struct code *code, uint64_t address);
/* Where the next function after the address starts, or else where its segment ends. */
uint64_t code_function_end(const struct code *code, uint64_t address);

const struct code_slot *code_slot_at(const struct code *code, uint64_t address);

/* Goes through the instructions from an address to the end of its function:
 *
 *     for (struct sweep sweep = sweep_from(code, start); sweep_next(&sweep);) */
struct sweep {
    const struct code *code;
    uint64_t next, end; /* It has failed to decode something if these differ afterwards. */
    struct instruction at;
};

struct sweep sweep_from(const struct code *code, uint64_t address);
bool sweep_next(struct sweep *sweep);

/* Appends the functions that may refer to an address of the sorted list by a 32-bit distance. This
 * is much quicker than decoding all code, and misses none. An address also counts if it is up to
 * `slack_bytes` past the one that a distance seems to give. */
void code_find_referrers(struct code *code, const address_list *targets, size_t slack_bytes,
                         address_list *functions);
