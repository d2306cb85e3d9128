/* Matches the frames of several profiles by symbol.
 *
 * A function is known by its name, and by its file's base name too where one name has several.
 * A Python function is always known by its file too: see file_tails.h.
 * Paths and addresses play no part, as builds and runs change them. Lines are matched as far as the
 * evidence goes: see enum line_match. Frames without a name match within one build alone. */
#include "analyzer/analysis/build/build.h"

#include "analyzer/analysis/build/file_tails.h"
#include "analyzer/util/array.h"
#include "analyzer/util/string_pool.h"
#include "analyzer/util/strings.h"

#include <stdlib.h>

enum line_match {
    /* The builds are the same, or one profile has every line that the others have. */
    LINES_EQUAL,
    /* Every profile has as many lines of the function, so they are matched in their order. */
    LINES_IN_ORDER,
    /* Calls have come or gone, and others have moved. All count as one, at an unknown line. */
    LINES_UNKNOWN,
};

/* A line of a function that occurs in a profile. */
struct line_use {
    uint32_t function, source, line;
};

struct merged_function {
    const char *build;
    uint32_t most_lines; /* In any one profile. */
    uint32_t all_lines;  /* In all of them together. */
    bool builds_differ, counts_differ;
    bool has_shared_code; /* Python: both sides of a diff saw the same version of it. */
};

struct name_use {
    const char *file;
    uint32_t source;
    bool is_ambiguous;
};

struct merger {
    struct analysis *analysis;
    struct importer *importers;
    uint32_t source;
    struct map name_ids, function_ids, known_lines, line_ranks, location_ids, node_ids;
    struct map code_signs; /* By function and code_hash: the sign of the first source with it. */
    struct file_tails tails;
    ARRAY(struct name_use) names;
    ARRAY(struct merged_function) functions;
    ARRAY(struct line_use) line_uses;
    ARRAY(struct analysis_location) locations;
    ARRAY(struct format_node) nodes;
    ARRAY(uint32_t) merged_locations; /* Of the current source, in the order of its frames. */
};

typedef bool location_visitor(struct merger *merger, const struct analysis_location *location);

static bool visit_source(struct merger *merger, uint32_t source, location_visitor *visit)
{
    struct importer *importer = &merger->importers[source];
    merger->source = source;
    for (uint32_t frame = 1; frame < importer->profile->frame_count; frame++) {
        for (uint32_t offset = 0; offset < importer_location_count(importer, frame); offset++) {
            struct analysis_location location = importer_location(importer, frame, offset);
            if (!visit(merger, &location))
                return false;
        }
    }
    return true;
}

static bool visit_all(struct merger *merger, location_visitor *visit)
{
    for (uint32_t source = 0; source < merger->analysis->source_count; source++)
        if (!visit_source(merger, source, visit))
            return false;
    return true;
}

/* Static functions share names, and so do the functions of different programs. But between the two
 * sides of a diff, a new file means that the function has moved there. */
static bool note_name(struct merger *merger, const struct analysis_location *location)
{
    if (!location->function || !location->file)
        return true;
    if (location->language == FORMAT_PYTHON)
        return file_tails_note(&merger->tails, location->file, merger->source);
    uint64_t *id = map_slot(&merger->name_ids, (uintptr_t)location->function, 0);
    if (!id || (!*id && !ARRAY_PUSH(&merger->names)))
        return false;
    if (!*id)
        *id = merger->names.count;
    struct name_use *use = &merger->names.items[*id - 1];
    const struct analysis_source *sources = merger->analysis->sources;
    if (use->file && sources[use->source].sign == sources[merger->source].sign &&
        strcmp(base_name(use->file), base_name(location->file)) != 0)
        use->is_ambiguous = true;
    use->file = location->file;
    use->source = merger->source;
    return true;
}

/* Its index plus one, or 0 if there is no memory. */
static uint32_t function_id(struct merger *merger, const struct analysis_location *location)
{
    const char *file = NULL;
    uint64_t name = map_get(&merger->name_ids, (uintptr_t)location->function, 0);
    bool is_python = location->language == FORMAT_PYTHON;
    if (location->file && (is_python || (name && merger->names.items[name - 1].is_ambiguous)) &&
        !(file = is_python ? file_tails_find(&merger->tails, location->file)
                           : string_pool_add(merger->analysis->strings, base_name(location->file))))
        return 0;
    uint64_t *id = map_slot(&merger->function_ids, (uintptr_t)location->function, (uintptr_t)file);
    if (id && !*id && ARRAY_PUSH(&merger->functions))
        *id = merger->functions.count;
    return id ? *id : 0;
}

static uint64_t key_of_use(uint32_t function, uint32_t source)
{
    return (uint64_t)function << 32 | source;
}

/* A Python function has no build. It counts as edited if the two sides of a diff have no version of
 * it in common. Lambdas and comprehensions share their names, so nothing is known of them. */
static bool note_python_code(struct merger *merger, uint32_t id,
                             const struct analysis_location *location)
{
    if (!merger->analysis->is_diff ||
        (ends_with(location->function, ">") && strcmp(location->function, "<module>") != 0))
        return true;
    uint64_t sign = (uint64_t)merger->analysis->sources[merger->source].sign;
    uint64_t *first_sign = map_slot(&merger->code_signs, id, location->code_hash);
    if (!first_sign)
        return false;
    struct merged_function *function = &merger->functions.items[id - 1];
    *first_sign = *first_sign ? *first_sign : sign;
    function->has_shared_code |= *first_sign != sign;
    function->builds_differ = !function->has_shared_code;
    return true;
}

static bool note_line(struct merger *merger, const struct analysis_location *location)
{
    if (!location->function)
        return true;
    uint32_t id = function_id(merger, location);
    uint64_t *last_source = id ? map_slot(&merger->known_lines, id, location->line) : NULL;
    if (!last_source)
        return false;
    struct merged_function *function = &merger->functions.items[id - 1];
    const char *build = merger->analysis->modules[location->module].build;
    function->builds_differ |= function->all_lines && function->build != build;
    function->build = build;
    if (location->language == FORMAT_PYTHON && !note_python_code(merger, id, location))
        return false;
    if (*last_source == merger->source + 1)
        return true;
    function->all_lines += !*last_source;
    *last_source = merger->source + 1;
    return ARRAY_APPEND(&merger->line_uses, (struct line_use){id, merger->source, location->line});
}

static int compare_line_uses(const void *left_pointer, const void *right_pointer)
{
    const struct line_use *left = left_pointer, *right = right_pointer;
    uint64_t left_key = key_of_use(left->function, left->source);
    uint64_t right_key = key_of_use(right->function, right->source);
    if (left_key != right_key)
        return left_key < right_key ? -1 : 1;
    return (left->line > right->line) - (left->line < right->line);
}

/* Numbers the lines that each profile has of each function, from 1. */
static bool rank_lines(struct merger *merger)
{
    const struct line_use *uses = merger->line_uses.items;
    size_t count = merger->line_uses.count;
    if (count)
        qsort(merger->line_uses.items, count, sizeof *uses, compare_line_uses);
    for (size_t i = 0, rank = 1; i < count; i++, rank++) {
        uint64_t key = key_of_use(uses[i].function, uses[i].source);
        struct merged_function *function = &merger->functions.items[uses[i].function - 1];
        if (function->builds_differ && !map_put(&merger->line_ranks, key, uses[i].line, rank))
            return false;
        if (i + 1 < count && key_of_use(uses[i + 1].function, uses[i + 1].source) == key)
            continue;
        function->counts_differ |= function->most_lines && function->most_lines != rank;
        if (rank > function->most_lines)
            function->most_lines = rank;
        rank = 0;
    }
    return true;
}

static enum line_match line_match_of(const struct merged_function *function)
{
    if (!function->builds_differ || function->all_lines == function->most_lines)
        return LINES_EQUAL;
    return function->counts_differ ? LINES_UNKNOWN : LINES_IN_ORDER;
}

static uint64_t *location_slot(struct merger *merger, struct analysis_location *location)
{
    if (!location->function) {
        uint64_t build = string_pool_number(merger->analysis->modules[location->module].build);
        return map_slot(&merger->location_ids, build << 32, location->address);
    }
    uint32_t id = function_id(merger, location);
    if (!id)
        return NULL;
    enum line_match match = line_match_of(&merger->functions.items[id - 1]);
    if (match == LINES_UNKNOWN) {
        location->line = 0;
        location->is_edited = true;
    }
    uint64_t line =
        match == LINES_IN_ORDER
            ? map_get(&merger->line_ranks, key_of_use(id, merger->source), location->line)
            : location->line;
    return map_slot(&merger->location_ids, id, line);
}

/* Whether a location comes from a build that the new side of a diff no longer uses. */
static bool is_outdated(const struct merger *merger, const struct analysis_location *location)
{
    const struct analysis *analysis = merger->analysis;
    if (merger->source >= analysis->old_count || location->language == FORMAT_PYTHON)
        return false;
    for (uint32_t source = analysis->old_count; source < analysis->source_count; source++) {
        const struct importer *newer = &merger->importers[source];
        for (uint32_t id = 1; id < newer->profile->module_count; id++)
            if (analysis->modules[newer->modules[id]].build ==
                analysis->modules[location->module].build)
                return false;
    }
    return true;
}

static bool merge_location(struct merger *merger, const struct analysis_location *original)
{
    struct analysis_location location = *original;
    uint64_t *id = location_slot(merger, &location);
    if (id && !*id) {
        location.is_outdated = is_outdated(merger, &location);
        if (ARRAY_APPEND(&merger->locations, location))
            *id = merger->locations.count - 1;
    }
    return id && *id && ARRAY_APPEND(&merger->merged_locations, *id);
}

/* 0 if there is no memory. */
static uint32_t child_of(struct merger *merger, uint32_t parent, uint32_t location)
{
    uint64_t *id = map_slot(&merger->node_ids, parent, location);
    if (id && !*id && merger->nodes.count < UINT32_MAX &&
        ARRAY_APPEND(&merger->nodes, (struct format_node){parent, location}))
        *id = merger->nodes.count - 1;
    return id ? *id : 0;
}

/* frame_ends[frame] is where the frame's locations end in merged_locations. */
static bool merge_nodes(struct merger *merger, struct analysis_source *source,
                        const size_t *frame_ends)
{
    const struct profile *profile = source->profile;
    source->nodes = calloc((size_t)profile->node_count + FORMAT_FIRST_NODE, sizeof *source->nodes);
    if (!source->nodes || !map_reserve(&merger->node_ids, profile->node_count))
        return false;
    for (uint32_t root = 0; root < FORMAT_FIRST_NODE; root++)
        source->nodes[root] = root;
    for (uint32_t id = FORMAT_FIRST_NODE; id < profile->node_count; id++) {
        uint32_t frame = profile->nodes[id].frame;
        uint32_t node = source->nodes[profile->nodes[id].parent];
        for (size_t i = frame_ends[frame]; frame && i > frame_ends[frame - 1]; i--)
            if (!(node = child_of(merger, node, merger->merged_locations.items[i - 1])))
                return false;
        source->nodes[id] = node;
    }
    return true;
}

static bool merge_source(struct merger *merger, uint32_t index)
{
    struct analysis_source *source = &merger->analysis->sources[index];
    size_t *frame_ends = calloc((size_t)source->profile->frame_count + 1, sizeof *frame_ends);
    if (!frame_ends)
        return false;
    for (uint32_t frame = 1; frame < source->profile->frame_count; frame++)
        frame_ends[frame] =
            frame_ends[frame - 1] + importer_location_count(&merger->importers[index], frame);
    merger->merged_locations.count = 0;
    bool ok =
        visit_source(merger, index, merge_location) && merge_nodes(merger, source, frame_ends);
    free(frame_ends);
    return ok;
}

static bool merge_all(struct merger *merger)
{
    if (!ARRAY_PUSH(&merger->locations) || !ARRAY_EXTEND(&merger->nodes, FORMAT_FIRST_NODE) ||
        !visit_all(merger, note_name) || !visit_all(merger, note_line) || !rank_lines(merger))
        return false;
    /* The profile that is merged first supplies the files and lines that are shown, so start with
     * the newest. */
    for (uint32_t source = merger->analysis->source_count; source-- > 0;)
        if (!merge_source(merger, source))
            return false;
    return true;
}

static void merger_free(struct merger *merger)
{
    file_tails_free(&merger->tails);
    map_free(&merger->code_signs);
    map_free(&merger->name_ids);
    map_free(&merger->function_ids);
    map_free(&merger->known_lines);
    map_free(&merger->line_ranks);
    free(merger->line_uses.items);
    map_free(&merger->location_ids);
    map_free(&merger->node_ids);
    free(merger->names.items);
    free(merger->functions.items);
    free(merger->merged_locations.items);
}

bool merge_trees(struct analysis *analysis, struct importer *importers)
{
    struct merger merger = {
        .analysis = analysis, .importers = importers, .tails.strings = analysis->strings};
    bool ok = merge_all(&merger);
    analysis->locations = merger.locations.items;
    analysis->location_count = analysis->frame_count = merger.locations.count;
    analysis->nodes = analysis->merged_nodes = merger.nodes.items;
    analysis->node_count = merger.nodes.count;
    merger_free(&merger);
    if (!ok || !(analysis->frames = calloc(analysis->frame_count, sizeof *analysis->frames)))
        return false;
    for (uint32_t id = 1; id < analysis->frame_count; id++)
        analysis->frames[id] = (struct analysis_frame){id, 1};
    return true;
}
