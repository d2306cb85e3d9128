#include "runtime/unwind/epilogue.h"

#include "runtime/os/sys.h"
#include "runtime/unwind/x86_decode.h"

#ifdef __x86_64__
enum { IS_SUPPORTED = true };
#else
enum { IS_SUPPORTED = false };
#endif

/* Every path to the return gives the same rule. So branches are taken at random, which needs no
 * memory of the paths that were tried, on a stack that may be small. */
enum { MOST_PATHS = 48, MOST_INSTRUCTIONS = 1000, WORD = 8, CALL_ALIGNMENT = 16 };

enum opcode {
    ADD_TO_RM = 0x01,
    AND_TO_RM = 0x21,
    SUB_FROM_RM = 0x29,
    PUSH = 0x50,
    POP = 0x58,
    PUSH_WORD = 0x68,
    PUSH_BYTE = 0x6a,
    BRANCH_NEAR = 0x70,
    ARITHMETIC_WORD = 0x81,
    ARITHMETIC_BYTE = 0x83,
    MOVE_TO_RM = 0x89,
    MOVE_TO_REG = 0x8b,
    LOAD_ADDRESS = 0x8d,
    RETURN = 0xc3,
    LEAVE = 0xc9,
    BREAKPOINT = 0xcc,
    CALL = 0xe8,
    JUMP_FAR = 0xe9,
    JUMP_NEAR = 0xeb,
    HALT = 0xf4,
    INDIRECT = 0xff,
    UNDEFINED = X86_TWO_BYTES | 0x0b,
    BRANCH_FAR = X86_TWO_BYTES | 0x80,
};

/* The operations that the `reg` field selects. */
enum { ARITHMETIC_ADD = 0, ARITHMETIC_SUB = 5, ARITHMETIC_COMPARE = 7 };
enum { INDIRECT_CALL = 2, INDIRECT_JUMP = 4, INDIRECT_PUSH = 6 };

enum outcome { GOES_ON, RETURNS, NEVER_RETURNS, NOT_UNDERSTOOD };

struct path {
    uintptr_t pc;
    /* The stack pointer is `offset` above what rsp or rbp held at the return address. */
    uint8_t base;
    int64_t offset;
    bool restores_fp;
    int64_t fp_offset;
    /* A call that does not return is followed by the next function, which starts by pushing. */
    bool has_pushed, has_set_fp;
    bool is_releasing; /* The latest change of the stack pointer gave space back. */
};

struct search {
    uintptr_t start, end, readable_page;
    uint64_t random;
};

static bool can_read(struct search *search, uintptr_t address)
{
    if (address < search->start || address >= search->end)
        return false;
    if (sys_page_of(address) != search->readable_page && !sys_is_readable(sys_page_of(address)))
        return false;
    search->readable_page = sys_page_of(address);
    return true;
}

static bool decode_at(struct search *search, uintptr_t *pc, struct x86_instruction *instruction)
{
    if (!can_read(search, *pc))
        return false;
    struct cursor code = {.at = *pc, .end = *pc + X86_LONGEST_BYTES};
    if (!can_read(search, code.end - 1))
        code.end = sys_page_of(*pc) + sys_page_bytes();
    bool is_known = x86_decode(&code, instruction);
    *pc = code.at;
    return is_known;
}

static bool flip_coin(struct search *search)
{
    search->random = search->random * 6364136223846793005 + 1442695040888963407;
    return search->random >> 63;
}

static void pop(struct path *path, uint8_t target)
{
    if (target == X86_RBP && path->offset >= 0) {
        path->restores_fp = true;
        path->fp_offset = path->offset;
    }
    path->offset += WORD;
}

static void set_sp(struct path *path, uint8_t source, int64_t displacement)
{
    if (source != X86_RSP) {
        path->base = source == X86_RBP && !path->has_set_fp ? X86_RBP : X86_NO_REGISTER;
        path->offset = 0;
    }
    path->offset += displacement;
}

static void apply_to_stack(struct path *path, const struct x86_instruction *step)
{
    unsigned opcode = step->opcode;
    int64_t old_offset = path->offset;
    bool is_on_sp = step->has_operands && !step->rm_is_memory && step->rm == X86_RSP;
    if ((opcode & ~7U) == PUSH || opcode == PUSH_WORD || opcode == PUSH_BYTE ||
        (opcode == INDIRECT && step->reg == INDIRECT_PUSH)) {
        path->offset -= WORD;
    } else if ((opcode & ~7U) == POP) {
        pop(path, step->rm);
    } else if (opcode == LEAVE) {
        set_sp(path, X86_RBP, 0);
        pop(path, X86_RBP);
    } else if (opcode == LOAD_ADDRESS && step->reg == X86_RSP) {
        set_sp(path, step->rm, step->displacement);
    } else if (opcode == MOVE_TO_RM && is_on_sp) {
        set_sp(path, step->reg, 0);
    } else if (opcode == MOVE_TO_RM && !step->rm_is_memory && step->rm == X86_RBP) {
        path->has_set_fp = true;
    } else if ((opcode == ARITHMETIC_BYTE || opcode == ARITHMETIC_WORD) && is_on_sp) {
        if (step->reg == ARITHMETIC_ADD || step->reg == ARITHMETIC_SUB)
            path->offset += step->reg == ARITHMETIC_ADD ? step->immediate : -step->immediate;
        else if (step->reg != ARITHMETIC_COMPARE)
            path->base = X86_NO_REGISTER;
    } else if (((opcode == ADD_TO_RM || opcode == SUB_FROM_RM || opcode == AND_TO_RM) &&
                is_on_sp) ||
               (opcode == MOVE_TO_REG && step->reg == X86_RSP)) {
        path->base = X86_NO_REGISTER;
    }
    path->has_pushed |= path->offset < 0;
    if (path->offset != old_offset || opcode == LEAVE)
        path->is_releasing = path->offset > old_offset || opcode == LEAVE;
}

/* The stack is aligned at every call, so the return address is an odd number of words above it. A
 * jump from there is a tail call. The return of a function that the path fell into is not there. */
static bool is_at_return_address(const struct path *path)
{
    return path->base != X86_NO_REGISTER && path->is_releasing && path->offset > 0 &&
           path->offset % CALL_ALIGNMENT == WORD;
}

static enum outcome follow_instruction(struct search *search, struct path *path)
{
    struct x86_instruction step;
    if (!decode_at(search, &path->pc, &step))
        return NOT_UNDERSTOOD;
    unsigned opcode = step.opcode;
    bool jumps_directly = opcode == JUMP_NEAR || opcode == JUMP_FAR;
    bool jumps_indirectly = opcode == INDIRECT && step.reg == INDIRECT_JUMP;
    if ((opcode == RETURN || jumps_directly || jumps_indirectly) && is_at_return_address(path))
        return RETURNS;
    if (opcode == HALT || opcode == UNDEFINED || opcode == BREAKPOINT)
        return NEVER_RETURNS;
    if (opcode == RETURN)
        return path->base == X86_RSP && path->offset == 0 ? NEVER_RETURNS : NOT_UNDERSTOOD;
    if (jumps_indirectly)
        return NOT_UNDERSTOOD;
    bool is_branch = (opcode & ~15U) == BRANCH_NEAR || (opcode & ~15U) == BRANCH_FAR;
    if (jumps_directly || (is_branch && flip_coin(search)))
        path->pc += (uintptr_t)step.immediate;
    apply_to_stack(path, &step);
    return GOES_ON;
}

static enum outcome follow_path(struct search *search, struct path *path)
{
    uintptr_t halfway_pc = 0;
    bool is_in_loop = false;
    for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
        enum outcome outcome = follow_instruction(search, path);
        if (outcome != GOES_ON)
            return outcome;
        is_in_loop |= path->pc == halfway_pc;
        if (i == MOST_INSTRUCTIONS / 2)
            halfway_pc = path->pc;
    }
    return is_in_loop ? NEVER_RETURNS : NOT_UNDERSTOOD;
}

/* A frame that a signal interrupted has no return address, and its stack need not be aligned. */
static bool follows_call(struct search *search, uintptr_t return_address)
{
    enum { SHORTEST_CALL_BYTES = 2, LONGEST_CALL_BYTES = 7 };
    for (uintptr_t bytes = SHORTEST_CALL_BYTES; bytes <= LONGEST_CALL_BYTES; bytes++) {
        struct x86_instruction step;
        uintptr_t pc = return_address - bytes;
        if (decode_at(search, &pc, &step) && pc == return_address &&
            (step.opcode == CALL || (step.opcode == INDIRECT && step.reg == INDIRECT_CALL)))
            return true;
    }
    return false;
}

static bool is_signal_return(struct search *search, uintptr_t pc)
{
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    return can_read(search, pc) && can_read(search, pc + sizeof sigreturn - 1) &&
           memcmp((const void *)pc, sigreturn, sizeof sigreturn) == 0;
}

static struct rule rule_at_return(const struct path *path)
{
    int64_t cfa_offset = path->offset + WORD;
    return (struct rule){
        .kind = path->base == X86_RSP ? RULE_FROM_SP : RULE_FROM_FP,
        .cfa_offset = (int32_t)cfa_offset,
        .pc_offset = -WORD,
        .fp_offset = path->restores_fp ? (int32_t)(path->fp_offset - cfa_offset) : 0,
        .may_vary = path->base != X86_RSP,
        .changes_fp = path->restores_fp,
    };
}

struct rule epilogue_rule(uintptr_t return_address, uintptr_t start, uintptr_t end)
{
    struct search search = {.start = start, .end = end};
    if (IS_SUPPORTED && is_signal_return(&search, return_address))
        return (struct rule){.kind = RULE_SIGNAL};
    if (!IS_SUPPORTED || !follows_call(&search, return_address))
        return (struct rule){.kind = RULE_UNKNOWN};
    bool never_returns = true;
    for (int tries = 0; tries < MOST_PATHS; tries++) {
        struct path path = {.pc = return_address, .base = X86_RSP};
        enum outcome outcome = follow_path(&search, &path);
        if (outcome == RETURNS && path.offset < INT32_MAX - WORD)
            return rule_at_return(&path);
        never_returns &= outcome == NEVER_RETURNS || path.has_pushed;
    }
    return (struct rule){.kind = never_returns ? RULE_OUTERMOST : RULE_UNKNOWN};
}
