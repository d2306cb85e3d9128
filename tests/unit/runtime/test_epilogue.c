/* glibc has unwind data, so its code shows whether rules that come from code alone are right. */
#include "../unit.h"
#include "runtime/loader/objects.h"
#include "runtime/unwind/epilogue.h"
#include "runtime/unwind/x86_decode.h"

enum { CALL = 0xe8 };

struct tally {
    unsigned calls, right, wrong;
};

static void compare_at(const struct eh_frame *libc, uintptr_t return_address, struct tally *tally)
{
    struct rule truth = rule_for(libc, return_address - 1, NULL);
    struct rule found = epilogue_rule(return_address, libc->start, libc->end);
    if (truth.kind > RULE_FROM_FP)
        return;
    tally->calls++;
    if (found.kind > RULE_FROM_FP)
        return;
    /* A frame with a frame pointer may be described from either register. */
    bool is_right = truth.fp_offset == found.fp_offset &&
                    (truth.kind != found.kind || truth.cfa_offset == found.cfa_offset);
    tally->right += is_right;
    tally->wrong += !is_right;
}

static void test_rules_agree_with_the_unwind_data_of_glibc(void **state)
{
    (void)state;
    struct loaded_object object;
    assert_true(loader_find((uintptr_t)loader_get()->glibc->l_ld, &object));
    struct eh_frame libc = {object.eh_frame_header, object.start, object.end};
    /* The index follows three words, and has the start of each function and of its data. */
    const int32_t *index = (const int32_t *)libc.header + 3;
    struct tally tally = {0};
    for (int32_t i = 0; i + 1 < index[-1]; i++) {
        struct cursor code = {.at = libc.header + index[2 * i],
                              .end = libc.header + index[2 * i + 2]};
        for (struct x86_instruction step; x86_decode(&code, &step);) {
            if (step.opcode == CALL)
                compare_at(&libc, code.at, &tally);
        }
    }
    /* The rest are mostly calls that never return, such as that of __stack_chk_fail. */
    assert_in_range(tally.right, tally.calls * 4 / 5 + 1, tally.calls);
    assert_int_equal(tally.wrong, 0);
}

int main(void)
{
#ifndef __x86_64__
    return 0; /* No other machine's code is followed. */
#endif
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rules_agree_with_the_unwind_data_of_glibc)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
