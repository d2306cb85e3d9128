#include "../unit.h"

#include "analyzer/symbols/dwarf/source_path.h"
#include "analyzer/symbols/names/demangle.h"

#include <stdio.h>
#include <string.h>

static int create_names(void **state)
{
    static struct names names;
    *state = &names;
    return !(names.strings = string_pool_create());
}

static int free_names(void **state)
{
    string_pool_free(((struct names *)*state)->strings);
    return 0;
}

static void symbols_become_the_names_that_were_written(void **state)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"load.cold", "load"},
        {"load.constprop.0.isra.0", "load"},
        {"load.part.3.cold", "load"},
        {"load.lto_priv.0", "load"},
        {"load.llvm.1234567", "load"},
        {"nested.12", "nested"},
        {"fopen@@GLIBC_2.2.5", "fopen"},
        {"runtime.mallocgc", "runtime.mallocgc"},
        {"main.partition", "main.partition"},
        {"_ZN5store4loadEi", "store::load(int)"},
        {"_ZL4loadi.constprop.0.cold", "load(int)"},
        {"_Z4loadi.resume", "load(int)"},
        {"_Zebra", "_Zebra"},
        {"_ZN4shop4load17h0123456789abcdefE", "shop::load"},
        {"_ZN4shop4load17h0123456789abcdefE.llvm.99", "shop::load"},
        {"_ZN40_$LT$T$u20$as$u20$core..clone..Clone$GT$5clone17h0123456789abcdefE",
         "<T as core::clone::Clone>::clone"},
        {"_RNvCs1234_4shop4load", "shop::load"},
        {"_RNvCs1234_4shop4load.llvm.7", "shop::load"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(demangle(*state, cases[i][0]), cases[i][1]);
}

static void long_symbols_are_demangled_within_bounds(void **state)
{
    char symbol[4000] = "_Z3000";
    memset(symbol + strlen(symbol), 'v', 3001);
    assert_int_equal(strlen(demangle(*state, symbol)), 3000 + strlen("()"));

    /* Each parameter is a pair of the one before it. */
    int length = sprintf(symbol, "_Z1f1pIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        length += sprintf(symbol + length, "S_IS%c_S%c_E", *digit, *digit);
    const char *name = demangle(*state, symbol);
    assert_memory_equal(name, "f(p<int, int>, p<p<int, int>", 28);
    assert_in_range(strlen(name), 60000, 70000);
}

static void source_paths_are_whole_and_plain(void **state)
{
    static const char *const cases[][3] = {
        {"/no/build", "../src/./a.c", "/no/src/a.c"},
        {"/no/build", "/no/x//y/../../a.c", "/no/a.c"},
        {"/no", "../a.c", "/a.c"},
        {"./malloc", "./malloc/malloc.c", "malloc/malloc.c"},
        {"./io", "../../sysdeps/read.c", "../sysdeps/read.c"},
        {NULL, "../../a.c", "../../a.c"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(source_path(*state, cases[i][0], cases[i][1]), cases[i][2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_the_names_that_were_written),
        cmocka_unit_test(long_symbols_are_demangled_within_bounds),
        cmocka_unit_test(source_paths_are_whole_and_plain),
    };
    return cmocka_run_group_tests(tests, create_names, free_names);
}
