/* The program's types, as far as they tell which member a pointer is in and what it points to. */
#pragma once

#include "analyzer/holders/names/debug_info.h"

enum type_kind { TYPE_OTHER, TYPE_POINTER, TYPE_ARRAY, TYPE_RECORD };

struct type_member {
    const char *name; /* NULL for a base class, and for an anonymous member. */
    uint64_t offset;
    struct type *type;
};

struct type {
    enum type_kind kind;
    uint64_t bytes; /* 0: unknown, as for an array without bounds. */
    /* The name of this record if it is the program's own, or else of the first such one inside. */
    const char *own_name;
    bool is_library;   /* A container or a wrapper, whose members mean nothing to its user. */
    bool is_reference; /* By the rules of its language, it owns nothing. */
    ARRAY(struct type_member) members; /* Those of a union or of Rust's enum overlap. */
    /* Of an array, or of a container that keeps its elements behind a pointer to bytes. */
    struct type *element;
    Dwarf_Die die;
};

/* What a type has in one word. */
struct type_slot {
    const char *path; /* "cache_ . index", through the program's own types only; or NULL. */
    bool is_pointer;
    bool is_number; /* It is, or is part of, a number wider than a byte. */
    bool is_limit;  /* It marks the end of a container's buffer, where another block may start. */
    const struct type *pointee; /* May be NULL. */
    bool is_among_elements;     /* It points to some place in an array of those. */
};

/* Set `debug`, and zero the rest. */
struct types {
    struct debug_info *debug;
    ARRAY(struct type *) all;
    struct map type_of_die;
    ARRAY(struct type_slot) slots;
    struct map slot_of_place;
};

/* These give NULL if the type is not known. The first takes a variable, a member or the like. */
struct type *types_of(struct types *types, Dwarf_Die *entry);
struct type *types_named(struct types *types, const char *interned_name);

struct type_slot types_slot_at(struct types *types, const struct type *type, uint64_t offset);

bool types_is_library_name(const char *name, bool is_rust);

void types_free(struct types *types);
