/* Compares the evaluator of seccomp filters with the kernel, on random filters. */
#include "shared/base/seccomp_filter.h"

#include "../unit.h"

#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FILTERS = 400, HEAD = 4 + 2, BODY = 24, LENGTH = HEAD + BODY + 3 };

#define PICK(seed, array) (array)[random_below(seed, sizeof(array) / sizeof *(array))]
#define STATEMENT(code, k) ((struct sock_filter)BPF_STMT(code, k))

/* `left` instructions follow it before the last two. */
static struct sock_filter random_instruction(uint64_t *seed, unsigned left)
{
    static const int operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR, BPF_DIV};
    static const int conditions[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const int sources[] = {BPF_K, BPF_X};
    uint32_t k = 1 + (uint32_t)random_below(seed, random_below(seed, 2) ? 4 : UINT32_MAX);
    uint32_t argument = offsetof(struct seccomp_data, args) + 4 * random_below(seed, 12);
    const struct sock_filter choices[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, argument),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, k % 2 * offsetof(struct seccomp_data, arch)),
        BPF_STMT(BPF_LDX | BPF_IMM, k),
        BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
        BPF_STMT(BPF_LD | BPF_MEM, k % 2),
        BPF_STMT(BPF_LDX | BPF_MEM, k % 2),
        BPF_STMT(BPF_ST, k % 2),
        BPF_STMT(BPF_STX, k % 2),
        BPF_STMT(BPF_MISC | BPF_TAX, 0),
        BPF_STMT(BPF_MISC | BPF_TXA, 0),
        BPF_STMT(BPF_ALU | BPF_NEG, 0),
        BPF_STMT(BPF_ALU | (k % 2 ? BPF_LSH : BPF_RSH), k / 2 % 32),
        BPF_STMT(BPF_ALU | PICK(seed, operations) | PICK(seed, sources), k),
        BPF_STMT(BPF_ALU | PICK(seed, operations) | PICK(seed, sources), k),
        BPF_STMT(BPF_JMP | BPF_JA, random_below(seed, left / 4 + 1)),
        BPF_JUMP(BPF_JMP | PICK(seed, conditions) | PICK(seed, sources), k,
                 random_below(seed, left + 1), random_below(seed, left / 4 + 1)),
    };
    return PICK(seed, choices);
}

/* It allows every call but getppid. */
static void make_filter(uint64_t *seed, struct sock_filter code[LENGTH])
{
    code[0] = STATEMENT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    code[1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
    code[2] = STATEMENT(BPF_RET, SECCOMP_RET_ALLOW);
    code[3] = STATEMENT(BPF_LDX | BPF_IMM, 3);
    code[4] = STATEMENT(BPF_ST, 0);
    code[5] = STATEMENT(BPF_STX, 1);
    for (unsigned i = 0; i < BODY; i++)
        code[HEAD + i] = random_instruction(seed, BODY - i);
    code[LENGTH - 3] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET, 1 << random_below(seed, 8), 0, 1);
    code[LENGTH - 2] = STATEMENT(BPF_RET, SECCOMP_RET_ALLOW);
    code[LENGTH - 1] = STATEMENT(BPF_RET, SECCOMP_RET_ERRNO | 1);
}

static unsigned ask_kernel(struct sock_filter code[LENGTH], const long *a)
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH, code}) != 0)
            _exit(0);
        _exit(syscall(SYS_getppid, a[0], a[1], a[2], a[3], a[4], a[5]) < 0 ? SECCOMP_FAILS
                                                                           : SECCOMP_ALLOWS);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SECCOMP_HARMS;
}

static void the_evaluator_agrees_with_the_kernel(void **unused)
{
    (void)unused;
    uint64_t seed = 1;
    unsigned seen = 0;
    for (int i = 0; i < FILTERS; i++) {
        struct sock_filter code[LENGTH];
        long arguments[SECCOMP_ARGUMENTS];
        make_filter(&seed, code);
        for (size_t j = 0; j < SECCOMP_ARGUMENTS; j++)
            arguments[j] = (long)random_below(&seed, j % 2 ? 4 : UINT64_MAX);
        unsigned truth = ask_kernel(code, arguments);
        assert_int_equal(seccomp_filter_outcomes(code, LENGTH, SYS_getppid, arguments), truth);
        assert_true(seccomp_filter_outcomes(code, LENGTH, SYS_getppid, NULL) & truth);
        seen |= truth;
    }
    assert_int_equal(seen, SECCOMP_ALLOWS | SECCOMP_FAILS | SECCOMP_HARMS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_evaluator_agrees_with_the_kernel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
