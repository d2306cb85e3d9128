/* Finds the stacks that entries match. */
#include "analyzer/analysis/suppress/frame_test.h"

#include "analyzer/analysis/sites/matches.h"

#include <stdlib.h>

enum answer { UNTRIED, MATCHES, DIFFERS };

struct matcher {
    const struct analysis *analysis;
    enum view_id view;
    ARRAY(uint32_t) stacks; /* Those that have something in the view. */
    bool *is_suppressed;    /* By stack. */
    char **real_paths;      /* By module. */
    uint8_t *answers;       /* For the current entry: by test, and then by location. */
};

static bool test_matches(const struct matcher *matcher, const struct suppression *entry,
                         size_t test, uint32_t id)
{
    const struct analysis *analysis = matcher->analysis;
    const struct analysis_location *location = &analysis->locations[id];
    uint8_t *answer = &matcher->answers[test * analysis->location_count + id];
    if (*answer == UNTRIED)
        *answer = frame_test_matches(&entry->tests.items[test], analysis, location,
                                     matcher->real_paths[location->module])
                      ? MATCHES
                      : DIFFERS;
    return *answer == MATCHES;
}

/* Matches the tests from `test` on against the start of the walk. After a mismatch, the latest
 * "..." takes one more frame; earlier ones never need to. */
static bool tests_match(const struct matcher *matcher, const struct suppression *entry, size_t test,
                        struct stack_walk walk)
{
    size_t retry_test = 0;
    struct stack_walk retry_walk = walk;
    while (test < entry->tests.count) {
        if (entry->tests.items[test].kind == TEST_ANY_FRAMES) {
            retry_test = ++test;
            retry_walk = walk;
            continue;
        }
        uint32_t location = stack_walk_next(&walk);
        if (location && test_matches(matcher, entry, test, location)) {
            test++;
            continue;
        }
        if (!location || !retry_test)
            return false;
        stack_walk_next(&retry_walk);
        walk = retry_walk;
        test = retry_test;
    }
    return true;
}

/* Without a scan, nothing tells lost blocks from reachable ones, and either kind will do. */
static bool covers_leak_kinds(const struct matcher *matcher, unsigned leak_kinds, uint32_t stack)
{
    const struct analysis *analysis = matcher->analysis;
    if (!analysis_has_view(analysis, VIEW_LOST, NULL))
        return leak_kinds;
    int64_t lost_bytes = analysis_stack_value(analysis, stack, MEASURE_LOST_BYTES, SIDE_AFTER);
    int64_t counted_bytes =
        analysis_stack_value(analysis, stack, views[matcher->view].measure, SIDE_AFTER);
    unsigned present =
        (lost_bytes ? LEAK_LOST : 0) | (counted_bytes > lost_bytes ? LEAK_REACHABLE : 0);
    return !(present & ~leak_kinds);
}

/* An entry that names nothing but an allocation function is about one that profiles do not record,
 * and would otherwise match every stack. */
static bool tests_a_caller(const struct suppression *entry)
{
    for (size_t i = 1; i < entry->tests.count; i++)
        if (entry->tests.items[i].kind != TEST_ANY_FRAMES)
            return true;
    return false;
}

static bool apply_entry(struct matcher *matcher, struct suppression *entry)
{
    const struct analysis *analysis = matcher->analysis;
    const struct frame_test *first = entry->tests.items;
    size_t first_test = first->kind != TEST_ANY_FRAMES;
    if (!tests_a_caller(entry) || (first_test && !frame_test_matches_allocator(first)))
        return true;
    matcher->answers = calloc(entry->tests.count, analysis->location_count);
    if (!matcher->answers)
        return false;
    for (size_t i = 0; i < matcher->stacks.count; i++) {
        uint32_t stack = matcher->stacks.items[i];
        if (tests_match(matcher, entry, first_test,
                        stack_walk_from(analysis, analysis->stacks[stack].node)) &&
            covers_leak_kinds(matcher, entry->leak_kinds, stack))
            matcher->is_suppressed[stack] = entry->was_used = true;
    }
    free(matcher->answers);
    return true;
}

static bool apply_leak_entries(struct matcher *matcher, struct suppressions *suppressions)
{
    const struct analysis *analysis = matcher->analysis;
    matcher->real_paths = calloc(analysis->module_count, sizeof(char *));
    bool ok = matcher->real_paths;
    for (uint32_t id = 1; ok && id < analysis->module_count; id++)
        matcher->real_paths[id] = realpath(analysis->modules[id].original_path, NULL);
    for (size_t i = 0; ok && i < suppressions->entries.count; i++)
        if (suppressions->entries.items[i].tests.count)
            ok = apply_entry(matcher, &suppressions->entries.items[i]);
    for (uint32_t id = 1; matcher->real_paths && id < analysis->module_count; id++)
        free(matcher->real_paths[id]);
    free(matcher->real_paths);
    return ok;
}

/* Only the locations of the view's stacks are tried, so a pattern is used only if it matters. */
static bool apply_patterns(const struct matcher *matcher, struct suppressions *suppressions)
{
    const struct analysis *analysis = matcher->analysis;
    bool *is_tried = calloc(analysis->location_count, sizeof *is_tried);
    for (size_t i = 0; is_tried && i < matcher->stacks.count; i++) {
        struct stack_walk walk =
            stack_walk_from(analysis, analysis->stacks[matcher->stacks.items[i]].node);
        for (uint32_t id; (id = stack_walk_next(&walk));)
            is_tried[id] = true;
    }
    struct matches matches = {0};
    bool ok = is_tried && matches_find(&matches, analysis, &suppressions->patterns, is_tried);
    for (size_t i = 0; ok && i < matcher->stacks.count; i++) {
        uint32_t stack = matcher->stacks.items[i];
        struct stack_walk walk = stack_walk_from(analysis, analysis->stacks[stack].node);
        for (uint32_t id; (id = stack_walk_next(&walk));)
            matcher->is_suppressed[stack] |= matches.locations[id];
    }
    for (size_t i = 0; ok && i < suppressions->entries.count; i++) {
        struct suppression *entry = &suppressions->entries.items[i];
        entry->was_used |= !entry->tests.count && matches.patterns[entry->pattern];
    }
    matches_free(&matches);
    free(is_tried);
    return ok;
}

bool *suppressions_match(struct suppressions *suppressions, const struct analysis *analysis,
                         enum view_id view)
{
    struct matcher matcher = {.analysis = analysis,
                              .view = view,
                              .is_suppressed = calloc(analysis->stack_count, sizeof(bool))};
    if (!matcher.is_suppressed || !suppressions->entries.count)
        return matcher.is_suppressed;
    bool ok = true;
    for (uint32_t stack = 1; ok && stack < analysis->stack_count; stack++)
        if (analysis_stack_value(analysis, stack, views[view].measure, SIDE_NET))
            ok = ARRAY_APPEND(&matcher.stacks, stack);
    ok = ok && apply_patterns(&matcher, suppressions) &&
         ((view != VIEW_LIVE && view != VIEW_LOST) || apply_leak_entries(&matcher, suppressions));
    free(matcher.stacks.items);
    if (ok)
        return matcher.is_suppressed;
    free(matcher.is_suppressed);
    return NULL;
}
