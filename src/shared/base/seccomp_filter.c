#include "shared/base/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdbool.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* A value is a 32-bit number, or this. */
#define UNKNOWN (-1LL)

enum { MOST_STEPS = 16 * BPF_MAXINSNS, MOST_OPEN_BRANCHES = 16 };

struct evaluation {
    const struct sock_filter *code;
    size_t length;
    long number;
    const long *arguments;
    unsigned steps;
};

struct registers {
    int64_t accumulator, index, scratch[BPF_MEMWORDS];
};

/* One word of struct seccomp_data. */
static int64_t read_call(const struct evaluation *evaluation, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, nr))
        return (uint32_t)evaluation->number;
    if (offset == offsetof(struct seccomp_data, arch))
        return OWN_ARCHITECTURE;
    size_t argument = (offset - offsetof(struct seccomp_data, args)) / sizeof(long);
    if (!evaluation->arguments || argument >= SECCOMP_ARGUMENTS)
        return UNKNOWN;
    return (uint32_t)((uint64_t)evaluation->arguments[argument] >> offset % sizeof(long) * 8);
}

static int64_t load(const struct evaluation *evaluation, const struct registers *registers,
                    struct sock_filter instruction)
{
    switch (BPF_MODE(instruction.code)) {
    case BPF_ABS:
        return read_call(evaluation, instruction.k);
    case BPF_MEM:
        return registers->scratch[instruction.k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof(struct seccomp_data);
    default:
        return instruction.k;
    }
}

/* `right` is not 0 for a division. */
static int64_t compute(int operation, int64_t left, int64_t right)
{
    if (left == UNKNOWN || right == UNKNOWN)
        return UNKNOWN;
    switch (operation) {
    case BPF_ADD:
        return (uint32_t)(left + right);
    case BPF_SUB:
        return (uint32_t)(left - right);
    case BPF_MUL:
        return (uint32_t)((uint64_t)left * (uint64_t)right);
    case BPF_DIV:
        return left / right;
    case BPF_OR:
        return left | right;
    case BPF_AND:
        return left & right;
    case BPF_XOR:
        return left ^ right;
    case BPF_LSH:
        return right < 32 ? (int64_t)(uint32_t)(left << right) : UNKNOWN;
    case BPF_RSH:
        return right < 32 ? left >> right : UNKNOWN;
    case BPF_NEG:
        return (uint32_t)-left;
    default:
        return UNKNOWN;
    }
}

static bool holds(int condition, int64_t left, int64_t right)
{
    return condition == BPF_JEQ   ? left == right
           : condition == BPF_JGT ? left > right
           : condition == BPF_JGE ? left >= right
                                  : (left & right) != 0;
}

static unsigned outcome_of(int64_t result)
{
    uint32_t action = (uint32_t)result & SECCOMP_RET_ACTION_FULL;
    if (result == UNKNOWN)
        return SECCOMP_ALLOWS | SECCOMP_FAILS | SECCOMP_HARMS;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return SECCOMP_ALLOWS;
    return action == SECCOMP_RET_ERRNO ? SECCOMP_FAILS : SECCOMP_HARMS;
}

/* Of a branch's two distances, the one that probably ends sooner. Recursing into that one keeps the
 * depth small, which matters on the stack of the runtime's host. */
static size_t shorter_way(const struct evaluation *evaluation, size_t next,
                          struct sock_filter branch)
{
    size_t nearer = branch.jt < branch.jf ? branch.jt : branch.jf;
    size_t farther = branch.jt + branch.jf - nearer;
    bool returns = next + farther < evaluation->length &&
                   BPF_CLASS(evaluation->code[next + farther].code) == BPF_RET;
    return returns ? farther : nearer;
}

/* Runs the filter from one instruction to its end. A branch on an unknown value goes both ways. */
static unsigned follow(struct evaluation *evaluation, size_t next, struct registers registers,
                       unsigned depth)
{
    unsigned outcomes = 0;
    while (next < evaluation->length && evaluation->steps++ < MOST_STEPS &&
           depth < MOST_OPEN_BRANCHES) {
        struct sock_filter instruction = evaluation->code[next++];
        int operation = BPF_OP(instruction.code);
        int64_t left = registers.accumulator;
        int64_t right = BPF_SRC(instruction.code) == BPF_X ? registers.index : instruction.k;
        switch (BPF_CLASS(instruction.code)) {
        case BPF_LD:
            registers.accumulator = load(evaluation, &registers, instruction);
            break;
        case BPF_LDX:
            registers.index = load(evaluation, &registers, instruction);
            break;
        case BPF_ST:
            registers.scratch[instruction.k % BPF_MEMWORDS] = left;
            break;
        case BPF_STX:
            registers.scratch[instruction.k % BPF_MEMWORDS] = registers.index;
            break;
        case BPF_MISC:
            if (BPF_MISCOP(instruction.code) == BPF_TAX)
                registers.index = left;
            else
                registers.accumulator = registers.index;
            break;
        case BPF_ALU:
            if (operation == BPF_DIV && right <= 0) /* The kernel kills for a division by zero. */
                return outcomes | SECCOMP_HARMS;
            registers.accumulator = compute(operation, left, right);
            break;
        case BPF_JMP:
            if (operation == BPF_JA) {
                next += instruction.k;
            } else if (left != UNKNOWN && right != UNKNOWN) {
                next += holds(operation, left, right) ? instruction.jt : instruction.jf;
            } else {
                size_t distance = shorter_way(evaluation, next, instruction);
                outcomes |= follow(evaluation, next + distance, registers, depth + 1);
                next += instruction.jt + instruction.jf - distance;
            }
            break;
        default:
            return outcomes | outcome_of(BPF_RVAL(instruction.code) == BPF_A ? left : right);
        }
    }
    return outcomes | SECCOMP_HARMS;
}

unsigned seccomp_filter_outcomes(const struct sock_filter *code, size_t length, long number,
                                 const long arguments[SECCOMP_ARGUMENTS])
{
    struct evaluation evaluation = {code, length, number, arguments, .steps = 0};
    return follow(&evaluation, 0, (struct registers){0}, 0);
}
