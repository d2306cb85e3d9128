/* Filters the stacks, and joins those that are equal across profiles. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/analysis/sites/matches.h"

#include <stdlib.h>

/* Unlinks the shares of other threads. The recorded maximum of the whole stack then no longer
 * applies. */
static void keep_selected_threads(struct analysis *analysis, struct analysis_stack *stack)
{
    struct analysis_share first = analysis->shares[stack->first_share];
    uint32_t kept = 0, dropped = 0;
    for (uint32_t *link = &stack->first_share; *link;) {
        if (analysis->threads[analysis_share_thread(analysis, *link)].selected) {
            link = &analysis->shares[*link].next;
            kept++;
        } else {
            *link = analysis->shares[*link].next;
            dropped++;
        }
    }
    int64_t *corrections = analysis->sources[first.source].max_corrections;
    if (dropped && corrections)
        corrections[first.account] = 0;
    stack->max_is_bound = dropped && kept > 1;
}

static bool filter_stacks(struct analysis *analysis, const struct analysis_options *options)
{
    bool *in_focus = analysis->is_focused ? matches_by_node(analysis, options->focus) : NULL;
    if (analysis->is_focused && !in_focus)
        return false;
    uint32_t count = 1;
    for (uint32_t id = 1; id < analysis->stack_count; id++) {
        struct analysis_stack *stack = &analysis->stacks[id];
        if (options->thread)
            keep_selected_threads(analysis, stack);
        if (stack->first_share && (!in_focus || in_focus[stack->node]))
            analysis->stacks[count++] = *stack;
    }
    analysis->stack_count = count;
    free(in_focus);
    return true;
}

/* Moves a stack's shares to the front of another's list. Stacks arrive in the order of their
 * sources, so the first share belongs to the source that was joined last. */
static void join_stack(struct analysis *analysis, struct analysis_stack *into,
                       const struct analysis_stack *stack)
{
    struct analysis_share *shares = analysis->shares;
    bool is_same_side = analysis->sources[shares[into->first_share].source].sign ==
                        analysis->sources[shares[stack->first_share].source].sign;
    uint32_t last = stack->first_share;
    while (shares[last].next)
        last = shares[last].next;
    shares[last].next = into->first_share;
    into->first_share = stack->first_share;
    into->max_is_bound |= stack->max_is_bound || is_same_side;
}

static bool join_equal_stacks(struct analysis *analysis)
{
    uint32_t(*stacks_of_node)[2] = calloc(analysis->node_count, sizeof *stacks_of_node);
    if (!stacks_of_node)
        return false;
    uint32_t count = 1;
    for (uint32_t id = 1; id < analysis->stack_count; id++) {
        struct analysis_stack stack = analysis->stacks[id];
        uint32_t *known = &stacks_of_node[stack.node][stack.is_mapping];
        if (*known) {
            join_stack(analysis, &analysis->stacks[*known], &stack);
        } else {
            *known = count++;
            analysis->stacks[*known] = stack;
        }
    }
    analysis->stack_count = count;
    free(stacks_of_node);
    return true;
}

bool stacks_select(struct analysis *analysis, const struct analysis_options *options)
{
    return (!analysis->is_filtered || filter_stacks(analysis, options)) &&
           (!analysis->sources->nodes || join_equal_stacks(analysis));
}
