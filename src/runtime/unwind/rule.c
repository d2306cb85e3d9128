#include "runtime/unwind/rule.h"

#include "runtime/os/atomic.h"
#include "runtime/unwind/arch.h"

/* From the DWARF standard's chapter on call frame information. */
enum instruction {
    CFA_NOP = 0x00,
    CFA_SET_LOC,
    CFA_ADVANCE_LOC1,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED,
    /* These three carry an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

enum { OP_DEREF = 0x06, OP_BREG0 = 0x70, MAX_REMEMBERED_ROWS = 4 };

enum place { UNCHANGED, UNDEFINED, AT_CFA, AT_FP, ELSEWHERE };

struct saved_register {
    enum place place;
    uint64_t offset;
};

struct row {
    enum place cfa_place; /* UNCHANGED: cfa_register + cfa_offset. AT_FP: stored there. */
    uint64_t cfa_register, cfa_offset;
    struct saved_register fp, pc;
};

struct machine {
    const struct eh_function *function;
    struct cursor code;
    uintptr_t location;
    struct row row, initial_row;
    struct row remembered[MAX_REMEMBERED_ROWS];
    unsigned remembered_count;
    uintptr_t after_epilogue; /* Where the CFA first went back from fp to sp, or 0. */
};

static void save(struct machine *machine, uint64_t number, enum place place, uint64_t offset)
{
    struct saved_register saved = {place, offset};
    if (number == DWARF_FP)
        machine->row.fp = saved;
    else if (number == machine->function->return_register)
        machine->row.pc = saved;
    else if (number == DWARF_SP && place != UNCHANGED)
        machine->row.cfa_place = ELSEWHERE; /* The CFA is not the caller's stack pointer. */
}

static void restore(struct machine *machine, uint64_t number)
{
    if (number == DWARF_FP)
        machine->row.fp = machine->initial_row.fp;
    else if (number == machine->function->return_register)
        machine->row.pc = machine->initial_row.pc;
}

/* Recognizes "fp + offset" and its dereference, which gcc emits when it realigns the stack. */
static enum place read_expression(struct cursor *code, bool dereferenced, uint64_t *offset)
{
    struct cursor expression = cursor_take(code, cursor_uleb(code));
    bool matches = cursor_byte(&expression) == OP_BREG0 + DWARF_FP;
    *offset = cursor_sleb(&expression);
    if (dereferenced)
        matches &= cursor_byte(&expression) == OP_DEREF;
    return matches && !expression.failed && expression.at == expression.end ? AT_FP : ELSEWHERE;
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(struct machine *machine, uint8_t instruction, uint64_t number)
{
    struct cursor *code = &machine->code;
    uint64_t scale = machine->function->data_alignment;
    uint64_t offset = 0;
    enum place place = AT_CFA;
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
        offset = cursor_uleb(code) * scale;
        break;
    case CFA_OFFSET_EXTENDED_SF:
        offset = cursor_sleb(code) * scale;
        break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        offset = -cursor_uleb(code) * scale;
        break;
    case CFA_RESTORE_EXTENDED:
        restore(machine, number);
        return;
    case CFA_UNDEFINED:
        place = UNDEFINED;
        break;
    case CFA_SAME_VALUE:
        place = UNCHANGED;
        break;
    case CFA_EXPRESSION:
        place = read_expression(code, false, &offset);
        break;
    case CFA_VAL_EXPRESSION:
        cursor_take(code, cursor_uleb(code));
        place = ELSEWHERE;
        break;
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        cursor_uleb(code);
        place = ELSEWHERE;
        break;
    default:
        code->failed = true;
    }
    save(machine, number, place, offset);
}

static void define_cfa(struct machine *machine, uint8_t instruction)
{
    struct cursor *code = &machine->code;
    struct row *row = &machine->row;
    if (instruction == CFA_DEF_CFA_EXPRESSION) {
        row->cfa_place = read_expression(code, true, &row->cfa_offset);
        return;
    }
    if (instruction != CFA_DEF_CFA_OFFSET && instruction != CFA_DEF_CFA_OFFSET_SF) {
        bool was_from_fp = row->cfa_place == UNCHANGED && row->cfa_register == DWARF_FP;
        row->cfa_place = UNCHANGED;
        row->cfa_register = cursor_uleb(code);
        if (was_from_fp && row->cfa_register == DWARF_SP && !machine->after_epilogue)
            machine->after_epilogue = machine->location;
    }
    if (instruction == CFA_DEF_CFA || instruction == CFA_DEF_CFA_OFFSET)
        row->cfa_offset = cursor_uleb(code);
    else if (instruction != CFA_DEF_CFA_REGISTER)
        row->cfa_offset = cursor_sleb(code) * machine->function->data_alignment;
}

static void execute(struct machine *machine, uint8_t instruction)
{
    struct cursor *code = &machine->code;
    uint8_t operand = instruction & CFA_OPERAND_MASK;
    switch (instruction == operand ? instruction : instruction - operand) {
    case CFA_ADVANCE_LOC:
        machine->location += operand * machine->function->code_alignment;
        break;
    case CFA_OFFSET:
        describe_register(machine, CFA_OFFSET_EXTENDED, operand);
        break;
    case CFA_RESTORE:
        restore(machine, operand);
        break;
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* Signatures are stripped from every return address. */
        break;
    case CFA_GNU_ARGS_SIZE:
        cursor_uleb(code);
        break;
    case CFA_SET_LOC:
        machine->location = cursor_pointer(code, machine->function->pointer_encoding);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += cursor_unsigned(code, 1U << (instruction - CFA_ADVANCE_LOC1)) *
                             machine->function->code_alignment;
        break;
    case CFA_REMEMBER_STATE:
        code->failed |= machine->remembered_count == MAX_REMEMBERED_ROWS;
        if (!code->failed)
            machine->remembered[machine->remembered_count++] = machine->row;
        break;
    case CFA_RESTORE_STATE:
        code->failed |= machine->remembered_count == 0;
        if (!code->failed)
            machine->row = machine->remembered[--machine->remembered_count];
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
    case CFA_DEF_CFA_EXPRESSION:
        define_cfa(machine, instruction);
        break;
    default:
        describe_register(machine, instruction, cursor_uleb(code));
    }
}

/* Takes an instruction of one or two bytes that is among the commonest. Returns its length, or
 * 0. */
static ALWAYS_INLINE unsigned execute_common(struct machine *machine, const uint8_t *bytes)
{
    const struct eh_function *function = machine->function;
    unsigned instruction = bytes[0], operand = bytes[1];
    if (instruction - CFA_ADVANCE_LOC <= CFA_OPERAND_MASK) {
        machine->location += (instruction - CFA_ADVANCE_LOC) * function->code_alignment;
        return 1;
    }
    if (operand > INT8_MAX)
        return 0;
    if (instruction == CFA_DEF_CFA_OFFSET)
        machine->row.cfa_offset = operand;
    else if (instruction - CFA_OFFSET <= CFA_OPERAND_MASK)
        save(machine, instruction - CFA_OFFSET, AT_CFA, operand * function->data_alignment);
    else
        return 0;
    return 2;
}

/* Runs machine->code up to the row of an address. */
static bool run(struct machine *machine, uintptr_t address)
{
    struct cursor *code = &machine->code;
    while (cursor_has_more(code) && machine->location <= address) {
        uintptr_t at = code->at, last = code->end - 1;
        for (unsigned length;
             at < last && (length = execute_common(machine, (const uint8_t *)at));) {
            at += length;
            if (length == 1 && machine->location > address) {
                code->at = at;
                return true;
            }
        }
        code->at = at;
        if (at <= last)
            execute(machine, cursor_byte(code));
    }
    return !code->failed;
}

static bool fits_rule(uint64_t offset)
{
    return offset == (uint64_t)(int32_t)offset;
}

static enum rule_kind kind_of(const struct row *row)
{
    if (row->pc.place == UNDEFINED)
        return RULE_OUTERMOST;
    if (!fits_rule(row->cfa_offset) || !fits_rule(row->pc.offset) || !fits_rule(row->fp.offset))
        return RULE_UNKNOWN;
    bool is_from_sp = row->cfa_place == UNCHANGED && row->cfa_register == DWARF_SP;
    if (row->pc.place == UNCHANGED && is_from_sp)
        return RULE_LEAF;
    if (row->pc.place != AT_CFA)
        return RULE_UNKNOWN;
    if (is_from_sp)
        return RULE_FROM_SP;
    if (row->cfa_place == UNCHANGED && row->cfa_register == DWARF_FP)
        return RULE_FROM_FP;
    return row->cfa_place == AT_FP ? RULE_REALIGNED : RULE_UNKNOWN;
}

static bool is_below_cfa(int32_t offset)
{
    return offset <= -(int32_t)sizeof(uintptr_t);
}

static struct rule rule_from(const struct row *row)
{
    struct rule rule = {.kind = kind_of(row),
                        .cfa_offset = (int32_t)row->cfa_offset,
                        .pc_offset = (int32_t)row->pc.offset,
                        .fp_offset = row->fp.place == AT_CFA ? (int32_t)row->fp.offset : 0,
                        .loses_fp = row->fp.place != UNCHANGED && row->fp.place != AT_CFA};
    bool is_sound = true;
    if (rule.kind == RULE_REALIGNED) {
        is_sound = row->fp.place == AT_FP && row->fp.offset == 0;
    } else if (rule.kind == RULE_FROM_SP || rule.kind == RULE_FROM_FP) {
        is_sound =
            is_below_cfa(rule.pc_offset) && (!rule.fp_offset || is_below_cfa(rule.fp_offset));
    }
    if (rule.kind == RULE_FROM_SP || rule.kind == RULE_LEAF) {
        is_sound &= (int64_t)rule.cfa_offset + rule.pc_offset >= 0;
        /* In an epilogue, the data goes on naming the slot of a register that has been popped. */
        if ((int64_t)rule.cfa_offset + rule.fp_offset < 0)
            rule.fp_offset = 0;
    }
    rule.may_vary = rule.kind == RULE_FROM_FP || rule.kind == RULE_REALIGNED;
    rule.changes_fp = rule.fp_offset || rule.loses_fp;
    return is_sound ? rule : (struct rule){.kind = RULE_UNKNOWN};
}

static struct rule_epilogue first_epilogue(struct machine *machine)
{
    while (!machine->after_epilogue && cursor_has_more(&machine->code))
        run(machine, machine->location);
    uintptr_t start = machine->function->start, end = machine->after_epilogue;
    return (struct rule_epilogue){start, end - start - 1 < machine->function->code_bytes ? end : 0};
}

struct rule rule_for(const struct eh_frame *eh_frame, uintptr_t address,
                     struct rule_epilogue *epilogue)
{
    const struct rule unknown = {.kind = RULE_UNKNOWN};
    struct eh_function function;
    if (!eh_frame_find(eh_frame, address, &function))
        return unknown;
    if (function.is_signal_trampoline)
        return (struct rule){.kind = RULE_SIGNAL};

    struct machine machine;
    machine.function = &function;
    machine.location = function.start;
    machine.row = machine.initial_row = (struct row){.cfa_place = UNDEFINED};
    machine.remembered_count = machine.after_epilogue = 0;
    machine.code = function.common_instructions;
    if (!run(&machine, address))
        return unknown;
    machine.initial_row = machine.row;
    machine.code = function.instructions;
    if (!run(&machine, address))
        return unknown;
    struct rule rule = rule_from(&machine.row);
    if (rule.kind == RULE_FROM_FP && epilogue)
        *epilogue = first_epilogue(&machine);
    return rule;
}

const struct rule rule_of_frame_pointer = {.kind = RULE_FROM_FP,
                                           .cfa_offset = 2 * sizeof(uintptr_t),
                                           .pc_offset = -(int32_t)sizeof(uintptr_t),
                                           .fp_offset = -2 * (int32_t)sizeof(uintptr_t),
                                           .may_vary = true,
                                           .changes_fp = true,
                                           .is_guessed = true};

/* The address at which a function starts is no return address, but makecontext plants one. */
struct rule rule_guess(const struct eh_frame *eh_frame, uintptr_t return_address)
{
    struct eh_function function;
    if (eh_frame_find(eh_frame, return_address - 1, &function) ||
        eh_frame_find(eh_frame, return_address, &function))
        return (struct rule){.kind = RULE_UNKNOWN};
    return rule_of_frame_pointer;
}
