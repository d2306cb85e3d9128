#include "../unit.h"

#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/report/common/escape.h"
#include "analyzer/report/common/names.h"
#include "analyzer/report/common/quantity.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

static void assert_shortened(const char *function, size_t columns, const char *expected)
{
    char buffer[NAME_BYTES];
    struct text text = TEXT_IN(buffer);
    name_add_function(&text, function, columns);
    assert_string_equal(buffer, expected);
}

static void names_lose_their_noise(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"load", "load"},
        {"shop::load[abi:cxx11](" STRING " const&) const", "shop::load"},
        {"std::vector<int, std::allocator<int> > shop::load<" STRING " >(int)",
         "shop::load<std::string>"},
        {"Cache<std::vector<int, std::allocator<int> > >::add(int)",
         "Cache<std::vector<int>>::add"},
        {"(anonymous namespace)::Parser::parse()", "Parser::parse"},
        {"Cart::add(int) const::{lambda(" STRING ")#2}::operator()(" STRING ") const",
         "Cart::add::{lambda#2}"},
        {"Map::operator()(int)", "Map::operator()"},
        {"bool operator< <int>(Box<int>, Box<int>)", "operator< <int>"},
        {"Box::operator unsigned int() const", "Box::operator unsigned int"},
        {"non-virtual thunk to Cart::add(int)", "Cart::add"},
        {"<shop::Item as core::clone::Clone>::clone", "shop::Item::clone"},
        {"shop::load::{{closure}}::h0123456789abcdef", "shop::load::{closure}"},
        {"LazyCompile:*parse /srv/app.js:12", "LazyCompile:*parse /srv/app.js:12"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_shortened(cases[i][0], 100, cases[i][1]);
}

static void long_names_keep_what_matters_most(void **state)
{
    (void)state;
    const char *name = "void shop::store::Index<Pair<Key<int>, Value<long> > >::insert<int>(int)";
    assert_shortened(name, 60, "shop::store::Index<Pair<Key<int>, Value<long>>>::insert<int>");
    assert_shortened(name, 45, "shop::store::Index<Pair<…>>::insert<int>");
    assert_shortened(name, 35, "shop::store::Index<…>::insert<…>");
    assert_shortened(name, 24, "…::Index<…>::insert<…>");
    assert_shortened(name, 20, "…::insert<…>");
    assert_shortened("abcdefghijklmnopqrstuvwxyz", 9, "abcd…wxyz");
}

static void assert_printed_name_matches(const char *function, size_t columns)
{
    char shown[NAME_BYTES];
    struct text text = TEXT_IN(shown);
    struct patterns patterns = {0};
    struct error error;
    bool is_used;
    name_add_function(&text, function, columns);
    if (patterns_add(&patterns, shown, &error) < 0)
        fail_msg("%s", error.message);
    if (!patterns_match(&patterns, PATTERN_FUNCTION, function, &is_used))
        fail_msg("%s does not match %s", shown, function);
    assert_false(patterns_match(&patterns, PATTERN_FUNCTION, "other::function(int)", &is_used));
    patterns_free(&patterns);
}

static void a_name_is_a_pattern_at_any_width(void **state)
{
    (void)state;
    static const char *const names[] = {
        "void shop::Index<Pair<Key<int*>, Value<A<B<long> > > > >::insert<int>(int)",
        "Cart::add(int) const::{lambda(" STRING ")#2}::operator()(" STRING ") const",
        "Matrix<double [3]>::operator[](int)",
        "Matrix::operator*=(Matrix const&)",
        "<[shop::Item; 4] as shop::Load>::load::{{closure}}",
        "LazyCompile:*parse /srv/app.js:12",
        "with\033c\\escape",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        for (size_t columns = 12; columns < 80; columns++)
            if (columns > 40 || !strchr(names[i], '\033'))
                assert_printed_name_matches(names[i], columns);
}

static void random_string(char *string, size_t capacity, uint64_t *seed)
{
    static const char *const pieces[] = {"<",
                                         ">",
                                         "(",
                                         ")",
                                         "{",
                                         "}",
                                         "[",
                                         "]",
                                         "::",
                                         " ",
                                         " as ",
                                         "operator",
                                         "->",
                                         "#",
                                         "a",
                                         " const",
                                         ", std::allocator<",
                                         "\033",
                                         "\n",
                                         "\xff",
                                         "\xc3",
                                         "é",
                                         "語",
                                         "\xe2\x80\xae",
                                         "\"",
                                         "\\",
                                         "</",
                                         "\xed\xa0\x80",
                                         "\xc2\x9b",
                                         "/",
                                         " >"};
    struct text text = text_in(string, capacity);
    for (uint64_t count = random_below(seed, 30); count > 0; count--)
        text_add(&text, pieces[random_below(seed, sizeof pieces / sizeof *pieces)]);
}

static void any_name_fits_and_is_harmless(void **state)
{
    (void)state;
    void (*const adders[])(struct text *, const char *, size_t) = {name_add_function, name_add_path,
                                                                   name_add_fitted};
    for (uint64_t round = 0, seed = 1; round < 20000; round++) {
        char name[600], shown[NAME_BYTES];
        random_string(name, sizeof name, &seed);
        size_t columns = random_below(&seed, 60);
        struct text text = TEXT_IN(shown);
        adders[round % 3](&text, name, columns);
        assert_in_range(escape_columns(shown), 0, columns);
        assert_null(strpbrk(shown, "\033\n\xff"));
        assert_null(strstr(shown, "\xe2\x80\xae"));
        assert_null(strstr(shown, "\xc2\x9b"));
        json_t *valid_utf8 = json_string(shown);
        assert_non_null(valid_utf8);
        json_decref(valid_utf8);
    }
}

static void json_strings_survive_a_real_parser(void **state)
{
    (void)state;
    for (uint64_t round = 0, seed = 2; round < 5000; round++) {
        char name[600], written[4096] = "";
        random_string(name, sizeof name, &seed);
        FILE *stream = fmemopen(written, sizeof written, "w");
        escape_write_json(stream, name);
        fclose(stream);
        assert_null(strstr(written, "</"));
        json_t *parsed = json_loads(written, JSON_DECODE_ANY, NULL);
        char *expected = escape_to_utf8(name);
        assert_non_null(parsed);
        assert_string_equal(json_string_value(parsed), expected);
        free(expected);
        json_decref(parsed);
    }
}

#define assert_quantity(call, expected)                                                            \
    do {                                                                                           \
        struct quantity shown = call;                                                              \
        assert_string_equal(shown.text, expected);                                                 \
    } while (0)

static void quantities_round_into_the_right_unit(void **state)
{
    (void)state;
    assert_quantity(quantity_bytes(1023), "1023 B");
    assert_quantity(quantity_bytes(1024), "1.00 KiB");
    assert_quantity(quantity_bytes(10239), "10.0 KiB");
    assert_quantity(quantity_bytes((1 << 20) - 1), "1.00 MiB");
    assert_quantity(quantity_bytes(-(120LL << 30)), "-120 GiB");
    assert_quantity(quantity_bytes(INT64_MIN), "-8.00 EiB");
    assert_quantity(quantity_count(-123456), "-123,456");
    assert_quantity(quantity_count(1000), "1,000");
    assert_quantity(quantity_percent(1, 1), "100%");
    assert_quantity(quantity_percent(1, 8), "12.5%");
    assert_quantity(quantity_percent(1, 5000), "<0.1%");
    assert_quantity(quantity_duration(1234000000), "1.2 s");
    assert_quantity(quantity_duration(59990000000), "1 min 0 s");
    assert_quantity(quantity_of_change(MEASURE_LIVE_BLOCKS, FORMAT_ONE_BLOCK * 3 / 2), "+2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_noise),
        cmocka_unit_test(long_names_keep_what_matters_most),
        cmocka_unit_test(a_name_is_a_pattern_at_any_width),
        cmocka_unit_test(any_name_fits_and_is_harmless),
        cmocka_unit_test(json_strings_survive_a_real_parser),
        cmocka_unit_test(quantities_round_into_the_right_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
