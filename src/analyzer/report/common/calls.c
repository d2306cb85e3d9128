#include "analyzer/report/common/calls.h"

#include "analyzer/report/common/names.h"
#include "analyzer/util/map.h"
#include "analyzer/util/string_pool.h"
#include "analyzer/util/strings.h"

#include <stdlib.h>

static const char *const stand_in_names[FUNCTION_FIRST_NAMED] = {
    [FUNCTION_ALL] = "all",
    [FUNCTION_OTHER] = "(other)",
    [FUNCTION_NO_STACK] = "(no stack)",
    [FUNCTION_NO_FRAMES] = "(no frames)",
    [FUNCTION_TRUNCATED] = "(truncated)",
    [FUNCTION_BROKEN] = "(unknown callers)",
};

static const char *full_name(struct functions *functions, const struct analysis *analysis,
                             uint32_t location)
{
    if (analysis->locations[location].function)
        return analysis->locations[location].function;
    char buffer[NAME_BYTES];
    struct text name = TEXT_IN(buffer);
    name_add_location(&name, analysis, location, NAME_BYTES / 4);
    return string_pool_add(functions->strings, buffer);
}

bool function_is_unnumbered_closure(const char *name)
{
    return ends_with(name, "{{closure}}") || ends_with(name, "{lambda}::operator()") ||
           strstr(name, "{lambda}::operator()<");
}

struct numbering {
    enum function_identity identity;
    struct map numbers;    /* By name and variant. */
    struct map first_uses; /* By name: the first function that has it. */
};

static uint64_t variant_of(const struct numbering *numbering,
                           const struct analysis_location *location)
{
    uint64_t variant = 0;
    if (numbering->identity == FUNCTIONS_BY_DEFINITION && location->function)
        variant = function_is_unnumbered_closure(location->function) ? location->site
                                                                     : location->definition;
    return variant << 1 | location->plumbing;
}

static bool number_location(struct functions *functions, struct numbering *numbering,
                            const struct analysis *analysis, uint32_t location)
{
    const char *name = full_name(functions, analysis, location);
    uint64_t variant = variant_of(numbering, &analysis->locations[location]);
    uint64_t *number = name ? map_slot(&numbering->numbers, (uintptr_t)name, variant) : NULL;
    if (!number)
        return false;
    if (!*number) {
        *number = functions->all.count;
        uint64_t *first = map_slot(&numbering->first_uses, (uintptr_t)name, 0);
        if (!first ||
            !ARRAY_APPEND(&functions->all, (struct function){name, location, *first != 0}))
            return false;
        if (*first)
            functions->all.items[*first].shares_name = true;
        else
            *first = *number;
    }
    functions->of_location[location] = *number;
    return true;
}

bool functions_collect(struct functions *functions, const struct analysis *analysis,
                       enum function_identity identity)
{
    *functions = (struct functions){
        .of_location = calloc(analysis->location_count, sizeof(uint32_t)),
        .strings = string_pool_create(),
    };
    if (!functions->of_location || !functions->strings ||
        !ARRAY_EXTEND(&functions->all, FUNCTION_FIRST_NAMED))
        return false;
    for (uint32_t id = 0; id < FUNCTION_FIRST_NAMED; id++)
        functions->all.items[id].name = stand_in_names[id];
    functions->of_location[0] = FUNCTION_NO_FRAMES;

    struct numbering numbering = {.identity = identity};
    bool ok = true;
    for (uint32_t location = 1; ok && location < analysis->location_count; location++)
        ok = number_location(functions, &numbering, analysis, location);
    map_free(&numbering.numbers);
    map_free(&numbering.first_uses);
    return ok;
}

void functions_free(struct functions *functions)
{
    free(functions->all.items);
    free(functions->of_location);
    string_pool_free(functions->strings);
}

uint32_t function_of_root(enum format_root root)
{
    static const uint32_t stand_ins[FORMAT_FIRST_NODE] = {
        [FORMAT_NO_STACK] = FUNCTION_NO_STACK,
        [FORMAT_ROOT_COMPLETE] = FUNCTION_ALL,
        [FORMAT_ROOT_TRUNCATED] = FUNCTION_TRUNCATED,
        [FORMAT_ROOT_BROKEN] = FUNCTION_BROKEN,
    };
    return stand_ins[root];
}

void calls_stack_figures(const struct analysis *analysis, uint32_t stack, enum side side,
                         struct figures *figures)
{
    if (stack) {
        analysis_stack_figures(analysis, stack, side, figures);
        return;
    }
    *figures = (struct figures){0};
    for (uint32_t i = 0; !analysis->is_filtered && i < analysis->source_count; i++) {
        const struct analysis_source *source = &analysis->sources[i];
        if (side == SIDE_NET || (side == SIDE_BEFORE) == (source->sign < 0))
            figures_add(figures, &source->stackless, side == SIDE_NET ? source->sign : 1);
    }
}

struct builder {
    struct call_tree *tree;
    const struct analysis *analysis;
    const struct functions *functions;
    enum call_plumbing plumbing;
    struct map children; /* From a call and a function to the call below. */
    uint32_t *call_of_node;
    bool failed;
};

static uint32_t call_below(struct builder *builder, uint32_t parent, uint32_t function)
{
    uint64_t *child = map_slot(&builder->children, parent, function);
    if (child && !*child &&
        ARRAY_APPEND(&builder->tree->calls, (struct call_node){parent, function}))
        *child = builder->tree->calls.count - 1;
    builder->failed |= !child || !*child;
    return child ? *child : 0;
}

static uint32_t call_for_node(struct builder *builder, uint32_t node)
{
    if (node < FORMAT_FIRST_NODE) {
        uint32_t stand_in = function_of_root(node);
        return stand_in == FUNCTION_ALL ? 0 : call_below(builder, 0, stand_in);
    }
    const struct analysis *analysis = builder->analysis;
    const struct analysis_frame *frame = &analysis->frames[analysis->nodes[node].frame];
    uint32_t call = builder->call_of_node[analysis->nodes[node].parent];
    for (uint32_t offset = frame->location_count; offset-- > 0;) {
        uint32_t location = frame->first_location + offset;
        if (builder->plumbing == CALLS_WITH_PLUMBING || !analysis->locations[location].plumbing)
            call = call_below(builder, call, builder->functions->of_location[location]);
    }
    return call;
}

static uint32_t call_for_stack(struct builder *builder, const struct analysis_stack *stack)
{
    uint32_t call = builder->call_of_node[stack->node];
    bool lacks_site = builder->plumbing == CALLS_WITHOUT_PLUMBING ? !stack->location : !stack->site;
    return lacks_site ? call_below(builder, call, builder->functions->of_location[stack->site])
                      : call;
}

bool call_tree_build(struct call_tree *tree, const struct analysis *analysis,
                     const struct functions *functions, enum call_plumbing plumbing)
{
    *tree = (struct call_tree){.of_stack = calloc(analysis->stack_count, sizeof(uint32_t))};
    struct builder builder = {
        .tree = tree,
        .analysis = analysis,
        .functions = functions,
        .plumbing = plumbing,
        .call_of_node = calloc(analysis->node_count, sizeof(uint32_t)),
    };
    builder.failed = !tree->of_stack || !builder.call_of_node || !ARRAY_PUSH(&tree->calls);
    for (uint32_t node = 0; !builder.failed && node < analysis->node_count; node++)
        builder.call_of_node[node] = call_for_node(&builder, node);
    if (!builder.failed)
        tree->of_stack[0] = builder.call_of_node[FORMAT_NO_STACK];
    for (uint32_t stack = 1; !builder.failed && stack < analysis->stack_count; stack++)
        tree->of_stack[stack] = call_for_stack(&builder, &analysis->stacks[stack]);
    map_free(&builder.children);
    free(builder.call_of_node);
    return !builder.failed;
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->calls.items);
    free(tree->of_stack);
}
