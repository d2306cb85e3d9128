#include "runtime/unwind/x86_decode.h"

enum { REX_B = 1, REX_R = 4, REX_W = 8, OPERAND_SIZE_PREFIX = 0x66 };

/* What follows each opcode:
 *   .  nothing              m  ModRM                    p  it is a prefix
 *   1  one byte             M  ModRM and one byte       x  unknown or invalid
 *   8  eight bytes          z  four bytes, or two       Z  ModRM and the same
 *                           v  as z, or eight bytes     t  as M or Z for `test`, and else as m */
/* clang-format off */
static const char one_byte_forms[] =
    "mmmm1zxxmmmm1zxx" "mmmm1zxxmmmm1zxx" "mmmm1zpxmmmm1zpx" "mmmm1zpxmmmm1zpx"
    "pppppppppppppppp" "................" "xxxmppppzZ1Mxxxx" "1111111111111111"
    "MZxMmmmmmmmmmmmm" "..........x.xx.." "8888....1z......" "11111111vvvvvvvv"
    "MMx.xxMZx.xx.xxx" "mmmmxxx.mmmmmmmm" "xxxxxxxxzzx1xxxx" "pxpp..tt......mm";
static const char two_byte_forms[] =
    "xmxxx.xxxxx.xmxx" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "x.xxxxxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "MMMMmmm.xxxxmmmm"
    "zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "xx.mMmxxxxxmMmmm" "mmmmmmmmmxMmmmmm"
    "mmMmMMMm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
/* clang-format on */

static int64_t read_signed(struct cursor *code, unsigned bytes)
{
    unsigned unused_bits = 64 - 8 * bytes;
    return bytes ? (int64_t)(cursor_unsigned(code, bytes) << unused_bits) >> unused_bits : 0;
}

static void read_operands(struct cursor *code, uint8_t rex, struct x86_instruction *instruction)
{
    uint8_t modrm = cursor_byte(code), mode = modrm >> 6, base = modrm & 7;
    instruction->has_operands = true;
    instruction->rm_is_memory = mode != 3;
    instruction->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
    if (mode != 3 && base == X86_RSP) /* A byte with an index and the base follows. */
        base = cursor_byte(code) & 7;
    bool lacks_base = mode == 0 && base == X86_RBP;
    instruction->rm = lacks_base ? X86_NO_REGISTER : base | (rex & REX_B ? 8 : 0);
    instruction->displacement = read_signed(code, mode == 2 || lacks_base ? 4 : mode == 1);
}

bool x86_decode(struct cursor *code, struct x86_instruction *instruction)
{
    uint8_t byte, rex = 0;
    unsigned word_bytes = 4;
    while (one_byte_forms[byte = cursor_byte(code)] == 'p') {
        rex = (byte & 0xf0) == 0x40 ? byte : 0;
        word_bytes = byte == OPERAND_SIZE_PREFIX ? 2 : word_bytes;
    }
    word_bytes = rex & REX_W ? 4 : word_bytes;
    *instruction =
        (struct x86_instruction){.opcode = byte, .rm = (byte & 7) | (rex & REX_B ? 8 : 0)};
    char form = one_byte_forms[byte];
    if (byte == X86_TWO_BYTES >> 8) {
        byte = cursor_byte(code);
        instruction->opcode = X86_TWO_BYTES | byte;
        form = two_byte_forms[byte];
    }
    if (strchr("mMZt", form))
        read_operands(code, rex, instruction);
    if (form == 't')
        form = instruction->reg & 7 ? 'm' : byte & 1 ? 'Z' : 'M';
    if (form == 'v')
        form = rex & REX_W ? '8' : 'z';
    instruction->immediate = read_signed(code, strchr("1M", form)   ? 1
                                               : strchr("zZ", form) ? word_bytes
                                               : form == '8'        ? 8
                                                                    : 0);
    return form != 'x' && !code->failed;
}
