/* An array that grows. A zeroed one is empty; free(array.items) releases it.
 *
 *     ARRAY(struct row) rows = {0};
 *     struct row *row = ARRAY_PUSH(&rows);
 *
 * Growing moves the items. On failure the array stays as it was. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `total` items, without changing the count. False if there is no memory. */
#define ARRAY_RESERVE(array, total)                                                                \
    array_reserve(&(array)->items, &(array)->capacity, total, ARRAY_ITEM_BYTES(array))

/* Appends `added` zeroed items, at least one. Gives the first, or NULL if there is no memory. */
#define ARRAY_EXTEND(array, added)                                                                 \
    ((__typeof__((array)->items))array_extend(&(array)->items, &(array)->count,                    \
                                              &(array)->capacity, added, ARRAY_ITEM_BYTES(array)))

#define ARRAY_PUSH(array) ARRAY_EXTEND(array, 1)

/* Appends a value. False if there is no memory. */
#define ARRAY_APPEND(array, ...)                                                                   \
    (((array)->count < (array)->capacity || ARRAY_RESERVE(array, (array)->count + 1)) &&           \
     ((array)->items[(array)->count++] = (__VA_ARGS__), true))

/* Frees the items, and leaves an empty array. */
#define ARRAY_CLEAR(array) (free((array)->items), *(array) = (__typeof__(*(array))){0})

#define ARRAY_ITEM_BYTES(array) sizeof(__typeof__(*(array)->items))

/* calloc() for an array of fixed length. NULL means no memory, even if the count is 0. */
void *array_allocate(size_t count, size_t item_bytes);

/* For memory that is about to be filled: one call costs less than a fault for each page. */
void array_prefault(void *items, size_t bytes);

/* `items` is the address of the pointer to the items. */
bool array_reserve(void *items, size_t *capacity, size_t total, size_t item_bytes);
void *array_extend(void *items, size_t *count, size_t *capacity, size_t added, size_t item_bytes);
