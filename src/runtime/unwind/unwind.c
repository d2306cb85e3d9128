#include "runtime/unwind/unwind.h"

#include "runtime/unwind/arch.h"
#include "runtime/unwind/step.h"

enum {
    /* A deep stack is walked this far past max_frames, so that a shallower one can still join it.
     */
    SPARE_FRAMES = 32,
    CONDITIONS_PER_FRAME = 2,
};

static const uintptr_t zero;
static const struct unwind_frame never_matching = {.pc_source = &zero, .pc = 1};

static uint32_t capacity_for(uint32_t max_frames)
{
    return max_frames + 2 * SPARE_FRAMES;
}

size_t unwinder_bytes(uint32_t max_frames)
{
    size_t frame_bytes = sizeof(struct unwind_frame) + sizeof(struct unwind_step) +
                         CONDITIONS_PER_FRAME * sizeof(struct unwind_condition);
    return sizeof(struct unwinder) + (capacity_for(max_frames) + 1) * frame_bytes;
}

void unwinder_init(struct unwinder *unwinder, uint32_t max_frames, bool is_first_thread)
{
    uint32_t capacity = capacity_for(max_frames);
    *unwinder = (struct unwinder){.max_frames = max_frames, .capacity = capacity};
    unwinder->steps = (struct unwind_step *)(unwinder->frames + capacity + 1);
    unwinder->conditions = (struct unwind_condition *)(unwinder->steps + capacity + 1);
    unwinder->frames[0] = never_matching;
    bounds_init(&unwinder->bounds, is_first_thread);
}

static bool holds(const struct unwinder *unwinder, const struct unwind_condition *condition)
{
    if (condition->kind == UNWIND_NEEDS_FP)
        return !condition->fp_source || *condition->fp_source == condition->fp;
    const struct call_site *site = unwinder->frames[condition->frame].site;
    return module_is_at(site->module, site->return_address - 1);
}

static ALWAYS_INLINE bool is_intact(const struct unwind_frame *frame)
{
    return *frame->pc_source == frame->pc;
}

/* How many of the previous frames, from the outermost, still look the same. They all lie in the
 * thread's own stack, so reading them is safe even where they have ended. */
static ALWAYS_INLINE uint32_t count_intact(const struct unwinder *unwinder)
{
    const struct unwind_frame *frame = unwinder->frames;
    while (is_intact(frame) && is_intact(++frame) && is_intact(++frame) && is_intact(++frame))
        frame++;
    uint32_t count = (uint32_t)(frame - unwinder->frames);
    for (uint32_t i = 0; i < unwinder->condition_count; i++) {
        const struct unwind_condition *condition = &unwinder->conditions[i];
        if (condition->frame >= count)
            break;
        if (!holds(unwinder, condition))
            return condition->frame;
    }
    return count;
}

/* The frame's condition on fp, or NULL. Drops the conditions of all frames inward of it. */
static ALWAYS_INLINE struct unwind_condition *keep_conditions_to(struct unwinder *unwinder,
                                                                 uint32_t frame)
{
    struct unwind_condition *end = unwinder->conditions + unwinder->condition_count;
    for (; end != unwinder->conditions && end[-1].frame > frame; end--)
        unwinder->condition_count--;
    bool has_one =
        end != unwinder->conditions && end[-1].frame == frame && end[-1].kind == UNWIND_NEEDS_FP;
    return has_one ? end - 1 : NULL;
}

/* The state of one capture. */
struct walk {
    struct position position;
    struct unwind_step *step; /* The next to fill. */
    uint32_t intact;          /* Previous frames that it may still join. */
    bool is_simple;           /* All sites so far were. */
    const struct module *checked_module;
};

static ALWAYS_INLINE bool may_join(struct unwinder *unwinder, const struct walk *walk)
{
    uint32_t total = walk->intact + (uint32_t)(walk->step - unwinder->steps);
    if (UNLIKELY(total > unwinder->capacity ||
                 (unwinder->end == UNWIND_TRUNCATED && total <= unwinder->max_frames)))
        return false;
    const struct unwind_condition *condition = keep_conditions_to(unwinder, walk->intact - 1);
    return !condition || condition->fp == *walk->position.fp_source;
}

/* Returns whether the walk is at the last intact frame, and gives up those that it has passed. */
static ALWAYS_INLINE bool joins(struct unwinder *unwinder, struct walk *walk)
{
    for (const struct position *at = &walk->position; walk->intact; walk->intact--) {
        const struct unwind_frame *old = &unwinder->frames[walk->intact - 1];
        if (old->sp > at->sp)
            break;
        if (old->sp == at->sp && old->pc == at->pc && may_join(unwinder, walk))
            return true;
    }
    return false;
}

static ALWAYS_INLINE void add_step(struct walk *walk, const struct call_site *site)
{
    const struct position *at = &walk->position;
    *walk->step++ = (struct unwind_step){{at->pc_source, at->pc, at->sp, site}, at->fp_source};
}

/* Takes the steps that need no check but one, for as long as the stack pointer is below the goal.
 */
static ALWAYS_INLINE void walk_simply(struct walk *walk, uintptr_t goal_sp,
                                      const struct unwind_step *last_step)
{
    struct position *at = &walk->position;
    while (at->sp < goal_sp && LIKELY(walk->step != last_step)) {
        const struct call_site *site = call_site_cached(arch_code_address(at->pc));
        if (UNLIKELY(!site || !site->is_simple))
            return;
        uintptr_t cfa = at->sp + (uintptr_t)site->rule.cfa_offset;
        if (UNLIKELY(cfa > at->readable_end))
            return;
        add_step(walk, site);
        const uintptr_t *saved_fp = (const uintptr_t *)(cfa + (uintptr_t)site->rule.fp_offset);
        at->fp_source = site->rule.fp_offset ? saved_fp : at->fp_source;
        at->pc_source = (const uintptr_t *)(cfa + (uintptr_t)site->rule.pc_offset);
        at->pc = *at->pc_source;
        at->sp = cfa;
    }
}

static ALWAYS_INLINE const struct call_site *find_site(struct walk *walk, uintptr_t pc)
{
    const struct call_site *site = call_site_cached(pc);
    if (site && (!site->may_unload || site->module == walk->checked_module))
        return site;
    site = call_site_at(pc);
    if (site && site->module->number)
        walk->checked_module = site->module;
    return site;
}

/* Takes one step of any kind. Returns false, with the reason, where the stack ends. */
static ALWAYS_INLINE bool walk_carefully(struct unwinder *unwinder, struct walk *walk,
                                         enum unwind_end *end)
{
    uintptr_t pc = arch_code_address(walk->position.pc);
    const struct call_site *site = pc ? find_site(walk, pc) : NULL;
    *end = !pc || (site && site->rule.kind == RULE_OUTERMOST) ? UNWIND_COMPLETE : UNWIND_BROKEN;
    if (!site)
        return false;
    add_step(walk, site);
    walk->is_simple &= site->is_simple;
    struct position position = walk->position; /* A copy, so that the walk stays in registers. */
    bool has_caller = step_outward(&unwinder->bounds, &site->rule, &position);
    walk->position = position;
    return has_caller;
}

/* Afterwards, walk->intact previous frames and then the steps are the stack. */
static ALWAYS_INLINE void walk_out(struct unwinder *unwinder, struct walk *walk)
{
    const struct unwind_step *last_step = unwinder->steps + unwinder->max_frames + SPARE_FRAMES;
    enum unwind_end end;
    for (;;) {
        uintptr_t goal_sp = walk->intact ? unwinder->frames[walk->intact - 1].sp : UINTPTR_MAX;
        walk_simply(walk, goal_sp, last_step);
        if (LIKELY(walk->position.sp >= goal_sp && walk->intact)) {
            if (joins(unwinder, walk))
                return;
            continue;
        }
        end = UNWIND_TRUNCATED;
        if (walk->step == last_step || !walk_carefully(unwinder, walk, &end))
            break;
    }
    unwinder->end = end;
    unwinder->condition_count = walk->intact = 0;
}

static void add_condition(struct unwinder *unwinder, struct unwind_condition condition)
{
    unwinder->conditions[unwinder->condition_count++] = condition;
}

/* Where the step found fp, if it was in the frame next inward. */
static const uintptr_t *own_fp_source(const struct unwinder *unwinder,
                                      const struct unwind_step *step)
{
    return step != unwinder->steps && step[-1].frame.site->rule.fp_offset ? step->fp_source : NULL;
}

/* Notes what the new frames, from `first` inward, depend on beyond their return addresses. */
static void add_conditions(struct unwinder *unwinder, uint32_t first, bool needs_fp)
{
    for (uint32_t i = first; i < unwinder->count; i++) {
        const struct unwind_step *step = &unwinder->steps[unwinder->count - 1 - i];
        const struct call_site *site = step->frame.site;
        bool ends_by_rule = site->rule.kind >= RULE_OUTERMOST;
        /* A rare step is not checked, so no walk may join inward of it. Nor may one join a stack
         * that ended on something read beyond its last frame. */
        if ((site->rule.kind > RULE_FROM_FP && !ends_by_rule) ||
            (i == 0 && !ends_by_rule && unwinder->end != UNWIND_TRUNCATED)) {
            unwinder->frames[i].pc_source = &zero;
            return;
        }
        if (site->may_unload && (i == 0 || unwinder->frames[i - 1].site->module != site->module))
            add_condition(unwinder,
                          (struct unwind_condition){.frame = i, .kind = UNWIND_NEEDS_MODULE});
        needs_fp = site->rule.kind == RULE_FROM_FP || (needs_fp && !site->rule.fp_offset);
        if (needs_fp)
            add_condition(unwinder, (struct unwind_condition){i, UNWIND_NEEDS_FP, *step->fp_source,
                                                              own_fp_source(unwinder, step)});
    }
}

/* Puts the steps on top of the frames that remain of the previous stack. */
static ALWAYS_INLINE void remember(struct unwinder *unwinder, const struct walk *walk)
{
    struct unwind_frame *frame = unwinder->frames + walk->intact;
    struct unwind_condition *joined_fp = NULL;
    if (LIKELY(walk->intact) && walk->step != unwinder->steps) {
        frame[-1].pc_source = walk->position.pc_source;
        joined_fp = keep_conditions_to(unwinder, walk->intact - 1);
    }
    if (joined_fp)
        joined_fp->fp_source =
            walk->step[-1].frame.site->rule.fp_offset ? walk->position.fp_source : NULL;
    for (const struct unwind_step *step = walk->step; step != unwinder->steps;)
        *frame++ = (--step)->frame;
    *frame = never_matching;
    unwinder->count = (uint32_t)(frame - unwinder->frames);
    if (!walk->is_simple || joined_fp || !walk->intact)
        add_conditions(unwinder, walk->intact, joined_fp != NULL);
}

/* Returns how many previous frames remain. */
static __attribute__((noinline)) uint32_t walk_and_remember(struct unwinder *unwinder,
                                                            const struct caller *caller,
                                                            uintptr_t readable_end, uint32_t intact)
{
    struct walk walk = {
        .position = {&unwinder->innermost_pc, &caller->fp, caller->pc, caller->sp, readable_end, 0},
        .step = unwinder->steps,
        .intact = intact,
        .is_simple = true,
    };
    walk_out(unwinder, &walk);
    remember(unwinder, &walk);
    if (UNLIKELY(readable_end != unwinder->bounds.own.end))
        unwinder->frames[0].pc_source = &zero;
    return walk.intact;
}

/* Whether the caller is the previous innermost frame, given that all frames are intact. */
static ALWAYS_INLINE bool is_as_before(const struct unwinder *unwinder, const struct caller *caller)
{
    const struct unwind_frame *innermost = &unwinder->frames[unwinder->count - 1];
    if (innermost->sp != caller->sp || innermost->pc != caller->pc)
        return false;
    if (LIKELY(!unwinder->condition_count))
        return true;
    const struct unwind_condition *last = &unwinder->conditions[unwinder->condition_count - 1];
    return last->frame != unwinder->count - 1 || last->kind != UNWIND_NEEDS_FP ||
           last->fp == caller->fp;
}

struct unwind_stack unwind(struct unwinder *unwinder, const struct caller *caller)
{
    uintptr_t readable_end = bounds_end_from(&unwinder->bounds, caller->sp);
    uint32_t previous_count = unwinder->count;
    unwinder->innermost_pc = caller->pc;
    uint32_t kept = LIKELY(readable_end == unwinder->bounds.own.end) ? count_intact(unwinder) : 0;
    if (kept != previous_count || !kept || !is_as_before(unwinder, caller))
        kept = walk_and_remember(unwinder, caller, readable_end, kept);

    uint32_t count = unwinder->count;
    uint32_t max_frames = unwinder->max_frames;
    if (LIKELY(count <= max_frames)) {
        uint32_t unchanged = previous_count <= max_frames ? kept : 0;
        return (struct unwind_stack){unwinder->frames, count, unchanged, unwinder->end};
    }
    uint32_t cut = count - max_frames;
    uint32_t unchanged = count == previous_count && kept > cut ? kept - cut : 0;
    return (struct unwind_stack){unwinder->frames + cut, max_frames, unchanged, UNWIND_TRUNCATED};
}
