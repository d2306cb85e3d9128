/* The layouts of several releases of glibc, from made-up memory. */
#include "shared/heap/glibc.h"

#include "../unit.h"

#include <string.h>

enum { PAGE = 4096, IS_MAPPED = 2 };

static void a_mapped_chunk_gives_the_size_of_its_mapping(void **unused)
{
    (void)unused;
    const uint64_t until_2_42[] = {0, 33 * PAGE | IS_MAPPED};
    const uint64_t since_2_43[] = {0, (33 * PAGE - 16) | IS_MAPPED};
    assert_int_equal(glibc_own_mapping_bytes(until_2_42, PAGE), 33 * PAGE);
    assert_int_equal(glibc_own_mapping_bytes(since_2_43, PAGE), 33 * PAGE);

    const uint64_t others[][2] = {
        {0, 0}, {0, 33 * PAGE}, {0, 33 * PAGE - 16}, {0, (PAGE - 32) | IS_MAPPED}, {8, PAGE | 2}};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_int_equal(glibc_own_mapping_bytes(others[i], PAGE), 0);
}

#define STACK_START 0x7f0000100000ULL
enum { STACK_BYTES = 64 << 10, DESCRIPTOR_WORDS = 288 };
#define DESCRIPTOR (STACK_START + STACK_BYTES - DESCRIPTOR_WORDS * sizeof(uint64_t))

static bool read_descriptor(void *descriptor, uintptr_t address, uint64_t *words, size_t count)
{
    size_t index = (address - DESCRIPTOR) / sizeof *words;
    assert_int_equal(address / PAGE, (address + count * sizeof *words - 1) / PAGE);
    if (index + count > DESCRIPTOR_WORDS)
        return false;
    memcpy(words, (const uint64_t *)descriptor + index, count * sizeof *words);
    return true;
}

static void a_link_and_a_thread_id_are_not_taken_for_the_stack(void **unused)
{
    (void)unused;
    uint64_t descriptor[DESCRIPTOR_WORDS] = {
        [89] = DESCRIPTOR - STACK_BYTES, [90] = 70000, [210] = STACK_START, [211] = STACK_BYTES};
    uintptr_t start, end;
    assert_true(glibc_find_stack(&(struct word_reader){read_descriptor, descriptor}, DESCRIPTOR,
                                 &start, &end));
    assert_int_equal(start, STACK_START);
    assert_int_equal(end, STACK_START + STACK_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapped_chunk_gives_the_size_of_its_mapping),
        cmocka_unit_test(a_link_and_a_thread_id_are_not_taken_for_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
