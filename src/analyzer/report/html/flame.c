#include "analyzer/report/html/flame.h"

#include <stdlib.h>

/* The pruned tree, while it is built. */
struct pruning {
    struct call_tree *flame;
    uint32_t *other_below; /* By call of the flame: its child of FUNCTION_OTHER, or 0. */
};

static bool pruning_start(struct pruning *pruning, struct call_tree *flame,
                          const struct flame_input *input)
{
    size_t most_calls = 2 * ((size_t)input->call_limit + 1);
    *flame = (struct call_tree){.of_stack = calloc(input->stack_count, sizeof(uint32_t))};
    *pruning = (struct pruning){flame, calloc(most_calls, sizeof(uint32_t))};
    return flame->of_stack && pruning->other_below && ARRAY_RESERVE(&flame->calls, most_calls) &&
           ARRAY_PUSH(&flame->calls);
}

static uint32_t add_call(struct pruning *pruning, uint32_t parent, uint32_t function)
{
    struct call_tree *flame = pruning->flame;
    flame->calls.items[flame->calls.count] = (struct call_node){parent, function};
    return flame->calls.count++;
}

static uint32_t other_below(struct pruning *pruning, uint32_t parent)
{
    if (pruning->flame->calls.items[parent].function == FUNCTION_OTHER)
        return parent;
    if (!pruning->other_below[parent])
        pruning->other_below[parent] = add_call(pruning, parent, FUNCTION_OTHER);
    return pruning->other_below[parent];
}

/* Callers first: the tree keeps its shape, and loses its light branches. */

static size_t count_above(const float *weights, size_t count, float threshold)
{
    size_t above = 0;
    for (size_t call = 1; call < count; call++)
        above += weights[call] > threshold;
    return above;
}

/* About the lowest weight that at most `limit` calls exceed. */
static float find_threshold(const float *weights, size_t count, size_t limit)
{
    enum { BISECTIONS = 32 };
    if (count_above(weights, count, 0) <= limit)
        return 0;
    float low = 0, high = weights[0];
    for (int i = 0; i < BISECTIONS; i++) {
        float middle = (low + high) / 2;
        *(count_above(weights, count, middle) > limit ? &low : &high) = middle;
    }
    return high;
}

static void keep_heavy_calls(struct pruning *pruning, const struct flame_input *input,
                             float *weights, uint32_t *kept_as)
{
    const struct call_tree *tree = input->tree;
    const struct call_node *calls = tree->calls.items;
    for (uint32_t stack = 0; stack < input->stack_count; stack++)
        weights[tree->of_stack[stack]] += input->weights[stack];
    for (size_t call = tree->calls.count; call-- > 1;)
        weights[calls[call].parent] += weights[call];

    float threshold = find_threshold(weights, tree->calls.count, input->call_limit);
    for (size_t call = 1; call < tree->calls.count; call++) {
        uint32_t parent = kept_as[calls[call].parent];
        if (weights[call] > threshold)
            kept_as[call] = add_call(pruning, parent, calls[call].function);
        else if (weights[call] > 0)
            kept_as[call] = other_below(pruning, parent);
    }
    for (uint32_t stack = 0; stack < input->stack_count; stack++)
        if (input->weights[stack] > 0)
            pruning->flame->of_stack[stack] = kept_as[tree->of_stack[stack]];
}

bool flame_callers_first(struct call_tree *flame, const struct flame_input *input)
{
    struct pruning pruning;
    float *weights = calloc(input->tree->calls.count, sizeof(float));
    uint32_t *kept_as = calloc(input->tree->calls.count, sizeof(uint32_t));
    bool ok = pruning_start(&pruning, flame, input) && weights && kept_as;
    if (ok)
        keep_heavy_calls(&pruning, input, weights, kept_as);
    free(weights);
    free(kept_as);
    free(pruning.other_below);
    return ok;
}

/* Callees first: the whole inverted tree would have a call for nearly every frame of every stack,
 * so it is grown from the root, heaviest branches first, only as far as the limit. */

#define NO_STACK UINT32_MAX

/* The position of a stack while it is followed from its innermost frame to its outermost. */
struct stack_cursor {
    uint32_t call; /* Of the input: the next one to enter the flame. */
    uint32_t next; /* The next stack of the same branch, or NO_STACK. */
};

/* A call that is waiting to be added to the pruned tree. */
struct branch {
    struct call_node call;
    uint32_t first_stack; /* NO_STACK once it has entered. */
    float weight;
};

struct inversion {
    struct pruning pruning;
    const struct flame_input *input;
    struct stack_cursor *cursors; /* By stack. */
    uint32_t *latest_branch_of;   /* By function: the index plus one. */
    ARRAY(struct branch) branches;
};

/* Takes a stack that has reached a call of the flame one frame further. */
static bool advance_stack(struct inversion *inversion, uint32_t stack, uint32_t reached)
{
    struct stack_cursor *cursor = &inversion->cursors[stack];
    if (!cursor->call) {
        inversion->pruning.flame->of_stack[stack] = reached;
        return true;
    }
    struct call_node next = inversion->input->tree->calls.items[cursor->call];
    uint32_t *latest = &inversion->latest_branch_of[next.function];
    if (!*latest || inversion->branches.items[*latest - 1].call.parent != reached) {
        struct branch fresh = {{reached, next.function}, NO_STACK, 0};
        if (!ARRAY_APPEND(&inversion->branches, fresh))
            return false;
        *latest = inversion->branches.count;
    }
    struct branch *branch = &inversion->branches.items[*latest - 1];
    *cursor = (struct stack_cursor){next.parent, branch->first_stack};
    branch->first_stack = stack;
    branch->weight += inversion->input->weights[stack];
    return true;
}

static bool enter_branch(struct inversion *inversion, size_t index)
{
    struct branch branch = inversion->branches.items[index];
    inversion->branches.items[index].first_stack = NO_STACK;
    uint32_t call = add_call(&inversion->pruning, branch.call.parent, branch.call.function);
    for (uint32_t stack = branch.first_stack, next; stack != NO_STACK; stack = next) {
        next = inversion->cursors[stack].next;
        if (!advance_stack(inversion, stack, call))
            return false;
    }
    return true;
}

static float heaviest_waiting(const struct inversion *inversion)
{
    float heaviest = 0;
    for (size_t i = 0; i < inversion->branches.count; i++) {
        const struct branch *branch = &inversion->branches.items[i];
        if (branch->first_stack != NO_STACK && branch->weight > heaviest)
            heaviest = branch->weight;
    }
    return heaviest;
}

/* Each round lets in the branches that are nearly as heavy as the heaviest. */
static bool enter_heavy_branches(struct inversion *inversion)
{
    const float nearly = 0.75F;
    size_t room = inversion->input->call_limit;
    for (float heaviest; room && (heaviest = heaviest_waiting(inversion)) > 0;) {
        for (size_t i = 0; room && i < inversion->branches.count; i++) {
            const struct branch *branch = &inversion->branches.items[i];
            if (branch->first_stack == NO_STACK || branch->weight < heaviest * nearly)
                continue;
            if (!enter_branch(inversion, i))
                return false;
            room--;
        }
    }
    return true;
}

static void fold_waiting_branches(struct inversion *inversion)
{
    for (size_t i = 0; i < inversion->branches.count; i++) {
        const struct branch *branch = &inversion->branches.items[i];
        uint32_t stack = branch->first_stack;
        for (; stack != NO_STACK; stack = inversion->cursors[stack].next)
            inversion->pruning.flame->of_stack[stack] =
                other_below(&inversion->pruning, branch->call.parent);
    }
}

bool flame_callees_first(struct call_tree *flame, const struct flame_input *input)
{
    struct inversion inversion = {
        .input = input,
        .cursors = calloc(input->stack_count, sizeof(struct stack_cursor)),
        .latest_branch_of = calloc(input->function_count, sizeof(uint32_t)),
    };
    bool ok = pruning_start(&inversion.pruning, flame, input) && inversion.cursors &&
              inversion.latest_branch_of;
    for (uint32_t stack = 0; ok && stack < input->stack_count; stack++) {
        inversion.cursors[stack].call = input->tree->of_stack[stack];
        ok = input->weights[stack] == 0 || advance_stack(&inversion, stack, 0);
    }
    ok = ok && enter_heavy_branches(&inversion);
    if (ok)
        fold_waiting_branches(&inversion);
    free(inversion.branches.items);
    free(inversion.latest_branch_of);
    free(inversion.cursors);
    free(inversion.pruning.other_below);
    return ok;
}
