#include "runtime/unwind/step.h"

#include "runtime/unwind/arch.h"

static const uintptr_t lost_register;

static bool allow(struct stack_reach *reach, struct position *position, uintptr_t address)
{
    return bounds_allow(reach, position->sp, &position->readable_end, address);
}

/* Lower addresses first, because a probe says nothing about the memory below its word. */
static bool allow_both(struct stack_reach *reach, struct position *position, uintptr_t one,
                       uintptr_t other)
{
    return allow(reach, position, one < other ? one : other) &&
           allow(reach, position, one < other ? other : one);
}

static uintptr_t word_at(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

static bool step_out_of_signal(struct stack_reach *reach, struct position *position)
{
    struct signal_context saved = arch_signal_context(position->sp);
    /* The others lie between these two, within a page of each. */
    if (!allow_both(reach, position, saved.fp, saved.pc))
        return false;
    /* The handler may have a stack of its own, and the interrupted one may have overflowed. */
    uintptr_t sp = word_at(saved.sp);
    const struct address_range *own = &reach->bounds->own;
    bool is_on_own_stack = sp >= own->start && sp < own->end;
    *position = (struct position){
        .pc_source = &lost_register,
        .fp_source = (const uintptr_t *)saved.fp,
        .pc = word_at(saved.pc) + 1, /* As if it were a return address. */
        .sp = sp,
        .readable_end = is_on_own_stack ? own->end : sp,
        .link_register = saved.link ? word_at(saved.link) : 0,
    };
    return true;
}

static bool step_out_of_leaf(const struct rule *rule, struct position *position)
{
    position->pc = position->link_register;
    position->link_register = 0;
    position->sp += (uintptr_t)rule->cfa_offset;
    if (rule->loses_fp || rule->fp_offset)
        position->fp_source = &lost_register;
    return position->pc != 0;
}

/* fp_address is 0 if the frame did not save fp. */
static bool step_to(struct stack_reach *reach, struct position *position, uintptr_t cfa,
                    uintptr_t pc_address, uintptr_t fp_address)
{
    if (cfa <= position->sp ||
        !allow_both(reach, position, pc_address, fp_address ? fp_address : pc_address))
        return false;
    position->sp = cfa;
    position->pc_source = (const uintptr_t *)pc_address;
    position->pc = *position->pc_source;
    if (fp_address)
        position->fp_source = (const uintptr_t *)fp_address;
    return true;
}

bool step_outward(struct stack_reach *reach, const struct rule *rule, struct position *position)
{
    uintptr_t fp = *position->fp_source;
    uintptr_t cfa = (rule->kind == RULE_FROM_SP ? position->sp : fp) + (uintptr_t)rule->cfa_offset;
    switch (rule->kind) {
    case RULE_FROM_SP:
    case RULE_FROM_FP:
        if (rule->loses_fp)
            position->fp_source = &lost_register;
        return step_to(reach, position, cfa, cfa + (uintptr_t)rule->pc_offset,
                       rule->fp_offset ? cfa + (uintptr_t)rule->fp_offset : 0);
    case RULE_REALIGNED:
        return allow_both(reach, position, cfa, fp) &&
               step_to(reach, position, word_at(cfa), word_at(cfa) + (uintptr_t)rule->pc_offset,
                       fp);
    case RULE_LEAF:
        return step_out_of_leaf(rule, position);
    case RULE_SIGNAL:
        return step_out_of_signal(reach, position);
    default:
        return false;
    }
}
