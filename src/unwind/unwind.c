#include "unwind/unwind.h"

#include "unwind/arch.h"

/* A deep stack is walked this far past max_frames, so that a shallower one can still join it. */
enum { SPARE_FRAMES = 32 };

/* The state of one walk. */
struct walk {
    struct unwinder *unwinder;
    struct address_range readable;
    const struct module *checked_module;
    uintptr_t link_register; /* Known only in a frame that a signal interrupted. */
};

static uint32_t capacity_for(uint32_t max_frames)
{
    return max_frames + 2 * SPARE_FRAMES;
}

size_t unwinder_bytes(uint32_t max_frames)
{
    return sizeof(struct unwinder) + 2 * capacity_for(max_frames) * sizeof(struct unwind_frame);
}

void unwinder_init(struct unwinder *unwinder, uint32_t max_frames, bool is_first_thread)
{
    *unwinder = (struct unwinder){.max_frames = max_frames, .capacity = capacity_for(max_frames)};
    unwinder->walked = unwinder->frames + unwinder->capacity;
    bounds_init(&unwinder->bounds, is_first_thread);
}

static ALWAYS_INLINE bool read_word(struct walk *walk, uintptr_t address, uintptr_t *value)
{
    return bounds_read(&walk->unwinder->bounds, &walk->readable, address, value);
}

static bool step_out_of_signal(struct walk *walk, struct caller *registers)
{
    struct signal_context saved = arch_signal_context(registers->sp);
    if (!read_word(walk, saved.pc, &registers->pc) || !read_word(walk, saved.sp, &registers->sp) ||
        !read_word(walk, saved.fp, &registers->fp) ||
        (saved.link && !read_word(walk, saved.link, &walk->link_register)))
        return false;
    registers->pc++; /* As if it were a return address: the instruction is at pc - 1. */
    /* The handler may have had a stack of its own. In an epilogue, unwind data still points at
     * registers that were just popped. */
    walk->readable = bounds_from(&walk->unwinder->bounds, registers->sp - 16 * sizeof(uintptr_t));
    return true;
}

/* The steps that are rare, and that a later walk cannot check. */
static bool step_specially(struct walk *walk, const struct rule *rule, struct caller *registers)
{
    uintptr_t fp = registers->fp;
    uintptr_t cfa;
    switch (rule->kind) {
    case RULE_SIGNAL:
        return step_out_of_signal(walk, registers);
    case RULE_LEAF:
        cfa = registers->sp + (uintptr_t)rule->cfa_offset;
        *registers = (struct caller){walk->link_register, cfa, rule->loses_fp ? 0 : fp};
        walk->link_register = 0;
        return registers->pc && !rule->saves_fp;
    case RULE_REALIGNED:
        if (!read_word(walk, fp + (uintptr_t)rule->cfa_offset, &cfa) || cfa <= registers->sp)
            return false;
        registers->sp = cfa;
        return rule->saves_fp && read_word(walk, fp + (uintptr_t)rule->fp_offset, &registers->fp) &&
               read_word(walk, cfa + (uintptr_t)rule->pc_offset, &registers->pc);
    default:
        return false;
    }
}

static ALWAYS_INLINE bool is_plain(const struct rule *rule)
{
    return rule->kind <= RULE_FROM_FP;
}

/* Fills in the frame that called `frame`, all but its site. */
static ALWAYS_INLINE bool step(struct walk *walk, const struct unwind_frame *frame,
                               struct unwind_frame *outer)
{
    const struct rule *rule = &frame->site->rule;
    outer->fp_source = NULL;
    if (UNLIKELY(!is_plain(rule))) {
        outer->registers = frame->registers;
        outer->pc_source = NULL;
        return step_specially(walk, rule, &outer->registers);
    }
    uintptr_t base = rule->kind == RULE_FROM_SP ? frame->registers.sp : frame->registers.fp;
    uintptr_t cfa = base + (uintptr_t)rule->cfa_offset;
    uintptr_t pc_source = cfa + (uintptr_t)rule->pc_offset;
    uintptr_t fp_source = rule->saves_fp ? cfa + (uintptr_t)rule->fp_offset : pc_source;
    uintptr_t saved_fp;
    if (UNLIKELY(cfa <= frame->registers.sp || !read_word(walk, fp_source, &saved_fp) ||
                 !read_word(walk, pc_source, &outer->registers.pc)))
        return false;
    uintptr_t kept_fp = rule->loses_fp ? 0 : frame->registers.fp;
    outer->registers.sp = cfa;
    outer->registers.fp = rule->saves_fp ? saved_fp : kept_fp;
    outer->pc_source = (const uintptr_t *)pc_source;
    outer->fp_source = rule->saves_fp ? (const uintptr_t *)fp_source : NULL;
    return true;
}

static ALWAYS_INLINE bool modules_are_unchanged(const struct unwind_frame *frames, uint32_t index)
{
    for (uint32_t next = frames[index].unloadable; UNLIKELY(next);) {
        const struct call_site *site = frames[next - 1].site;
        if (!module_is_at(site->module, site->return_address - 1))
            return false;
        next = next > 1 ? frames[next - 2].unloadable : 0;
    }
    return true;
}

/* Checks the previous frames outward of frames[index], which the walk has met again. Returns
 * index + 1 if all are still there, and otherwise how many outer ones may still be. Going outward
 * reads nothing that a walk would not. */
static ALWAYS_INLINE uint32_t check_outward(const struct unwind_frame *frames, uint32_t index)
{
    if (!modules_are_unchanged(frames, index))
        return 0;
    for (const struct unwind_frame *frame = frames + index; frame-- != frames;) {
        if (UNLIKELY((*frame->pc_source ^ frame->registers.pc) |
                     (*frame->fp_source ^ frame->registers.fp)))
            return (uint32_t)(frame - frames);
    }
    return index + 1;
}

/* Lowers *candidates to the previous frames that are not inward of this one. Returns whether the
 * last of them is this frame, with all its callers. */
static ALWAYS_INLINE bool joins(const struct unwinder *unwinder, const struct caller *registers,
                                uint32_t walked_count, uint32_t *candidates)
{
    const struct unwind_frame *frames = unwinder->frames;
    uint32_t count = *candidates;
    while (count && frames[count - 1].registers.sp < registers->sp)
        count--;
    *candidates = count;
    if (!count)
        return false;
    const struct unwind_frame *old = &frames[count - 1];
    if (old->registers.pc != registers->pc || old->registers.sp != registers->sp ||
        (old->needs_fp && old->registers.fp != registers->fp))
        return false;
    uint32_t total = count + walked_count;
    if (total > unwinder->capacity ||
        (unwinder->end == UNWIND_TRUNCATED && total <= unwinder->max_frames))
        return false;
    *candidates = check_outward(frames, count - 1);
    return *candidates == count;
}

static ALWAYS_INLINE void set_sources(struct unwind_frame *frame, const struct unwind_frame *walked)
{
    frame->pc_source = walked->pc_source ? walked->pc_source : &frame->registers.pc;
    frame->fp_source =
        walked->fp_source && frame->needs_fp ? walked->fp_source : &frame->registers.fp;
}

/* Puts the frames just walked on top of the `count` that remain of the previous stack. */
static ALWAYS_INLINE void remember(struct unwinder *unwinder, uint32_t count, uint32_t walked_count)
{
    struct unwind_frame *frame = unwinder->frames + count;
    bool needs_fp = count && frame[-1].needs_fp;
    uint32_t unloadable = count ? frame[-1].unloadable : 0;
    uint32_t joinable = UINT32_MAX;
    for (const struct unwind_frame *walked = unwinder->walked + walked_count;
         walked-- != unwinder->walked; frame++, count++) {
        const struct call_site *site = walked->site;
        needs_fp = (site->rule.kind == RULE_FROM_FP) | (needs_fp & !site->rule.saves_fp);
        if (UNLIKELY(site->may_unload) && (!count || frame[-1].site->module != site->module))
            unloadable = count + 1;
        if (UNLIKELY(!is_plain(&site->rule)) && site->rule.kind < RULE_OUTERMOST &&
            count < joinable)
            joinable = count;
        frame->registers = walked->registers;
        frame->site = site;
        frame->needs_fp = needs_fp;
        frame->unloadable = unloadable;
        set_sources(frame, walked);
    }
    unwinder->count = count;
    unwinder->joinable = count < joinable ? count : joinable;
}

/* Walks outward into unwinder->walked, and returns how many frames that took. *shared receives the
 * number of previous frames that complete the stack. */
static ALWAYS_INLINE uint32_t walk_out(struct unwinder *unwinder, const struct caller *caller,
                                       uint32_t *shared)
{
    struct walk walk = {unwinder, bounds_from(&unwinder->bounds, caller->sp), NULL, 0};
    uint32_t candidates = walk.readable.end == unwinder->bounds.own.end ? unwinder->joinable : 0;
    struct unwind_frame *frame = unwinder->walked;
    frame->registers = *caller;
    frame->pc_source = frame->fp_source = NULL;
    *shared = 0;
    for (uint32_t count = 0;; count++, frame++) {
        if (joins(unwinder, &frame->registers, count, &candidates)) {
            set_sources(&unwinder->frames[candidates - 1], frame);
            *shared = candidates;
            return count;
        }
        if (UNLIKELY(count == unwinder->max_frames + SPARE_FRAMES)) {
            unwinder->end = UNWIND_TRUNCATED;
            return count;
        }
        uintptr_t pc = arch_code_address(frame->registers.pc);
        frame->site = LIKELY(pc) ? call_site_at(pc, &walk.checked_module) : NULL;
        if (UNLIKELY(!frame->site)) {
            unwinder->end = pc ? UNWIND_BROKEN : UNWIND_COMPLETE;
            return count;
        }
        if (UNLIKELY(!step(&walk, frame, frame + 1))) {
            bool is_outermost = frame->site->rule.kind == RULE_OUTERMOST;
            unwinder->end = is_outermost ? UNWIND_COMPLETE : UNWIND_BROKEN;
            return count + 1;
        }
    }
}

struct unwind_stack unwind(struct unwinder *unwinder, const struct caller *caller)
{
    uint32_t previous_count = unwinder->count;
    uint32_t shared;
    uint32_t walked_count = walk_out(unwinder, caller, &shared);
    remember(unwinder, shared, walked_count);

    uint32_t count = unwinder->count;
    uint32_t max_frames = unwinder->max_frames;
    /* A stack that ended on a word read beyond its last frame may go on next time. */
    if (UNLIKELY(!shared) && count && unwinder->end != UNWIND_TRUNCATED &&
        unwinder->frames[0].site->rule.kind < RULE_OUTERMOST)
        unwinder->joinable = 0;
    if (LIKELY(count <= max_frames)) {
        uint32_t unchanged = previous_count <= max_frames ? shared : 0;
        return (struct unwind_stack){unwinder->frames, count, unchanged, unwinder->end};
    }
    uint32_t cut = count - max_frames;
    uint32_t unchanged = count == previous_count && shared > cut ? shared - cut : 0;
    return (struct unwind_stack){unwinder->frames + cut, max_frames, unchanged, UNWIND_TRUNCATED};
}
