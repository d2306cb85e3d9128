#include "runtime/tracker/mixed.h"

#include "runtime/python/readers.h"
#include "runtime/tracker/accounts.h"
#include "runtime/tracker/modules.h"
#include "runtime/tracker/python_frames.h"
#include "runtime/tracker/stack_tree.h"
#include "runtime/unwind/memo.h"

#include <errno.h>
#include <sys/param.h>

enum {
    WALKS_BEFORE_MEMO = 1024,
    PAIR_BITS = 14,
    /* The memo's number for a native stack is a serial number, with this bit added. */
    MAY_RUN_PYTHON = 1,
};

/* A step of the latest Python stack. */
struct python_level {
    struct python_step step;
    uint32_t frame;      /* PYTHON_NO_FRAME in a mark. */
    struct branch *path; /* Stands for the Python stack up to here, under ROOT_PYTHON_PATHS. */
};

/* The state of a merge, after one more native frame or Python level. */
struct merge_step {
    struct branch *branch;
    uint32_t natives, levels; /* How many have been passed. */
};

struct recent_pairs {
    struct stack_memo memo;
    struct pair {
        uint32_t native, path, label, account;
    } pairs[1 << PAIR_BITS];
};

struct mixed_cache {
    struct recent_pairs *recent; /* Only a busy thread has it. */
    uint32_t native_serial, capture_count;
    uint32_t max_frames;

    struct python_reader *reader;
    struct python_step *walked;  /* Scratch, innermost first. */
    struct python_level *levels; /* Outermost first. The one at index -1 has only a path. */
    uint32_t level_count, all_deaths;
    bool is_truncated;

    struct merge_step *steps; /* The first is the root. */
    uint32_t step_count;
    uint32_t merged_levels; /* So many levels are as in the latest merge. */
    uint64_t walk_count;    /* The unwinder's, at that merge. */

    struct python_frames frames;
};

static __attribute__((noinline)) struct mixed_cache *new_cache(struct thread *thread)
{
    struct tracker *tracker = thread->tracker;
    uint32_t max_frames = MIN(tracker->options.max_frames, FORMAT_MAX_FRAMES / 2);
    size_t level_count = 2 * max_frames + 2;
    size_t step_count = level_count + tracker->options.max_frames;
    struct mixed_cache *cache = arena_allocate(
        &tracker->lasting, sizeof *cache + step_count * sizeof *cache->steps +
                               level_count * (sizeof *cache->walked + sizeof *cache->levels));
    if (!cache || !python_frames_init(tracker, &cache->frames)) {
        store_note_gap(&tracker->store, FORMAT_GAP_MEMORY, ENOMEM);
        return NULL;
    }
    cache->max_frames = max_frames;
    cache->reader = python_new_reader();
    cache->walked = (struct python_step *)(cache + 1);
    cache->steps = (struct merge_step *)(cache->walked + level_count);
    cache->levels = (struct python_level *)(cache->steps + step_count) + 1;
    return thread->stacks->mixed = cache;
}

void mixed_reset(struct mixed_cache *cache)
{
    cache->step_count = 0;
    if (cache->recent)
        memo_clear(&cache->recent->memo);
}

/* The value of a path's branch is a number that no other path has. */
static ALWAYS_INLINE struct branch *extend_path(struct tracker *tracker, struct branch *path,
                                                uint32_t key)
{
    struct branch_search search = branch_search(path, key);
    struct branch *found = branch_find(tracker, &search);
    if (LIKELY(found))
        return found;
    return branch_add(tracker, &search, FETCH_ADD(tracker->python_path_count, 1) + 1);
}

static __attribute__((noinline)) void stop_following(struct tracker *tracker)
{
    STORE(python.is_followed, false);
    modules_mark_here(tracker, python.module, FORMAT_MODULE_PYTHON_MISMATCHED);
}

/* Brings the levels up to date. Returns the path of the innermost, or NULL if there is no room. */
static ALWAYS_INLINE struct branch *read_levels(struct tracker *tracker, struct mixed_cache *cache,
                                                bool may_run_python)
{
    python_mark_reader(cache->reader, tracker->pid);
    struct python_walk walk = {0};
    if (LIKELY(may_run_python))
        walk = python_walk(cache->walked, cache->max_frames);
    if (UNLIKELY(walk.is_mismatched))
        stop_following(tracker);
    uint32_t all_deaths = LOAD(python.all_deaths);
    struct python_level *level = cache->levels, *previous_end = level + cache->level_count;
    if (UNLIKELY(all_deaths != cache->all_deaths || walk.is_truncated != cache->is_truncated ||
                 level == previous_end)) {
        previous_end = level;
        cache->all_deaths = all_deaths;
        cache->is_truncated = walk.is_truncated;
        level[-1].path = &tracker->roots[ROOT_PYTHON_PATHS];
        if (walk.is_truncated)
            level[-1].path = extend_path(tracker, level[-1].path, 0);
    }

    const struct python_step *step = cache->walked + walk.count;
    previous_end = MIN(previous_end, level + walk.count);
    for (; level != previous_end && level->step.position == step[-1].position &&
           level->step.code == step[-1].code;
         level++)
        step--;
    cache->merged_levels = MIN(cache->merged_levels, (uint32_t)(level - cache->levels));

    struct branch *path = level[-1].path;
    while (step != cache->walked && path) {
        step--;
        uint32_t frame =
            step->code ? python_frames_find(tracker, &cache->frames, *step) : PYTHON_NO_FRAME;
        if (frame != PYTHON_NO_FRAME || !step->code)
            path = frame ? extend_path(tracker, path, frame) : NULL;
        *level++ = (struct python_level){*step, frame, path};
    }
    python_mark_reader(cache->reader, 0);
    cache->level_count = path ? (uint32_t)(level - cache->levels) : 0;
    return path;
}

/* A thread may have a thread state that another thread is using, or one that has been freed. It is
 * not running Python then, and a stack that is whole shows as much. */
static bool may_run_python(const struct unwind_stack *stack)
{
    uintptr_t interpreter = (uintptr_t)python.module;
    bool may_run = stack->end != UNWIND_COMPLETE;
    for (uint32_t i = stack->count; i-- && !may_run;) {
        const struct module *module = stack->frames[i].site->module;
        may_run = interpreter >= module->start && interpreter < module->end;
    }
    /* Another library may have taken the place of an interpreter that was closed. */
    return may_run && python_is_loaded();
}

/* A mark lies in the native frame of the evaluation loop, and goes just before that frame. The
 * Python frames that it stands for follow it at once. */
static ALWAYS_INLINE bool level_comes_next(const struct mixed_cache *cache,
                                           const struct unwind_stack *stack, struct merge_step at)
{
    if (at.levels == cache->level_count)
        return false;
    const struct python_step *step = &cache->levels[at.levels].step;
    return step->code || at.natives == stack->count ||
           step->position >= stack->frames[at.natives].sp;
}

static struct merge_step first_step(struct tracker *tracker, const struct mixed_cache *cache,
                                    const struct unwind_stack *stack)
{
    uint32_t frame_count = stack->count + MIN(cache->level_count, cache->max_frames);
    uint32_t left_out = frame_count > FORMAT_MAX_FRAMES ? frame_count - FORMAT_MAX_FRAMES : 0;
    uintptr_t cut = cache->is_truncated ? cache->levels[0].step.position : 0;
    while (cut && left_out < stack->count && stack->frames[left_out].sp > cut)
        left_out++;
    bool is_truncated = cache->is_truncated || left_out;
    return (struct merge_step){
        stack_tree_root(tracker, is_truncated ? UNWIND_TRUNCATED : stack->end), left_out, 0};
}

/* The last step of the previous merge that this one would take too. */
static struct merge_step *last_shared_step(struct mixed_cache *cache,
                                           const struct unwind_stack *stack,
                                           struct merge_step first)
{
    struct merge_step *step = cache->steps;
    if (cache->step_count && step->branch == first.branch && step->natives == first.natives)
        step += cache->step_count - 1;
    *cache->steps = first;
    while (step != cache->steps &&
           (step->natives > stack->unchanged || step->levels > cache->merged_levels ||
            level_comes_next(cache, stack, step[-1]) != (step->levels != step[-1].levels)))
        step--;
    return step;
}

static struct branch *merge(struct tracker *tracker, struct mixed_cache *cache,
                            const struct unwind_stack *stack)
{
    struct merge_step *step = last_shared_step(cache, stack, first_step(tracker, cache, stack));
    struct merge_step at = *step;
    for (;; *++step = at) {
        if (level_comes_next(cache, stack, at)) {
            uint32_t frame = cache->levels[at.levels++].frame;
            if (frame != PYTHON_NO_FRAME)
                at.branch = stack_tree_enter(tracker, at.branch, frame);
        } else if (at.natives < stack->count) {
            uint32_t frame = stack_tree_frame(tracker, stack->frames[at.natives++].site);
            at.branch = stack_tree_enter(tracker, at.branch, frame);
        } else {
            break;
        }
        if (UNLIKELY(!at.branch))
            break;
    }
    cache->step_count = (uint32_t)(step + 1 - cache->steps);
    cache->merged_levels = cache->level_count;
    return at.branch;
}

static struct unwind_stack unwind_for_merge(struct thread *thread, struct mixed_cache *cache,
                                            const struct caller *caller)
{
    struct unwinder *unwinder = thread->stacks->unwinder;
    if (unwinder->walk_count != cache->walk_count)
        cache->step_count = 0;
    struct unwind_stack stack = unwind(unwinder, caller);
    cache->walk_count = unwinder->walk_count;
    thread->stacks->path_length = 0;
    return stack;
}

/* Applies --skip-frames, which counts native frames. */
static struct branch *merge_kept(struct tracker *tracker, struct mixed_cache *cache,
                                 struct unwind_stack *stack, const struct branch *path)
{
    if (UNLIKELY(!path)) {
        cache->step_count = 0;
        return NULL;
    }
    stack->count -= MIN(stack->count, tracker->options.skip_frames);
    stack->unchanged = MIN(stack->unchanged, stack->count);
    return merge(tracker, cache, stack);
}

struct branch *mixed_capture(struct thread *thread, const struct caller *caller)
{
    struct mixed_cache *cache = thread->stacks->mixed ? thread->stacks->mixed : new_cache(thread);
    if (!cache)
        return NULL;
    struct unwind_stack stack = unwind_for_merge(thread, cache, caller);
    const struct branch *path = read_levels(thread->tracker, cache, may_run_python(&stack));
    return merge_kept(thread->tracker, cache, &stack, path);
}

static ALWAYS_INLINE struct pair *pair_of(const struct mixed_cache *cache, uint32_t native,
                                          const struct branch *path)
{
    return &cache->recent
                ->pairs[(native * 0x85ebca6bU + path->value) * 0x9e3779b1U >> (32 - PAIR_BITS)];
}

static uint32_t account_at(struct thread *thread, struct branch *branch)
{
    return accounts_find_heap(thread, branch ? branch : &thread->tracker->roots[FORMAT_NO_STACK]);
}

static __attribute__((noinline)) uint32_t find_without_memo(struct thread *thread,
                                                            const struct caller *caller)
{
    uint32_t account = account_at(thread, mixed_capture(thread, caller));
    struct mixed_cache *cache = thread->stacks->mixed;
    if (cache && ++cache->capture_count % WALKS_BEFORE_MEMO == 0)
        cache->recent = arena_allocate(&thread->tracker->lasting, sizeof *cache->recent);
    return account;
}

static uint32_t next_native_serial(struct mixed_cache *cache)
{
    cache->native_serial += 2 * MAY_RUN_PYTHON;
    if (UNLIKELY(!cache->native_serial)) {
        memo_clear(&cache->recent->memo);
        for (size_t i = 0; i < 1 << PAIR_BITS; i++)
            cache->recent->pairs[i].native = 0;
        cache->native_serial = 2 * MAY_RUN_PYTHON;
    }
    return cache->native_serial;
}

/* If `native` is 0, the memo lacks the native stack, and the levels have not been read yet. */
static __attribute__((noinline)) uint32_t find_new_pair(struct thread *thread,
                                                        const struct caller *caller,
                                                        uint32_t native, const struct branch *path)
{
    struct tracker *tracker = thread->tracker;
    struct mixed_cache *cache = thread->stacks->mixed;
    struct unwind_stack stack = unwind_for_merge(thread, cache, caller);
    bool runs_python = !native && may_run_python(&stack);
    if (!native)
        path = read_levels(tracker, cache, runs_python);
    uint32_t account = account_at(thread, merge_kept(tracker, cache, &stack, path));
    if (!account || !path)
        return account;
    /* Many stacks never come again, so the memo takes one only when it has. */
    if (!native && LOAD(tracker_sums(tracker, account)->allocated_blocks) &&
        (stack.end == UNWIND_COMPLETE || !python.may_unload)) {
        native = next_native_serial(cache) | (runs_python ? MAY_RUN_PYTHON : 0);
        memo_add(&cache->recent->memo, thread->stacks->unwinder, caller, native);
    }
    if (native)
        *pair_of(cache, native, path) = (struct pair){native, path->value, thread->label, account};
    return account;
}

uint32_t mixed_find_account(struct thread *thread, const struct caller *caller)
{
    struct mixed_cache *cache = thread->stacks->mixed;
    if (UNLIKELY(!cache || !cache->recent))
        return find_without_memo(thread, caller);
    uint32_t native = memo_find(&cache->recent->memo, thread->stacks->unwinder, caller);
    const struct branch *path =
        native ? read_levels(thread->tracker, cache, native & MAY_RUN_PYTHON) : NULL;
    if (LIKELY(path)) {
        const struct pair *pair = pair_of(cache, native, path);
        if (LIKELY(pair->native == native && pair->path == path->value &&
                   pair->label == thread->label))
            return pair->account;
    }
    return find_new_pair(thread, caller, native, path);
}
