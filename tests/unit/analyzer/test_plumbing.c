#include "../unit.h"

#include "analyzer/analysis/build/import.h"
#include "analyzer/analysis/patterns/patterns.h"
#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/util/string_pool.h"

#include <stdlib.h>

static void library_functions_are_plumbing(void **state)
{
    (void)state;
    static const char *const names[] = {
        "operator new[](unsigned long, std::nothrow_t const&)",
        "std::__new_allocator<int>::allocate(unsigned long, void const*)",
        "void std::vector<shop::Item>::_M_realloc_insert<shop::Item const&>(shop::Item const&)",
        "shop::Item* std::__1::construct_at[abi:v15]<shop::Item>(shop::Item*)",
        "decltype (new shop::Item({parm#1})) std::construct_at<shop::Item>(shop::Item*)",
        "shop::Flag<(3)>(2)> const& std::get<3ul>(std::tuple<int>&)",
        "shop::Text std::operator+<char>(shop::Text&&, char const*)",
        "shop::Out& std::operator<< <char>(shop::Out&, char const*)",
        "std::function<void (int)>::operator()(int) const",
        "std::call_once<F>(std::once_flag&, F&&)::{lambda()#1}::operator()() const",
        "heaptally::allocator<int>::allocate(unsigned long)",
        "heaptally_table_malloc",
        "alloc::raw_vec::RawVec<T,A>::grow_one",
        "alloc::slice::<impl [T]>::to_vec",
        "hashbrown::raw::RawTable<T,A>::reserve_rehash",
        "<alloc::vec::Vec<T,A> as core::clone::Clone>::clone",
        "<alloc::vec::Vec<shop::Item>>::push",
        "<&mut W as core::fmt::Write>::write_str",
        "<T as alloc::string::ToString>::to_string",
        "<shop::Item as alloc::slice::hack::ConvertVec>::to_vec",
        "<[u8]>::to_vec",
        "<fn() -> u8 as core::ops::function::FnOnce<()>>::call_once",
        "<shop::Counting as core::alloc::global::GlobalAlloc>::alloc",
        "<alloc::vec::Vec<shop::Item> as core::iter::traits::collect::Extend<shop::Item>>::extend",
        "<alloc::string::String as core::convert::From<&str>>::from",
        "<alloc::string::String as core::convert::Into<shop::Name>>::into",
        "<alloc::boxed::Box<dyn core::error::Error> as core::convert::From<shop::Failure>>::from",
        "_ZNSt3__14nextB9nqe220102IPKcTnNS_9enable_ifIXsr5__hasIT_EE5valueEiE4typeELi0EEES4_S4_",
        "_ZZNKSt3__16vectorIiE4findITniEEvvENKUlvE_clEv",
        "__rust_alloc",
        "__rustc::__rdl_alloc",
        "shop::_::__rust_realloc",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!plumbing_function(names[i], NULL))
            fail_msg("%s", names[i]);
}

static void the_users_functions_are_not(void **state)
{
    (void)state;
    static const char *const names[] = {
        "main",
        "xmalloc",
        "malloc_trim_all",
        "mi_cmd_execute",
        "std::vector<int> shop::load<int>(std::string const&)",
        "std::enable_if<(2)>(1), std::string>::type load<2>()",
        "std::ostream& operator<< <int>(std::ostream&, Box<int> const&)",
        "shop::Item::operator std::string() const",
        "shop::Item::operator new(unsigned long)",
        "load(std::string)::{lambda(std::string)#1}::operator()(std::string) const",
        "(anonymous namespace)::load(std::string)",
        "core::Engine::start()",
        "alloc::Arena::grow(unsigned long)",
        "stdx::load()",
        "heaptally_demo::main",
        "<shop::Item as core::clone::Clone>::clone",
        "<&shop::Item as core::fmt::Display>::fmt",
        "<alloc::vec::Vec<T> as shop::Load>::load",
        "<T as shop::Load>::load",
        "<alloc::string::String as core::convert::From<shop::Item>>::from",
        "<u64 as core::ops::arith::Mul<&shop::Price>>::mul",
        "_ZN5Store4loadITnNSt3__19enable_ifIXsr5__hasIT_EE5valueEiE4typeELi0EEEvv",
        "<shop::Cart<alloc::string::String>>::add",
        "shop::main::{{closure}}",
        "</script><img src=x>",
        "<module>",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (plumbing_function(names[i], NULL))
            fail_msg("%s", names[i]);
    assert_false(plumbing_function(
        "<alloc::vec::Vec<shop::Item> as core::convert::From<shop::Cart>>::from", "src/main.rs"));
    assert_false(plumbing_function("core::start", "/src/core.cpp"));
}

static void modules_and_files_are_told_apart(void **state)
{
    (void)state;
    assert_true(plumbing_module("/usr/lib/x86_64-linux-gnu/libc.so.6"));
    assert_true(plumbing_module("/lib64/ld-linux-x86-64.so.2"));
    assert_true(plumbing_module("/opt/libtcmalloc_minimal.so.4"));
    assert_false(plumbing_module("/usr/lib/libcurl.so.4"));
    assert_false(plumbing_module("/usr/bin/ld"));
    assert_false(plumbing_module("/opt/libc.so.d/app"));
    assert_true(plumbing_file("/usr/lib/llvm-14/include/c++/v1/vector"));
    assert_true(plumbing_file("/rustc/5980761/library/alloc/src/vec/mod.rs"));
    assert_true(plumbing_file("/src/heaptally/bindings/rust/src/allocator.rs"));
    assert_false(plumbing_file("/src/heaptally/bindings/rust/examples/tenants.rs"));
    assert_false(plumbing_file("/home/ann/rustc/main.rs"));
}

static bool matches(const char *pattern, enum pattern_subject subject, const char *name)
{
    struct patterns patterns = {0};
    struct error error;
    assert_int_equal(patterns_add(&patterns, pattern, &error), 0);
    bool is_used = false;
    bool result = patterns_match(&patterns, subject, name, &is_used);
    assert_int_equal(is_used, result);
    patterns_free(&patterns);
    return result;
}

static void patterns_cover_whole_names(void **state)
{
    (void)state;
    const char *function = "int* shop::make<int>(char const*)";
    assert_true(matches(function, PATTERN_FUNCTION, function));
    assert_true(matches("shop::*", PATTERN_FUNCTION, function));
    assert_true(matches("shop::make<int>", PATTERN_FUNCTION, function));
    assert_true(matches("shop::make", PATTERN_FUNCTION, function));
    assert_false(matches("make", PATTERN_FUNCTION, function));
    assert_false(matches("module:*", PATTERN_FUNCTION, function));
    assert_true(matches("Map::operator[]", PATTERN_FUNCTION, "Map::operator[](int)"));
    assert_true(matches("file::open", PATTERN_FUNCTION, "file::open()"));
    assert_true(matches("module:libz.so*", PATTERN_MODULE, "/usr/lib/libz.so.1"));
    assert_false(matches("module:z.so*", PATTERN_MODULE, "/usr/lib/libz.so.1"));
    assert_true(matches("File: vendor/*", PATTERN_FILE, "/src/vendor/json/json.c"));
}

static void home_directories_are_stripped_wherever_a_path_starts(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/home/ann/src/a.c", "~/src/a.c"},
        {"/root/a.c", "~/a.c"},
        {"/data/users/bo/a.c", "~/a.c"},
        {"/data/users/bob/a.c", "/data/users/bob/a.c"},
        {"/srv/home/ann/a.c", "/srv/home/ann/a.c"},
        {"-I/home/ann/include", "-I~/include"},
        {"--path=/opt:/home/ann", "--path=/opt:~"},
        {"/home/ann/app was rebuilt; see /home/bo/x", "~/app was rebuilt; see ~/x"},
    };
    setenv("HOME", "/data/users/bo", 1);
    struct string_pool *pool = string_pool_create();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(import_shown(pool, cases[i][0], true), cases[i][1]);
    string_pool_free(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(library_functions_are_plumbing),
        cmocka_unit_test(the_users_functions_are_not),
        cmocka_unit_test(modules_and_files_are_told_apart),
        cmocka_unit_test(patterns_cover_whole_names),
        cmocka_unit_test(home_directories_are_stripped_wherever_a_path_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
