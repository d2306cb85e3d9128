#include "analyzer/patch/relocation.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHORT_JUMP_REACH = 128 + 15,
    OPCODE_JUMP = 0xe9,
    /* In the ModRM byte of opcode 0xff, these bits choose between `call` (2) and `jmp` (4). */
    MODRM_CALL_TO_JUMP = 0x30,
};

struct assembler {
    struct patch *patch;
    size_t count;
    bool is_full;
};

static void emit(struct assembler *out, const void *bytes, size_t count)
{
    out->is_full |= out->count + count > PATCH_CODE_BYTES;
    if (out->is_full)
        return;
    memcpy(out->patch->code + out->count, bytes, count);
    out->count += count;
}

#define EMIT(out, ...)                                                                             \
    emit(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

/* Makes the distance at `offset`, in the instruction that was emitted last, lead to `target`. */
static void aim(struct assembler *out, size_t offset, uint64_t target)
{
    out->is_full |= out->patch->fixup_count == PATCH_MOST_FIXUPS || target > INT32_MAX;
    if (out->is_full)
        return;
    int32_t distance = (int32_t)target - (int32_t)out->count;
    memcpy(out->patch->code + offset, &distance, sizeof distance);
    out->patch->fixups[out->patch->fixup_count++] = (uint8_t)offset;
}

static void emit_distance(struct assembler *out, uint64_t target)
{
    EMIT(out, 0, 0, 0, 0);
    aim(out, out->count - sizeof(int32_t), target);
}

static void emit_jump(struct assembler *out, uint64_t target)
{
    EMIT(out, OPCODE_JUMP);
    emit_distance(out, target);
}

static void emit_copy(struct assembler *out, const struct instruction *instruction)
{
    size_t start = out->count;
    emit(out, instruction->bytes, instruction->end - instruction->address);
    if (instruction->use != TARGET_NONE)
        aim(out, start + instruction->displacement_offset, instruction->target);
}

/* A moved call returns to the original function, where unwinders know their way. */
static void emit_call(struct assembler *out, const struct instruction *call)
{
    EMIT(out, 0x50, 0x50, 0x48, 0x8d, 0x05); /* push %rax; push %rax; lea END(%rip), %rax */
    emit_distance(out, call->end);
    EMIT(out, 0x48, 0x89, 0x44, 0x24, 0x08, 0x58); /* mov %rax, 8(%rsp); pop %rax */
    if (call->use == TARGET_GOES) {
        emit_jump(out, call->target);
        return;
    }
    size_t start = out->count;
    emit_copy(out, call);
    if (!out->is_full)
        out->patch->code[start + call->modrm_offset] ^= MODRM_CALL_TO_JUMP;
}

static bool move_instruction(struct assembler *out, const struct instruction *instruction)
{
    if (instruction->kind == INSTRUCTION_SPECIAL ||
        (instruction->kind == INSTRUCTION_CALL && instruction->use == TARGET_NONE))
        return false;
    if (instruction->kind == INSTRUCTION_CALL) {
        emit_call(out, instruction);
    } else if (instruction->kind == INSTRUCTION_BRANCH) {
        EMIT(out, 0x0f, 0x80 | instruction->condition);
        emit_distance(out, instruction->target);
    } else if (instruction->use == TARGET_GOES) {
        emit_jump(out, instruction->target);
    } else {
        emit_copy(out, instruction);
    }
    return true;
}

static uint64_t jump_address(const struct patch *patch)
{
    return patch->function + patch->jump_offset;
}

bool relocation_prepare(const struct code *code, struct patch *patch)
{
    struct assembler out = {.patch = patch};
    struct sweep sweep = sweep_from(code, patch->function);
    patch->function_bytes = (uint32_t)(sweep.end - patch->function);
    bool is_reached = true;
    while (sweep.next < jump_address(patch) + PATCH_JUMP_BYTES) {
        if (!sweep_next(&sweep))
            return false;
        if (sweep.at.kind == INSTRUCTION_LANDING && sweep.at.address == patch->function)
            patch->jump_offset = (uint8_t)(sweep.next - patch->function);
        else if (is_reached ? !move_instruction(&out, &sweep.at)
                            : sweep.at.kind != INSTRUCTION_PADDING)
            return false;
        is_reached &= instruction_falls_through(&sweep.at);
    }
    if (is_reached)
        emit_jump(&out, sweep.next);
    return !out.is_full;
}

/* Arriving at the jump itself is as good as a call, unless it is the function's own loop. Such a
 * loop may have values in registers that a call does not keep. */
static const struct patch *patch_hit_by(const struct patch_plan *plan, uint64_t from, uint64_t to)
{
    for (const struct patch *patch = plan->patches; patch < plan->patches + plan->count; patch++) {
        bool is_own = from - patch->function < patch->function_bytes;
        uint64_t first = is_own ? patch->function : jump_address(patch) + 1;
        if (to >= first && to < jump_address(patch) + PATCH_JUMP_BYTES)
            return patch;
    }
    return NULL;
}

/* A switch's table has distances from its own start, or addresses. Its length is not known, so it
 * is read for as long as it leads to code. */
static const struct patch *patch_hit_by_table(const struct code *code,
                                              const struct patch_plan *plan, uint64_t table,
                                              size_t entry_bytes)
{
    const struct patch *hit = NULL;
    const uint8_t *entry;
    for (uint64_t at = table; !hit && (entry = code_bytes_at(code, at, entry_bytes));
         at += entry_bytes) {
        int32_t distance;
        uint64_t target;
        memcpy(&distance, entry, sizeof distance);
        if (entry_bytes == sizeof target)
            memcpy(&target, entry, sizeof target);
        else
            target = table + (uint64_t)distance;
        if (!(code_flags_at(code, target) & PF_X))
            break;
        hit = patch_hit_by(plan, 0, target);
    }
    return hit;
}

static const struct patch *patch_hit_from(const struct code *code, const struct patch_plan *plan,
                                          uint64_t function)
{
    const struct patch *hit = NULL;
    for (struct sweep sweep = sweep_from(code, function); !hit && sweep_next(&sweep);) {
        const struct instruction *at = &sweep.at;
        bool is_jump = at->use == TARGET_GOES && at->kind != INSTRUCTION_CALL;
        if (at->use == TARGET_GOES || at->use == TARGET_TAKES_ADDRESS)
            hit = patch_hit_by(plan, is_jump ? at->address : 0, at->target);
        if (!hit && at->use == TARGET_TAKES_ADDRESS && !(code_flags_at(code, at->target) & PF_W))
            hit = patch_hit_by_table(code, plan, at->target, sizeof(int32_t));
        if (!hit && at->table)
            hit = patch_hit_by_table(code, plan, at->table, sizeof(uint64_t));
    }
    return hit;
}

static bool is_decodable(const struct code *code, uint64_t function)
{
    struct sweep sweep = sweep_from(code, function);
    while (sweep_next(&sweep)) {
    }
    /* Linkers fill the space between sections with zeroes, of which an odd one may be left. */
    const uint8_t *rest = code_bytes_at(code, sweep.next, 1);
    return sweep.next == sweep.end || (sweep.next + 1 == sweep.end && rest && !*rest);
}

const struct patch *relocation_find_conflict(struct code *code, const struct patch_plan *plan)
{
    address_list covered = {0}, suspects = {0};
    const struct patch *conflict = NULL;
    for (const struct patch *patch = plan->patches; patch < plan->patches + plan->count; patch++) {
        uint64_t jump = jump_address(patch);
        for (size_t i = 1; i < PATCH_JUMP_BYTES; i++)
            code_append(code, &covered, jump + i);
        for (uint64_t near = code_function_at(code, jump - SHORT_JUMP_REACH) ?: patch->function,
                      end;
             near < jump + SHORT_JUMP_REACH && (end = code_function_end(code, near)) > near;
             near = end)
            code_append(code, &suspects, near);
        if (!is_decodable(code, patch->function))
            conflict = patch;
    }
    address_list_sort(&covered);
    code_find_referrers(code, &covered, 0, &suspects);
    for (size_t i = 0; !conflict && i < suspects.count; i++)
        conflict = patch_hit_from(code, plan, suspects.items[i]);
    free(covered.items);
    free(suspects.items);
    return conflict;
}
