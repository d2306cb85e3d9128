/* The list of the runtime's own mappings. Another process reads it to tell them from the host's. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MEMORY_LIST_CAPACITY = 254 };

/* One page. It is never unmapped: after memory_release, it is empty and can be reused. */
struct memory_list {
    struct memory_list *next;
    struct memory_list *next_of_all;
    size_t claimed; /* May exceed the capacity. 0: the list belongs to no set. */
    struct memory_entry {
        uintptr_t start; /* Published last. */
        size_t bytes : 63;
        size_t is_wiped : 1; /* By fork. */
    } mappings[MEMORY_LIST_CAPACITY];
};
