#include "runtime/unwind/unwind.h"

#include "runtime/loader/generation.h"
#include "runtime/unwind/arch.h"
#include "runtime/unwind/guess.h"

enum {
    /* A deep stack is walked this far past max_frames, so that a shallower one can still join it,
     * and may grow as far again by joining. */
    SPARE_FRAMES = 16,
    MOST_CHECKS_PER_FRAME = 3,
};

const uintptr_t check_zero;
static const struct word_check always_passing = {&check_zero, 0}, always_failing = {&check_zero, 1};

static uint32_t capacity_for(uint32_t max_frames)
{
    return max_frames + 2 * SPARE_FRAMES;
}

size_t unwinder_bytes(uint32_t max_frames)
{
    size_t frame_bytes = sizeof(struct unwind_frame) + sizeof(struct unwind_step) +
                         MOST_CHECKS_PER_FRAME * sizeof(struct word_check);
    return sizeof(struct unwinder) + (capacity_for(max_frames) + 1) * frame_bytes;
}

/* The checks grow down and the steps up from one place, so a shallow stack touches few pages. */
void unwinder_init(struct unwinder *unwinder, uint32_t max_frames, bool is_first_thread)
{
    size_t capacity = capacity_for(max_frames);
    struct word_check *checks = (struct word_check *)(unwinder->frames + capacity + 1);
    *unwinder = (struct unwinder){.max_frames = max_frames,
                                  .last_check = checks + MOST_CHECKS_PER_FRAME * capacity};
    unwinder->steps = (struct unwind_step *)(unwinder->last_check + 1);
    unwinder->last_step = unwinder->steps + max_frames + SPARE_FRAMES;
    unwinder->frames[0] = (struct unwind_frame){.sp = UINTPTR_MAX, .checks = unwinder->last_check};
    *unwinder->last_check = always_failing;
    bounds_init(&unwinder->bounds, is_first_thread);
}

/* The state of one capture. */
struct walk {
    struct position at;
    struct unwind_step *step;       /* The next to fill. */
    struct unwind_frame *candidate; /* The innermost previous frame that the walk may still join. */
};

static ALWAYS_INLINE bool has_room_to_join(const struct unwinder *unwinder, const struct walk *walk)
{
    if (LIKELY(walk->step < unwinder->roomy_steps_end))
        return true;
    size_t count = (size_t)((walk->candidate - unwinder->frames) + (walk->step - unwinder->steps));
    return count <= unwinder->max_frames ? unwinder->end != UNWIND_TRUNCATED
                                         : count <= capacity_for(unwinder->max_frames);
}

/* Where the loader's generations are not watched, the loader is asked about each module of the
 * frames from this one outward. Their checks have passed, so their code cannot be unloaded now. */
static __attribute__((noinline)) bool modules_are_current(struct unwinder *unwinder,
                                                          const struct unwind_frame *frame)
{
    for (const struct module *confirmed = NULL; frame != unwinder->frames; frame--) {
        const struct call_site *site = frame->site;
        if (site->module == confirmed || call_site_lasts(site, unwinder->generation))
            continue;
        unwinder->has_unconfirmed_code = true;
        confirmed = site->module;
        if (!module_is_at(confirmed, site->return_address - 1))
            return false;
    }
    return true;
}

/* Whether the previous stack continues this walk. Gives up the candidates that cannot. */
static ALWAYS_INLINE bool joins(struct unwinder *unwinder, struct walk *walk)
{
    if (walk->candidate->sp > walk->at.sp)
        return false;
    while (walk->candidate->sp < walk->at.sp)
        walk->candidate--;
    const struct unwind_frame *old = walk->candidate;
    if (old->sp != walk->at.sp || UNLIKELY(old == unwinder->frames) ||
        old->site->return_address != arch_code_address(walk->at.pc) ||
        UNLIKELY(!has_room_to_join(unwinder, walk)))
        return false;
    if (old->fp_check)
        old->fp_check->address = walk->at.fp_source;
    const struct word_check *failing = check_first_failing(old->checks);
    if (LIKELY(failing == unwinder->last_check)) {
        if (LIKELY(!unwinder->had_unconfirmed_code) || modules_are_current(unwinder, old))
            return true;
        walk->candidate = unwinder->frames;
        return false;
    }
    while (walk->candidate->checks <= failing)
        walk->candidate--;
    return false;
}

/* The step for the usual frame: its rule is cached and simple, and it lies in memory that is known
 * to be readable. For any other frame, changes nothing and returns false. */
static ALWAYS_INLINE bool step_quickly(const struct unwinder *unwinder, struct walk *walk)
{
    struct position *at = &walk->at;
    const struct call_site *site = call_site_cached(arch_code_address(at->pc));
    if (UNLIKELY(!site || !call_site_lasts(site, unwinder->generation)))
        return false;
    uintptr_t base = at->sp;
    if (site->step != STEP_FROM_SP) {
        base = *at->fp_source;
        if (UNLIKELY(site->step != STEP_FROM_FP || base < at->sp || base > at->readable_end))
            return false;
    }
    uintptr_t cfa = base + (uintptr_t)site->rule.cfa_offset;
    if (UNLIKELY(cfa > at->readable_end))
        return false;
    const uintptr_t *pc_source = (const uintptr_t *)(cfa + (uintptr_t)site->rule.pc_offset);
    at->pc = *pc_source;
    *walk->step++ = (struct unwind_step){at->sp, site, at->fp_source, {pc_source, at->pc}};
    if (site->rule.fp_offset)
        at->fp_source = (const uintptr_t *)(cfa + (uintptr_t)site->rule.fp_offset);
    at->sp = cfa;
    return true;
}

/* See runtime/unwind/bounds.h: how far above its stack pointer the step's frame is trusted. */
static uintptr_t trusted_bytes(const struct unwinder *unwinder, const struct unwind_step *step)
{
    for (const struct unwind_step *inner = unwinder->steps; inner != step; inner++) {
        if (!LOAD(inner->site->proven_frame_bytes))
            return 0;
    }
    return LOAD(step->site->proven_frame_bytes);
}

/* The step for any frame. Returns the next step to fill. Where the stack ends, notes why, and
 * clears at->sp. */
static __attribute__((noinline)) struct unwind_step *
step_carefully(struct unwinder *unwinder, struct unwind_step *step, struct position *at)
{
    uintptr_t pc = arch_code_address(at->pc);
    const struct call_site *callee = step != unwinder->steps ? step[-1].site : NULL;
    bool is_guess = callee && callee->rule.is_guessed;
    struct stack_reach reach = {.bounds = &unwinder->bounds};
    const struct call_site *site = NULL;
    if (pc && (!is_guess || guess_is_confirmed(&reach, callee, *at)))
        site = call_site_at(pc, unwinder->generation, callee ? callee->module : NULL);
    if (!site) {
        unwinder->end = pc || is_guess ? UNWIND_BROKEN : UNWIND_COMPLETE;
        at->sp = 0;
        return step;
    }
    *step = (struct unwind_step){at->sp, site, at->fp_source, always_passing};
    enum rule_kind kind = site->rule.kind;
    if (at->readable_end != unwinder->bounds.own.end || site->module->is_go)
        reach.trusted_bytes = trusted_bytes(unwinder, step);
    bool is_guessed = site->rule.is_guessed;
    bool has_caller =
        is_guessed ? guess_step(&reach, site, at) : step_outward(&reach, &site->rule, at);
    bool has_moved = !ARCH_RECORD_ENDS_FRAME && is_guessed && has_caller && guess_caller_sp(at);
    if (has_caller) {
        step->way_out = (struct word_check){at->pc_source, at->pc};
    } else {
        bool ends_goroutine = is_guessed && site->module->is_go && !*at->fp_source;
        unwinder->end = kind == RULE_OUTERMOST || ends_goroutine ? UNWIND_COMPLETE : UNWIND_BROKEN;
        at->sp = 0;
    }
    unwinder->has_probed |= reach.has_probed;
    unwinder->has_unconfirmed_code |= !call_site_lasts(site, unwinder->generation);
    if (reach.has_probed || has_moved || kind == RULE_LEAF || kind == RULE_SIGNAL ||
        (kind == RULE_REALIGNED && !has_caller)) {
        step->way_out = always_failing;
        unwinder->is_checkable = false;
    }
    return step + 1;
}

/* Afterwards the stack is the previous frames up to the candidate, and then the steps. */
static ALWAYS_INLINE void walk_out(struct unwinder *unwinder, struct walk *walk)
{
    while (!joins(unwinder, walk)) {
        if (UNLIKELY(walk->step == unwinder->last_step)) {
            unwinder->end = UNWIND_TRUNCATED;
        } else if (LIKELY(step_quickly(unwinder, walk))) {
            continue;
        } else {
            struct position at = walk->at; /* A copy, so that the walk stays in registers. */
            walk->step = step_carefully(unwinder, walk->step, &at);
            walk->at = at;
            if (at.sp)
                continue;
        }
        walk->candidate = unwinder->frames;
        return;
    }
}

/* Puts a step on top of its caller's frame, with the checks of all that the step has read. */
static ALWAYS_INLINE void add_frame(struct unwind_frame *frame, const struct unwind_step *step)
{
    const struct rule *rule = &step->site->rule;
    struct word_check *check = frame[-1].checks;
    struct word_check *fp_check = rule->changes_fp ? NULL : frame[-1].fp_check;
    *--check = step->way_out;
    if (UNLIKELY(rule->may_vary)) {
        uintptr_t fp = *step->fp_source;
        if (UNLIKELY(rule->kind == RULE_REALIGNED) && check->address != &check_zero) {
            const uintptr_t *saved_cfa = (const uintptr_t *)(fp + (uintptr_t)rule->cfa_offset);
            *--check = (struct word_check){saved_cfa, *saved_cfa};
        }
        *--check = (struct word_check){step->fp_source, fp};
        fp_check = check;
    }
    *frame = (struct unwind_frame){step->sp, step->site, check, fp_check};
}

/* Notes the rules that have led to a return address in a file. */
static __attribute__((noinline)) void prove_rules(const struct unwinder *unwinder)
{
    for (const struct unwind_frame *frame = unwinder->frames + unwinder->count;
         frame > unwinder->frames + 1; frame--) {
        if (frame[-1].site->module->number)
            call_site_prove(frame->site, frame[-1].sp - frame->sp);
    }
}

struct unwind_stack unwind(struct unwinder *unwinder, const struct caller *caller)
{
    uint64_t generation = LOAD(loader_generation.number);
    uint32_t previous_count = generation == unwinder->generation ? unwinder->count : 0;
    unwinder->generation = generation;
    unwinder->had_unconfirmed_code = unwinder->has_unconfirmed_code;
    unwinder->has_unconfirmed_code = false;
    unwinder->walk_count++;
    bool is_roomy = previous_count <= unwinder->max_frames && unwinder->end != UNWIND_TRUNCATED;
    unwinder->roomy_steps_end = unwinder->steps + (is_roomy ? 2 * SPARE_FRAMES : 0);
    unwinder->innermost_fp = caller->fp;
    unwinder->is_checkable = true;
    unwinder->has_probed = false;
    struct walk walk = {
        .at = {.fp_source = &unwinder->innermost_fp,
               .pc = caller->pc,
               .sp = caller->sp,
               .readable_end = bounds_end_from(&unwinder->bounds, caller->sp)},
        .step = unwinder->steps,
        .candidate = unwinder->frames + previous_count,
    };
    walk_out(unwinder, &walk);
    struct unwind_frame *frame = walk.candidate;
    while (walk.step != unwinder->steps)
        add_frame(++frame, --walk.step);
    uint32_t count = unwinder->count = (uint32_t)(frame - unwinder->frames);
    if (UNLIKELY(unwinder->has_probed))
        prove_rules(unwinder);

    uint32_t kept = (uint32_t)(walk.candidate - unwinder->frames);
    uint32_t max_frames = unwinder->max_frames;
    if (LIKELY(count <= max_frames)) {
        uint32_t unchanged = previous_count <= max_frames ? kept : 0;
        return (struct unwind_stack){unwinder->frames + 1, count, unchanged, unwinder->end};
    }
    uint32_t cut = count - max_frames;
    uint32_t unchanged = count == previous_count && kept > cut ? kept - cut : 0;
    return (struct unwind_stack){unwinder->frames + 1 + cut, max_frames, unchanged,
                                 UNWIND_TRUNCATED};
}
