#include "../unit.h"

#include "analyzer/util/array.h"
#include "analyzer/util/map.h"
#include "analyzer/util/string_pool.h"

#include <stdlib.h>
#include <string.h>

static void the_map_agrees_with_a_table(void **state)
{
    (void)state;
    enum { SIDE = 64 };
    static uint64_t model[SIDE][SIDE];
    struct map map = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        uint64_t first = random_below(&seed, SIDE), second = random_below(&seed, SIDE);
        assert_int_equal(map_get(&map, first << 40, second), model[first][second]);
        uint64_t *slot = map_slot(&map, first << 40, second);
        assert_int_equal(*slot, model[first][second]);
        if (random_below(&seed, 3))
            *slot = model[first][second] = 1 + random_below(&seed, UINT64_MAX);
    }
    map_free(&map);
}

static void an_array_keeps_its_items_and_refuses_overflow(void **state)
{
    (void)state;
    ARRAY(int) numbers = {0};
    for (int i = 0; i < 1000; i++)
        assert_true(ARRAY_APPEND(&numbers, i));
    assert_int_equal(*ARRAY_PUSH(&numbers), 0);
    assert_null(ARRAY_EXTEND(&numbers, SIZE_MAX));
    assert_int_equal(numbers.count, 1001);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(numbers.items[i], i);
    free(numbers.items);
}

static void equal_strings_are_one_copy(void **state)
{
    (void)state;
    enum { COUNT = 1000, STEP = 50 };
    static char letters[COUNT * STEP];
    memset(letters, 'x', sizeof letters);
    const char *copies[COUNT];
    struct string_pool *pool = string_pool_create();
    for (size_t i = 0; i < COUNT; i++)
        copies[i] = string_pool_add_bytes(pool, letters, i * STEP);
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(strlen(copies[i]), i * STEP);
        assert_ptr_equal(string_pool_format(pool, "%s", copies[i]), copies[i]);
        assert_int_equal(string_pool_number(copies[i]), i + 1);
    }
    assert_int_equal(string_pool_count(pool), COUNT);
    string_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_agrees_with_a_table),
        cmocka_unit_test(an_array_keeps_its_items_and_refuses_overflow),
        cmocka_unit_test(equal_strings_are_one_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
