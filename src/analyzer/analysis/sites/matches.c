#include "analyzer/analysis/sites/matches.h"

#include "analyzer/util/string_pool.h"

#include <stdlib.h>

enum answer { UNTRIED, MATCHES, DIFFERS };

struct matcher {
    const struct patterns *patterns;
    bool *is_used;
    uint8_t (*answers)[PATTERN_SUBJECT_COUNT]; /* By string, so that each is tried only once. */
};

static bool name_matches(const struct matcher *matcher, enum pattern_subject subject,
                         const char *name)
{
    uint8_t *answer = &matcher->answers[string_pool_number(name)][subject];
    if (name && *answer == UNTRIED)
        *answer =
            patterns_match(matcher->patterns, subject, name, matcher->is_used) ? MATCHES : DIFFERS;
    return *answer == MATCHES;
}

static bool location_matches(const struct matcher *matcher, const struct analysis *analysis,
                             const struct analysis_location *location)
{
    const char *module = analysis->modules[location->module].original_path;
    bool any = name_matches(matcher, PATTERN_FUNCTION, location->function);
    any |= name_matches(matcher, PATTERN_FILE, location->source_path);
    any |= name_matches(matcher, PATTERN_MODULE, module);
    return patterns_match_address(matcher->patterns, module, location->address, matcher->is_used) ||
           any;
}

bool matches_find(struct matches *matches, const struct analysis *analysis,
                  const struct patterns *patterns, const bool *is_tried)
{
    size_t pattern_count = patterns ? patterns->count : 0;
    *matches = (struct matches){
        .locations = calloc((size_t)analysis->location_count + 1, sizeof(bool)),
        .patterns = calloc(pattern_count + 1, sizeof(bool)),
    };
    struct matcher matcher = {patterns, matches->patterns, NULL};
    matcher.answers =
        calloc((size_t)string_pool_count(analysis->strings) + 1, sizeof *matcher.answers);
    bool ok = matches->locations && matches->patterns && matcher.answers;
    for (uint32_t id = 1; ok && pattern_count && id < analysis->location_count; id++)
        matches->locations[id] = (!is_tried || is_tried[id]) &&
                                 location_matches(&matcher, analysis, &analysis->locations[id]);
    free(matcher.answers);
    return ok;
}

void matches_free(struct matches *matches)
{
    free(matches->locations);
    free(matches->patterns);
}

bool *matches_by_node(const struct analysis *analysis, const struct patterns *patterns)
{
    struct matches matches;
    bool *nodes = matches_find(&matches, analysis, patterns, NULL)
                      ? calloc((size_t)analysis->node_count + FORMAT_FIRST_NODE, sizeof(bool))
                      : NULL;
    bool has_patterns = patterns && patterns->count;
    for (uint32_t id = FORMAT_FIRST_NODE; nodes && has_patterns && id < analysis->node_count;
         id++) {
        const struct analysis_frame *frame = &analysis->frames[analysis->nodes[id].frame];
        nodes[id] = nodes[analysis->nodes[id].parent];
        for (uint32_t i = 0; i < frame->location_count; i++)
            nodes[id] |= matches.locations[frame->first_location + i];
    }
    matches_free(&matches);
    return nodes;
}
