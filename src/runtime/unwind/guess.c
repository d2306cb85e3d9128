#include "runtime/unwind/guess.h"

#include "runtime/loader/objects.h"
#include "runtime/unwind/arch.h"

enum { LONGEST_CHAIN_FRAMES = 16 << 10 };

/* Where the stack's end is unknown, a register that points far away is not even probed. */
static bool follow_pointer(struct stack_reach *reach, struct position *position)
{
    uintptr_t fp = *position->fp_source;
    return (fp < position->readable_end || fp - position->sp < BOUNDS_PAGE_BYTES) &&
           step_outward(reach, &rule_of_frame_pointer, position);
}

/* Go always keeps frame pointers, and calls C on another stack than the goroutine's. Its runtime
 * never unmaps a stack, and does not move one during such a call. */
bool guess_step(struct stack_reach *reach, const struct call_site *site, struct position *position)
{
    uintptr_t fp = *position->fp_source;
    if (site->module->is_go && fp && (fp < position->sp || fp >= position->readable_end))
        position->sp = position->readable_end = fp;
    return follow_pointer(reach, position);
}

static struct eh_frame eh_frame_at(uintptr_t address)
{
    struct loaded_object object;
    if (!loader_find(address, &object))
        return (struct eh_frame){0};
    return (struct eh_frame){object.eh_frame_header, object.start, object.end};
}

static bool is_inside_known_function(uintptr_t address)
{
    const struct eh_frame eh_frame = eh_frame_at(address);
    struct eh_function function;
    return eh_frame_find(&eh_frame, address, &function) && function.start != address;
}

bool guess_is_confirmed(struct stack_reach *reach, const struct call_site *callee,
                        struct position position)
{
    const struct module *module = callee->module;
    if (module->is_go && position.pc > module->start && position.pc < module->end)
        return true;
    reach->trusted_bytes = 0;
    for (int i = 0; i < LONGEST_CHAIN_FRAMES; i++) {
        uintptr_t pc = arch_code_address(position.pc);
        if (call_site_cached(pc) || is_inside_known_function(pc))
            return true;
        if (!follow_pointer(reach, &position))
            break;
    }
    return false;
}

bool guess_caller_sp(struct position *position)
{
    uintptr_t call = arch_code_address(position->pc) - 1;
    const struct eh_frame eh_frame = eh_frame_at(call);
    struct rule rule = rule_for(&eh_frame, call, NULL);
    if (rule.kind != RULE_FROM_SP || !rule.fp_offset)
        return false;
    uintptr_t sp = *position->fp_source - (uintptr_t)rule.fp_offset - (uintptr_t)rule.cfa_offset;
    if (sp > position->sp && sp < position->readable_end)
        position->sp = sp;
    return true;
}
