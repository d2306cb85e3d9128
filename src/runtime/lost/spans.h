/* A growing array of address ranges, in a mapping of its own. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
    uintptr_t start, end;
    /* The rest is for blocks, and runtime/lost/graph.c's own. */
    uint32_t account, thread;
    uint32_t enclosing, next_reached;
};

struct spans {
    struct span *items;
    size_t count, mapped_bytes;
    bool has_failed; /* There was no memory for some span. */
};

/* After this, so many can be added without the items moving. */
bool spans_reserve(struct spans *spans, size_t added);
bool spans_add(struct spans *spans, struct span span);
void spans_sort(struct spans *spans);
/* Of sorted spans, the number that start at or below the address. */
size_t spans_count_up_to(const struct spans *spans, uintptr_t address);
void spans_free(struct spans *spans);
