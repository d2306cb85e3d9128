#include "../unit.h"

#include "analyzer/symbols/resolve/symbolizer.h"
#include "analyzer/util/string_pool.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static void *return_address(void)
{
    void *volatile address = __builtin_return_address(0);
    return address;
}

static void read_own_build_id(struct profile_module *module)
{
    int descriptor = open("/proc/self/exe", O_RDONLY);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    const void *id;
    ssize_t bytes = dwelf_elf_gnu_build_id(elf, &id);
    assert_in_range(bytes, 1, FORMAT_BUILD_ID_BYTES);
    memcpy(module->build_id, id, (size_t)bytes);
    module->build_id_bytes = (uint32_t)bytes;
    elf_end(elf);
    close(descriptor);
}

/* A profile with one frame in this program, which it believes to be at `path`. */
static struct profile *profile_of(const char *path, void *address)
{
    struct dl_find_object object;
    assert_int_equal(_dl_find_object(address, &object), 0);
    struct profile *profile = profile_create();
    profile->module_count = profile->frame_count = 2;
    profile->modules = calloc(2, sizeof *profile->modules);
    profile->frames = calloc(2, sizeof *profile->frames);
    profile->modules[1].path = string_pool_add(profile->strings, path);
    read_own_build_id(&profile->modules[1]);
    profile->frames[1] = (struct profile_frame){
        .address = (uintptr_t)address - object.dlfo_link_map->l_addr, .module = 1};
    return profile;
}

static void assert_named(struct symbolizer *symbolizer, const char *path, void *address,
                         const char *function)
{
    struct profile *profile = profile_of(path, address);
    struct error error;
    assert_int_equal(symbolizer_name_frames(symbolizer, profile, 0, &error), 0);
    const char *found = profile->locations[profile->frames[1].first_location].function;
    assert_ptr_equal(found, function ? string_pool_add(profile->strings, function) : NULL);
    assert_int_equal(profile->warning_count, function ? 0 : 1);
    profile_free(profile);
}

static void count_calls(void *context, const char *module_path, size_t done, size_t count)
{
    assert_int_equal(done, module_path ? 0 : count);
    ++*(int *)context;
}

static void answers_are_remembered_and_absence_is_not(void **state)
{
    (void)state;
    int calls = 0;
    struct symbolizer_options options = {.progress = count_calls, .progress_context = &calls};
    struct symbolizer *symbolizer;
    struct error error;
    assert_int_equal(symbolizer_create(&options, &symbolizer, &error), 0);
    char path[] = "/tmp/heaptally-test-XXXXXX";
    close(mkstemp(path));
    unlink(path);
    void *first = return_address(), *second = return_address();

    assert_named(symbolizer, path, first, NULL);
    assert_int_equal(symlink("/proc/self/exe", path), 0);
    assert_named(symbolizer, path, first, __func__);
    unlink(path);
    assert_named(symbolizer, path, first, __func__);
    assert_named(symbolizer, path, second, NULL);
    assert_int_equal(calls, 8);
    symbolizer_free(symbolizer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(answers_are_remembered_and_absence_is_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
