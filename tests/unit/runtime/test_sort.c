/* The runtime's sort, on seeded random records with few or many distinct keys. */
#include "../unit.h"

#include "shared/base/sort.h"

#include <stdbool.h>

enum { MOST_RECORDS = 300 };

struct record {
    uint64_t key, position, copy_of_key;
};

static void records_end_up_whole_and_in_order(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (size_t count = 0; count <= MOST_RECORDS; count++) {
        struct record records[MOST_RECORDS];
        bool was_seen[MOST_RECORDS] = {false};
        for (size_t i = 0; i < count; i++) {
            uint64_t key = random_below(&random, count % 2 ? UINT64_MAX : 1 + count % 7);
            records[i] = (struct record){key, i, key};
        }
        sort_by_first_word(records, count, sizeof *records);
        for (size_t i = 0; i < count; i++) {
            assert_true(i == 0 || records[i - 1].key <= records[i].key);
            assert_int_equal(records[i].key, records[i].copy_of_key);
            assert_false(was_seen[records[i].position]);
            was_seen[records[i].position] = true;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(records_end_up_whole_and_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
