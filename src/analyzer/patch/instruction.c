#include "analyzer/patch/instruction.h"

#include <Zydis/Zydis.h>

/* Returns the number of the general register that this is a part of, or REGISTER_NONE. */
static int number_of(ZydisRegister part)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    bool is_general = ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64;
    return is_general ? ZydisRegisterGetId(whole) : REGISTER_NONE;
}

static uint16_t bit_of(ZydisRegister part)
{
    int number = number_of(part);
    return number == REGISTER_NONE ? 0 : (uint16_t)(1U << number);
}

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_INT3:
        return INSTRUCTION_PADDING;
    case ZYDIS_MNEMONIC_ENDBR64:
        return INSTRUCTION_LANDING;
    case ZYDIS_MNEMONIC_RET:
        return INSTRUCTION_RETURN;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return INSTRUCTION_TRAP;
    case ZYDIS_MNEMONIC_JMP:
        return INSTRUCTION_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return INSTRUCTION_CALL;
    default:
        break;
    }
    if (!decoded->raw.imm[0].is_relative)
        return INSTRUCTION_PLAIN;
    unsigned group = decoded->opcode >> 4;
    return group == 0x7 || group == 0x8 ? INSTRUCTION_BRANCH : INSTRUCTION_SPECIAL;
}

static void note_memory(const ZydisDecodedOperand *operand, struct instruction *instruction)
{
    bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    instruction->reads |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
    instruction->writes_memory |=
        is_written && operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    if (operand->mem.base == ZYDIS_REGISTER_RIP) {
        instruction->target = instruction->end + (uint64_t)operand->mem.disp.value;
        bool is_read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
        instruction->use = !is_written ? TARGET_READS : is_read ? TARGET_UPDATES : TARGET_WRITES;
        if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            instruction->use = TARGET_TAKES_ADDRESS;
    } else if (operand->mem.base == ZYDIS_REGISTER_NONE &&
               operand->mem.index != ZYDIS_REGISTER_NONE) {
        instruction->table = (uint64_t)operand->mem.disp.value;
    } else if (operand->mem.base == ZYDIS_REGISTER_EIP) {
        instruction->kind = INSTRUCTION_SPECIAL;
    }
}

static void note_operand(const ZydisDecodedOperand *operand, struct instruction *instruction)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        note_memory(operand, instruction);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        uint16_t bit = bit_of(operand->reg.value);
        instruction->reads |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? bit : 0;
        instruction->writes |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? bit : 0;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
        instruction->target = instruction->end + (uint64_t)operand->imm.value.s;
        instruction->use = TARGET_GOES;
    }
}

static bool has_two_registers(const ZydisDecodedOperand *operands)
{
    return operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

bool instruction_decode(const uint8_t *bytes, size_t count, uint64_t address,
                        struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, count, &decoded, operands)))
        return false;
    *instruction = (struct instruction){
        .address = address,
        .end = address + decoded.length,
        .bytes = bytes,
        .kind = kind_of(&decoded),
        .displacement_offset = decoded.raw.disp.offset,
        .modrm_offset = decoded.raw.modrm.offset,
        .condition = decoded.opcode & 0xf,
        .copied_register = REGISTER_NONE,
    };
    for (size_t i = 0; i < decoded.operand_count && instruction->kind != INSTRUCTION_PADDING; i++)
        note_operand(&operands[i], instruction);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && has_two_registers(operands) &&
        decoded.operand_width == 64)
        instruction->copied_register = number_of(operands[1].reg.value);
    /* This is how compilers clear a register. */
    if (decoded.mnemonic == ZYDIS_MNEMONIC_XOR && has_two_registers(operands) &&
        operands[0].reg.value == operands[1].reg.value)
        instruction->reads = 0;
    instruction->is_thread_local_call =
        instruction->kind == INSTRUCTION_CALL && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
        operands[0].mem.base == ZYDIS_REGISTER_RAX && !operands[0].mem.disp.has_displacement;
    return true;
}

int register_of_argument(size_t index)
{
    static const ZydisRegister registers[] = {ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI,
                                              ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX,
                                              ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9};
    return number_of(registers[index]);
}
