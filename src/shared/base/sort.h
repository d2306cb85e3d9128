/* The runtime's sort. It works in place, whereas qsort calls malloc. */
#pragma once

#include <stddef.h>

/* Sorts records by their first field, a uint64_t, from the lowest to the highest. The size of a
 * record must be a multiple of 8. Records with equal keys end up in no particular order. */
void sort_by_first_word(void *records, size_t count, size_t record_bytes);
