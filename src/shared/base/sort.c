/* A quicksort with pseudo-random pivots. */
#include "shared/base/sort.h"

#include <stdint.h>

typedef uint64_t __attribute__((may_alias)) record_word;

struct sorting {
    size_t record_words;
    uint64_t random;
};

static void swap(record_word *one, record_word *other, size_t words)
{
    for (size_t i = 0; i < words; i++) {
        uint64_t held = one[i];
        one[i] = other[i];
        other[i] = held;
    }
}

/* Hoare's partition. Returns the number of records in the lower part. Neither part is empty,
 * because the last record is never the pivot. */
static size_t partition(struct sorting *sorting, record_word *records, size_t count)
{
    size_t words = sorting->record_words;
    sorting->random = sorting->random * 6364136223846793005 + 1;
    uint64_t pivot = records[(size_t)((__uint128_t)sorting->random * (count - 1) >> 64) * words];
    for (size_t low = 0, high = count - 1;; low++, high--) {
        while (records[low * words] < pivot)
            low++;
        while (records[high * words] > pivot)
            high--;
        if (low >= high)
            return high + 1;
        swap(&records[low * words], &records[high * words], words);
    }
}

/* Only the smaller part is sorted by recursion, which keeps the depth logarithmic. */
static void sort(struct sorting *sorting, record_word *records, size_t count)
{
    while (count > 1) {
        size_t lower_count = partition(sorting, records, count);
        record_word *upper = records + lower_count * sorting->record_words;
        if (lower_count < count - lower_count) {
            sort(sorting, records, lower_count);
            records = upper;
            count -= lower_count;
        } else {
            sort(sorting, upper, count - lower_count);
            count = lower_count;
        }
    }
}

void sort_by_first_word(void *records, size_t count, size_t record_bytes)
{
    sort(&(struct sorting){record_bytes / sizeof(uint64_t), 1}, records, count);
}
