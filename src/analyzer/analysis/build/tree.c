#include "analyzer/analysis/build/build.h"

#include "analyzer/analysis/sites/plumbing.h"
#include "analyzer/util/string_pool.h"
#include "analyzer/util/strings.h"

#include <stdlib.h>

/* One profile keeps its frame IDs, so that its nodes need no copy. */
static bool adopt_tree(struct analysis *analysis, struct importer *importer)
{
    const struct profile *profile = importer->profile;
    uint64_t location_count = 1;
    for (uint32_t frame = 1; frame < profile->frame_count; frame++)
        location_count += importer_location_count(importer, frame);
    if (location_count > UINT32_MAX)
        return false;
    analysis->locations = calloc(location_count, sizeof *analysis->locations);
    analysis->frames = calloc((size_t)profile->frame_count + 1, sizeof *analysis->frames);
    if (!analysis->locations || !analysis->frames)
        return false;
    analysis->location_count = 1;
    for (uint32_t frame = 1; frame < profile->frame_count; frame++) {
        uint32_t count = importer_location_count(importer, frame);
        analysis->frames[frame] = (struct analysis_frame){analysis->location_count, count};
        for (uint32_t offset = 0; offset < count; offset++)
            analysis->locations[analysis->location_count++] =
                importer_location(importer, frame, offset);
    }
    analysis->frame_count = profile->frame_count;
    analysis->nodes = profile->nodes;
    analysis->node_count = profile->node_count;
    return true;
}

/* What tells functions of one name apart. Different builds may lie in different directories. */
static uint64_t origin_of(const struct analysis *analysis, const struct analysis_location *location)
{
    if (analysis->source_count > 1 && location->language != FORMAT_PYTHON)
        return location->file ? map_hash_string(base_name(location->file)) : 0;
    return location->file ? (uintptr_t)location->file : location->module;
}

static bool assign_definitions(struct analysis *analysis)
{
    struct map definitions = {0};
    bool ok = true;
    for (uint32_t id = 1; ok && id < analysis->location_count; id++) {
        struct analysis_location *location = &analysis->locations[id];
        location->definition = location->site;
        if (!location->function)
            continue;
        uint64_t *first =
            map_slot(&definitions, (uintptr_t)location->function, origin_of(analysis, location));
        if ((ok = first))
            location->definition = *first = *first ? *first : id;
    }
    map_free(&definitions);
    return ok;
}

static bool assign_sites(struct analysis *analysis)
{
    struct map sites = {0};
    bool ok = map_reserve(&sites, analysis->location_count);
    for (uint32_t id = 1; ok && id < analysis->location_count; id++) {
        struct analysis_location *location = &analysis->locations[id];
        uint64_t line = (uint64_t)string_pool_number(location->file) << 32 | location->line;
        uint64_t *site = location->function ? map_slot(&sites, (uintptr_t)location->function, line)
                                            : map_slot(&sites, location->module, location->address);
        if ((ok = site))
            location->site = *site = *site ? *site : id;
    }
    map_free(&sites);
    return ok;
}

static bool import_trees(struct analysis *analysis, struct importer *importers, bool strip_home)
{
    size_t module_count = 1;
    for (uint32_t i = 0; i < analysis->source_count; i++)
        module_count += analysis->sources[i].profile->module_count;
    analysis->modules = calloc(module_count, sizeof *analysis->modules);
    analysis->module_count = 1;

    struct map module_ids = {0};
    bool ok = analysis->modules;
    for (uint32_t i = 0; ok && i < analysis->source_count; i++)
        ok = importer_open(&importers[i], analysis, analysis->sources[i].profile, strip_home,
                           &module_ids);
    map_free(&module_ids);
    if (!ok)
        return false;
    return analysis->source_count == 1 ? adopt_tree(analysis, importers)
                                       : merge_trees(analysis, importers);
}

bool tree_build(struct analysis *analysis, const struct analysis_options *options)
{
    struct importer *importers = calloc(analysis->source_count, sizeof *importers);
    if (!importers)
        return false;
    bool ok = import_trees(analysis, importers, options->strip_home);
    for (uint32_t i = 0; i < analysis->source_count; i++) {
        ok = ok && !importers[i].failed;
        importer_close(&importers[i]);
    }
    free(importers);
    return ok && assign_sites(analysis) && assign_definitions(analysis) &&
           plumbing_mark(analysis, options->ignore) &&
           (options->frames == FRAMES_MIXED || languages_choose(analysis, options->frames));
}
