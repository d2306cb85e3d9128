#include "../unit.h"

#include "shared/base/options.h"
#include "shared/base/units.h"

#include <string.h>

static void sizes_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const struct {
        const char *typed;
        uint64_t bytes;
    } cases[] = {
        {"0", 0},          {"4096", 4096},         {"512k", 524288},    {"512KiB", 524288},
        {"512kB", 512000}, {"1.5 GB", 1500000000}, {" 2Mi\r", 2097152}, {"16gb", 16000000000},
        {".5k", 512},      {"12 B", 12},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t bytes = 1;
        assert_true(units_parse_size(cases[i].typed, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void doubtful_sizes_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {"",  "1,5GB", "1.000", "-1",    "k",    "1 2",
                                        ".", "1.k",   "0x10",  "9000p", "5 kg", "1e3"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t bytes;
        assert_false(units_parse_size(cases[i], &bytes));
    }
}

static void durations_and_limits_have_their_units(void **state)
{
    (void)state;
    uint64_t value;
    assert_true(units_parse_duration("500ms", &value) && value == 500000000);
    assert_true(units_parse_duration("1.5m", &value) && value == 90000000000);
    assert_false(units_parse_duration("1 week", &value));
    assert_true(units_parse_limit("12.5%", 800, &value) && value == 100);
    assert_true(units_parse_limit("Unlimited", 800, &value) && value == UINT64_MAX);
    assert_false(units_parse_limit("101%", 800, &value));
}

static void a_bad_variable_is_named_and_changes_nothing(void **state)
{
    (void)state;
    static const char *const cases[] = {"HEAPTALLY_INTERVAL=1,5GB", "HEAPTALLY_MOD=exact",
                                        "HEAPTALLY_MODE=fast", "HEAPTALLY_MAX_FRAMES=0"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        heaptally_options options = {0};
        char buffer[256];
        struct text problem = TEXT_IN(buffer);
        assert_false(options_apply_variable(&options, cases[i], &problem));
        assert_non_null(strstr(buffer, cases[i]));
        assert_memory_equal(&options, &(heaptally_options){0}, sizeof options);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_read_as_people_type_them),
        cmocka_unit_test(doubtful_sizes_are_refused),
        cmocka_unit_test(durations_and_limits_have_their_units),
        cmocka_unit_test(a_bad_variable_is_named_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
